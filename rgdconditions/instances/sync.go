package instances

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	ipass "github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// A Pass is the reconcile in which [Sync] runs. A *ctrlkit.Pass is one.
type Pass interface {
	// SyncChildren is children.Sync, with the very instance that Sync was given as the owner.
	// It sees to the result's RequeueAfter.
	SyncChildren(ctx context.Context, want []children.Child, opts children.Options) (children.Result, error)
	// Mark sets a condition that the instance's Ready depends on.
	Mark(conditionType string, status metav1.ConditionStatus, reason, message string)
}

// Options tunes [Sync]. The zero value works.
type Options struct {
	// Live reads from the API server. Nil means the client's own way past its cache, which the
	// clients of ctrlkit, bridge and reconciletest have. A settled pass does not use it.
	Live reconcilekit.Reader
	// Clock stamps the conditions that a definition declares. Nil is real time.
	Clock clock.PassiveClock
}

// Sync runs one pass over an instance, by the revision that with.Serving holds. Call it for
// an instance that is being deleted too. Given no graph and the reason in Serving.Err, it
// still deletes such an instance's objects, and marks any other as not ready.
//
// It patches the instance's labels and finalizer. It leaves the state, the fields and the
// conditions that the definition declares in the instance's status, for the caller to write
// even beside an error.
//
// Waiting is not an error. A failed expression is a [reconcilekit.InvalidSpecError], and any
// other error is worth retrying.
func Sync(ctx context.Context, pass Pass, c reconcilekit.Client, instance *unstructured.Unstructured, with rgdconditions.Registration, opts Options) error {
	graph, evaluable := with.Serving.Graph.(Graph)
	switch {
	case nilcheck.IsNil(pass) || nilcheck.IsNil(c) || instance == nil:
		return invalid(field.Required(field.NewPath("Sync"), "needs a pass, a client and an instance"))
	case !evaluable && (with.Serving.Graph != nil || with.Serving.Err == nil):
		return invalid(field.Invalid(field.NewPath("Registration", "Serving", "Graph"), field.OmitValueType{}, "must be an instances.Graph"))
	case with.OnlyWithGraph:
		return invalid(field.Required(field.NewPath("Config", "RegisterWithoutGraph"), "or instances would have no controller while no revision builds"))
	}
	selector, err := children.SelectorOf(instance, children.Options{})
	if err != nil {
		return err
	}
	r := run{pass, graph, with, instance, newSource(c, selector), ipass.Live(c, opts.Live), ipass.Now(opts.Clock)}
	if instance.GetDeletionTimestamp() != nil {
		return r.finalize(ctx)
	}
	if graph == nil {
		return r.standBy()
	}
	if err := labelInstance(ctx, c, instance, with.Labels); err != nil {
		pass.Mark(InstanceManaged, metav1.ConditionFalse, ReasonNotManaged, err.Error())
		setState(instance, stateAfter(err))
		return err
	}
	if value := instance.GetAnnotations()[ReconcileAnnotation]; strings.EqualFold(value, "suspended") || strings.EqualFold(value, "disabled") {
		return r.suspend(ctx)
	}
	return r.serve(ctx)
}

// A run is the arguments of one Sync.
type run struct {
	pass     Pass
	graph    Graph // nil if no revision builds
	with     rgdconditions.Registration
	instance *unstructured.Unstructured
	cached   source
	live     reconcilekit.Reader
	now      time.Time
}

func (r run) serve(ctx context.Context) error {
	unmarked, err := inherited(ctx, r.live, r.instance)
	o := evaluate(ctx, r.graph, r.cached, r.instance, r.with)
	// Asked before anything is deleted, only to learn whether they fail.
	_, declaredErr := o.declared(r.builtIn(o, children.Result{}, nil))
	want, adoptErr := adopting(ctx, r.cached, r.live, r.instance, o.want)
	readErr := errors.Join(err, adoptErr)

	leaving := docket{o, map[identity]reconcilekit.Object{}}
	result, err := r.syncChildren(ctx, withInherited(want, unmarked), children.Options{
		Dispose: leaving.dispose,
		Partial: o.err != nil || readErr != nil || len(unmarked) > 0 || failure(nil, declaredErr) != nil,
		ConfirmPruning: func(ctx context.Context) (bool, error) {
			current := evaluate(ctx, r.graph, newSource(r.live, r.cached.selector), r.instance, r.with)
			return current.within(want) && leaving.upheldBy(current), current.err
		},
	})
	return r.report(o, result, errors.Join(readErr, err), readErr != nil || len(unmarked) > 0)
}

var errNoGraph = errors.New("no revision of the definition can be served")

// standBy writes nothing but the status. It returns no error, since a graph brings a pass of its own.
func (r run) standBy() error {
	o := outcome{err: fmt.Errorf("%w: %w", errNoGraph, r.with.Serving.Err)}
	_ = r.report(o, children.Result{}, nil, true) // it is o.err
	return nil
}

func (r run) suspend(ctx context.Context) error {
	_, err := r.syncChildren(ctx, nil, children.Options{Partial: true}) // for the finalizer
	r.mark(r.managed(), condition(ResourcesReady, metav1.ConditionFalse, ReasonSuspended, "the instance has the annotation "+ReconcileAnnotation))
	setState(r.instance, stateAfter(err))
	return err
}

// finalize needs no expression to hold, and no graph: each child remembers its place in the order.
func (r run) finalize(ctx context.Context) error {
	var o outcome
	if r.graph != nil {
		// children reads past the cache now. These reads have the end of a child bring the next pass.
		for _, id := range r.graph.TopologicalOrder() {
			if resource := r.graph.Resource(id); !resource.External {
				_, _ = r.cached.children(ctx, resource.Kind) // children reports a kind that matters and cannot be listed
			}
		}
		// What can still be rendered lets a child be found that has lost its label, and spares
		// one that is now referred to. A cache could hide that one.
		o = evaluate(ctx, r.graph, newSource(r.live, r.cached.selector), r.instance, r.with)
	}
	result, err := r.syncChildren(ctx, o.want, children.Options{Dispose: o.dispose})
	r.mark(condition(ResourcesReady, metav1.ConditionFalse, ReasonUnderDeletion, result.Condition.Message))
	setState(r.instance, StateDeleting)
	return err
}

func (r run) syncChildren(ctx context.Context, want []children.Child, opts children.Options) (children.Result, error) {
	opts.Finalizer, opts.Live = rgdconditions.Finalizer, r.live
	return r.pass.SyncChildren(ctx, want, opts)
}
