package reconciletest

import (
	"fmt"
	"sync"
)

// A story is the remarks that go between the writes of a history. The writes are
// put into words only if it fails.
type story struct {
	mu    sync.Mutex
	notes map[int][]string // by the number of writes before them
}

func (s *story) note(writes int, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.notes == nil {
		s.notes = map[int][]string{}
	}
	s.notes[writes] = append(s.notes[writes], text)
}

// tell keeps every note, the writes that follow one, and the last writes.
func (s *story) tell(writes []Write) []string {
	const afterNote, atEnd = 6, 10
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	skipped, lastNote := 0, 0
	add := func(line ...string) {
		if skipped > 0 {
			lines, skipped = append(lines, fmt.Sprintf("  (%d more)", skipped)), 0
		}
		lines = append(lines, line...)
	}
	for i, w := range writes {
		if notes := s.notes[i]; notes != nil {
			add(notes...)
			lastNote = i
		}
		if i < lastNote+afterNote || i >= len(writes)-atEnd {
			add(fmt.Sprintf("  %s: %v", w.By, w))
		} else {
			skipped++
		}
	}
	return append(lines, s.notes[len(writes)]...)
}
