package instanceset_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// refuseSpares fails that many writes of one.
func (s *story) refuseSpares(times int) {
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if _, ok := obj.(*corev1.PersistentVolumeClaim); ok && obj.GetAnnotations()["reconcilekit.io/spare"] != "" && times > 0 {
			times--
			return errors.New("no such annotations")
		}
		return nil
	})
}

func TestSparesAreStoredBeforeTheFirstMemberGoesDown(t *testing.T) {
	for name, c := range map[string]struct {
		way      tweak
		failures int
	}{"recreating": {recreating, 0}, "in place": {inPlace, 0}, "a write fails at first": {recreating, 1}} {
		t.Run(name, func(t *testing.T) {
			old := running(t, storage("1Gi"), c.way)
			old.refuseSpares(c.failures)
			var holders []string
			struck := false
			old.Watch(func(write reconciletest.Write) {
				if write.Kind == "Pod" && !struck {
					holders, struck = old.holdersOfSpares(), true
				}
			})
			old.edit(image("db:bad"))
			for range 1 + c.failures {
				_, _ = old.reconcile(t.Context())
			}
			require.Equal(t, []string{"data-db-0", "data-db-1"}, holders)

			s := restoring(t, old)
			s.restoreInOrder(old, "PVCs owner")
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
		})
	}
}

func TestSparesThatAreRefusedOnlyDelayAnUpdate(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.refuseSpares(1000)
	s.edit(image("db:2"))
	s.persist(15)
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
}

func TestAfterARestoreVotersHaveTheQuotaBeforeANewcomer(t *testing.T) {
	for name, bring := range map[string]func(s, old *story){
		"the owner comes last": func(s, old *story) {
			s.restoreInOrder(old, "PVCs revisions")
			byVelero(s, old)
		},
		"the newcomer's PVC comes first": func(s, old *story) {
			s.restoreInOrder(old, "revisions")
			byVelero(s, old)
			for _, name := range []string{"data-db-3", "data-db-0", "data-db-1", "data-db-2"} {
				s.restore(old.claim(name))
				s.persist(2)
			}
		},
		"the spec is invalid": func(s, old *story) {
			s.restoreInOrder(old, "PVCs revisions")
			byVelero(s, old)
			s.edit(misnamedLabel(true))
			s.persist(2)
			s.edit(misnamedLabel(false))
		},
	} {
		t.Run(name, func(t *testing.T) {
			old, three := runningRaft(t), 3
			old.limitPods(&three)
			old.turnedAway = []string{"db-3"}
			old.edit(replicas(4))
			old.persist(4)
			old.edit(image("db:bad"))
			old.persist(4)
			old.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")

			s := restoring(t, old.story)
			s.service, s.leader = &raft{story: s, members: old.members}, "db-0"
			s.opts.FirstBoot = old.opts.FirstBoot
			s.limitPods(&three)
			s.turnedAway = []string{"db-3"}
			bring(s, old.story)
			s.persist(3)
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
			s.edit(image("db:1"))
			s.persist(6)
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
			require.EqualValues(t, 1, s.last.Status.RefusedReplicas, "so updates and drains go on")
		})
	}
}

func misnamedLabel(on bool) tweak {
	return func(s *spec) {
		if delete(s.Template.Labels, "a b"); on {
			s.Template.Labels = map[string]string{"a b": ""}
			for key, value := range newSet().Spec.Template.Labels {
				s.Template.Labels[key] = value
			}
		}
	}
}

func TestASetGrowsAfterARestoreDuringWhichItCouldNotWrite(t *testing.T) {
	for name, idle := range map[string]func(bool) tweak{
		"invalid": misnamedLabel,
		"paused":  func(on bool) tweak { return func(s *spec) { s.Paused = on } },
	} {
		for _, kinds := range []string{"PVCs", "PVCs revisions", "PVCs pods revisions", "pods revisions"} {
			for when, passes := range map[string]int{"at once": 0, "later": 2} {
				t.Run(name+"/"+kinds+"/"+when, func(t *testing.T) {
					old := running(t, storage("1Gi"))
					old.edit(idle(true))
					old.persist(1)
					s := restoring(t, old)
					s.restoreInOrder(old, kinds)
					byVelero(s, old)
					s.persist(2)
					s.edit(replicas(5))
					s.persist(passes)
					s.edit(idle(false))
					if s.run(time.Minute); kinds == "pods revisions" {
						s.requireCondition("InstancesReady", "False", instanceset.ReasonRestoring)
						require.Empty(t, s.claimNames())
						return
					}
					s.settle()
					s.requireCondition("Ready", "True", "")
				})
			}
		}
	}
}
