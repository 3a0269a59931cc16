package instanceset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

func (s *scope) ownerIsGoing() bool { return s.owner.Object.GetDeletionTimestamp() != nil }

// podsAreGivenUp is false for an owner that is being deleted only while someone's finalizer
// holds it, and the garbage collector is not at work on its children.
func (o *observer) podsAreGivenUp(ctx context.Context) (bool, error) {
	if !o.ownerIsGoing() || o.live == nil {
		return false, nil
	}
	if o.set.Spec.replicas() == 0 || !mayNeedPods(o.owner.Object.GetFinalizers()) {
		return true, nil
	}
	current, err := child.ReadOwner(ctx, o.live, o.owner.Object.GetNamespace(), o.owner.Ref)
	if err != nil && !apierrors.IsNotFound(err) {
		return true, fmt.Errorf("reading %s %s, which is being deleted: %w", o.owner.Ref.Kind, o.owner.Ref.Name, err)
	}
	return err != nil || current.GetUID() != o.owner.Ref.UID || !mayNeedPods(current.GetFinalizers()), nil
}

func mayNeedPods(finalizers []string) bool {
	return !slices.Contains(finalizers, metav1.FinalizerDeleteDependents) && !slices.Contains(finalizers, metav1.FinalizerOrphanDependents) &&
		slices.ContainsFunc(finalizers, func(name string) bool { return !strings.HasPrefix(name, "reconcilekit.io/") })
}

// waitOnRefusals turns what the server will not create, as in a namespace that is being deleted, from
// errors into waits. An error could keep the caller from removing its finalizer.
func waitOnRefusals(ctx context.Context, plan *reconcilekit.Plan, outcomes []reconcilekit.Outcome, err error) error {
	others, refused := []error{ctx.Err()}, false
	for i, outcome := range outcomes {
		if plan.Steps[i].Verb != reconcilekit.Create || !child.IsRefusal(outcome.Err) && !child.IsWebhookDown(outcome.Err) {
			others = append(others, outcome.Err)
			continue
		}
		plan.Waitf(ReasonRefused, "%v", outcome.Err)
		plan.RecheckAfter(recheckHeld)
		refused = true
	}
	if !refused {
		return err
	}
	return errors.Join(others...)
}
