package children_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

type object = reconcilekit.Object

// A world is a cluster with one owner. It keeps nothing between passes.
type world struct {
	*reconciletest.Cluster
	t      testing.TB
	owner  object
	opts   children.Options
	events []string
}

func newWorld(t testing.TB, others ...object) *world {
	return worldOf(t, custom("Shop", "prod", "shop", `{"unknown":"kept"}`), others...)
}

func worldOf(t testing.TB, owner object, others ...object) *world {
	w := &world{Cluster: reconciletest.NewCluster(append(others, owner)...), t: t, owner: owner}
	w.opts = children.Options{Clock: w.Clock(), Recorder: w}
	return w
}

func (w *world) Eventf(_ runtime.Object, eventType, reason, format string, args ...any) {
	w.events = append(w.events, eventType+" "+reason+" "+fmt.Sprintf(format, args...))
}

func (w *world) try(c reconcilekit.Client, want ...children.Child) (children.Result, error) {
	return children.Sync(w.t.Context(), c, get(w, w.owner), want, w.opts)
}

func (w *world) sync(want ...children.Child) children.Result {
	w.t.Helper()
	result, err := w.try(w, want...)
	require.NoError(w.t, err)
	return result
}

// settle runs passes and stand-ins until nothing moves.
func (w *world) settle(want ...children.Child) (last children.Result) {
	w.t.Helper()
	require.NoError(w.t, w.Settle(w.t.Context(), func(context.Context) (_ time.Duration, err error) {
		if w.has(w.owner) {
			last, err = w.try(w, want...)
		}
		return last.RequeueAfter, err
	}))
	return last
}

// silent checks that a pass makes no call but the lists that a cache serves.
func (w *world) silent(want ...children.Child) children.Result {
	w.t.Helper()
	opts := w.opts
	opts.Live = w.Intercept(func(call reconciletest.Call, _ func() error) error { return fmt.Errorf("%s from the server", call) })
	result, err := children.Sync(w.t.Context(), w.Intercept(func(call reconciletest.Call, do func() error) error {
		require.Equal(w.t, reconciletest.List, call.Verb, "%s", call)
		return do()
	}), get(w, w.owner), want, opts)
	require.NoError(w.t, err)
	require.Empty(w.t, result.Steps)
	return result
}

// writes lists the requests that the test's own clients send during do.
func (w *world) writes(do func()) (calls []string) {
	before := len(w.Writes())
	do()
	for _, write := range w.Writes()[before:] {
		if write.By == reconciletest.Test {
			calls = append(calls, write.Call.String())
		}
	}
	return calls
}

func get[T object](w *world, like T) T {
	w.t.Helper()
	obj := child.EmptyLike(like)
	require.NoError(w.t, w.Get(w.t.Context(), child.KeyOf(like), obj))
	return obj
}

func (w *world) has(like object) bool {
	err := w.Get(w.t.Context(), child.KeyOf(like), child.EmptyLike(like))
	require.True(w.t, err == nil || apierrors.IsNotFound(err), "%v", err)
	return err == nil
}

// edit is a third party's merge patch.
func (w *world) edit(like object, patch string) {
	w.t.Helper()
	require.NoError(w.t, w.Patch(w.t.Context(), get(w, like), types.MergePatchType, []byte(patch)))
}

func (w *world) remove(like object) { require.NoError(w.t, w.Delete(w.t.Context(), get(w, like))) }

// field returns a field of the live object as JSON.
func (w *world) field(like object, path ...string) string {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(get(w, like))
	require.NoError(w.t, err)
	value, _, _ := unstructured.NestedFieldNoCopy(content, path...)
	text, err := json.Marshal(value)
	require.NoError(w.t, err)
	return string(text)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "prod", Name: name} }

func parse(text string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	if err := json.Unmarshal([]byte(text), &obj.Object); err != nil {
		panic(err)
	}
	return obj
}

func custom(kind, namespace, name, spec string) *unstructured.Unstructured {
	obj := parse(`{"apiVersion":"example.com/v1","kind":"` + kind + `","spec":` + spec + `}`)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func configMap(name string, pairs ...string) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		cm.Data[pairs[i]] = pairs[i+1]
	}
	return cm
}

func secret(name, password string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: named(name), StringData: map[string]string{"password": password}}
}

func claim(name, size string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: named(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}},
	}}
}

func service(name string, ports ...corev1.ServicePort) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{Ports: ports}}
}

func deployment(name, image string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}}},
	}}
}

func with[T any](obj T, change func(T)) T {
	change(obj)
	return obj
}

func in[T object](namespace string, obj T) T {
	obj.SetNamespace(namespace)
	return obj
}

func of(objects ...object) []children.Child { return children.Of(objects...) }

func after(obj object, earlier ...object) children.Child {
	return children.Child{Object: obj, After: earlier}
}
