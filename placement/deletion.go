package placement

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

func isDeleted(owner reconcilekit.Object) bool {
	return !nilcheck.IsNil(owner) && owner.GetDeletionTimestamp() != nil
}

func planDeleted(owner reconcilekit.Object, d Delivery, seen Observed, opts Options) (Result, error) {
	s, err := identify(owner, d, opts)
	if err != nil {
		return failed(owner, d, seen.Now, err)
	}
	s.now = seen.Now
	orphaned := s.isOrphaned(seen.Objects)
	if s.inherits(orphaned) {
		if first, err := s.inheritance(seen.Objects); err != nil || len(first.Steps) > 0 {
			return s.inheriting(first, err)
		}
	}
	last, err := children.Plan(owner, nil, children.Observed{Objects: seen.Objects, Now: seen.Now}, s.forDeletion(orphaned))
	return terminating(owner, d, seen.Now, last, err)
}

func syncDeleted(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options, now time.Time) (Result, error) {
	s, err := identify(owner, d, opts)
	if err != nil {
		return failed(owner, d, now, err)
	}
	var stored []reconcilekit.Object
	if s.now = now; s.canStore() && !nilcheck.IsNil(c) {
		if stored, err = s.readStore(ctx, pass.Live(c, opts.Live), false); err != nil {
			return failed(owner, d, now, err)
		}
	}
	orphaned := s.isOrphaned(stored)
	if s.inherits(orphaned) && !nilcheck.IsNil(c) {
		delivered, err := children.Observe(ctx, pass.Live(c, opts.Live), owner, nil, s.forDeletion(false))
		if err != nil {
			return failed(owner, d, now, err)
		}
		first, err := s.inheritance(append(stored, delivered.Objects...))
		if err != nil {
			return failed(owner, d, now, err)
		}
		if len(first.Steps) > 0 {
			first, _, err = s.newPass(c).Run(ctx, decided(first, false))
			return s.inheriting(first, err)
		}
	}
	last, err := children.Sync(ctx, c, owner, nil, s.forDeletion(orphaned))
	return terminating(owner, d, now, last, err)
}

// inherits reports whether a deleted owner answers for what an earlier one left. A restored one comes with its finalizer.
func (s *scope) inherits(orphaned bool) bool {
	return !orphaned && slices.Contains(s.owner.Object.GetFinalizers(), s.listKey())
}

// inheritance takes over what was restored, so that it goes with the owner.
func (s *scope) inheritance(objects []reconcilekit.Object) (plan reconcilekit.Plan, _ error) {
	var former []reconcilekit.Object
	for _, obj := range objects {
		switch isStored := s.isStored(obj); {
		case isStored && s.mayUse(obj) && !s.owner.Controls(obj):
			step := s.patch(copyOf(obj), map[string]any{}, nil)
			step.Reason, step.Message, step.Disruptive, step.Bookkeeping = ReasonRecord, "it goes with its owner", true, true
			plan.Add(step)
		case !isStored && s.isFormer(obj):
			former = append(former, obj)
		}
	}
	if len(former) == 0 {
		return plan, nil
	}
	living := copyOf(s.owner.Object) // package children adopts for no other
	living.SetDeletionTimestamp(nil)
	unwanted, err := children.Plan(living, nil, children.Observed{Objects: former, Now: s.now}, s.forDeletion(false))
	for _, step := range unwanted.Steps {
		if step.Reason == children.ReasonAdopt {
			step.Needs, step.Disruptive = nil, true
			plan.Add(step)
		}
	}
	return plan, err
}

func (s *scope) inheriting(plan reconcilekit.Plan, err error) (Result, error) {
	plan.RecheckAfter(pass.Soon)
	last := children.Result{Plan: plan, Condition: metav1.Condition{Message: "what an earlier owner left is taken over, and then deleted"}}
	return terminating(s.owner.Object, s.Delivery, s.now, last, err)
}

func copyOf(obj reconcilekit.Object) reconcilekit.Object {
	own, _ := obj.DeepCopyObject().(reconcilekit.Object) // it has the same type
	return own
}

func (s *scope) forDeletion(orphaned bool) children.Options {
	opts := s.opts.forChildren(s.Name)
	if orphaned {
		opts.Dispose = func(reconcilekit.Object) children.Disposal { return children.Disposal{Release: true} }
	}
	return opts
}
