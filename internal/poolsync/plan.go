// Package poolsync renders and plans one workload for each pool, for the
// packages adapter, workload and workload/v1beta1. Each of those describes its
// owner as a [Set] and its pools as [Pool]s, and the rest is here.
//
// [spec.decide] calls the stages in order. Each is in the file of its name, and
// changes nothing that it is given. delete.go says what may be deleted, and when.
package poolsync

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Observed has the fields of adapter.Observed, which documents them.
type Observed struct {
	Deployments  []appsv1.Deployment
	StatefulSets []appsv1.StatefulSet
	Others       []reconcilekit.Object
	Pods         []corev1.Pod
	Claims       []corev1.PersistentVolumeClaim
	Revisions    []appsv1.ControllerRevision
	Now          time.Time

	pvcsErr error // why a Sync has none
}

// Result has the fields of adapter.Result.
type Result struct {
	Plan   reconcilekit.Plan
	Status pool.Status
	Pools  []pool.Info
}

// Plan decides one pass.
func (r *Request) Plan(seen Observed) (Result, error) {
	var d *decision
	s, err := r.validate()
	if err == nil {
		d, err = s.decide(&seen)
	}
	if d == nil {
		return Result{Plan: r.planInvalid(&seen, err, s != nil), Status: r.lastStatus(seen.Now, err)}, err
	}
	return Result{d.Plan, s.status(d, seen.Now, err), s.infos(d)}, err
}

// decision is what the stages returned.
type decision struct {
	spec      *spec
	inventory *inventory
	targets   []target
	rollout   *rollout.Result // nil without a strategy
	turns     []turn
	*schedule
}

// decide returns a decision, even beside an error, unless it could plan nothing.
func (s *spec) decide(seen *Observed) (*decision, error) {
	inv, err := s.inventory(seen)
	if err != nil {
		return nil, err
	}
	s = s.withConfig(inv, seen.Now)
	inv.suspect = s.mayBeRefused(inv)
	divided, err := s.spread(inv, seen.Now)
	if err != nil {
		return nil, err
	}
	if s.isTerminating() {
		return s.standBy(inv, divided.pools), nil
	}
	targets := s.render(inv, s.withRestoredCounts(inv, s.withCountsDuringUpdate(inv, divided.pools)), seen.Now)
	staged, err := s.stage(inv, targets, seen.Now)
	if err != nil {
		return nil, err
	}
	steps := s.steps(inv, targets, staged, divided, seen.Now)
	steps.RecheckAfter(divided.recheck)
	return &decision{s, inv, targets, staged.result, staged.turns, steps}, steps.err()
}

func (s *spec) isTerminating() bool {
	return s.owner.Object.GetDeletionTimestamp() != nil || s.Object.GetDeletionTimestamp() != nil
}

// standBy leaves the children of a terminating owner to the garbage collector.
func (s *spec) standBy(inv *inventory, pools []Pool) *decision {
	terminating := progressing(pool.ReasonTerminating, "the owner is being deleted")
	d := &decision{spec: s, inventory: inv, targets: make([]target, len(pools)), schedule: &schedule{findings: slices.Repeat([]finding{terminating}, len(pools))}}
	for range inv.unwanted {
		d.removals = append(d.removals, intent{finding: terminating})
	}
	d.Waitf(terminating.reason, "%s", terminating.message)
	for i, members := range inv.pools {
		if d.targets[i] = (target{Pool: &pools[i], poolMembers: members}); members.current != nil {
			d.targets[i].revision = members.current.stamp.revision
		}
	}
	return d
}
