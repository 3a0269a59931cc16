//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
)

func TestBridgeReaders(t *testing.T) {
	t.Parallel()
	ns, mgr := newNamespace(t), newManager(t, adminConfig, ctrl.Options{})
	startManager(t, mgr)
	for _, name := range []string{"a", "b"} {
		require.NoError(t, admin.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name, Labels: labels.Set{"name": name}}}))
	}
	for name, reader := range map[string]reconcilekit.Reader{
		"cached client": bridge.NewClient(mgr.GetClient()),
		"cache":         bridge.NewReader(mgr.GetCache()),
		"API reader":    bridge.NewReader(mgr.GetAPIReader()),
		"client-go":     newDynamicClient(t, adminConfig, newScheme()),
	} {
		t.Run(name, func(t *testing.T) {
			typed, untyped := &corev1.ConfigMapList{}, &unstructured.UnstructuredList{}
			untyped.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
			// The lists are reused, so each answer must replace a longer one.
			for i, selector := range []labels.Selector{nil, labels.SelectorFromSet(labels.Set{"name": "a"}), labels.Nothing()} {
				eventually(t, func(c *assert.CollectT) {
					require.NoError(c, reader.List(t.Context(), ns, selector, typed))
					require.NoError(c, reader.List(t.Context(), ns, selector, untyped))
					assert.Len(c, typed.Items, 2-i)
					assert.Len(c, untyped.Items, 2-i)
				})
			}
			used := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: labels.Set{"stale": "yes"}}, Data: map[string]string{"stale": "yes"}}
			require.NoError(t, reader.Get(t.Context(), types.NamespacedName{Namespace: ns, Name: "b"}, used))
			assert.Equal(t, map[string]string{"name": "b"}, used.Labels)
			assert.Empty(t, used.Data)
			assert.True(t, apierrors.IsNotFound(reader.Get(t.Context(), types.NamespacedName{Namespace: ns, Name: "c"}, used)))
		})
	}
}

// A Job shows the propagation policy, because its default is to orphan its dependents.
func TestBridgeDeletes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]reconcilekit.Client{"bridge": bridge.NewClient(admin), "client-go": newDynamicClient(t, adminConfig, newScheme())} {
		t.Run(name, func(t *testing.T) {
			ctx, at := t.Context(), metav1.ObjectMeta{Namespace: newNamespace(t), Name: "backup"}
			job := &batchv1.Job{ObjectMeta: at, Spec: batchv1.JobSpec{Template: podTemplate("backup", "db:1")}}
			job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
			require.NoError(t, c.Create(ctx, job))
			dependent := &corev1.ConfigMap{ObjectMeta: at}
			require.NoError(t, ctrl.SetControllerReference(job, dependent, admin.Scheme()))
			require.NoError(t, c.Create(ctx, dependent))

			stale, other := job.DeepCopy(), &batchv1.Job{ObjectMeta: at}
			other.UID = "another"
			require.NoError(t, c.Patch(ctx, job, types.MergePatchType, []byte(`{"metadata":{"labels":{"edited":"yes"}}}`)))
			assert.True(t, apierrors.IsConflict(c.Delete(ctx, stale)), "edited since")
			assert.True(t, apierrors.IsConflict(c.Delete(ctx, other)), "recreated since")
			require.NoError(t, c.Delete(ctx, job))
			eventually(t, func(collect *assert.CollectT) {
				assert.True(collect, apierrors.IsNotFound(c.Get(ctx, client.ObjectKeyFromObject(dependent), dependent)))
			})
		})
	}
}

func TestBridgeRecorder(t *testing.T) {
	t.Parallel()
	mgr := newManager(t, adminConfig, ctrl.Options{})
	startManager(t, mgr)
	subject := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: newNamespace(t), Name: "db"}}
	require.NoError(t, admin.Create(t.Context(), subject))

	recorder := bridge.NewRecorder(mgr.GetEventRecorder("database"))
	for _, text := range []string{"db-0", "db-1", "100%s", strings.Repeat("界", 400)} {
		recorder.Eventf(subject, corev1.EventTypeNormal, "Created", "%s", text)
	}
	eventually(t, func(c *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(c, admin.List(t.Context(), &events, client.InNamespace(subject.Namespace)))
		var notes []string
		for _, event := range events.Items {
			notes = append(notes, event.Note)
		}
		assert.ElementsMatch(c, []string{"db-0", "db-1", "100%s", strings.Repeat("界", 341)}, notes)
	})
}
