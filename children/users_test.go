package children_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A setSync keeps the pods of an owner by other means than its list of children.
type setSync func(ctx context.Context, w *world, template corev1.PodTemplateSpec) (time.Duration, error)

func syncInstances(ctx context.Context, w *world, template corev1.PodTemplateSpec) (time.Duration, error) {
	set := &instanceset.InstanceSet{ObjectMeta: named("db")}
	set.Spec.Replicas, set.Spec.Template = ptr.To[int32](2), template
	result, err := instanceset.Sync(ctx, w, set, instanceset.Options{Owner: get(w, w.owner), Clock: w.Clock()})
	return result.RequeueAfter, err
}

func syncPools(rollout string) setSync {
	return func(ctx context.Context, w *world, template corev1.PodTemplateSpec) (time.Duration, error) {
		set := decoded[adapter.YurtAppSet](w, `{"metadata":{"namespace":"prod","name":"db"},"spec":{`+rollout+`"selector":{"matchLabels":{"app":"db"}},
			"workloadTemplate":{"deploymentTemplate":{"metadata":{"labels":{"app":"db"}}}},
			"topology":{"pools":[{"name":"a","replicas":1},{"name":"b","replicas":1}]}}}`)
		set.Spec.WorkloadTemplate.DeploymentTemplate.Spec = appsv1.DeploymentSpec{Selector: set.Spec.Selector, Template: template}
		result, err := adapter.Sync(ctx, w, set, adapter.Options{Owner: get(w, w.owner), Clock: w.Clock()})
		return result.RequeueAfter, err
	}
}

func syncAnotherList(ctx context.Context, w *world, template corev1.PodTemplateSpec) (time.Duration, error) {
	db := with(deployment("db", ""), func(d *appsv1.Deployment) { d.Spec.Template = template })
	result, err := children.Sync(ctx, w, get(w, w.owner), of(db), children.Options{Name: "other", Clock: w.Clock()})
	return result.RequeueAfter, err
}

var setSyncs = map[string]setSync{
	"an instance set": syncInstances,
	"pools":           syncPools(""),
	"staged pools":    syncPools(`"rolloutStrategy":{"type":"Progressive"},`),
}

func decoded[T any](w *world, text string) *T {
	into := new(T)
	require.NoError(w.t, json.Unmarshal([]byte(text), into))
	return into
}

// runBeside syncs the children and then the set, for a few minutes.
func (w *world) runBeside(sync setSync, template func(children.Result) corev1.PodTemplateSpec, want ...object) (last children.Result) {
	for range 8 {
		last = w.sync(of(want...)...)
		_, err := sync(w.t.Context(), w, template(last))
		require.NoError(w.t, err)
		require.NoError(w.t, w.Advance(w.t.Context(), 30*time.Second))
		require.NoError(w.t, w.Settle(w.t.Context(), nil))
	}
	return last
}

func (w *world) pods() []corev1.Pod {
	var all corev1.PodList
	require.NoError(w.t, w.List(w.t.Context(), "prod", nil, &all))
	return all.Items
}

func readingConfig(name string, pod *corev1.PodSpec) object {
	pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}}}
	return configMap(name)
}

func TestAChildStaysWhileAnythingOfItsOwnerUsesIt(t *testing.T) {
	syncs := maps.Clone(setSyncs)
	syncs["another list"] = syncAnotherList
	for kind, use := range map[string]func(name string, pod *corev1.PodSpec) object{
		"ConfigMap": readingConfig,
		"Secret": func(name string, pod *corev1.PodSpec) object {
			pod.Volumes = []corev1.Volume{{Name: "login", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name}}}}
			return secret(name, "x")
		},
		"ServiceAccount": func(name string, pod *corev1.PodSpec) object {
			pod.ServiceAccountName = name
			return &corev1.ServiceAccount{ObjectMeta: named(name)}
		},
	} {
		for name, sync := range syncs {
			t.Run(kind+" of "+name, func(t *testing.T) {
				w := newWorld(t)
				w.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "bad" })
				run := func(version, image string) (object, children.Result) {
					template := deployment("db", image).Spec.Template
					used := use(version, &template.Spec)
					return used, w.runBeside(sync, func(children.Result) corev1.PodTemplateSpec { return template }, used)
				}
				first, _ := run("v1", "good")
				second, result := run("v2", "bad")
				require.True(t, w.has(first), "the rollout is stuck")
				assert.Contains(t, result.Condition.Message, "it is kept for")
				assert.NotZero(t, result.RequeueAfter)

				_, result = run("v3", "good")
				assert.Equal(t, []bool{false, false}, []bool{w.has(first), w.has(second)}, result.Condition.Message)
			})
		}
	}
}

func TestWhichPodsKeepAChild(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	for name, c := range map[string]struct {
		stranger, builtIn bool
		unread            string // a kind
		fault             error
		kept              string // why
	}{
		"those of the owner's custom workload":   {kept: "it is kept for Pod prod/p"},
		"not a stranger's":                       {stranger: true},
		"any, while they cannot be listed":       {stranger: true, unread: "Pod", fault: errors.New("no answer"), kept: "its users can be read"},
		"any, if the operator may not list pods": {stranger: true, unread: "Pod", fault: forbidden, kept: "may list Pod objects in prod"},
		"those of a workload it may not get":     {unread: "CloneSet", fault: forbidden, kept: "may get CloneSet.example.com objects in prod"},
		"those of a workload it may not list":    {builtIn: true, unread: "DaemonSet", fault: forbidden, kept: "may list DaemonSet.apps objects in prod"},
		"none for a kind that has no such pod":   {stranger: true, unread: "DaemonSet", fault: forbidden},
	} {
		t.Run(name, func(t *testing.T) {
			w, db := newWorld(t), deployment("db", "db").Spec
			pod := &corev1.Pod{ObjectMeta: named("p"), Spec: *db.Template.Spec.DeepCopy()}
			config, workload := readingConfig("v1", &pod.Spec), object(custom("CloneSet", "prod", "db", "{}"))
			kind := workload.GetObjectKind().GroupVersionKind()
			if c.builtIn {
				workload = &appsv1.DaemonSet{ObjectMeta: named("db"), Spec: appsv1.DaemonSetSpec{Selector: db.Selector, Template: db.Template}}
				kind = appsv1.SchemeGroupVersion.WithKind("DaemonSet")
			}
			w.settle(of(config, service("old", corev1.ServicePort{Port: 80}))...)
			if !c.stranger {
				workload.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(get(w, w.owner), w.owner.GetObjectKind().GroupVersionKind())})
			}
			require.NoError(t, w.Create(t.Context(), workload))
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(get(w, workload), kind)}
			require.NoError(t, w.Create(t.Context(), pod))

			next, outage := configMap("v2"), c.fault != nil && !apierrors.IsForbidden(c.fault)
			result, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == c.unread {
					return c.fault
				}
				return do()
			}), of(next)...)
			assert.Equal(t, outage, err != nil, "%v", err)
			assert.Equal(t, []bool{c.kept != "", true, outage}, []bool{w.has(config), w.has(next), w.has(service("old"))})
			if !outage {
				assert.Contains(t, result.Condition.Message, c.kept)
			}
		})
	}
}
