package contract

import (
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func deletionCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"delete preconditions":       deletePreconditions,
		"finalizers":                 finalizers,
		"background collection":      backgroundCollection,
		"foreground collection":      foregroundCollection,
		"orphaning":                  orphaning,
		"owners that were not there": absentOwners,
	}
}

func deletePreconditions(s *suite) {
	config := s.configMap("config")
	s.ok(s.create(config))
	stale, other := clone(config), s.configMap("config")
	s.ok(s.merge(config, `{"data":{"a":"2"}}`))
	other.UID = "another"
	s.refused(metav1.StatusReasonConflict, s.delete(stale))
	s.refused(metav1.StatusReasonConflict, s.delete(other))
	s.refused(metav1.StatusReasonInvalid, s.DeleteWith(s.Context(), config, "Sideways"))
	s.ok(s.delete(s.configMap("config")))
	s.refused(metav1.StatusReasonNotFound, s.get(config))
}

func finalizers(s *suite) {
	widget := s.widget()
	s.ok(s.merge(widget, `{"metadata":{"finalizers":[%q]}}`, finalizer))
	s.refused(metav1.StatusReasonInvalid, s.merge(widget, `{"metadata":{"deletionTimestamp":"2030-01-01T00:00:00Z"}}`))
	s.ok(s.delete(widget))
	s.ok(s.get(widget))
	assert.NotNil(s, widget.GetDeletionTimestamp())
	assert.EqualValues(s, 2, widget.GetGeneration())

	before := widget.GetResourceVersion()
	s.ok(s.delete(widget))
	s.ok(s.merge(widget, `{"metadata":{"deletionTimestamp":null}}`))
	assert.Equal(s, before, widget.GetResourceVersion())

	s.refused(metav1.StatusReasonAlreadyExists, s.create(s.custom("Widget", "one")))
	s.refused(metav1.StatusReasonInvalid, s.merge(widget, `{"metadata":{"finalizers":[%q,"example.com/new"]}}`, finalizer))
	s.ok(s.merge(widget, `{"metadata":{"finalizers":null}}`))
	s.refused(metav1.StatusReasonNotFound, s.get(widget))
}

// child returns a stored ConfigMap with the given owners.
func (s *suite) child(name string, owners ...*corev1.ConfigMap) *corev1.ConfigMap {
	s.Helper()
	config := s.configMap(name)
	config.OwnerReferences = ownedBy(owners...)
	s.ok(s.create(config))
	return config
}

func backgroundCollection(s *suite) {
	owner, other := s.child("owner"), s.child("other")
	child, shared := s.child("child", owner), s.child("shared", owner, other)
	grandchild := s.child("grandchild", child)

	s.ok(s.merge(owner, `{"metadata":{"finalizers":[%q]}}`, finalizer))
	s.ok(s.delete(owner))
	s.linger()
	s.ok(s.get(child))

	s.ok(s.merge(owner, `{"metadata":{"finalizers":null}}`))
	s.awaitGone(grandchild)
	s.await(shared, "has one owner", func() bool { return len(shared.OwnerReferences) == 1 })
	assert.Equal(s, ownedBy(other), shared.OwnerReferences)
}

func foregroundCollection(s *suite) {
	owner := s.child("owner")
	blocker, claim := s.child("blocker", owner), s.claim("data", "")
	claim.OwnerReferences = ownedBy(owner)
	s.ok(s.create(claim))
	s.ok(s.merge(owner, `{"metadata":{"finalizers":[%q]}}`, finalizer))
	s.ok(s.merge(blocker, `{"metadata":{"finalizers":[%q]}}`, finalizer))
	s.linger() // the real collector knows only the dependents that its cache has seen

	s.ok(s.DeleteWith(s.Context(), owner, metav1.DeletePropagationForeground))
	s.awaitGone(claim)
	s.await(blocker, "is being deleted", func() bool { return blocker.DeletionTimestamp != nil })
	s.ok(s.get(owner))
	assert.ElementsMatch(s, []string{finalizer, metav1.FinalizerDeleteDependents}, owner.Finalizers)

	s.ok(s.merge(blocker, `{"metadata":{"finalizers":null}}`))
	s.await(owner, "waits only for its own finalizer", func() bool { return len(owner.Finalizers) == 1 })
}

func orphaning(s *suite) {
	owner := s.child("owner")
	child := s.child("child", owner)
	s.linger()
	s.ok(s.DeleteWith(s.Context(), owner, metav1.DeletePropagationOrphan))
	s.awaitGone(owner)
	s.ok(s.get(child))
	assert.Empty(s, child.OwnerReferences)
}

func absentOwners(s *suite) {
	foreign := s.configMap("foreign")
	foreign.OwnerReferences = []metav1.OwnerReference{{APIVersion: "uninstalled.example.com/v1", Kind: "Thing", Name: "a", UID: "1"}}
	s.ok(s.create(foreign))

	impostor := s.child("owner")
	impostor.UID = "made-up"
	s.awaitGone(s.child("child", impostor))
	s.linger()
	s.ok(s.get(foreign))
}
