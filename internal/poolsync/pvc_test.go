package poolsync_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

func storageWorld(t *testing.T, expandable bool, pools ...string) *world {
	w := newWorld(t, poolsync.StatefulSet, pools...)
	class := metav1.ObjectMeta{Name: "disk", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}
	require.NoError(t, w.Create(ctx, &storagev1.StorageClass{ObjectMeta: class, Provisioner: "example.com/disk", AllowVolumeExpansion: &expandable}))
	return w
}

func (w *world) setSize(size string) {
	w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse(size)
}

func (w *world) pvcs() []corev1.PersistentVolumeClaim {
	var pvcs corev1.PersistentVolumeClaimList
	require.NoError(w.t, w.List(ctx, namespace, nil, &pvcs))
	return pvcs.Items
}

// capacities are in the order of the PVCs' names.
func (w *world) capacities() string {
	var all []string
	for _, pvc := range w.pvcs() {
		all = append(all, pvc.Status.Capacity.Storage().String())
	}
	return strings.Join(all, " ")
}

func TestPVCsGrowAndNoPodRestarts(t *testing.T) {
	w := storageWorld(t, true, "lyon", "oslo")
	w.pool(0).Adopt = plainName
	w.runPlain(otherLabels)
	w.settle()
	pods := slices.Concat(w.plainPods(), w.pods("oslo"))
	w.setSize("2Gi")
	w.settle()
	assert.Equal(t, "2Gi 2Gi 2Gi 2Gi", w.capacities())
	assert.Equal(t, pods, slices.Concat(w.plainPods(), w.pods("oslo")))
	assert.Equal(t, "True/Ready", w.condition("Ready"))

	t.Log("so does one that the StatefulSet makes later")
	w.pool(1).Replicas = ptr.To[int32](3)
	w.settle()
	assert.Equal(t, "2Gi 2Gi 2Gi 2Gi 2Gi", w.capacities())

	t.Log("and one that was left behind, even under a StatefulSet that was made anew")
	w.pool(1).Replicas = ptr.To[int32](1)
	w.setSize("3Gi")
	w.settle()
	assert.Equal(t, "3Gi 3Gi 3Gi 2Gi 2Gi", w.capacities())
	require.NoError(t, errors.Join(w.Delete(ctx, w.workload("oslo")), w.Delete(ctx, w.plain())))
	w.setSize("4Gi")
	w.settle()
	w.pool(1).Replicas = ptr.To[int32](3)
	w.settle()
	assert.Equal(t, "4Gi 4Gi 4Gi 4Gi 4Gi", w.capacities())

	w.setSize("500Mi")
	require.ErrorContains(t, w.syncWith(w), "volumeClaimTemplates: Forbidden")
}

func TestPVCsGrowDuringARollback(t *testing.T) {
	w := storageWorld(t, true, "a", "canary")
	w.set.Spec.RolloutStrategy = rollingBack()
	w.settle()
	w.setImage("web:bad")
	w.settle()
	w.setSize("2Gi")
	w.settle()
	w.requireRolledBack("a=web:1 canary=web:1")
	assert.Equal(t, "2Gi 2Gi 2Gi 2Gi", w.capacities())
}

// withoutPVCs is a client that has no right to them.
type withoutPVCs struct{ reconcilekit.Client }

func (c withoutPVCs) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if _, is := into.(*corev1.PersistentVolumeClaimList); is {
		return apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), "", errors.New("no right"))
	}
	return c.Client.List(ctx, namespace, selector, into)
}

func TestGrowthThatIsRefusedHoldsNothingElseBack(t *testing.T) {
	for want, expandable := range map[string]bool{"allowVolumeExpansion": false, "no right": true} {
		t.Run(want, func(t *testing.T) {
			w := storageWorld(t, expandable, "lyon")
			if expandable {
				w.opts.Live = withoutPVCs{w}
			}
			w.settle()
			w.setImage("web:2")
			w.setSize("2Gi")
			w.sync()
			require.NoError(t, w.Advance(ctx, 0))
			require.ErrorContains(t, w.syncWith(w), want)
			assert.Equal(t, "lyon=Failed", w.states())
			assert.Equal(t, "lyon=web:2", w.images())
			w.setSize("1Gi")
			w.settle()
			assert.Equal(t, "True/Ready", w.condition("Ready"))
		})
	}
}

func TestWhatIsSaidOfAPVCThatGrows(t *testing.T) {
	w := storageWorld(t, true, "lyon")
	w.settle()
	w.setSize("2Gi")
	w.settle()
	for name, test := range map[string]struct {
		request     string
		phase       corev1.PersistentVolumeClaimPhase
		state       corev1.ClaimResourceStatus
		says        string
		isRewritten bool
	}{
		"too small":         {"1Gi", corev1.ClaimBound, "", "is growing to 2Gi", true},
		"unbound":           {"1Gi", corev1.ClaimPending, "", "once it is bound", false},
		"under way":         {"2Gi", corev1.ClaimBound, "", "is growing to 2Gi", false},
		"asked for more":    {"3Gi", corev1.ClaimBound, "", "is growing to 2Gi", false},
		"up to the node":    {"2Gi", corev1.ClaimBound, corev1.PersistentVolumeClaimNodeResizePending, "when the pod restarts", false},
		"failed":            {"2Gi", corev1.ClaimBound, corev1.PersistentVolumeClaimControllerResizeInfeasible, "cannot grow to 2Gi", false},
		"failed, with more": {"3Gi", corev1.ClaimBound, corev1.PersistentVolumeClaimControllerResizeInfeasible, "is growing to 2Gi", true},
	} {
		t.Run(name, func(t *testing.T) {
			seen := observe(t, w)
			seen.Claims = w.pvcs()
			pvc := &seen.Claims[0]
			pvc.Spec.Resources.Requests[corev1.ResourceStorage], pvc.Status.Capacity[corev1.ResourceStorage] = resource.MustParse(test.request), resource.MustParse("1Gi")
			pvc.Status.Phase, pvc.Status.AllocatedResourceStatuses = test.phase, map[corev1.ResourceName]corev1.ClaimResourceStatus{corev1.ResourceStorage: test.state}
			result, err := adapter.Plan(w.set, seen, w.opts)
			require.NoError(t, err)
			assert.Contains(t, result.Status.WorkloadSummary[0].Message, test.says)
			assert.NotEqual(t, pool.RolledOut, result.Status.WorkloadSummary[0].State)
			assert.Equal(t, test.isRewritten, slices.Contains(stepsOf(result.Plan), "patch PersistentVolumeClaim Expand"))
			assert.Positive(t, result.RequeueAfter)
		})
	}
}
