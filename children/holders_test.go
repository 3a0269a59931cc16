package children_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
)

// holding is a list whose last child mounts the first and reads the second, and comes after neither.
func holding() []children.Child {
	app, config := deployment("app", "app:1"), configMap("config", "v", "1")
	app.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	pod := &app.Spec.Template.Spec
	pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
	pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "login"}}}}
	return []children.Child{{Object: claim("data", "1Gi")}, {Object: secret("login", "first"), CreateOnce: true}, {Object: config},
		{Object: app, RestartOn: []object{config}, Recreate: true}}
}

func (w *world) podUIDs() (uids []string) {
	var pods corev1.PodList
	assert.NoError(w.t, w.List(w.t.Context(), "prod", nil, &pods))
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			uids = append(uids, string(pod.UID))
		}
	}
	return uids
}

func TestTheLastPodsThatHoldDataAreNotStopped(t *testing.T) {
	type list = []children.Child
	editing := func(change func(*appsv1.Deployment)) func(list) list {
		return func(l list) list { change(l[3].Object.(*appsv1.Deployment)); return l }
	}
	for loss, lose := range map[string]func(w *world){
		"the PVC is deleted":    func(w *world) { w.remove(claim("data", "1Gi")) },
		"the Secret is deleted": func(w *world) { w.remove(secret("login", "")) },
		"the Secret is emptied": func(w *world) { w.edit(secret("login", ""), `{"data":null}`) },
	} {
		for name, change := range map[string]func(list) list{
			"a new configuration": func(l list) list { l[2].Object = configMap("config", "v", "2"); return l },
			"a new image":         editing(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "app:2" }),
			"no replicas":         editing(func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](0) }),
			"a new selector":      editing(func(d *appsv1.Deployment) { d.Spec.Selector.MatchLabels["app"] = "other" }),
			"a successor":         func(l list) list { l[3].Object = deployment("next", "app:2"); return l },
			"no workload":         func(l list) list { return l[:3] },
		} {
			t.Run(loss+", "+name, func(t *testing.T) {
				w, want := newWorld(t), change(holding())
				w.settle(holding()...)
				before := w.podUIDs()
				lose(w)
				result := w.settle(want...)
				assert.Equal(t, children.ReasonLost, result.Condition.Reason)
				all := slices.Concat(result.Children, result.Leftovers)
				assert.Contains(t, all[len(all)-1].Message, "may be the last that hold")
				assert.Len(t, before, 1)
				assert.Subset(t, w.podUIDs(), before)
				assert.True(t, w.has(claim("data", "1Gi")))

				w.settle(want[2:]...)
				assert.NotSubset(t, w.podUIDs(), before, "data that is no longer wanted holds nothing")
			})
		}
	}
}

func TestOnlyThePodsOfAnIrreplaceableVolumeAreKept(t *testing.T) {
	for name, c := range map[string]struct {
		policy children.Child
		image  string
	}{
		"by default":          {image: "app:1"},
		"it may be recreated": {policy: children.Child{Retention: children.Delete, Recreate: true}, image: "app:2"},
	} {
		t.Run(name, func(t *testing.T) {
			w, other, want := newWorld(t), deployment("other", "app:1"), holding()
			app := want[3].Object.(*appsv1.Deployment)
			c.policy.Object = want[0].Object
			want[0] = c.policy
			want = append(want, of(other)...)
			w.settle(want...)
			w.remove(want[0].Object)
			app.Spec.Template.Spec.Containers[0].Image, other.Spec.Template.Spec.Containers[0].Image = "app:2", "app:2"
			w.settle(want...)
			assert.Equal(t, c.image, get(w, app).Spec.Template.Spec.Containers[0].Image)
			assert.Equal(t, "app:2", get(w, other).Spec.Template.Spec.Containers[0].Image)
		})
	}
}
