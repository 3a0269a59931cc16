package ctrlkit

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
)

// Pass is one call of a reconcile function, for one owner. Do not keep it, and do not
// call its methods from several goroutines.
//
// Its Sync methods fill in whatever is nil of the Owner, Scheme, Mapper, Live, LivePools,
// Clock and Recorder of their options, and [Pass.SyncInstanceSet] some more. A set without a
// name takes the owner's. Their errors and requeue times count whether or not you return them.
type Pass struct {
	// Client reads from a cache, and a change to anything that it has read brings
	// another pass. A read needs the rights get, list and watch on its kind.
	Client reconcilekit.Client
	// Live reads from the API server, and watches nothing.
	Live reconcilekit.Reader
	// Recorder sends events. Each owner may have 25 Normal ones and 25 Warnings at once,
	// and then one more of each a minute.
	Recorder reconcilekit.EventRecorder
	// Evictor is for instanceset.Options, in a set that has a disruption budget.
	Evictor reconcilekit.PodEvictor

	owner  reconcilekit.Object
	client passClient
	scheme *runtime.Scheme
	mapper meta.RESTMapper
	clock  clock.PassiveClock
	names  sets.Set[string] // of the Syncs so far
	found  findings
}

// findings are what a pass has to report.
type findings struct {
	syncs []synced
	marks []metav1.Condition
	parts map[part]extent   // of the Syncs
	plan  reconcilekit.Plan // the waits and the requeue time of all Syncs
	errs  []error
	own   error // the function's, unless it only passed on that of a Sync, which has had its event

	failedChild   *metav1.Condition // why the first list with one is stalled
	changedConfig bool              // see [changesConfig]
}

// synced is a planner's status, as its Sync left it.
type synced struct {
	name       string
	part       part
	owns       []string // the types of the conditions that the planner writes
	at         *[]metav1.Condition
	conditions []metav1.Condition
	sawDigest  bool // see [sawDigest]
}

func (s synced) stalled() bool { return meta.IsStatusConditionTrue(s.conditions, conditions.Stalled) }

// Mark sets a condition of your own. Ready is not True unless every condition that the
// pass marked is, so mark it in each pass. One that was not True is removed by the first
// pass that makes every Sync, has no error and does not mark it.
//
// It refuses Ready, Reconciling, Stalled and the conditions that Syncs write beside them.
// For a condition that must not count, edit the owner's status.
func (p *Pass) Mark(conditionType string, status metav1.ConditionStatus, reason, message string) {
	path := field.NewPath("conditionType")
	errs := metav1validation.ValidateLabelName(conditionType, path)
	if slices.Contains([]string{conditions.Ready, conditions.Reconciling, conditions.Stalled, children.ConditionChildrenReady, conditionTracked}, conditionType) {
		errs = append(errs, field.Invalid(path, conditionType, "is worked out from the others"))
	}
	if len(errs) > 0 {
		p.fail(&reconcilekit.InvalidSpecError{Errs: errs})
		return
	}
	meta.SetStatusCondition(&p.found.marks, metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message})
}

// refuseOwnedMarks is for a Sync whose status is the owner's. It comes after the
// function, which may mark before it syncs.
func (p *Pass) refuseOwnedMarks(planners []plannerStatus) {
	for _, s := range p.found.syncs {
		for _, owned := range s.owns {
			if isOwners(s, planners) && meta.RemoveStatusCondition(&p.found.marks, owned) {
				_ = p.refuse(field.Invalid(field.NewPath("conditionType"), owned, "is worked out by a Sync")) // the pass keeps the error
			}
		}
	}
}

// RequeueAfter asks for another pass within d, even if nothing changes.
func (p *Pass) RequeueAfter(d time.Duration) { p.found.plan.RecheckAfter(d) }

// fail keeps err, in place of any that it wraps.
func (p *Pass) fail(err error) {
	if err != nil && !slices.ContainsFunc(p.found.errs, func(kept error) bool { return errors.Is(kept, err) }) {
		p.found.errs = append(slices.DeleteFunc(p.found.errs, func(kept error) bool { return errors.Is(err, kept) }), err)
	}
}

func (p *Pass) record(plan reconcilekit.Plan, err error) {
	p.found.plan.Waits = append(p.found.plan.Waits, plan.Waits...)
	p.found.plan.RecheckAfter(plan.RequeueAfter)
	p.fail(err)
}

// run takes a panic for an error.
func (p *Pass) run(ctx context.Context, reconcile func(context.Context, *Pass, reconcilekit.Object) error) {
	defer func() {
		if cause := recover(); cause != nil {
			err := fmt.Errorf("panic: %v", cause)
			log.FromContext(ctx).Error(err, "The reconcile function panicked", "stack", string(debug.Stack()))
			p.found.own = err
			p.fail(err)
		}
	}()
	err := reconcile(ctx, p, p.owner)
	if !slices.ContainsFunc(p.found.errs, func(kept error) bool { return errors.Is(err, kept) }) {
		p.found.own = err
	}
	p.fail(err)
}
