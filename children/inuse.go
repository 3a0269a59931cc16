package children

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
)

// A generated Secret may have been lost before the owner had any notes, as when earlier code made it. A pod that
// runs, and could not have started without it, shows that it has existed. Pods are asked only until the record has
// Secrets in that namespace. After that, a missing note is how someone asks for new values.

// findInUse fills v.inUse. Without the right to list pods, the Secrets of that namespace wait.
func (s *scope) findInUse(ctx context.Context, live reconcilekit.Reader, v *view, list []*wanted, recorded places) error {
	isSettled := func(w *wanted) bool { return v.inventory[w.id] != nil || v.denied[w.id] }
	missing := slices.DeleteFunc(slices.Clone(list), func(w *wanted) bool {
		// One that goes with its owner is missing for the next of that name, whose old pods may not have stopped yet.
		return !w.isGenerated() || !w.Adopt && !w.retain || recorded.has(w.id.kind, w.id.key.Namespace) || isSettled(w)
	})
	if _, err := s.refresh(ctx, live, v, missing); err != nil {
		return err
	}
	pods := map[string][]*unstructured.Unstructured{} // by namespace
	for _, w := range slices.DeleteFunc(missing, isSettled) {
		namespace := w.id.key.Namespace
		if _, listed := pods[namespace]; !listed {
			var err error
			if pods[namespace], err = listAll(ctx, live, podKind, namespace); apierrors.IsForbidden(err) {
				// Any Secret there would put the place in the record, and the pods would not be asked again.
				v.deny(list, w.id.kind, namespace, fmt.Errorf("%s is not generated while a pod may run on its lost values: %w", w.id, err))
			} else if err != nil {
				return err
			}
		}
		if slices.ContainsFunc(pods[namespace], func(pod *unstructured.Unstructured) bool { return startedOn(pod, w.id) }) {
			v.inUse = append(v.inUse, w.id)
		}
	}
	return nil
}

// startedOn reports whether a pod runs, and needed the Secret to start.
func startedOn(pod *unstructured.Unstructured, secret id) (did bool) {
	if pod.GetDeletionTimestamp() != nil || textAt(pod.Object, "status", "phase") != string(corev1.PodRunning) {
		return false
	}
	for _, part := range []string{"initContainers", "containers", "volumes"} {
		value, _, _ := unstructured.NestedFieldNoCopy(pod.Object, "spec", part)
		eachSourceIn(value, pod.GetNamespace(), func(src id, in map[string]any, _ string) {
			did = did || src == secret && in["optional"] != true
		})
	}
	return did
}

// withInUse notes that those Secrets have existed.
func (s *scope) withInUse(noted notes, inUse []id) notes {
	for _, secret := range inUse {
		noted = noted.with(notes{s.keyOf(secret): {UID: someUID}})
	}
	return noted
}
