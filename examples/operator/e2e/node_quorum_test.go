//go:build e2e

package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// TestNodeQuorum shows that never more than one member of three is down, as the
// observer in the guest sees it.
func TestNodeQuorum(t *testing.T) {
	needRealNode(t)
	const (
		unset  = instanceset.PodUpdatePolicyType("")
		prefer = instanceset.PreferInPlacePodUpdatePolicyType
	)
	template := func(ordinals ...int32) func(*instanceset.InstanceSetSpec) {
		return func(spec *instanceset.InstanceSetSpec) {
			spec.Instances = []instanceset.InstanceTemplate{{Name: "a", Replicas: spec.Replicas, Ordinals: instanceset.Ordinals{Discrete: ordinals}}}
			spec.FlatInstanceOrdinal = ordinals != nil
		}
	}
	// Every pod costs the guest some of its core even when idle, so there are few trios.
	for _, tt := range []struct {
		name, image string
		gate        bool
		shape       func(*instanceset.InstanceSetSpec)
		stories     func(*trio)
	}{
		{name: "policies", image: "db:1", stories: func(r *trio) {
			r.play("none", unset, updateRecreates)
			r.play("PreferInPlace", prefer, updateInPlace)
			r.play("StrictInPlace", instanceset.StrictInPlacePodUpdatePolicyType, updateInPlace)
			r.play("ReCreate", instanceset.ReCreatePodUpdatePolicyType, updateRecreates)
			r.play("a drain during an update", unset, drainDuringUpdate)
		}},
		{name: "the readiness gate", image: "db:1", gate: true, shape: template(), stories: func(r *trio) {
			r.play("no policy", unset, updateInPlace)
			r.play("a drain during an update", unset, drainDuringUpdate)
			r.play("a revert in mid-restart", unset, revertInMidRestart)
			r.play("a renamed instance template", unset, renameInstanceTemplate("db-b-0", "db-b-1", "db-b-2"))
		}},
		{name: "flat ordinals", image: "db:3.0", shape: template(0, 1, 2), stories: func(r *trio) {
			// This is first because it mostly waits, which leaves the core to the others.
			r.play("an image with two tags", prefer, switchTags)
			r.play("a renamed instance template", unset, renameInstanceTemplate("db-0", "db-1", "db-2"))
			r.play("a renamed PVC template", unset, renameClaimTemplate)
			r.play("a revert in mid-restart", prefer, revertInMidRestart)
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			r := startTrio(t, tt.image, tt.gate, tt.shape)
			tt.stories(r)
			r.loseQuorum()
		})
	}
}

// assertEachStopped is for a story in which each member goes down the same number of times.
func (r *trio) assertEachStopped(times int) {
	r.t.Helper()
	assert.ElementsMatch(r.t, slices.Repeat(slices.Collect(maps.Keys(r.started)), times), r.stops())
}

// update rolls a new image out, and returns how many pods survive it.
func (r *trio) update() (kept int) {
	before := podUIDs(r.t, r.db.Namespace)
	r.awaitVersion(r.setOtherImage())
	r.assertEachStopped(1)
	for name, uid := range podUIDs(r.t, r.db.Namespace) {
		if before[name] == uid {
			kept++
		}
	}
	return kept
}

func updateInPlace(r *trio)   { assert.Equal(r.t, 3, r.update(), "pods that were kept") }
func updateRecreates(r *trio) { assert.Zero(r.t, r.update(), "pods that were kept") }

// The edit that matters is to the tag that the status already reports. Which that is,
// is up to containerd, so this goes both ways.
func switchTags(r *trio) {
	for i, image := range []string{"db:3", "db:3.0"} {
		r.setImage(image)
		r.awaitVersion("3")
		r.assertEachStopped(i + 1)
	}
}

// One member is done and the next is stopping. That one will start on the abandoned
// image and stop again, and the first has to wait for it.
func revertInMidRestart(r *trio) {
	image := r.image()
	r.setOtherImage()
	r.until("the second member stops", func() bool { return len(r.stops()) >= 2 })
	r.setImage(image)
	r.awaitVersion(r.startedVersion())
	assert.Len(r.t, slices.Compact(slices.Sorted(slices.Values(r.stops()))), 2, "the third member had no reason to stop")
}

// From the moment that the first member stops, a drain keeps asking to evict another.
func drainDuringUpdate(r *trio) {
	ctx := r.t.Context()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.db.Namespace, Name: "db"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(2)), Selector: selectApp("db")},
	}
	require.NoError(r.t, admin.Create(ctx, budget))
	// A budget trails its pods by a moment, in which any controller that deletes a pod
	// races with a drain. That is not what is being tested.
	awaitBudget := func() {
		eventually(r.t, func(c *assert.CollectT) {
			ready := slices.DeleteFunc(listPods(c, r.db.Namespace), func(pod corev1.Pod) bool { return !podIsReady(&pod) })
			require.NoError(c, admin.Get(ctx, client.ObjectKeyFromObject(budget), budget))
			assert.Equal(c, budget.Generation, budget.Status.ObservedGeneration)
			assert.Len(c, ready, int(budget.Status.CurrentHealthy))
		})
	}

	version := r.setOtherImage()
	r.until("the first member stops", func() bool { return len(r.stops()) > 0 })
	refusals := 0
	r.until("a member is evicted", func() bool {
		awaitBudget()
		pods, stops := listPods(r.t, r.db.Namespace), r.stops()
		// A member that has yet to stop or, if all have, the one that was first.
		victim := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return !slices.Contains(stops, pod.Name) })
		if victim < 0 {
			victim = slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == stops[0] })
		}
		err := admin.SubResource("eviction").Create(ctx, &pods[victim], &policyv1.Eviction{})
		if apierrors.IsTooManyRequests(err) {
			refusals++
			return false
		}
		require.NoError(r.t, err)
		r.until("the evicted member stops", func() bool { return slices.Contains(r.stops()[len(stops):], pods[victim].Name) })
		return true
	})
	assert.Positive(r.t, refusals, "the budget knew of the member that was being updated")
	r.awaitVersion(version)
}

func renameClaimTemplate(r *trio) {
	renameClaim := func(name string) {
		r.edit(func(spec *instanceset.InstanceSetSpec) {
			spec.VolumeClaimTemplates[0].Name, spec.Template.Spec.Containers[0].VolumeMounts[0].Name = name, name
		})
	}
	before := podUIDs(r.t, r.db.Namespace)
	renameClaim("storage")
	r.until("the edit is refused", func() bool {
		stalled := meta.FindStatusCondition(r.db.Status.Conditions, conditions.Stalled)
		return stalled != nil && stalled.Status == metav1.ConditionTrue && stalled.Reason == instanceset.ReasonClaimRenamed
	})
	renameClaim("data")
	r.awaitVersion(r.startedVersion())
	assert.Equal(r.t, before, podUIDs(r.t, r.db.Namespace))
	assert.Empty(r.t, r.stops(), "members would start on empty volumes")
}

// renameInstanceTemplate takes the names that the members have afterwards.
func renameInstanceTemplate(names ...string) func(*trio) {
	return func(r *trio) {
		r.edit(func(spec *instanceset.InstanceSetSpec) { spec.Instances[0].Name = "b" })
		r.awaitVersion(r.startedVersion())
		r.assertEachStopped(1)
		assert.ElementsMatch(r.t, names, slices.Collect(maps.Keys(r.observed().serving())))
	}
}
