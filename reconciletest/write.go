package reconciletest

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/endstate"
)

// Verb names a method of [Client].
type Verb string

// The verbs. [Client.DeleteWith] is a Delete.
const (
	Get          Verb = "get"
	List         Verb = "list"
	Create       Verb = "create"
	DryRunCreate Verb = "dry-run create"
	Update       Verb = "update"
	UpdateStatus Verb = "update status"
	Patch        Verb = "patch"
	DryRunPatch  Verb = "dry-run patch"
	Delete       Verb = "delete"
	EvictPod     Verb = "create eviction"
	ResizePod    Verb = "patch resize"
)

// The verbs that come only through [Client.Send].
const (
	PatchStatus Verb = "patch status"
	Apply       Verb = "apply"
	ApplyStatus Verb = "apply status"
)

const dryRunPrefix = "dry-run "

// Values of [Write.By]. Any other is the name of a stand-in, such as "kubelet".
const (
	// Test wrote through the [Cluster], or through a client derived from it.
	Test = "test"
	// Reconciler wrote through the client in the [Env] of a [Scenario].
	Reconciler = "reconciler"
)

// Call describes a request.
type Call struct {
	// Verb is the method that was called.
	Verb Verb
	// Group and Kind are the object's, or for a List the items'.
	Group, Kind string
	// Key has no name for a List.
	Key types.NamespacedName
}

func callOf(verb Verb, req apiserver.Request) Call {
	return Call{Verb: verb, Group: req.Kind.Group, Kind: req.Kind.Kind, Key: req.Key}
}

// String returns text such as "delete Pod shop/db-0".
func (c Call) String() string {
	return strings.TrimRight(string(c.Verb)+" "+c.Kind+" "+endstate.Name(c.Key.Namespace, c.Key.Name), "/ ")
}

func (c Call) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: c.Group, Kind: c.Kind}
}

func (c Call) isRead() bool {
	return c.Verb == Get || c.Verb == List || strings.HasPrefix(string(c.Verb), dryRunPrefix)
}

// isUnconditional reports whether reconcilers make the call without looking whether it is needed.
func (c Call) isUnconditional() bool {
	return c.Verb == UpdateStatus || c.Verb == PatchStatus || c.Verb == Apply || c.Verb == ApplyStatus
}

// Write is a write request and its outcome.
type Write struct {
	Call
	// By is [Test], [Reconciler] or the name of a stand-in.
	By string
	// Time is by the cluster's clock.
	Time time.Time
	// Err is why the cluster refused the request, or nil.
	Err error

	kind          *apiserver.Kind
	before, after reconcilekit.Object
}

// Before returns a copy of the object as it was, or nil if there was none. A
// built-in kind has its Go type, and any other is an *unstructured.Unstructured.
func (w Write) Before() reconcilekit.Object {
	return copyOf(w.before)
}

// After is like [Write.Before], for the object as the request left it. After a
// Delete there still is one if a finalizer or a grace period holds it.
func (w Write) After() reconcilekit.Object {
	return copyOf(w.after)
}

func copyOf(obj reconcilekit.Object) reconcilekit.Object {
	if obj == nil {
		return nil
	}
	return apiserver.Clone(obj)
}

// Changed reports whether the request had any effect.
func (w Write) Changed() bool {
	return w.before != w.after
}

// String returns the call and what came of it, such as
// "patch Pod shop/db-0 (spec.containers[0].image)".
func (w Write) String() string {
	switch {
	case w.Err != nil:
		return w.Call.String() + " (refused: " + w.Err.Error() + ")"
	case !w.Changed():
		return w.Call.String() + " (no change)"
	case w.Verb == Delete || w.before == nil || w.after == nil:
		return w.Call.String()
	}
	before, errBefore := w.kind.Content(w.before)
	after, errAfter := w.kind.Content(w.after)
	if errBefore != nil || errAfter != nil {
		return w.Call.String()
	}
	const shown = 3
	fields := endstate.ChangedFields(before.Object, after.Object)
	if len(fields) > shown {
		fields = append(fields[:shown], "...")
	}
	return strings.TrimSuffix(w.Call.String()+" ("+strings.Join(fields, ", ")+")", " ()")
}
