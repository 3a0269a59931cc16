package poolsync

import (
	"cmp"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A pool that is added during a rollout has no earlier revision. Leaving it empty
// would be an outage, and giving it the latest template would bypass a pause, a
// gate or a breach. So it starts on the last complete template: the last whose
// rollout finished, with the tweaks that it had then. It is updated in its turn.
//
// These stamps on a template's ControllerRevision say whether its rollout finished.
const (
	partialStamp  = "state=" + string(rollout.Progressing)
	completeStamp = "state=" + string(rollout.Succeeded)
)

func isPartial(template *appsv1.ControllerRevision) bool {
	return parseRecord(template).state == rollout.Progressing
}

// lastComplete returns the newest complete template, or nil if that is the present
// one or there is none. An older one that comes back has to prove itself again.
func (h *history) lastComplete(present string) (last *appsv1.ControllerRevision) {
	for _, r := range slices.DeleteFunc(slices.Clone(h.templates), isPartial) {
		if h.suspect && revision.Name(r) == present {
			continue
		}
		// Of two with one number, one that is restored has proved more than one that was made while it was missing.
		if last == nil || r.Revision > last.Revision || r.Revision == last.Revision && isOrphan(r) && !isOrphan(last) {
			last = r
		}
	}
	if last != nil && revision.Name(last) == present {
		return nil
	}
	return last
}

// storedTemplate is the data of a template's ControllerRevision.
type storedTemplate struct {
	pool.WorkloadTemplate `json:",inline"`
	// Tweaks is a list of [Tweak] in JSON: as text, so that the server leaves its numbers
	// as they are written. It is "" if they were not stored, and then the present ones are used.
	Tweaks string `json:"tweaks,omitempty"`
}

func (s *spec) storesTweaks() bool { return s.Rollout != nil && s.Tweaks != nil }

func (s *spec) storedTemplate() ([]byte, error) {
	if !s.storesTweaks() {
		return s.template, nil
	}
	edits := slices.DeleteFunc(append([]Tweak{}, s.Tweaks.list...), func(t Tweak) bool { return !t.edits() })
	tweaks, err := json.Marshal(edits)
	if err != nil {
		return nil, err
	}
	return revision.Canonical(&storedTemplate{*s.Source, string(tweaks)})
}

// earlierSpec returns the present spec around the last complete template, or nil
// if there is none or the two do not fit together.
func (s *spec) earlierSpec(h *history) *spec {
	last := h.lastComplete(s.templateName())
	if last == nil {
		return nil
	}
	request := *s.Request
	var stored storedTemplate
	if err := decode.Unmarshal(last.Data.Raw, &stored); err != nil {
		return nil
	}
	request.Source = &stored.WorkloadTemplate
	earlier, err := request.validate()
	if err == nil && stored.Tweaks != "" {
		var list []Tweak
		if err = json.Unmarshal([]byte(stored.Tweaks), &list); err == nil {
			earlier.Tweaks, err = NewTweaks(list)
		}
	}
	if err != nil {
		return nil
	}
	return earlier
}

// tweaksOf returns the tweaks that go with the template of s, an earlier spec, for p.
func (s *spec) tweaksOf(p *Pool) []*Tweak {
	if s.Tweaks == nil {
		return p.Tweaks
	}
	return s.Tweaks.forNewPool(p)
}

// renderEarlier renders p on the last complete template, or returns nil. label
// is its revision label, or "" for the revision itself.
func (h *history) renderEarlier(p *Pool, label string) *wanted {
	earlier := h.earlier()
	if earlier == nil {
		return nil
	}
	then := *p
	then.Tweaks = earlier.tweaksOf(p)
	r, err := earlier.renderPool(&then, "")
	if err != nil {
		return nil
	}
	return earlier.label(r, cmp.Or(label, r.revision))
}
