package rgdconditions_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

func TestDefinitionChanged(t *testing.T) {
	type meta = metav1.ObjectMeta
	deleted := meta{DeletionTimestamp: &metav1.Time{Time: time.Unix(1, 0)}}
	allow := func(value string) meta {
		return meta{Annotations: map[string]string{rgdconditions.AllowBreakingChangesAnnotation: value}}
	}
	for name, tc := range map[string]struct {
		before, after meta
		want          bool
	}{
		"status or labels":  {meta{}, meta{ResourceVersion: "2", Labels: map[string]string{"a": "b"}}, false},
		"generation":        {meta{Generation: 1}, meta{Generation: 2}, true},
		"a namesake":        {meta{UID: "a"}, meta{UID: "b"}, true},
		"deletion starts":   {meta{}, deleted, true},
		"deletion goes on":  {deleted, deleted, false},
		"allowed":           {meta{}, allow("true"), true},
		"no longer allowed": {allow("true"), allow("false"), true},
		"still not allowed": {meta{}, allow("yes"), false},
	} {
		assert.Equal(t, tc.want, rgdconditions.DefinitionChanged(&tc.before, &tc.after), name)
	}
}

func TestDefinitionsOfRevision(t *testing.T) {
	revision := &graphrevision.GraphRevision{}
	assert.Empty(t, rgdconditions.DefinitionsOfRevision(revision))
	revision.Spec.Snapshot.Name = "app"
	revision.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "kro.run/v1alpha1", Kind: rgdKind, Name: "app"},
		{APIVersion: "kro.run/v1", Kind: rgdKind, Name: "other"},
		{APIVersion: "example.com/v1", Kind: rgdKind, Name: "stranger"},
	}
	assert.Equal(t, []string{"app", "other"}, rgdconditions.DefinitionsOfRevision(revision))
}

func TestTriggersTakeNilForAbsent(t *testing.T) {
	present := &rgdconditions.ResourceGraphDefinition{}
	assert.True(t, rgdconditions.DefinitionChanged(nil, present), "created")
	assert.False(t, rgdconditions.DefinitionChanged(present, nil), "removed")
	assert.Empty(t, rgdconditions.DefinitionsOfRevision(nil))
	_, ok := rgdconditions.DefinitionOfCRD(nil)
	assert.False(t, ok)
}
