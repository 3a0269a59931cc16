package instanceset_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestReadyWaitsForThePVCsInUse(t *testing.T) {
	type pvc = corev1.PersistentVolumeClaim
	refusing := func(edit tweak) func(*story) {
		return func(s *story) {
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if claim, ok := obj.(*pvc); ok && (claim.Spec.VolumeAttributesClassName != nil || claim.Spec.Resources.Requests.Storage().String() != "1Gi") {
					return errors.New("no")
				}
				return nil
			})
			s.edit(edit)
		}
	}
	growing := func(state corev1.ClaimResourceStatus, tweaks ...tweak) func(*story) {
		return func(s *story) {
			s.settle(append(tweaks, storage("2Gi"))...)
			claim := s.claim("data-db-2")
			claim.Status.Capacity["storage"] = resource.MustParse("1Mi")
			claim.Status.AllocatedResourceStatuses = map[corev1.ResourceName]corev1.ClaimResourceStatus{"storage": state}
			require.NoError(s.t, s.UpdateStatus(s.t.Context(), claim))
		}
	}
	deleting := func(s *story) { require.NoError(s.t, s.Delete(s.t.Context(), s.claim("data-db-2"))) }
	pause := func(s *spec) { s.Paused = true }
	for name, c := range map[string]struct {
		do                     func(*story)
		ready, stalled, reason string
	}{
		"a growth is asked for": {func(s *story) { s.edit(storage("2Gi")) }, "Unknown", "absent", instanceset.ReasonExpand},
		"its patch loses a race": {func(s *story) {
			s.edit(storage("2Gi"))
			s.client = s.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == "PersistentVolumeClaim" && call.Verb == reconciletest.Patch {
					return apierrors.NewConflict(corev1.Resource("persistentvolumeclaims"), "data", errors.New("it has changed"))
				}
				return do()
			})
		}, "Unknown", "absent", instanceset.ReasonExpand},
		"it is under way":            {growing("NodeResizePending"), "Unknown", "absent", instanceset.ReasonExpand},
		"it is paused":               {func(s *story) { s.edit(storage("2Gi"), pause) }, "Unknown", "absent", instanceset.ReasonPaused},
		"the server refuses it":      {refusing(storage("2Gi")), "False", "True", instanceset.ReasonExpansionRefused},
		"the storage refuses it":     {growing("ControllerResizeInfeasible"), "False", "True", instanceset.ReasonExpansionRefused},
		"the server refuses a class": {refusing(editPVCTemplate(func(c *pvc) { c.Spec.VolumeAttributesClassName = ptr.To("gold") })), "False", "True", instanceset.ReasonRefused},
		"one is being deleted":       {deleting, "False", "True", instanceset.ReasonClaimTerminating},
		"also in a pause":            {func(s *story) { deleting(s); s.edit(pause) }, "False", "True", instanceset.ReasonClaimTerminating},
		"a retained one cannot grow": {growing("ControllerResizeInfeasible", replicas(2)), "True", "absent", ""},
		"the set is stopped":         {growing("NodeResizePending", stopped(true)), "True", "absent", ""},
		"none can shrink":            {func(s *story) { s.edit(storage("1Mi")) }, "True", "absent", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			c.do(s)
			for range 2 {
				_, err := s.reconcile(t.Context())
				require.True(t, err == nil || apierrors.IsConflict(err), "%v", err)
				s.requireCondition("InstancesReady", "True", "")
				s.requireCondition("Ready", c.ready, c.reason)
				s.requireCondition("Stalled", c.stalled, "")
			}
		})
	}
}
