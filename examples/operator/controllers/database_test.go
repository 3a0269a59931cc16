package controllers

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// served is a database in a cluster in memory.
type served struct {
	*reconciletest.Cluster
	t      *testing.T
	scheme *runtime.Scheme
	db     *v1alpha1.Database
}

func newServed(t *testing.T) *served {
	s := &served{t: t, scheme: runtime.NewScheme(), db: &v1alpha1.Database{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}}
	require.NoError(t, errors.Join(clientgoscheme.AddToScheme(s.scheme), v1alpha1.AddToScheme(s.scheme)))
	s.db.Spec.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: "db:1", Ports: []corev1.ContainerPort{{Name: "sql", ContainerPort: 5432}}}}
	s.Cluster = ctrltest.NewCluster(s.scheme, s.db)
	s.edit(func() {})
	return s
}

func serve(t *testing.T) (*served, *corev1.Service) {
	s := newServed(t)
	s.settle()
	return s, s.service()
}

func (s *served) pass(over *reconciletest.Client) (reconcile.Result, error) {
	c := ctrltest.NewClient(over, ctrltest.Options{Scheme: s.scheme})
	return Databases().Reconciler(c).Reconcile(s.t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(s.db)})
}

func (s *served) settle() {
	require.NoError(s.t, s.Settle(s.t.Context(), func(context.Context) (time.Duration, error) {
		result, err := s.pass(&s.Client)
		return result.RequeueAfter, err
	}))
}

func (s *served) edit(change func()) {
	require.NoError(s.t, s.Get(s.t.Context(), client.ObjectKeyFromObject(s.db), s.db))
	change()
	require.NoError(s.t, s.Update(s.t.Context(), s.db))
}

func (s *served) condition(conditionType string) metav1.Condition {
	s.edit(func() {})
	c := meta.FindStatusCondition(s.db.Status.Conditions, conditionType)
	require.NotNil(s.t, c, conditionType)
	return *c
}

func (s *served) service() *corev1.Service {
	service := &corev1.Service{}
	require.NoError(s.t, s.Get(s.t.Context(), client.ObjectKey{Namespace: "shop", Name: "db-headless"}, service))
	return service
}

// createReleasedService stores the Service that v0.1 of the operator made.
func (s *served) createReleasedService(owners ...metav1.OwnerReference) *corev1.Service {
	ofSet := map[string]string{"example.reconcilekit.io/managed-by": "InstanceSet", "example.reconcilekit.io/database": "db"}
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-headless", Labels: ofSet, OwnerReferences: owners},
		Spec:       corev1.ServiceSpec{ClusterIP: "None", PublishNotReadyAddresses: true, Selector: ofSet, Ports: []corev1.ServicePort{{Name: "sql", Port: 5432}}},
	}
	require.NoError(s.t, s.Create(s.t.Context(), service))
	return service
}

func TestServiceIsMended(t *testing.T) {
	for name, edit := range map[string]func(*corev1.ServiceSpec){
		"selector":        func(spec *corev1.ServiceSpec) { spec.Selector["app"] = "other" },
		"ports":           func(spec *corev1.ServiceSpec) { spec.Ports = nil },
		"unready members": func(spec *corev1.ServiceSpec) { spec.PublishNotReadyAddresses = false },
	} {
		t.Run(name, func(t *testing.T) {
			s, service := serve(t)
			edited := service.DeepCopy()
			edit(&edited.Spec)
			require.NoError(t, s.Update(t.Context(), edited))
			s.settle()
			assert.Equal(t, service.Spec, s.service().Spec)
		})
	}
}

func TestAPausedDatabaseReportsOnItsServiceAndLeavesItAlone(t *testing.T) {
	s, service := serve(t)
	s.edit(func() { s.db.Spec.Paused = true })
	service.Spec.Ports = nil
	require.NoError(t, s.Update(t.Context(), service))
	s.settle()
	assert.Empty(t, s.service().Spec.Ports)
	assert.Equal(t, metav1.ConditionTrue, s.condition(conditions.Ready).Status)
}

func TestAReleasedServiceIsKept(t *testing.T) {
	for _, orphaned := range []bool{false, true} {
		s := newServed(t)
		var owners []metav1.OwnerReference
		if !orphaned {
			owners = append(owners, *metav1.NewControllerRef(s.db, v1alpha1.GroupVersion.WithKind("Database")))
		}
		released := s.createReleasedService(owners...)
		s.settle()
		assert.Equal(t, released.UID, s.service().UID)
		assert.Equal(t, released.Spec, s.service().Spec)
		assert.True(t, metav1.IsControlledBy(s.service(), s.db))
		assert.Equal(t, metav1.ConditionTrue, s.condition(conditions.Ready).Status)

		s.edit(func() { s.db.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 6432 })
		s.settle()
		require.Len(t, s.service().Spec.Ports, 1)
		assert.EqualValues(t, 6432, s.service().Spec.Ports[0].Port)
	}
}

func TestServiceUnderAnInvalidSpec(t *testing.T) {
	s, service := serve(t)
	s.edit(func() {
		s.db.Spec.Ordinals.Ranges = []instanceset.Range{{Start: 5, End: 2}}
		s.db.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 6432
	})
	_, err := s.pass(&s.Client)
	require.ErrorIs(t, err, reconcile.TerminalError(nil))
	assert.Equal(t, service.Spec, s.service().Spec, "it keeps the ports that the members listen on")

	require.NoError(t, s.Delete(t.Context(), s.service()))
	_, err = s.pass(s.Intercept(func(call reconciletest.Call, next func() error) error {
		if call.Verb == reconciletest.Create {
			return errors.New("the server is down")
		}
		return next()
	}))
	require.ErrorContains(t, err, "the server is down")
	require.NotErrorIs(t, err, reconcile.TerminalError(nil), "a failed write is tried again")
	assert.Contains(t, s.condition(conditions.Stalled).Message, "spec.ordinals", "and does not hide the worse news")

	_, err = s.pass(&s.Client)
	require.ErrorIs(t, err, reconcile.TerminalError(nil))
	assert.Equal(t, service.Spec.Selector, s.service().Spec.Selector)

	s.edit(func() {
		s.db.Spec.Ordinals.Ranges = nil
		s.db.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 7432
	})
	s.settle()
	require.Len(t, s.service().Spec.Ports, 1)
	assert.EqualValues(t, 7432, s.service().Spec.Ports[0].Port)
}

func TestAStrangersServiceIsLeftAlone(t *testing.T) {
	s, service := serve(t)
	theirs := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-headless"}, Spec: corev1.ServiceSpec{ClusterIP: "None"}}
	s.edit(func() { s.db.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 6432 })
	stale := s.Lagging()
	require.NoError(t, errors.Join(s.Delete(t.Context(), service), s.Create(t.Context(), theirs)))
	for _, over := range []*reconciletest.Client{stale, &s.Client} {
		_, err := s.pass(over)
		require.NoError(t, err)
		assert.Equal(t, theirs.ResourceVersion, s.service().ResourceVersion)
	}
}

func TestADatabaseThatIsGoingAdoptsNoService(t *testing.T) {
	s := newServed(t)
	s.createReleasedService()
	require.NoError(t, s.Patch(t.Context(), s.db, types.MergePatchType, []byte(`{"metadata":{"finalizers":["orphan"]}}`)))
	require.NoError(t, s.Delete(t.Context(), s.db))
	_, err := s.pass(&s.Client)
	require.NoError(t, err)
	assert.Empty(t, s.service().OwnerReferences)
}
