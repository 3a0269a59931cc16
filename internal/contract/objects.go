package contract

import (
	"strings"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

func objectCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"create sets identity and drops status": createSetsIdentity,
		"an idle update changes nothing":        idleUpdate,
		"what raises the generation":            generations,
		"status is a subresource":               statusSubresource,
		"update preconditions":                  updatePreconditions,
		"missing objects":                       missingObjects,
		"names":                                 names,
		"metadata is validated":                 metadataValidation,
		"a revision's data is immutable":        controllerRevisions,
		"immutable configuration":               immutableConfiguration,
	}
}

func createSetsIdentity(s *suite) {
	d := s.deployment("web", 0)
	d.UID, d.Generation, d.Status.Replicas = "chosen", 7, 3
	s.ok(s.create(d))
	assert.Len(s, d.UID, 36)
	assert.NotEmpty(s, d.ResourceVersion)
	assert.False(s, d.CreationTimestamp.IsZero())
	assert.EqualValues(s, 1, d.Generation)
	assert.Zero(s, d.Status)
	s.refused(metav1.StatusReasonAlreadyExists, s.create(s.deployment("web", 0)))

	first, second := s.configMap("config"), s.configMap("config")
	s.ok(s.create(first))
	assert.Zero(s, first.Generation, "a kind without a spec has no generation")
	s.ok(s.delete(first))
	assert.ErrorContains(s, s.create(first), "resourceVersion should not be set")
	s.ok(s.create(second))
	assert.NotEqual(s, first.UID, second.UID)
}

func idleUpdate(s *suite) {
	d := s.idleDeployment()
	before := d.ResourceVersion
	s.ok(s.update(d))
	s.ok(s.UpdateStatus(s.Context(), d))
	s.ok(s.merge(d, `{"spec":{"replicas":0}}`))
	d.Spec, d.Labels = s.deployment("web", 0).Spec, map[string]string{}
	s.ok(s.update(d))
	assert.Equal(s, before, d.ResourceVersion)
}

func generations(s *suite) {
	d, set := s.idleDeployment(), s.statefulSet("db", 0)
	s.ok(s.create(set))
	for _, tt := range []struct {
		patch                   string
		deployment, statefulSet int64
	}{
		{`{"metadata":{"labels":{"a":"b"}}}`, 1, 1},
		{`{"status":{"replicas":5}}`, 1, 1},
		{`{"metadata":{"generation":9}}`, 1, 1},
		{`{"metadata":{"annotations":{"a":"b"}}}`, 2, 1},
		{`{"spec":{"minReadySeconds":5}}`, 3, 2},
	} {
		s.ok(s.merge(d, "%s", tt.patch))
		s.ok(s.merge(set, "%s", tt.patch))
		assert.Equal(s, [2]int64{tt.deployment, tt.statefulSet}, [2]int64{d.Generation, set.Generation}, tt.patch)
	}
}

func statusSubresource(s *suite) {
	d := s.idleDeployment()
	d.Status.Replicas = 5
	s.ok(s.update(d))
	assert.Zero(s, d.Status.Replicas)

	d.Status.Replicas, d.Spec.Replicas, d.Labels, d.Annotations["a"] = 5, ptr.To[int32](3), map[string]string{"a": "b"}, "b"
	s.ok(s.UpdateStatus(s.Context(), d))
	assert.EqualValues(s, 5, d.Status.Replicas)
	assert.Zero(s, *d.Spec.Replicas)
	assert.Empty(s, d.Labels)
	assert.Equal(s, "b", d.Annotations["a"])
	assert.EqualValues(s, 1, d.Generation)

	set := s.statefulSet("db", 0)
	s.ok(s.create(set))
	s.awaitReplicas(set, 0, 0)
	set.ResourceVersion, set.Labels, set.Spec.MinReadySeconds = "", map[string]string{"a": "b"}, 5
	s.ok(s.UpdateStatus(s.Context(), set))
	assert.Zero(s, set.Spec.MinReadySeconds)
	assert.Equal(s, "b", set.Labels["a"], "most built-in kinds let labels through")

	config := s.configMap("config")
	s.ok(s.create(config))
	s.refused(metav1.StatusReasonNotFound, s.UpdateStatus(s.Context(), config))
}

func updatePreconditions(s *suite) {
	d := s.idleDeployment()
	stale := clone(d)
	s.ok(s.merge(d, `{"metadata":{"labels":{"a":"b"}}}`))
	s.refused(metav1.StatusReasonConflict, s.update(clone(stale)))
	s.refused(metav1.StatusReasonConflict, s.UpdateStatus(s.Context(), clone(stale)))

	stale.ResourceVersion, stale.UID = "", "another"
	s.refused(metav1.StatusReasonConflict, s.update(clone(stale)))
	s.refused(metav1.StatusReasonConflict, s.UpdateStatus(s.Context(), clone(stale)))

	stale.UID = ""
	s.ok(s.update(stale))
	assert.Empty(s, stale.Labels, "without a resourceVersion an update overwrites")
	assert.Equal(s, d.UID, stale.UID)
}

