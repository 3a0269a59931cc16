package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
)

func job(name, image string) *batchv1.Job {
	j := &batchv1.Job{ObjectMeta: named(name)}
	j.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: image}}}
	return j
}

// report stands in for a controller.
func (w *world) report(like object, status string) {
	w.t.Helper()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(get(w, like))
	require.NoError(w.t, err)
	content["status"] = parse(status).Object
	obj := get(w, like)
	require.NoError(w.t, runtime.DefaultUnstructuredConverter.FromUnstructured(content, obj))
	require.NoError(w.t, w.UpdateStatus(w.t.Context(), obj))
}

func TestAJobInTheListDoesNotExpire(t *testing.T) {
	never := func(_, _ *batchv1.Job) bool { return false }
	onCreate := func(_, old *batchv1.Job) bool { return old == nil }
	for name, c := range map[string]struct {
		own     *int32
		once    bool
		injects func(j, old *batchv1.Job) bool
		want    string
	}{
		"none":                     {injects: never, want: "null"},
		"its own":                  {own: ptr.To[int32](3), injects: never, want: "2147483647"},
		"injected":                 {injects: onCreate, want: "2147483647"},
		"injected, created once":   {once: true, injects: onCreate, want: "2147483647"},
		"injected over its own":    {own: ptr.To[int32](3), injects: onCreate, want: "2147483647"},
		"defaulted in every write": {injects: func(j, _ *batchv1.Job) bool { return j.Spec.TTLSecondsAfterFinished == nil }, want: "2147483647"},
		"forced, and not fought":   {own: ptr.To[int32](3), injects: func(_, _ *batchv1.Job) bool { return true }, want: "0"},
	} {
		t.Run(name, func(t *testing.T) {
			w, migrate := newWorld(t), job("migrate", "db:1")
			migrate.Spec.TTLSecondsAfterFinished = c.own
			w.AddWebhook(func(obj, old object) error {
				was, _ := old.(*batchv1.Job)
				if j, ok := obj.(*batchv1.Job); ok && c.injects(j, was) {
					j.Spec.TTLSecondsAfterFinished = ptr.To[int32](0)
				}
				return nil
			})
			want := children.Child{Object: migrate, CreateOnce: c.once}
			w.settle(want)
			w.silent(want)
			assert.Equal(t, c.want, w.field(migrate, "spec", "ttlSecondsAfterFinished"))
		})
	}
}
