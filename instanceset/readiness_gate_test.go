package instanceset_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func gated(t *testing.T, tweaks ...tweak) *story {
	s := begin(t, newSet(tweaks...))
	s.opts.PodStatus, s.leader = s.Cluster, "db-0"
	s.settle()
	s.requireCondition("Ready", "True", "")
	return s
}

func TestAGatedPodLeavesServiceBeforeItsImageIsEdited(t *testing.T) {
	s := gated(t, roles(serial), maxUnavailable("3"))
	fewest, deleted := s.fewestServing(), s.deletions()
	var edited []string
	s.Watch(func(w reconciletest.Write) {
		before, _ := w.Before().(*corev1.Pod)
		if after, ok := w.After().(*corev1.Pod); ok && before != nil && before.Spec.Containers[0].Image != after.Spec.Containers[0].Image {
			require.False(t, serving(before), "%s was still ready", before.Name)
			edited = append(edited, before.Name)
		}
	})
	s.settle(image("db:2"))
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
	require.Equal(t, []any{2, []string{"db-2", "db-1", "db-0"}}, []any{*fewest, edited})
	require.Empty(t, *deleted)
}

func TestAddingTheGateRestartsNothing(t *testing.T) {
	s := running(t)
	before, deleted := s.processes(), s.deletions()
	s.opts.PodStatus = s.Cluster
	s.settle()
	require.Equal(t, before, s.processes())
	s.settle(image("db:2"))
	s.settle(image("db:3"))
	require.Len(t, *deleted, 3, "only the pods without the gate")
}

func TestADrainedPodReturnsToService(t *testing.T) {
	for name, c := range map[string]struct {
		act    func(*story)
		images string
	}{
		"after a revert":         {func(s *story) { s.edit(image("db:1")) }, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"if another goes down":   {func(s *story) { s.NeverSchedule(called("db-0")); s.drain("db-0") }, "db-1=db:1 db-2=db:1"},
		"if nobody can open it":  {func(s *story) { s.opts.PodStatus = nil; s.edit(image("db:1")) }, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"if the edit is refused": {func(s *story) { s.AddWebhook(refuseImageEdits) }, "db-0=db:1 db-1=db:1 db-2=db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := gated(t)
			s.edit(image("db:2"))
			require.Equal(t, []string{"update status db-2"}, podSteps(s.pass()))
			c.act(s)
			for range 90 {
				_, _ = s.reconcile(t.Context()) // a refusal is an error
				s.advance(time.Second)
			}
			require.True(t, strings.HasSuffix(s.images(), c.images), s.images())
		})
	}
}

func refuseImageEdits(obj, old reconcilekit.Object) error {
	if pod, ok := obj.(*corev1.Pod); ok && old != nil && pod.Spec.Containers[0].Image != old.(*corev1.Pod).Spec.Containers[0].Image {
		return errors.New("images are immutable here")
	}
	return nil
}

func TestTwoTagsOfOneImageRestartOneAtATime(t *testing.T) {
	s := begin(t, newSet(inPlace))
	s.TagImage("db:stable", "db:1")
	s.settle()
	fewest := s.fewestServing()
	s.settle(image("db:stable"))
	s.requireCondition("Ready", "True", "")
	require.Equal(t, 2, *fewest)
}

func TestOptionsNameFurtherAnnotationsThatRestart(t *testing.T) {
	s := running(t)
	deleted := s.deletions()
	s.opts.RestartAnnotations = []string{"example.com/config"}
	s.settle(func(s *spec) { s.Template.Annotations = map[string]string{"example.com/config": "2"} })
	require.Len(t, *deleted, 3)
}

func TestAPodWhoseGateHasJustOpenedIsNotEdited(t *testing.T) {
	for name, edits := range map[string][]tweak{"the drain ran out": nil, "the edit changed": {image("db:3")}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet())
			s.opts.PodStatus = s.Cluster
			s.settle()
			s.edit(image("db:2"))
			require.Equal(t, []string{"update status db-2"}, podSteps(s.pass()))
			s.advance(2 * time.Minute)
			s.edit(edits...)
			require.Equal(t, []string{"update status db-2"}, podSteps(s.pass()))
			require.Empty(t, podSteps(s.pass()))
			s.settle()
			s.requireCondition("Ready", "True", "")
		})
	}
}