func missingObjects(s *suite) {
	s.refused(metav1.StatusReasonNotFound, s.get(s.configMap("none")))
	s.refused(metav1.StatusReasonNotFound, s.update(s.configMap("none")))
	s.refused(metav1.StatusReasonNotFound, s.merge(s.configMap("none"), `{}`))
	s.refused(metav1.StatusReasonNotFound, s.delete(s.configMap("none")))

	gone := s.configMap("gone")
	s.ok(s.create(gone))
	s.ok(s.delete(gone))
	s.refused(metav1.StatusReasonNotFound, s.delete(gone), "a delete with a UID")
	s.refused(byVersion(s, updatesMissAsNotFound, metav1.StatusReasonConflict, metav1.StatusReasonNotFound), s.update(gone), "an update with a UID")

	assert.Error(s, s.create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "nowhere"}}))
}

func names(s *suite) {
	long := func(n int) string { return strings.Repeat("a", n) }
	s.ok(s.create(s.statefulSet(long(63), 0)))
	s.ok(s.create(s.pod(long(253))))
	s.refused(metav1.StatusReasonInvalid, s.create(s.statefulSet(long(64), 0)))
	s.refused(metav1.StatusReasonInvalid, s.create(s.statefulSet("a.b", 0)))
	s.refused(metav1.StatusReasonInvalid, s.create(s.pod(long(254))))
	s.refused(metav1.StatusReasonInvalid, s.create(s.deployment(long(254), 0)))
	s.refused(metav1.StatusReasonInvalid, s.create(s.configMap("Capital")))
	s.refused(metav1.StatusReasonInvalid, s.create(s.configMap("")))

	both := s.configMap("given")
	both.GenerateName = "prefix-"
	again := clone(both)
	s.ok(s.create(both))
	assert.Equal(s, [2]string{"given", "prefix-"}, [2]string{both.Name, both.GenerateName})
	s.refused(metav1.StatusReasonAlreadyExists, s.create(again))

	generated := s.configMap("")
	generated.GenerateName = long(100)
	again = clone(generated)
	s.ok(s.create(generated))
	s.ok(s.create(again))
	assert.Regexp(s, `^a{58}[b-z0-9]{5}$`, generated.Name)
}

func metadataValidation(s *suite) {
	s.ok(s.create(s.configMap("existing")))
	for what, tt := range map[string]struct {
		meta  metav1.ObjectMeta
		valid bool
	}{
		"label-63":          {metav1.ObjectMeta{Labels: map[string]string{"a": strings.Repeat("a", 63), "empty": ""}}, true},
		"label-64":          {metav1.ObjectMeta{Labels: map[string]string{"a": strings.Repeat("a", 64)}}, false},
		"annotations-full":  {metav1.ObjectMeta{Annotations: map[string]string{"a": strings.Repeat("a", 256<<10-1)}}, true},
		"annotations-over":  {metav1.ObjectMeta{Annotations: map[string]string{"a": strings.Repeat("a", 256<<10)}}, false},
		"owner-has-no-kind": {metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Name: "a", UID: "1"}}}, false},
		"two-controllers": {metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Pod", Name: "a", UID: "1", Controller: ptr.To(true)},
			{APIVersion: "v1", Kind: "Pod", Name: "b", UID: "2", Controller: ptr.To(true)},
		}}, false},
	} {
		for name, write := range map[string]func(*corev1.ConfigMap) error{
			what:       func(config *corev1.ConfigMap) error { return s.create(config) },
			"existing": func(config *corev1.ConfigMap) error { return s.update(config) },
		} {
			config := &corev1.ConfigMap{ObjectMeta: *tt.meta.DeepCopy()}
			config.Namespace, config.Name = s.Namespace, name
			if err := write(config); tt.valid {
				assert.NoError(s, err, what)
			} else {
				s.refused(metav1.StatusReasonInvalid, err, what)
			}
		}
	}
}

func controllerRevisions(s *suite) {
	revision := &appsv1.ControllerRevision{ObjectMeta: s.meta("first"), Data: runtime.RawExtension{Raw: []byte(`{"a":1}`)}, Revision: 1}
	s.ok(s.create(revision))
	s.ok(s.merge(revision, `{"revision":2}`))
	assert.JSONEq(s, `{"a":1}`, string(revision.Data.Raw))
	s.refused(metav1.StatusReasonInvalid, s.merge(revision, `{"data":{"a":2}}`))
	s.refused(metav1.StatusReasonInvalid, s.merge(revision, `{"revision":-1}`))
	s.refused(metav1.StatusReasonInvalid, s.create(&appsv1.ControllerRevision{ObjectMeta: s.meta("empty")}))
}

func immutableConfiguration(s *suite) {
	config := s.configMap("config")
	secret := &corev1.Secret{ObjectMeta: s.meta("secret"), StringData: map[string]string{"a": "1"}}
	s.ok(s.create(config))
	s.ok(s.create(secret))
	assert.Equal(s, corev1.SecretTypeOpaque, secret.Type)
	assert.Equal(s, map[string][]byte{"a": []byte("1")}, secret.Data)
	assert.Empty(s, secret.StringData)
	s.refused(metav1.StatusReasonInvalid, s.merge(secret, `{"type":"example.com/other"}`))
	s.ok(s.merge(config, `{"immutable":true}`))
	s.ok(s.merge(secret, `{"immutable":true}`))
	for _, patch := range []string{`{"data":{"a":null}}`, `{"immutable":false}`} {
		s.refused(metav1.StatusReasonInvalid, s.merge(config, "%s", patch), patch)
		s.refused(metav1.StatusReasonInvalid, s.merge(secret, "%s", patch), patch)
	}
	s.ok(s.merge(config, `{"metadata":{"labels":{"a":"b"}}}`))
}
