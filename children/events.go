package children

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
)

// Only a refused patch shows that a child has to be recreated, and that is nothing to warn of.
// So the events of a plan are held until its refusals have been judged.
type heldEvents struct {
	events   []heldEvent
	expected []error
}

type heldEvent struct {
	about                      runtime.Object
	eventType, reason, message string
}

func (h *heldEvents) Eventf(about runtime.Object, eventType, reason, format string, args ...any) {
	h.events = append(h.events, heldEvent{about, eventType, reason, fmt.Sprintf(format, args...)})
}

// sendTo leaves out the warnings of the expected errors.
func (h *heldEvents) sendTo(recorder reconcilekit.EventRecorder) {
	for _, e := range h.events {
		isAbout := func(err error) bool { return strings.HasPrefix(e.message, err.Error()) }
		if e.eventType != corev1.EventTypeWarning || !slices.ContainsFunc(h.expected, isAbout) {
			recorder.Eventf(e.about, e.eventType, e.reason, "%s", e.message)
		}
	}
}
