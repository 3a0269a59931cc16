package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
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

func TestTwoRunsOfAJobDoNotOverlap(t *testing.T) {
	run := func(image string) children.Child {
		return children.Child{Object: job("migrate", image), Recreate: true}
	}
	for name, c := range map[string]struct {
		last     string
		replaced bool
	}{
		"it is replaced":       {"db:2", true},
		"it is changed again":  {"db:3", true},
		"the change is undone": {"db:1", false},
	} {
		t.Run(name, func(t *testing.T) {
			w, migrate := newWorld(t), job("migrate", "")
			w.AddWebhook(func(obj, old object) error {
				if was, ok := old.(*batchv1.Job); ok && was.Spec.Template.Spec.Containers[0].Image != obj.(*batchv1.Job).Spec.Template.Spec.Containers[0].Image {
					return apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "migrate", field.ErrorList{field.Invalid(field.NewPath("spec", "template"), "", "field is immutable")})
				}
				return nil
			})
			w.sync(run("db:1"))
			uid := get(w, migrate).UID
			for _, status := range []string{`{"active":1}`, `{"active":0,"terminating":1}`} {
				w.report(migrate, status)
				w.sync(run("db:2"))
				assert.Contains(t, w.silent(run("db:2")).Condition.Message, "once its pods have stopped")
				assert.Equal(t, "true", w.field(migrate, "spec", "suspend"))
			}
			w.settle(run(c.last))
			assert.Equal(t, uid, get(w, migrate).UID)
			w.report(migrate, `{"terminating":0}`)
			w.settle(run(c.last))
			assert.Equal(t, c.replaced, uid != get(w, migrate).UID)
			assert.NotEqual(t, "true", w.field(migrate, "spec", "suspend"))
		})
	}
}

func TestARenamedJobWaitsForTheOldPods(t *testing.T) {
	old, renamed, other := job("old", "db:1"), job("new", "db:2"), job("other", "db:2")
	for name, c := range map[string]struct {
		next, last []children.Child
		stays      bool
	}{
		"it is renamed":        {next: of(renamed), last: of(renamed)},
		"two take its place":   {next: of(renamed, other), last: of(renamed, other)},
		"the change is undone": {next: of(renamed), last: of(old), stays: true},
		"undone, created once": {next: of(renamed), last: []children.Child{{Object: old, CreateOnce: true}}, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(of(old)...)
			for _, status := range []string{`{"active":1}`, `{"active":0,"terminating":1}`} {
				w.report(old, status)
				w.sync(c.next...)
				assert.Contains(t, w.silent(c.next...).Children[0].Message, "once the pods of Job prod/old have stopped")
				assert.Equal(t, "true", w.field(old, "spec", "suspend"))
				assert.False(t, w.has(renamed))
			}
			w.report(old, `{"terminating":0}`)
			w.settle(c.last...)
			assert.Equal(t, c.stays, w.has(old))
			assert.NotEqual(t, "true", w.field(c.last[0].Object, "spec", "suspend"))
		})
	}
}

func TestARenamedJobNeedsNoMoreRoomInAQuota(t *testing.T) {
	for name, c := range map[string]struct {
		jobs             []string
		refused, partial bool
	}{
		"one Job":                  {jobs: []string{"migrate"}},
		"one after another":        {jobs: []string{"migrate", "seed"}},
		"a policy refuses it":      {jobs: []string{"migrate", "seed"}, refused: true},
		"the list is not complete": {jobs: []string{"migrate"}, partial: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			client := w.limit("Job", len(c.jobs))
			release := func(version string) (result children.Result) {
				var want []children.Child
				var earlier []object
				for _, name := range c.jobs {
					want = append(want, after(job(name+version, "db"), earlier...))
					earlier = []object{want[len(want)-1].Object}
				}
				for _, next := range want {
					if w.persist(client, want...); w.has(next.Object) {
						w.report(next.Object, jobPassed)
					}
				}
				return w.persist(client, want...)
			}
			release("1")
			if w.opts.Partial = c.partial; c.refused {
				client = w
				w.AddWebhook(func(_, _ object) error { return refuseByName(configMap("refused"), nil) })
			}
			result, stays := release("2"), c.refused || c.partial
			assert.Equal(t, stays, w.has(job("migrate1", "")))
			assert.Equal(t, stays, result.Condition.Status != "True", result.Condition.Message)
			if c.refused {
				assert.Regexp(t, "it is kept until Job .* is written", result.Leftovers[0].Message)
			}
		})
	}
}
