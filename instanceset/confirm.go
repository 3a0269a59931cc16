package instanceset

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// confirmPods records on each pod that was written what the server made of it.
// From then on, any other image is someone's edit.
func (s *scope) confirmPods(ctx context.Context, c reconcilekit.Client, steps []reconcilekit.Step, outcomes []reconcilekit.Outcome) error {
	var errs []error
	for i, outcome := range outcomes {
		if answer, ok := outcome.Object.(*corev1.Pod); ok && steps[i].Verb != reconcilekit.Delete && ctx.Err() == nil {
			if err := s.confirmPod(ctx, c, answer); err != nil {
				errs = append(errs, fmt.Errorf("recording the images of pod %s: %w", answer.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// confirmTries allows for the scheduler and the kubelet, which write to a new pod
// at once. After that, the next pass does it from what the pod then shows.
const confirmTries = 3

func (s *scope) confirmPod(ctx context.Context, c reconcilekit.Client, answer *corev1.Pod) error {
	stamped := answer.DeepCopy()
	if confirm(stamped); maps.Equal(answer.Annotations, stamped.Annotations) {
		return nil
	}
	var live reconcilekit.Reader = c
	if s.opts.Live != nil {
		live = s.opts.Live
	}
	current := answer
	for range confirmTries {
		pod := current.DeepCopy()
		for _, key := range []string{appliedAnnotation, stampAnnotation} {
			pod.Annotations[key] = stamped.Annotations[key]
		}
		step, err := edit.Merge(current, pod)
		if err == nil {
			err = c.Patch(ctx, pod, step.PatchType, step.Patch)
		}
		if !apierrors.IsConflict(err) {
			return ignoreNotFound(err)
		}
		current = &corev1.Pod{}
		err = live.Get(ctx, types.NamespacedName{Namespace: answer.Namespace, Name: answer.Name}, current)
		if err != nil || current.UID != answer.UID || current.Annotations[appliedAnnotation] != answer.Annotations[appliedAnnotation] {
			return ignoreNotFound(err)
		}
	}
	return nil
}
