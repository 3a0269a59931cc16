package poolsync_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestOnePassCreatesAndTheNextIsSilent(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "lyon", "oslo")
		create := "create " + kind.GroupVersionKind.Kind + " Create"
		assert.Equal(t, []string{"create ControllerRevision Record", create, create}, w.sync())
		assert.Equal(t, "False/Creating", w.condition("Ready"))
		w.requireSilent()
		assert.Equal(t, "lyon=Progressing oslo=Progressing", w.states())
		assert.Len(t, w.last.Waits, 2)

		w.settle()
		assert.Equal(t, "lyon=RolledOut oslo=RolledOut", w.states())
		assert.Equal(t, "True/Ready", w.condition("Ready"))
		assert.Equal(t, reconcilekit.Plan{}, w.last.Plan)
		s := w.last.Status
		assert.Equal(t, []int32{4, 4, 4, 4, 2, 2, 2},
			[]int32{s.Replicas, s.ReadyReplicas, s.AvailableReplicas, s.UpdatedReplicas, s.TotalWorkloads, s.ReadyWorkloads, s.UpdatedWorkloads})
		assert.Equal(t, map[string]int32{"lyon": 2, "oslo": 2}, s.PoolReplicas)
		assert.Equal(t, w.revisions()[0].Name, s.CurrentRevision)
		assert.EqualValues(t, kind.GroupVersionKind.Kind, s.TemplateType)
	})
}

// Before Kubernetes 1.33 the server refuses any change to a StatefulSet's revisionHistoryLimit.
func TestAnImmutableHistoryLimitHoldsNothingBack(t *testing.T) {
	w := settledWorld(t, poolsync.StatefulSet, "lyon")
	w.AddWebhook(func(obj, old reconcilekit.Object) error {
		set, _ := obj.(*appsv1.StatefulSet)
		if was, ok := old.(*appsv1.StatefulSet); ok && ptr.Deref(set.Spec.RevisionHistoryLimit, 10) != *was.Spec.RevisionHistoryLimit {
			return apierrors.NewInvalid(w.kind.GroupVersionKind.GroupKind(), set.Name, field.ErrorList{field.Forbidden(field.NewPath("spec"), "updates are forbidden")})
		}
		return nil
	})
	pods := w.pods("lyon")
	w.set.Spec.RevisionHistoryLimit = ptr.To[int32](3)
	w.settle()
	assert.Equal(t, pods, w.pods("lyon"))

	for i, image := range []string{"web:2", "web:3"} { // the second takes a JSON patch
		w.set.Spec.RevisionHistoryLimit, w.pool(0).Replicas = ptr.To(int32(4+i)), ptr.To[int32](3)
		w.pool(0).Tolerations = append(w.pool(0).Tolerations, corev1.Toleration{Key: fmt.Sprint("k", i), Operator: corev1.TolerationOpExists})
		w.setImage(image)
		w.settle()
		spec := w.workload("lyon").(*appsv1.StatefulSet).Spec
		assert.Equal(t, []any{int32(10), int32(3), image}, []any{*spec.RevisionHistoryLimit, *spec.Replicas, spec.Template.Spec.Containers[0].Image})
		assert.Equal(t, "True/Ready", w.condition("Ready"))
	}
}

func TestOnlyWhatChangedRestarts(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := settledWorld(t, kind, "lyon", "oslo")
		lyon, oslo := w.pods("lyon"), w.pods("oslo")

		w.pool(0).Replicas, w.pool(1).Patch = ptr.To[int32](3), rawPatch(`{"metadata":{"labels":{"x":"y"}},"spec":{"replicas":4}}`)
		w.set.Spec.RevisionHistoryLimit = ptr.To[int32](3)
		w.settle()
		assert.Subset(t, w.pods("lyon"), lyon)
		assert.Subset(t, w.pods("oslo"), oslo)
		assert.Equal(t, map[string]int32{"lyon": 3, "oslo": 4}, w.last.Status.PoolReplicas)

		lyon, version := w.pods("lyon"), w.workload("lyon").GetResourceVersion()
		w.pool(1).Patch = imagePatch("web:2")
		assert.Equal(t, []string{"patch " + kind.GroupVersionKind.Kind + " Update", "create ControllerRevision Record"}, w.sync())
		assert.True(t, w.last.Steps[0].Disruptive)
		w.settle()
		assert.Equal(t, lyon, w.pods("lyon"))
		assert.Equal(t, version, w.workload("lyon").GetResourceVersion())
		assert.NotSubset(t, w.pods("oslo"), oslo[:1])
		assert.NotContains(t, w.workload("oslo").GetLabels(), "x", "a label that left the patch")

		w.pool(0).Replicas = ptr.To[int32](1)
		w.sync()
		assert.Contains(t, w.last.String(), "pool lyon goes from 3 to 1 replicas")
	})
}

