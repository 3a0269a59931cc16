package controllers

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// served is a database after its first pass, with its Service.
type served struct {
	*Databases
	server  client.WithWatch
	db      *v1alpha1.Database
	service *corev1.Service
}

func serve(t *testing.T) served {
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	db := &v1alpha1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "1", Generation: 1}}
	db.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "db:1", Ports: []corev1.ContainerPort{{Name: "sql", ContainerPort: 5432}}}}
	server := fake.NewClientBuilder().WithScheme(scheme).WithObjects(db).WithStatusSubresource(db).Build()
	s := served{Databases: &Databases{client: server, options: instanceset.Options{Scheme: scheme, Keys: databaseKeys}}, server: server, db: db}
	require.NoError(t, s.pass(t))
	s.service = s.stored(t)
	return s
}

func (s served) pass(t *testing.T) error {
	_, err := s.Reconcile(t.Context(), s.db.DeepCopy())
	return err
}

func (s served) stored(t *testing.T) *corev1.Service {
	service := &corev1.Service{}
	require.NoError(t, s.server.Get(t.Context(), client.ObjectKey{Namespace: "shop", Name: "db-headless"}, service))
	return service
}

func TestServiceIsMended(t *testing.T) {
	for name, edit := range map[string]func(*corev1.ServiceSpec){
		"selector":        func(spec *corev1.ServiceSpec) { spec.Selector["app"] = "other" },
		"ports":           func(spec *corev1.ServiceSpec) { spec.Ports = nil },
		"unready members": func(spec *corev1.ServiceSpec) { spec.PublishNotReadyAddresses = false },
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t)
			edited := s.service.DeepCopy()
			edit(&edited.Spec)
			require.NoError(t, errors.Join(s.server.Update(t.Context(), edited), s.pass(t)))
			assert.Equal(t, s.service.Spec, s.stored(t).Spec)
		})
	}
}

func TestServiceUnderAnInvalidSpec(t *testing.T) {
	s := serve(t)
	s.db.Spec.Ordinals.Ranges = []instanceset.Range{{Start: 5, End: 2}}
	s.db.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 6432
	require.ErrorIs(t, s.pass(t), reconcile.TerminalError(nil))
	assert.Equal(t, s.service, s.stored(t), "it keeps the ports that the members listen on")

	require.NoError(t, s.server.Delete(t.Context(), s.service))
	down := errors.New("the server is down")
	s.client = interceptor.NewClient(s.server, interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error { return down },
	})
	err := s.pass(t)
	require.ErrorIs(t, err, down)
	require.NotErrorIs(t, err, reconcile.TerminalError(nil), "a failed write is tried again")

	s.client = s.server
	require.ErrorIs(t, s.pass(t), reconcile.TerminalError(nil))
	assert.Equal(t, s.service.Spec.Selector, s.stored(t).Spec.Selector)
}

func TestStaleCacheLeavesAStrangersServiceAlone(t *testing.T) {
	s := serve(t)
	theirs := s.service.DeepCopy()
	theirs.OwnerReferences = nil
	require.NoError(t, s.server.Update(t.Context(), theirs))
	s.client = interceptor.NewClient(s.server, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
			if service, ok := into.(*corev1.Service); ok {
				s.service.DeepCopyInto(service)
				return nil
			}
			return c.Get(ctx, key, into)
		},
	})
	s.db.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 6432
	require.NoError(t, s.pass(t))
	assert.Equal(t, theirs.Spec, s.stored(t).Spec)
}

func TestOnlyALivingDatabaseAdoptsItsService(t *testing.T) {
	for name, tt := range map[string]struct {
		meanwhile func(served) error
		adopted   bool
	}{
		"it lives":      {func(served) error { return nil }, true},
		"it is gone":    {func(s served) error { return s.server.Delete(t.Context(), s.db) }, false},
		"it is another": {func(s served) error { s.db.UID = "0"; return nil }, false},
		"it is going": {func(s served) error {
			orphaning := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":["orphan"]}}`))
			return errors.Join(s.server.Patch(t.Context(), s.db.DeepCopy(), orphaning), s.server.Delete(t.Context(), s.db))
		}, false},
	} {
		s := serve(t)
		s.options.Live, s.service.OwnerReferences = bridge.NewReader(s.server), nil
		require.NoError(t, errors.Join(s.server.Update(t.Context(), s.service), tt.meanwhile(s), s.pass(t)), name)
		assert.Equal(t, tt.adopted, metav1.IsControlledBy(s.stored(t), s.db), name)
	}
}

func TestAServiceErrorDoesNotHideStalled(t *testing.T) {
	status := instanceset.InstanceSetStatus{Conditions: []metav1.Condition{{Type: conditions.Stalled, Status: metav1.ConditionTrue, Reason: "StrictInPlace"}}}
	markUnreachable(&status, &v1alpha1.Database{}, errors.New("the server is down"))
	assert.True(t, meta.IsStatusConditionTrue(status.Conditions, conditions.Stalled))
}
