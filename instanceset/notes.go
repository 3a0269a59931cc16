package instanceset

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// When to look again at what sends no event once it has cleared.
const (
	recheckHeld    = 10 * time.Second
	recheckTaken   = time.Minute
	recheckRefused = 5 * time.Minute
)

// note is something that a stage has to say. Notes become the plan's waits and
// the messages of conditions.
type note struct {
	about           topic
	reason, message string
	// progress says that a step deals with it, so the plan is not waiting.
	progress bool
	// stalls says that only a person can end it.
	stalls bool
	// unmet keeps the set from being Ready, though the condition of its topic is no part of that.
	unmet bool
	// warn says that someone should look, as does stalls.
	warn bool
	// others is the number of like notes that it stands in for.
	others int
	// err, if set, is for Sync to return.
	err     error
	recheck time.Duration
	// taken is the object that is in the way, if that is what the note is about.
	taken metav1.Object
}

// topic is the condition that a note keeps from being True.
type topic int

const (
	aboutPlan topic = iota // none
	aboutReady
	aboutUpdates
	aboutKept   // why pods keep their revision, although InstancesUpdated is True
	aboutStalls // only Stalled
	aboutSize
	aboutPVCs
)

type notes []note

// add returns the new note, for setting its other fields at once.
func (n *notes) add(about topic, reason, format string, args ...any) *note {
	*n = append(*n, note{about: about, reason: reason, message: fmt.Sprintf(format, args...)})
	return &(*n)[len(*n)-1]
}

// stallOnTakenNames gives up on the objects that are in the way going by themselves.
func (n notes) stallOnTakenNames() {
	for i := range n {
		n[i].stalls = n[i].stalls || n[i].taken != nil
	}
}

func (n notes) plan(steps []reconcilekit.Step) reconcilekit.Plan {
	plan := reconcilekit.Plan{Steps: steps}
	for _, note := range n {
		if plan.RecheckAfter(note.recheck); !note.progress && len(plan.Waits) < limits.StatusEntries {
			plan.Waits = append(plan.Waits, reconcilekit.Wait{Reason: note.reason, Message: note.message, Warning: note.warn || note.stalls})
		}
	}
	return plan
}

// named is how many notes a message spells out.
const named = 3

// summary gives the first reason on a topic, names three notes and counts the rest.
func (n notes) summary(about topic) (reason, message string) {
	var messages []string
	more := 0
	for _, note := range n {
		if note.about == about {
			if reason, more = cmp.Or(reason, note.reason), more+1+note.others; len(messages) < named {
				messages, more = append(messages, note.message), more-1
			}
		}
	}
	if more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}
	return reason, strings.Join(messages, "; ")
}

// err joins the notes that are errors.
func (n notes) err() error {
	var errs []error
	for _, note := range n {
		if note.err != nil && len(errs) < named {
			errs = append(errs, note.err)
		}
	}
	return errors.Join(errs...)
}
