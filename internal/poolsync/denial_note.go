package poolsync

import (
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
)

// A pool with a [denial] may have no workload, or one that cannot be written. So the denials that
// the memos lack share one [note], which other pools' workloads carry.

// denialsNoteBytes leaves most of a workload's 256 KiB of annotations to others.
const denialsNoteBytes = 64 << 10

// denialsNote has a line for each pool: its name, the [spec.basis] of its memo, a memo's stamp and the quoted answer.
type denialsNote struct {
	// number tells the newest note from one that a workload still has.
	number int
	lines  string
}

func (p *poolMembers) denial() denial { return ptr.Deref(p.denied, denial{}) }

// addDenials gives each pool the denial of its memo, or the one that was noted after that.
func (inv *inventory) addDenials(s *spec) {
	for i := range inv.pools {
		p := &inv.pools[i]
		if p.memo != nil {
			p.denied = ptr.To(parseMemo(p.memo).denial)
		}
		m := p.serving()
		if m == nil {
			continue
		}
		if r := readNote(m, denialsNoteKey, causeKey, func() digest { return s.basis(nil) }); r != nil {
			if number, _ := strconv.Atoi(r.Annotations[stampKey]); number > inv.notedDenials.number {
				inv.notedDenials = denialsNote{number, r.Annotations[causeKey]}
			}
		}
	}
	for line := range strings.Lines(inv.notedDenials.lines) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if at, wanted := s.index[fields[0]]; wanted && len(fields) == 4 && fields[1] == s.basis(inv.pools[at].memo).String() {
			d := parseMemoStamp(fields[2]).denial
			d.answer, _ = strconv.Unquote(fields[3]) // it is only quoted in messages
			inv.pools[at].denied = &d
		}
	}
}

// noteOfDenials returns the note for those of next that are not stored, or none.
func (s *spec) noteOfDenials(inv *inventory, targets []target, next map[int]denial) note {
	var lines strings.Builder
	for i := range targets {
		if t, d := &targets[i], next[i]; d != parseMemo(t.memo).denial && lines.Len() < denialsNoteBytes {
			lines.WriteString(t.Name + "\t" + s.basis(t.memo).String() + "\t" + memo{denial: d}.String() + "\t" + strconv.Quote(d.answer) + "\n")
		}
	}
	n := inv.notedDenials
	switch lines.String() {
	case "":
		return note{}
	case n.lines:
	default:
		n = denialsNote{n.number + 1, lines.String()}
	}
	return note{denialsNoteKey, noteText(s.basis(nil), strconv.Itoa(n.number), n.lines)}
}