func TestEqualMeaningsGiveEqualRevisions(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon")
	w.editPod(func(pod *corev1.PodTemplateSpec) {
		pod.Annotations, pod.Spec.NodeSelector, pod.Spec.Volumes = map[string]string{}, map[string]string{}, []corev1.Volume{}
	})
	w.requireSilent()
}

func TestWhatLeavesTheTemplateLeavesTheWorkload(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	template := w.set.Spec.WorkloadTemplate.DeploymentTemplate
	template.Labels["old"], template.Annotations["old"], template.Spec.Template.Labels["old"] = "1", "1", "1"
	template.Spec.Template.Annotations = map[string]string{"old": "1"}
	template.Spec.Template.Spec.HostNetwork, template.Spec.MinReadySeconds = true, 5
	template.Spec.Template.Spec.Containers[0].Env = append(template.Spec.Template.Spec.Containers[0].Env, corev1.EnvVar{Name: "OLD"})
	template.Spec.Strategy = appsv1.DeploymentStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: ptr.To(intstr.FromInt32(3))}}
	w.settle()

	fresh := newWorld(t, poolsync.Deployment, "lyon")
	for _, each := range []*world{w, fresh} {
		each.setImage("web:1")
		each.set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Strategy.Type = "RollingUpdate"
		each.settle()
	}
	got, want := w.workload("lyon").(*appsv1.Deployment), fresh.workload("lyon").(*appsv1.Deployment)
	assert.Equal(t, want.Spec, got.Spec)
	assert.Equal(t, want.Labels, got.Labels)
	assert.NotContains(t, got.Annotations, "old")
}

func TestDriftIsRepaired(t *testing.T) {
	type edit = func(reconcilekit.Object, pool.Parts)
	main := func(parts pool.Parts) *corev1.Container { return &parts.Template.Spec.Containers[0] }
	edits := map[string]edit{
		"containers[main].image": func(_ reconcilekit.Object, p pool.Parts) { main(p).Image = "web:evil" },
		"containers[main].args":  func(_ reconcilekit.Object, p pool.Parts) { main(p).Args = append(main(p).Args, "--debug") },
		"env[MODE]":              func(_ reconcilekit.Object, p pool.Parts) { main(p).Env = main(p).Env[:1] },
		"env[LOG].value": func(_ reconcilekit.Object, p pool.Parts) {
			main(p).Env[0] = corev1.EnvVar{Name: "LOG", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}
		},
		"spec.affinity":     func(_ reconcilekit.Object, p pool.Parts) { p.Template.Spec.Affinity = nil },
		"(spec.":            func(_ reconcilekit.Object, p pool.Parts) { *p.Replicas = ptr.To[int32](5) },
		"labels[tier]":      func(o reconcilekit.Object, _ pool.Parts) { o.GetLabels()["tier"] = "back" },
		"pool-name]":        func(o reconcilekit.Object, _ pool.Parts) { delete(o.GetLabels(), pool.PoolLabel) },
		"example.com/team]": func(o reconcilekit.Object, _ pool.Parts) { delete(o.GetAnnotations(), "example.com/team") },
	}
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		w := settledWorld(t, kind, "lyon")
		want := w.workload("lyon")
		for path, change := range edits {
			// Someone who insists is not taken for a webhook.
			for range 3 {
				w.edit("lyon", change)
				require.Equal(t, []string{"patch " + kind.GroupVersionKind.Kind + " Repair"}, w.sync(), path)
				assert.Contains(t, w.last.String(), path)
			}
			w.requireSilent()
			got := w.workload("lyon")
			assert.Equal(t, kind.Parts(want), kind.Parts(got), path)
			assert.Equal(t, want.GetLabels(), got.GetLabels(), path)
		}
	})
}

