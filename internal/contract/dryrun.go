package contract

import (
	"context"
	"strings"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

func dryRunCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"a dry run stores nothing":                        dryRunStoresNothing,
		"a dry run validates":                             dryRunValidates,
		"a dry run looks at a name last":                  dryRunLooksAtNameLast,
		"a dry run with a generated name":                 dryRunGeneratesName,
		"a dry run of a patch answers as the patch would": dryRunPatchAnswers,
	}
}

// dryRun skips the test for a client without the method, which is optional.
func (s *suite) dryRun(obj reconcilekit.Object) error {
	c, ok := s.Client.(interface {
		DryRunCreate(context.Context, reconcilekit.Object) error
	})
	if !ok {
		s.Skip("the client has no DryRunCreate")
	}
	return c.DryRunCreate(s.Context(), obj)
}

func dryRunStoresNothing(s *suite) {
	pod := s.pod("db")
	s.ok(s.dryRun(pod))
	assert.Equal(s, s.pod("db"), pod)
	s.refused(metav1.StatusReasonNotFound, s.get(clone(pod)))
	s.ok(s.create(pod))
}

func dryRunValidates(s *suite) {
	pod := s.pod("db")
	pod.Spec.Hostname = "a.b"
	err := s.dryRun(pod)
	s.refused(metav1.StatusReasonInvalid, err)
	assert.ErrorContains(s, err, "spec.hostname:")
}

// This order is what lets a pod's successor be tried while the pod has the name.
func dryRunLooksAtNameLast(s *suite) {
	pod, next, invalid, forbidden := s.pod("db"), s.pod("db"), s.pod("db"), s.pod("db")
	next.Spec.Containers[0].Image, invalid.Spec.Hostname, forbidden.Spec.HostNetwork = "db:2", "a.b", true
	s.ok(s.create(pod))
	s.refused(metav1.StatusReasonAlreadyExists, s.dryRun(forbidden), "nothing forbids it yet")

	s.ForbidHostNetwork()
	s.eventually("admission refuses the pod", func() bool { return apierrors.IsForbidden(s.dryRun(forbidden)) })
	s.refused(metav1.StatusReasonInvalid, s.dryRun(invalid))
	s.refused(metav1.StatusReasonAlreadyExists, s.dryRun(next))
	s.ok(s.get(next))
	assert.Equal(s, pod.UID, next.UID)
	assert.Equal(s, "db:1", next.Spec.Containers[0].Image)
}

func dryRunGeneratesName(s *suite) {
	service := &corev1.Service{ObjectMeta: s.meta(""), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}
	service.GenerateName = strings.Repeat("a", 62) // it is cut to leave room for the rest
	s.ok(s.dryRun(service))
	assert.Empty(s, service.Name)
}

func dryRunPatchAnswers(s *suite) {
	c, ok := s.Client.(reconcilekit.PatchDryRunner)
	if !ok {
		s.Skip("the client has no DryRunPatch")
	}
	set := s.statefulSet("db", 0)
	s.refused(metav1.StatusReasonNotFound, c.DryRunPatch(s.Context(), set, types.MergePatchType, []byte(`{}`)))
	s.ok(s.create(set))
	for patch, reason := range map[string]metav1.StatusReason{
		`{"spec":{"template":{"metadata":{"annotations":{"a":"1"}}}}}`: "",
		`{"spec":{"podManagementPolicy":"Parallel"}}`:                  metav1.StatusReasonInvalid,
		`{"metadata":{"resourceVersion":"999999999"}}`:                 metav1.StatusReasonConflict,
	} {
		tried := clone(set)
		if err := c.DryRunPatch(s.Context(), tried, types.MergePatchType, []byte(patch)); reason == "" {
			s.ok(err)
		} else {
			s.refused(reason, err, patch)
		}
		assert.Equal(s, set, tried, patch)
		s.ok(s.get(tried))
		assert.Equal(s, set.Spec, tried.Spec, patch)
		assert.Equal(s, set.Generation, tried.Generation, patch)
	}
}
