package placement

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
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
	if first, err := s.inheritance(seen.Objects); err != nil || len(first.Steps) > 0 {
		return s.inheriting(first, err)
	}
	last, err := children.Plan(owner, nil, children.Observed{Objects: seen.Objects, Now: seen.Now}, s.opts.forChildren(s.Name))
	return terminating(owner, d, seen.Now, last, err)
}

func syncDeleted(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options, now time.Time) (Result, error) {
	s, err := identify(owner, d, opts)
	if err != nil {
		return failed(owner, d, now, err)
	}
	if s.now = now; s.hasFinalizer() && !nilcheck.IsNil(c) {
		first, err := s.readInheritance(ctx, pass.Live(c, opts.Live))
		if err != nil {
			return failed(owner, d, now, err)
		}
		if len(first.Steps) > 0 {
			first, _, err = s.newPass(c).Run(ctx, decided(first, false))
			return s.inheriting(first, err)
		}
	}
	last, err := children.Sync(ctx, c, owner, nil, s.opts.forChildren(s.Name))
	return terminating(owner, d, now, last, err)
}

// hasFinalizer reports whether the owner answers for delivered objects. A restored one comes with its finalizer.
func (s *scope) hasFinalizer() bool {
	return slices.Contains(s.owner.Object.GetFinalizers(), s.listKey())
}

func (s *scope) readInheritance(ctx context.Context, live reconcilekit.Reader) (_ reconcilekit.Plan, err error) {
	var stored []reconcilekit.Object
	if s.canStore() {
		if stored, err = s.readStore(ctx, live, false); err != nil {
			return reconcilekit.Plan{}, err
		}
	}
	delivered, err := children.Observe(ctx, live, s.owner.Object, nil, s.opts.forChildren(s.Name))
	if err != nil {
		return reconcilekit.Plan{}, err
	}
	return s.inheritance(append(stored, delivered.Objects...))
}

// inheritance takes over what was restored, so that it goes with the owner, unless that may have been orphaned.
func (s *scope) inheritance(objects []reconcilekit.Object) (plan reconcilekit.Plan, _ error) {
	if !s.hasFinalizer() || !s.owner.Cascades(objects) {
		return plan, nil
	}
	var former []reconcilekit.Object
	for _, obj := range objects {
		switch isStored := s.isStored(obj); {
		case isStored && s.mayUse(obj) && !s.owner.Controls(obj):
			step := s.patch(child.Copy(obj), map[string]any{}, nil)
			step.Reason, step.Message, step.Disruptive, step.Bookkeeping = ReasonRecord, "it goes with its owner", true, true
			plan.Add(step)
		case !isStored && s.isFormer(obj):
			former = append(former, obj)
		}
	}
	if len(former) == 0 {
		return plan, nil
	}
	living := child.Copy(s.owner.Object) // package children adopts for no other
	living.SetDeletionTimestamp(nil)
	unwanted, err := children.Plan(living, nil, children.Observed{Objects: former, Now: s.now}, s.opts.forChildren(s.Name))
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

// isStored reports whether obj is one of the delivery's own objects.
func (s *scope) isStored(obj reconcilekit.Object) bool {
	_, isConfigMap := obj.(*corev1.ConfigMap)
	_, isRevision := obj.(*appsv1.ControllerRevision)
	return obj.GetNamespace() == s.owner.Namespace && obj.GetLabels()[DeliveryLabel] == s.id &&
		(isConfigMap && obj.GetName() == s.nameOf("") || isRevision && strings.HasPrefix(obj.GetName(), s.nameOf("")+"-"))
}