func TestAVariableThatWeSetToNothingIsKeptSo(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.editPod(func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Env[0].Value = "" })
	w.settle()
	w.edit("lyon", func(_ reconcilekit.Object, p pool.Parts) { p.Template.Spec.Containers[0].Env[0].Value = "debug" })
	assert.Equal(t, []string{"patch Deployment Repair"}, w.sync())
	assert.Empty(t, w.container("lyon").Env[0].Value)
	w.requireSilent()
}

func TestASettledPlanNoticesAnImageEditedUnderIntactStamps(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon", "oslo")
	seen := observe(t, w)
	seen.Deployments[1].Spec.Template.Spec.Containers[0].Image = "web:evil"
	result, err := adapter.Plan(w.set, seen, w.opts)
	require.NoError(t, err)
	require.Equal(t, []string{"patch Deployment Repair"}, stepsOf(result.Plan))
	assert.Contains(t, string(result.Steps[0].Patch), `"image":"web:1"`)
	assert.Contains(t, string(result.Steps[0].Patch), `"resourceVersion":"`+seen.Deployments[1].ResourceVersion+`"`)
}

func TestWhatOthersAddStays(t *testing.T) {
	forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "lyon")
		w.pool(0).Replicas = nil
		w.settle()
		assert.Zero(t, w.replicas("lyon"))
		w.edit("lyon", func(obj reconcilekit.Object, parts pool.Parts) {
			*parts.Replicas = ptr.To[int32](3)
			obj.GetLabels()["cost"], obj.GetAnnotations()["note"], parts.Template.Labels["mesh"] = "7", "hi", "on"
			parts.Template.Annotations = map[string]string{restartedAt: "2025-01-02T00:00:00Z"}
			parts.Template.Spec.Containers = append(parts.Template.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
			obj.SetFinalizers([]string{"example.com/keep"})
		})
		assert.Equal(t, []string{"create ControllerRevision Record"}, w.sync(), "only its count is noted")
		w.requireSilent()

		w.pool(0).Patch = rawPatch(`{"metadata":{"labels":{"new":"1"},"finalizers":["example.com/ours"]}}`)
		w.settle()
		assert.Len(t, w.parts("lyon").Template.Spec.Containers, 2, "the pod template is left alone while its revision stands")

		w.setImage("web:2")
		w.settle()
		obj, pod := w.workload("lyon"), w.parts("lyon").Template
		assert.Equal(t, "web:2", w.container("lyon").Image)
		assert.EqualValues(t, 3, w.replicas("lyon"))
		assert.Equal(t, []string{"7", "hi", "on", "2025-01-02T00:00:00Z"},
			[]string{obj.GetLabels()["cost"], obj.GetAnnotations()["note"], pod.Labels["mesh"], pod.Annotations[restartedAt]})
		assert.ElementsMatch(t, []string{"example.com/keep", "example.com/ours"}, obj.GetFinalizers())
	})
}

func TestGivingUpTheCountKeepsIt(t *testing.T) {
	w := settledWorld(t, poolsync.StatefulSet, "lyon")
	w.pool(0).Replicas = nil
	w.settle()
	assert.EqualValues(t, 2, w.replicas("lyon"))
}

func TestARestartOutlivesOneInTheTemplate(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.editPod(func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{restartedAt: "2024-01-01T00:00:00Z"}
	})
	w.settle()
	w.edit("lyon", func(_ reconcilekit.Object, parts pool.Parts) {
		parts.Template.Annotations[restartedAt] = "2025-01-01T00:00:00Z"
	})
	w.requireSilent()
}

func TestSettingsThatOthersMadeSurviveScalingAndUpdates(t *testing.T) {
	w := newWorld(t, poolsync.StatefulSet, "lyon")
	w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.UpdateStrategy.Type = "RollingUpdate"
	w.settle()
	w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) {
		obj.(*appsv1.StatefulSet).Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr.To[int32](1)}
	})
	w.pool(0).Replicas = ptr.To[int32](3)
	w.settle()
	w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec.Template = podTemplate("web:2")
	w.settle()
	assert.EqualValues(t, 1, *w.workload("lyon").(*appsv1.StatefulSet).Spec.UpdateStrategy.RollingUpdate.Partition)
}

