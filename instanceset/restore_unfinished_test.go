package instanceset_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestARestoreStartsNoMemberOnAnEditThatWasWaiting(t *testing.T) {
	for name, obstruct := range map[string]func(*story){
		"its pod is refused": func(s *story) { s.onNewPod(func(*corev1.Pod) error { return errors.New("unsigned") }) },
		"its revision is refused": func(s *story) {
			s.AddWebhook(func(obj, old reconcilekit.Object) error {
				if _, ok := obj.(*appsv1.ControllerRevision); ok && old == nil {
					return errors.New("no room")
				}
				return nil
			})
		},
		"it is held": func(s *story) { s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" } },
	} {
		for _, order := range []string{"PVCs owner revisions", "owner PVCs revisions", "PVCs owner"} {
			t.Run(name+"/"+order, func(t *testing.T) {
				old := running(t, storage("1Gi"))
				obstruct(old)
				old.edit(image("db:bad"))
				old.persist(2)
				s := restoring(t, old)
				made := s.imagesMade()
				s.restoreInOrder(old, order)
				require.False(t, made.HasAny("db-0=db:bad", "db-1=db:bad"), "%v", made)
			})
		}
	}
}

func TestAPausedEditOutlastsARestoreThatBringsTheRevisionsLast(t *testing.T) {
	old := running(t, storage("1Gi"))
	old.settle(func(s *spec) { s.Paused = true }, image("db:bad"))
	s := restoring(t, old)
	s.restoreInOrder(old, "owner PVCs revisions")
	s.settle(func(s *spec) { s.Paused = false })
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
}

func TestARestoreWaitsForNoPVCThatWasNeverMade(t *testing.T) {
	three := 3
	for name, block := range map[string]func(*story){
		"a quota on pods":          func(s *story) { s.limitPods(&three) },
		"a quota on PVCs":          func(s *story) { s.limitPVCs(&three) },
		"a pod that has no node":   func(s *story) { s.NeverSchedule(called("db-3")) },
		"a member that is down":    func(s *story) { s.stumble(called("db-2")) },
		"the set has been stopped": func(s *story) { s.settle(stopped(true)) },
	} {
		for _, order := range []string{"PVCs revisions owner", "PVCs owner revisions", "owner revisions PVCs", "revisions owner pods PVCs"} {
			for _, way := range []string{"in order", "in parallel"} {
				t.Run(name+"/"+order+"/"+way, func(t *testing.T) {
					old := waysToGrow[way](t)
					block(old)
					old.edit(replicas(5))
					old.persist(3)
					s := restoring(t, old)
					s.restoreInOrder(old, order) // which fails if an empty PVC has taken the place of one
					s.settle(stopped(false))
					s.requireCondition("Ready", "True", "")
					for _, r := range s.observed().Revisions {
						require.NotContains(t, r.Annotations, "reconcilekit.io/unmade")
					}
				})
			}
		}
	}
}
