// Package contract is one suite of tests for every Client: the in-memory cluster,
// and a real control plane through each adapter. A second suite does the same for
// the kubelet. Where they disagree, the in-memory cluster is wrong.
// Only tests import it.
package contract

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// ExpandableClass names the StorageClass that a backend must have, with allowVolumeExpansion.
const ExpandableClass = "expandable"

// Client is what is being tested.
type Client interface {
	reconcilekit.Client
	reconcilekit.StatusWriter
}

// Backend is a cluster with a kubelet, under which the image "bad" is never ready.
type Backend struct {
	Client
	// Namespace exists, and is for one test alone.
	Namespace string
	// Minor is the server's version, such as 31 for Kubernetes 1.31. Zero stands for
	// the newest, which the in-memory cluster imitates.
	Minor uint
	// KeepsTypeMeta is for a client that fills it in typed objects, as a cache does.
	KeepsTypeMeta bool
	// DeleteWith deletes with a propagation policy, which a Client cannot.
	DeleteWith func(context.Context, reconcilekit.Object, metav1.DeletionPropagation) error
	// ForbidHostNetwork has admission refuse such pods in the namespace, now or soon.
	// Only a client with the method DryRunCreate needs it.
	ForbidHostNetwork func()
	// Wait gives the controllers a moment. It reports false when waiting has become pointless.
	Wait func() bool
}

// Run runs the suite in parallel subtests, each with a backend from connect.
func Run(t *testing.T, connect func(*testing.T) Backend) {
	t.Helper()
	for _, group := range []map[string]func(*suite){objectCases(), readCases(), customCases(), patchCases(), deletionCases(), podCases(), dryRunCases(), evictionCases(), resizeCases(), claimCases(), workloadCases(), defaultCases()} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				group[name](&suite{T: t, Backend: connect(t)})
			})
		}
	}
}

type suite struct {
	*testing.T
	Backend
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func clone[T reconcilekit.Object](obj T) T {
	return obj.DeepCopyObject().(T)
}

func (s *suite) create(obj reconcilekit.Object) error { return s.Create(s.Context(), obj) }
func (s *suite) update(obj reconcilekit.Object) error { return s.Update(s.Context(), obj) }
func (s *suite) delete(obj reconcilekit.Object) error { return s.Delete(s.Context(), obj) }
func (s *suite) get(obj reconcilekit.Object) error    { return s.Get(s.Context(), keyOf(obj), obj) }

func (s *suite) merge(obj reconcilekit.Object, format string, args ...any) error {
	return s.Patch(s.Context(), obj, types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// deleteByName leaves out the preconditions, for an object that controllers write to.
func (s *suite) deleteByName(obj reconcilekit.Object) error {
	obj = clone(obj)
	obj.SetResourceVersion("")
	return s.delete(obj)
}

func (s *suite) ok(err error) {
	s.Helper()
	require.NoError(s, err)
}

func (s *suite) refused(reason metav1.StatusReason, err error, about ...any) {
	s.Helper()
	assert.Equal(s, reason, apierrors.ReasonForError(err), "%v: %v", fmt.Sprint(about...), err)
}

func (s *suite) eventually(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		require.True(s, s.Wait(), "gave up waiting until %s", what)
	}
}

// await rereads obj until it is as wanted.
func (s *suite) await(obj reconcilekit.Object, what string, holds func() bool) {
	s.Helper()
	s.eventually(obj.GetName()+" "+what, func() bool { return s.get(obj) == nil && holds() })
}

func (s *suite) awaitGone(obj reconcilekit.Object) {
	s.Helper()
	s.eventually(obj.GetName()+" is gone", func() bool { return apierrors.IsNotFound(s.get(clone(obj))) })
}

// linger is for showing that something does not happen.
func (s *suite) linger() {
	for range 10 {
		s.Wait()
	}
}

// edit updates obj with a change, again if a controller's write comes between.
func (s *suite) edit(obj reconcilekit.Object, change func()) error {
	s.Helper()
	for {
		s.ok(s.get(obj))
		change()
		if err := s.update(obj); !apierrors.IsConflict(err) {
			return err
		}
	}
}

// editStatus is edit for the status.
func (s *suite) editStatus(obj reconcilekit.Object, change func()) {
	s.Helper()
	for {
		s.ok(s.get(obj))
		change()
		if err := s.UpdateStatus(s.Context(), obj); !apierrors.IsConflict(err) {
			s.ok(err)
			return
		}
	}
}

// define installs a CRD, unless another test has, and waits until it is served.
func (s *suite) define(crd *unstructured.Unstructured) {
	s.Helper()
	if err := s.create(crd); !apierrors.IsAlreadyExists(err) {
		s.ok(err)
	}
	s.await(crd, "is established", func() bool {
		conditions, _, _ := unstructured.NestedSlice(crd.Object, "status", "conditions")
		return slices.ContainsFunc(conditions, func(condition any) bool {
			fields := condition.(map[string]any)
			return fields["type"] == "Established" && fields["status"] == "True"
		})
	})
	kind, _, _ := unstructured.NestedString(crd.Object, "status", "acceptedNames", "listKind")
	s.eventually(kind+" is served", func() bool { return s.List(s.Context(), "", nil, listOf(group+"/v1", kind)) == nil })
}