func TestPatchesSpareFieldsThatWeDoNotKnow(t *testing.T) {
	w := settledWorld(t, poolsync.Deployment, "lyon")
	w.setImage("web:2")
	w.sync()
	step := w.last.Steps[len(w.last.Steps)-1]
	assert.Contains(t, step.PatchType, "strategic")
	assert.NotContains(t, string(step.Patch), `"args"`, "a container is merged, and not replaced")
	assert.NotContains(t, string(step.Patch), `"securityContext"`)
}

func TestOnePortForTwoProtocols(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		w := newWorld(t, kind, "lyon")
		tcp, udp := corev1.ContainerPort{ContainerPort: 53, Protocol: "TCP"}, corev1.ContainerPort{ContainerPort: 53, Protocol: "UDP"}
		for _, ports := range [][]corev1.ContainerPort{{tcp}, {udp, tcp}, {tcp, udp}, {udp}} {
			w.editPod(func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Ports = ports })
			w.settle()
			assert.Equal(t, ports, w.container("lyon").Ports)
		}
	})
}

// webhooks edit a workload on its way in. n counts the calls.
var webhooks = map[string]func(obj reconcilekit.Object, parts pool.Parts, created bool, n int){
	"adds a sidecar": func(_ reconcilekit.Object, parts pool.Parts, _ bool, _ int) {
		if pod := &parts.Template.Spec; len(pod.Containers) == 1 {
			pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
		}
	},
	"mirrors images": func(_ reconcilekit.Object, parts pool.Parts, _ bool, _ int) {
		main := &parts.Template.Spec.Containers[0]
		main.Image = "mirror/" + strings.TrimPrefix(main.Image, "mirror/")
	},
	"mirrors images on create only": func(_ reconcilekit.Object, parts pool.Parts, created bool, _ int) {
		if created {
			parts.Template.Spec.Containers[0].Image = "mirror/web:1"
		}
	},
	"rewrites our label": func(obj reconcilekit.Object, _ pool.Parts, _ bool, _ int) { obj.GetLabels()["tier"] = "audited" },
	"caps the count": func(_ reconcilekit.Object, parts pool.Parts, _ bool, _ int) {
		*parts.Replicas = ptr.To(min(2, **parts.Replicas))
	},
	"adds to our args": func(_ reconcilekit.Object, parts pool.Parts, _ bool, _ int) {
		parts.Template.Spec.Containers[0].Args = []string{"--serve", "--audit"}
	},
	"changes the spec every time": func(_ reconcilekit.Object, parts pool.Parts, _ bool, n int) {
		*parts.RevisionHistoryLimit = ptr.To(int32(n))
	},
}

func (w *world) addWebhook(name string) {
	calls := 0
	w.AddWebhook(func(obj, old reconcilekit.Object) error {
		if parts := w.kind.Parts(obj); parts.Template != nil {
			calls++
			webhooks[name](obj, parts, old == nil, calls)
		}
		return nil
	})
}

func TestWebhooksAreNotFought(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		for name := range webhooks {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, kind, "lyon")
				w.addWebhook(name)
				w.sync()
				w.requireSilent()
				w.settle()
				pods := w.pods("lyon")

				w.pool(0).Replicas = ptr.To[int32](3)
				w.sync()
				w.requireSilent()
				w.settle()
				assert.Subset(t, w.pods("lyon"), pods)

				w.edit("lyon", func(_ reconcilekit.Object, parts pool.Parts) {
					parts.Template.Spec.Containers[0].Env[0].Value = "debug"
				})
				w.sync()
				w.requireSilent()
				assert.Equal(t, "info", w.container("lyon").Env[0].Value, "real drift is still repaired")
			})
		}
	})
}

func TestAWebhookThatEditsTheSpecIsNotFoughtByPlansAlone(t *testing.T) {
	forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
		for _, name := range []string{"mirrors images", "adds to our args", "caps the count"} {
			w := newWorld(t, kind, "lyon")
			w.addWebhook(name)
			var steps []int
			for pass := range 10 {
				if pass == 3 {
					w.pool(0).Replicas = ptr.To[int32](3)
					w.edit("lyon", func(_ reconcilekit.Object, parts pool.Parts) { *parts.RevisionHistoryLimit = ptr.To[int32](4) })
				}
				result, err := adapter.Plan(w.set, observe(t, w), w.opts)
				require.NoError(t, err)
				_, err = result.Apply(ctx, w, reconcilekit.ApplyOptions{})
				require.NoError(t, err)
				steps = append(steps, len(result.Steps))
			}
			assert.Equal(t, []int{0, 0, 0}, steps[7:], "%s: %v", name, steps)
		}
	})
}

