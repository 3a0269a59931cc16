package reconcilekit

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// Plan is what a planner decided: writes to make, what it is waiting for, and
// when to look again. The zero Plan means that there is nothing to do.
type Plan struct {
	// Steps are the writes, in the order in which to make them.
	Steps []Step
	// Waits say why the spec has not been reached and is not being acted on.
	Waits []Wait
	// RequeueAfter is how soon to plan again even if nothing changes. Zero means
	// that only a change to the owner or a child calls for another pass.
	RequeueAfter time.Duration
}

// Verb is the kind of write that a [Step] makes.
type Verb string

// The verbs, one for each method of [Writer], [StatusWriter], [PodEvictor] and [PodResizer].
const (
	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Delete Verb = "delete"

	UpdateStatus Verb = "update status"
	Evict        Verb = "evict"
	Resize       Verb = "resize"
)

// Step is one write, with its reason.
type Step struct {
	// Verb is the method to call.
	Verb Verb
	// Object is the object as it should be after the step or, for a delete or an
	// eviction, as it was seen. It may share memory with the planner's input: do not edit it.
	Object Object
	// PatchType says how to read Patch.
	PatchType types.PatchType
	// Patch is the body of a patch or resize step, its preconditions included.
	Patch []byte
	// Reason is a CamelCase word for programs, and the reason of the event.
	Reason string
	// Message says why, for people.
	Message string
	// Needs holds the indexes in [Plan.Steps] of earlier steps that must have
	// succeeded for this one to be made.
	Needs []int
	// Disruptive marks a step that takes something down or advances a rollout,
	// and so must not be decided from a cache that may lag.
	Disruptive bool
	// Batch, if set, names the steps that are alike enough to be refused together,
	// such as the pods of one template. Give a step's needs the same name if they
	// are of no use without it, as a pod's new PVC is. See [Plan.Apply].
	Batch string
	// Bookkeeping marks a step that people need not hear of unless it fails.
	Bookkeeping bool
}

// Wait is something that holds a plan back.
type Wait struct {
	// Reason is a CamelCase word for programs.
	Reason string
	// Message says what is awaited, such as "db-1 is not ready".
	Message string
	// Warning says that someone should look: something is held back or stuck.
	Warning bool
}

// Add appends a step and returns its index, for a later step's [Step.Needs].
func (p *Plan) Add(step Step) int {
	p.Steps = append(p.Steps, step)
	return len(p.Steps) - 1
}

// Waitf appends a [Wait], with a message formatted as by [fmt.Sprintf].
func (p *Plan) Waitf(reason, format string, args ...any) {
	p.Waits = append(p.Waits, Wait{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// RecheckAfter brings [Plan.RequeueAfter] forward to d, if that is sooner. A d
// that is not positive changes nothing.
func (p *Plan) RecheckAfter(d time.Duration) {
	if d > 0 && (p.RequeueAfter <= 0 || d < p.RequeueAfter) {
		p.RequeueAfter = d
	}
}

// String gives a line for each step, each wait and the requeue time, or
// "nothing to do". It is for people, and its wording may change.
func (p Plan) String() string {
	var lines []string
	for _, step := range p.Steps {
		lines = append(lines, step.String())
	}
	for _, wait := range p.Waits {
		lines = append(lines, explained("wait", wait.Reason, wait.Message))
	}
	if p.RequeueAfter > 0 {
		lines = append(lines, "look again in "+p.RequeueAfter.String())
	}
	if len(lines) == 0 {
		return "nothing to do"
	}
	for i, line := range lines {
		// A message may quote joined errors, whose lines must not pass for steps.
		lines[i] = strings.ReplaceAll(line, "\n", "; ")
	}
	return strings.Join(lines, "\n")
}

// String gives the verb, the object and the reason, as in
// "create Pod prod/db-0: the instance has no pod".
func (s Step) String() string {
	return explained(s.action(), s.Reason, s.Message)
}

func explained(what, reason, message string) string {
	switch {
	case message != "":
		return what + ": " + message
	case reason != "":
		return what + ": " + reason
	}
	return what
}

func (s Step) action() string {
	if nilcheck.IsNil(s.Object) {
		return string(s.Verb) + " <no object>"
	}
	name := s.Object.GetName()
	if name == "" {
		name = s.Object.GetGenerateName() + "*" // The server chooses the rest.
	}
	if namespace := s.Object.GetNamespace(); namespace != "" {
		name = namespace + "/" + name
	}
	return fmt.Sprintf("%s %s %s", s.Verb, s.kind(), name)
}

// kind falls back on the Go type, since typed objects come from a client with an empty TypeMeta.
func (s Step) kind() string {
	return cmp.Or(s.Object.GetObjectKind().GroupVersionKind().Kind, reflect.Indirect(reflect.ValueOf(s.Object)).Type().Name())
}
