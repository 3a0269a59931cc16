package ctrlkit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
)

// Controller reconciles the objects of one kind, which are called owners. Make one
// with [For], set any fields, and give it to [Main] or [Controller.SetupWithManager].
type Controller struct {
	// Name is for logs, metrics and events. Empty means the kind, in lower case.
	Name string
	// Workers is how many owners are reconciled at once. Zero means the manager's
	// setting or, if it has none, 16. One owner never has two passes at once. Those whose
	// last pass took seconds to fail share half of the workers.
	Workers int
	// Timeout ends the context of a pass, so that a call which hangs gives up its worker.
	// Zero means the manager's ReconciliationTimeout or, if it has none, five minutes.
	Timeout time.Duration
	// Sources bring passes for causes outside the cluster, as a source.Channel does.
	// Objects that a pass reads need none.
	Sources []source.Source
	// Clock is nil for real time.
	Clock clock.PassiveClock

	kind      schema.GroupVersionKind
	namespace string // the only one that is served, if [Main] was given one
	empty     reconcilekit.Object
	decode    func(*unstructured.Unstructured) (reconcilekit.Object, error)
	reconcile func(context.Context, *Pass, reconcilekit.Object) error
}

// For returns a controller that calls reconcile for each object of the kind, decoded
// as a T. No Scheme needs to know T.
//
// The function is also called for an owner that is being deleted. Of its edits to the
// owner, only those to the status are stored. An error is retried, unless it is a
// [reconcilekit.InvalidSpecError] or a [reconcile.TerminalError].
func For[T any, Owner interface {
	*T
	reconcilekit.Object
}](kind schema.GroupVersionKind, reconcile func(ctx context.Context, pass *Pass, owner Owner) error) *Controller {
	c := &Controller{kind: kind, empty: Owner(new(T))}
	c.decode = func(stored *unstructured.Unstructured) (reconcilekit.Object, error) {
		owner, err := reconcilekit.Convert[T](stored)
		return Owner(owner), err
	}
	if reconcile != nil {
		c.reconcile = func(ctx context.Context, pass *Pass, decoded reconcilekit.Object) error {
			owner, _ := decoded.(Owner)
			return reconcile(ctx, pass, owner)
		}
	}
	return c
}

// Reconciler returns the controller's passes over any client, for tests. Each call of
// it stands alone: nothing is watched, no write is put off, and no event is sent.
func (c *Controller) Reconciler(over client.Client) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		if err := c.validate(over == nil, "client"); err != nil {
			return reconcile.Result{}, err
		}
		direct := bridge.NewClient(over)
		r := &reconciler{Controller: *c, owners: over, client: over, live: cmp.Or[reconcilekit.Reader](direct.Live(), direct)}
		return r.Reconcile(ctx, req)
	})
}

// validate also complains of the argument that is named, if that is missing.
func (c *Controller) validate(missing bool, argument string) error {
	var errs field.ErrorList
	if missing {
		errs = append(errs, field.Required(field.NewPath(argument), "got nil"))
	}
	switch {
	case c == nil || c.reconcile == nil:
		errs = append(errs, field.Required(field.NewPath("reconcile"), "make the controller with For and a function"))
	case c.kind.Version == "" || c.kind.Kind == "":
		errs = append(errs, field.Invalid(field.NewPath("kind"), c.kind.String(), "needs a version and a kind"))
	case c.Workers < 0:
		errs = append(errs, field.Invalid(field.NewPath("Workers"), c.Workers, "must not be negative"))
	case c.Timeout < 0:
		errs = append(errs, field.Invalid(field.NewPath("Timeout"), c.Timeout.String(), "must not be negative"))
	}
	if errs != nil {
		return fmt.Errorf("ctrlkit: %w", errs.ToAggregate())
	}
	return nil
}

func (c *Controller) name() string { return cmp.Or(c.Name, strings.ToLower(c.kind.Kind)) }

// undecoded is how owners are watched and written. The server stores values that Go
// cannot decode, such as 99999999999 for an int32, and one would stop a typed informer.
func (c *Controller) undecoded() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(c.kind)
	return obj
}

// register lets a pass hand its owner to the client, say to add a finalizer.
func (c *Controller) register(scheme *runtime.Scheme) {
	if _, untyped := c.empty.(runtime.Unstructured); !untyped && !scheme.Recognizes(c.kind) {
		scheme.AddKnownTypeWithName(c.kind, c.empty)
		metav1.AddToGroupVersion(scheme, c.kind.GroupVersion())
	}
}