func TestAcknowledgingAWebhookOutlastsStatusWrites(t *testing.T) {
	conflict := apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("status was written"))
	for _, test := range []struct {
		failures []error
		wantErr  string
	}{
		{failures: []error{conflict, conflict}},
		{failures: []error{errors.New("refused")}, wantErr: "recording what the server made of Deployment web-lyon-"},
	} {
		w := newWorld(t, poolsync.Deployment, "lyon")
		w.addWebhook("rewrites our label")
		err := w.syncWith(w.Intercept(func(call reconciletest.Call, do func() error) (err error) {
			if call.Verb != reconciletest.Patch || len(test.failures) == 0 {
				return do()
			}
			err, test.failures = test.failures[0], test.failures[1:]
			return err
		}))
		if test.wantErr == "" {
			require.NoError(t, err)
			w.requireSilent()
		} else {
			require.ErrorContains(t, err, test.wantErr)
			w.settle()
		}
	}
}

func TestAnImmutableFieldIsAnInvalidSpec(t *testing.T) {
	spec := func(w *world) *appsv1.StatefulSetSpec { return &w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec }
	const template = "spec.workloadTemplate.statefulSetTemplate.spec."
	for _, test := range []struct {
		kind  *pool.Kind
		path  string
		setUp func(*world)
		edit  func(*world)
	}{
		{kind: poolsync.StatefulSet, path: template + "serviceName", edit: func(w *world) { spec(w).ServiceName = "other" }},
		{kind: poolsync.StatefulSet, path: template + "podManagementPolicy", edit: func(w *world) { spec(w).PodManagementPolicy = "Parallel" }},
		{kind: poolsync.StatefulSet, path: template + "podManagementPolicy",
			setUp: func(w *world) { spec(w).PodManagementPolicy = "Parallel" }, edit: func(w *world) { spec(w).PodManagementPolicy = "" }},
		{kind: poolsync.StatefulSet, path: template + "volumeClaimTemplates", edit: func(w *world) { spec(w).VolumeClaimTemplates = nil }},
		{kind: poolsync.StatefulSet, path: template + "volumeClaimTemplates", edit: func(w *world) {
			spec(w).VolumeClaimTemplates[0].Spec.Resources.Requests["storage"] = resource.MustParse("500Mi")
		}},
		{kind: poolsync.Deployment, path: "spec.selector", edit: func(w *world) {
			w.set.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "wbe"}}
			w.editPod(func(pod *corev1.PodTemplateSpec) { pod.Labels["app"] = "wbe" })
		}},
		{kind: &fleetKind, path: "spec.workloadTemplate.customTemplate.spec.storage", edit: func(w *world) {
			w.pool(0).Patch = rawPatch(`{"spec":{"storage":"ssd"}}`)
		}},
	} {
		t.Run(test.path, func(t *testing.T) {
			w := newWorld(t, test.kind, "lyon", "gone")
			if test.setUp != nil {
				test.setUp(w)
			}
			w.settle()
			good := w.set.DeepCopy()
			test.edit(w)
			w.set.Spec.Topology.Pools = w.set.Spec.Topology.Pools[:1]

			err := w.syncWith(w)
			require.ErrorContains(t, err, fmt.Sprintf("%s: Forbidden: is immutable in %s web-lyon-", test.path, test.kind.GroupVersionKind.Kind))
			assert.True(t, reconcilekit.IsTerminal(err))
			assert.Empty(t, w.last.Steps)
			assert.Equal(t, "True/InvalidSpec", w.condition("Stalled"))

			w.set = good
			w.requireSilent()
		})
	}
}

