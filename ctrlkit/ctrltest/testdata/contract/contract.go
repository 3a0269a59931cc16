// Package contract is one suite of tests for a manager's client: ctrltest's, and that of a
// real manager on a real control plane. Where they disagree, ctrltest is wrong.
//
// It is under testdata because the tests of two modules import it, and nothing else should.
package contract

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Backend is a manager on a cluster with a kubelet and [CRD]. Its scheme comes from [Scheme].
type Backend struct {
	client.Client
	// APIReader is the manager's.
	APIReader client.Reader
	// Indexer adds indexes to the cache of Client.
	Indexer client.FieldIndexer
	// Namespace exists, and is for one test alone.
	Namespace string
	// Wait gives the controllers and the cache a moment. It reports false when waiting has become pointless.
	Wait func() bool
}

// Run runs the suite in parallel subtests, each with a backend from connect.
func Run(t *testing.T, connect func(*testing.T) Backend) {
	t.Helper()
	for _, group := range []map[string]func(*suite){readCases(), writeCases(), applyCases(), subresourceCases()} {
		for _, name := range slices.Sorted(maps.Keys(group)) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				group[name](&suite{T: t, Backend: connect(t)})
			})
		}
	}
}

type suite struct {
	*testing.T
	Backend
}

func (s *suite) ok(err error) {
	s.Helper()
	require.NoError(s, err)
}

func (s *suite) refused(reason metav1.StatusReason, err error) {
	s.Helper()
	if assert.Error(s, err) {
		assert.Equal(s, reason, apierrors.ReasonForError(err), "%v", err)
	}
}

func (s *suite) eventually(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		require.True(s, s.Wait(), "gave up waiting until %s", what)
	}
}

func (s *suite) get(obj client.Object) error {
	return s.APIReader.Get(s.Context(), client.ObjectKeyFromObject(obj), obj)
}

func (s *suite) create(objects ...client.Object) {
	s.Helper()
	for _, obj := range objects {
		s.ok(s.Create(s.Context(), obj, client.FieldOwner("creator")))
	}
}

func (s *suite) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}

func (s *suite) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: s.meta(name), Data: map[string]string{"a": "1"}}
}

func (s *suite) secret(name, kind, tier string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: s.meta(name), Type: corev1.SecretType(kind)}
	secret.Labels = map[string]string{"tier": tier}
	return secret
}

func (s *suite) queue(name string) *Queue {
	return &Queue{ObjectMeta: s.meta(name), Spec: QueueSpec{Replicas: 1}}
}

func (s *suite) deployment(replicas int32) *appsv1.Deployment {
	labels := map[string]string{"app": "db"}
	return &appsv1.Deployment{ObjectMeta: s.meta("db"), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "db:1"}}},
		},
	}}
}

func (s *suite) awaitAvailable(d *appsv1.Deployment) {
	s.Helper()
	s.eventually("the Deployment is available", func() bool {
		return s.get(d) == nil && d.Status.ObservedGeneration == d.Generation && d.Status.AvailableReplicas == *d.Spec.Replicas &&
			slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "NewReplicaSetAvailable" })
	})
}

// like returns an unstructured object with the kind and name of obj, and the fields in a YAML text.
func (s *suite) like(obj client.Object, text string) *unstructured.Unstructured {
	s.Helper()
	kind, err := s.GroupVersionKindFor(obj)
	s.ok(err)
	u := &unstructured.Unstructured{}
	s.ok(yaml.Unmarshal([]byte(text), &u.Object))
	u.SetGroupVersionKind(kind)
	u.SetNamespace(obj.GetNamespace())
	u.SetName(obj.GetName())
	return u
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}

// owners returns the fields of each manager, under a name such as "kubelet Update status".
func owners(obj client.Object) map[string]string {
	fields := map[string]string{}
	for _, entry := range obj.GetManagedFields() {
		data, _ := json.Marshal(entry.FieldsV1)
		name := strings.TrimSpace(fmt.Sprint(entry.Manager, " ", entry.Operation, " ", entry.Subresource))
		fields[name] = strings.NewReplacer(`\"`, "", `"`, "", "f:", "", ":{}", "").Replace(string(data))
	}
	return fields
}
