package apiserver

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

// DeleteOptions are the parts of a delete request that the server models.
type DeleteOptions struct {
	// Propagation, if empty, is whatever the object's finalizers already ask for.
	Propagation metav1.DeletionPropagation
	// Now skips a pod's grace period.
	Now bool
	// GraceSeconds, unless nil, replaces a running pod's grace period.
	GraceSeconds *int64
	// Evict has a pod's disruption budget decide.
	Evict bool
}

// Delete removes an object, or marks it if finalizers or a grace period hold it
// up. The UID and resourceVersion of obj, where set, are preconditions.
func (s *Server) Delete(req Request, obj Object, opts DeleteOptions) error {
	_, err := s.modify(req, Delete, func(old Object) (Object, error) {
		if pod, ok := old.(*corev1.Pod); ok && opts.Evict {
			if err := s.checkBudget(pod); err != nil {
				return nil, err
			}
		}
		if err := req.checkUID(obj.GetUID(), old); err != nil {
			return nil, err
		}
		if err := req.checkVersion(obj.GetResourceVersion(), old); err != nil {
			return nil, err
		}
		finalizers, err := propagate(builtin.FinalizersOnDelete(old), opts.Propagation)
		if err != nil {
			return nil, req.invalid(field.ErrorList{err})
		}
		next := Clone(old)
		next.SetFinalizers(finalizers)
		s.markDeleted(next, opts)
		// An object seeded as terminating may have nothing that holds it up.
		if equal(next, old) && (len(finalizers) > 0 || *next.GetDeletionGracePeriodSeconds() > 0) {
			return old, nil
		}
		return next, nil
	})
	return err
}

func (s *Server) markDeleted(obj Object, opts DeleteOptions) {
	grace := builtin.GracePeriod(obj)
	if opts.Now {
		grace = 0
	} else if grace > 0 && opts.GraceSeconds != nil {
		if grace = *opts.GraceSeconds; grace < 0 {
			grace = 1
		}
	}
	if obj.GetDeletionTimestamp() == nil {
		obj.SetDeletionTimestamp(&metav1.Time{Time: s.Now().Add(time.Duration(grace) * time.Second)})
		if obj.GetGeneration() > 0 {
			obj.SetGeneration(obj.GetGeneration() + 1)
		}
	}
	if running := obj.GetDeletionGracePeriodSeconds(); running == nil || grace < *running {
		if running != nil && opts.GraceSeconds != nil {
			obj.SetDeletionTimestamp(&metav1.Time{Time: obj.GetDeletionTimestamp().Add(time.Duration(grace-*running) * time.Second)})
		}
		obj.SetDeletionGracePeriodSeconds(&grace)
	}
}

// propagate returns finalizers with the one that tells the garbage collector the policy.
func propagate(finalizers []string, policy metav1.DeletionPropagation) ([]string, *field.Error) {
	var wanted string
	switch policy {
	case "":
		return finalizers, nil
	case metav1.DeletePropagationForeground:
		wanted = metav1.FinalizerDeleteDependents
	case metav1.DeletePropagationOrphan:
		wanted = metav1.FinalizerOrphanDependents
	case metav1.DeletePropagationBackground:
	default:
		return nil, field.NotSupported(field.NewPath("propagationPolicy"), policy, []metav1.DeletionPropagation{
			metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan})
	}
	finalizers = slices.DeleteFunc(finalizers, func(name string) bool {
		return name != wanted && (name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents)
	})
	if wanted != "" && !slices.Contains(finalizers, wanted) {
		finalizers = append(finalizers, wanted)
	}
	return finalizers, nil
}