func TestSpellingOutADefaultIsNoImmutableEdit(t *testing.T) {
	w := settledWorld(t, poolsync.StatefulSet, "lyon")
	pods, spec := w.pods("lyon"), &w.set.Spec.WorkloadTemplate.StatefulSetTemplate.Spec
	spec.PodManagementPolicy = "OrderedReady"
	spec.VolumeClaimTemplates[0].Spec.Resources.Requests["storage"] = resource.MustParse("1024Mi")
	w.settle()
	assert.Equal(t, pods, w.pods("lyon"))
}

func TestAStuckStatefulSetIsFreed(t *testing.T) {
	deleted := func(w *world) (pods []string) {
		for _, write := range w.Writes() {
			if write.Kind == "Pod" && write.Verb == reconciletest.Delete {
				pods = append(pods, write.Key.Name[len(write.Key.Name)-1:])
			}
		}
		return pods
	}
	for name, images := range map[string][]string{"reverted": {"web:1", "web:bad", "web:1"}, "fixed": {"web:1", "web:bad", "web:2"}, "never up": {"web:bad", "web:1"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, poolsync.StatefulSet, "lyon")
			for _, image := range images {
				require.Empty(t, deleted(w), "nothing is deleted while the bad template is in force")
				w.setImage(image)
				w.settle()
			}
			assert.Equal(t, "True/Ready", w.condition("Ready"))
			assert.Equal(t, []string{fmt.Sprint(slices.Index(images, "web:bad"))}, deleted(w))
		})
	}
}

// JSON spells out a resource field's zero divisor, and a patch may go through JSON.
func TestAPatchThatLeavesThePodAloneRestartsNothing(t *testing.T) {
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.editPod(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Env[0] = corev1.EnvVar{Name: "CPUS", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"}}}
	})
	w.settle()
	pods := w.pods("lyon")
	w.pool(0).Patch = rawPatch(`{"spec":{"$retainKeys":["replicas","selector","template","minReadySeconds"],"minReadySeconds":1}}`)
	w.settle()
	assert.Equal(t, pods, w.pods("lyon"))
}

func TestATemplateCopiedFromAClusterDoesNotFightTheDeploymentController(t *testing.T) {
	const counter = "deployment.kubernetes.io/revision"
	w := newWorld(t, poolsync.Deployment, "lyon")
	w.set.Spec.WorkloadTemplate.DeploymentTemplate.Annotations[counter] = "7"
	w.settle()
	w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) { obj.GetAnnotations()[counter] = "2" })
	w.requireSilent()
}

func TestAFinalizerLeavesWithThePatchThatSetIt(t *testing.T) {
	const ours, theirs = "example.com/ours", "example.com/theirs"
	for name, c := range map[string]struct{ others, want []string }{
		"alone":            {},
		"beside another's": {others: []string{theirs}, want: []string{theirs}},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, allKinds, func(t *testing.T, kind *pool.Kind) {
				w := newWorld(t, kind, "lyon")
				w.pool(0).Patch = rawPatch(`{"metadata":{"finalizers":["` + ours + `"]}}`)
				w.settle()
				require.Equal(t, []string{ours}, w.workload("lyon").GetFinalizers())
				w.edit("lyon", func(obj reconcilekit.Object, _ pool.Parts) {
					obj.SetFinalizers(append(obj.GetFinalizers(), c.others...))
				})
				pod := w.parts("lyon").Template

				w.pool(0).Patch = nil
				w.settle()
				assert.ElementsMatch(t, c.want, w.workload("lyon").GetFinalizers())
				assert.Equal(t, pod, w.parts("lyon").Template)
				w.requireSilent()
			})
		})
	}
}

func TestAHeldPoolKeepsItsFinalizer(t *testing.T) {
	const patch = `{"metadata":{"finalizers":["example.com/ours"]}}`
	w := newWorld(t, poolsync.Deployment, "a", "canary")
	w.pool(0).Patch = rawPatch(patch)
	w.settle()

	// The strategy comes with the edit, so that the pool is held with no record.
	w.set.Spec.RolloutStrategy, w.pool(0).Patch = canaryFirst(""), nil
	w.setImage("web:bad")
	w.settle()
	require.Equal(t, "a=web:1 canary=web:bad", w.images())
	assert.Equal(t, []string{"example.com/ours"}, w.workload("a").GetFinalizers())

	w.setImage("web:2")
	w.settle()
	assert.Empty(t, w.workload("a").GetFinalizers())
}
