package reconcilekit

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// event is the first of those that share a key, and the number of the others.
type event struct {
	eventKey
	about   Object
	message string
	more    int
}

type eventKey struct {
	eventType, reason string
	batch, kind       string
	verb              Verb
	step              int // for one that is in no batch
}

func (o ApplyOptions) report(p Plan, outcomes []Outcome) {
	if o.Recorder == nil {
		return
	}
	var events []event
	first := map[eventKey]int{}
	add := func(e event) {
		if at, seen := first[e.eventKey]; seen {
			events[at].more++
			return
		}
		if !nilcheck.IsNil(o.Owner) {
			e.about = o.Owner
		}
		first[e.eventKey], events = len(events), append(events, e)
	}
	for i, step := range p.Steps {
		// The events API refuses an event with no reason.
		key := eventKey{corev1.EventTypeNormal, cmp.Or(step.Reason, "Write"), step.Batch, step.kind(), step.Verb, 0}
		if step.Batch == "" {
			key.step = i
		}
		switch err := outcomes[i].Err; {
		case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || step.Verb == Evict && apierrors.IsTooManyRequests(err):
		case err != nil:
			key.eventType, key.reason = corev1.EventTypeWarning, key.reason+"Failed"
			add(event{key, step.Object, err.Error(), 0})
		case outcomes[i].Object != nil && !step.Bookkeeping:
			add(event{key, step.Object, step.String(), 0})
		}
	}
	for _, wait := range p.Waits {
		if wait.Warning {
			add(event{eventKey: eventKey{eventType: corev1.EventTypeWarning, reason: cmp.Or(wait.Reason, "Wait")}, message: wait.Message})
		}
	}
	for _, e := range events {
		if e.more > 0 {
			e.message += fmt.Sprintf(" (and %d more)", e.more)
		}
		if e.about != nil {
			o.Recorder.Eventf(e.about, e.eventType, e.reason, "%s", e.message)
		}
	}
}
