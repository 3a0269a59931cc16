package instanceset_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
)

// limitPods adds a quota that, like the real one, stops counting a pod before it has gone.
func (s *story) limitPods(most *int) {
	s.onNewPod(func(*corev1.Pod) error {
		if len(slices.DeleteFunc(s.pods(), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })) >= *most {
			return errNoMorePods
		}
		return nil
	})
}

func (s *story) limitPVCs(most *int) {
	s.AddWebhook(func(obj, old reconcilekit.Object) error {
		if _, ok := obj.(*corev1.PersistentVolumeClaim); ok && old == nil && len(s.claimNames()) >= *most {
			return errors.New("exceeded quota: team, requested: persistentvolumeclaims=1")
		}
		return nil
	})
}

// persistWithBudget is persist for an operator that keeps a disruption budget.
func (s *story) persistWithBudget(passes int) {
	for range passes {
		s.storeBudget(nil)
		_, _ = s.reconcile(s.t.Context())
		s.advance(10 * time.Second)
	}
}

var waysToGrow = map[string]func(*testing.T, ...tweak) *story{
	"in order":    func(t *testing.T, more ...tweak) *story { return running(t, append(more, storage("1Gi"))...) },
	"in parallel": func(t *testing.T, more ...tweak) *story { return running(t, append(more, storage("1Gi"), parallel)...) },
	"with roles": func(t *testing.T, more ...tweak) *story {
		return running(t, append(more, storage("1Gi"), roles(serial))...)
	},
	"with a Membership": func(t *testing.T, more ...tweak) *story {
		r := runningRaft(t, more...)
		r.opts.Membership = r.membership() // for the budget
		return r.story
	},
}

func TestARefusedScaleOutHoldsUpNoDrainAndNoUpdate(t *testing.T) {
	for way, start := range waysToGrow {
		for what, limit := range map[string]func(*story, *int){"pods": (*story).limitPods, "PVCs": (*story).limitPVCs} {
			t.Run(way+", no room for "+what, func(t *testing.T) {
				// Without a Membership the refused may have votes, so it takes a larger set to spare one.
				running, wanted := 5, 6
				if way == "with a Membership" {
					running, wanted = 3, 5
				}
				s, most := start(t, maxUnavailable("60%"), replicas(int32(running))), running
				limit(s, &most)
				for i := running; i < wanted; i++ {
					s.turnedAway = append(s.turnedAway, fmt.Sprint("db-", i))
				}
				fewest := s.fewestServing()
				s.edit(replicas(int32(wanted)))
				s.persistWithBudget(6)
				s.requireCondition("Ready", "False", "exceeded quota")

				require.NoError(t, s.EvictPod(t.Context(), s.pod("db-1")))
				require.True(t, apierrors.IsTooManyRequests(s.EvictPod(t.Context(), s.pod("db-2"))))
				s.persistWithBudget(6)
				s.edit(image("db:2"))
				s.persistWithBudget(40)
				require.Equal(t, running, strings.Count(s.images(), "db:2"))
				require.Equal(t, running-1, *fewest)
				s.advance(time.Hour)
				s.persistWithBudget(1)
				s.requireCondition("Stalled", "True", "exceeded quota")

				most, s.turnedAway = wanted, nil
				s.persist(3)
				if way == "with a Membership" {
					require.Len(t, s.pods(), 3, "the budget still keeps only two")
				}
				s.persistWithBudget(20)
				require.Equal(t, wanted, strings.Count(s.images(), "db:2"))
				s.requireCondition("Ready", "True", "")
			})
		}
	}
}

func TestASetThatCanSpareNobodyWaitsForItsRefusedInstances(t *testing.T) {
	for way, start := range waysToGrow {
		for _, most := range []int{1, 2} {
			t.Run(way, func(t *testing.T) {
				s := start(t, replicas(int32(most)))
				s.limitPods(&most)
				s.edit(replicas(3), image("db:2"))
				s.persistWithBudget(12)
				require.NotContains(t, s.images(), "db:2")
				require.True(t, apierrors.IsTooManyRequests(s.EvictPod(t.Context(), s.pod("db-0"))))
			})
		}
	}
}

func TestAFixedListOfPeersKeepsItsQuorumBesideRefusedInstances(t *testing.T) {
	for way, start := range waysToGrow {
		if way == "with a Membership" {
			continue
		}
		for _, wanted := range []int32{4, 5} {
			t.Run(fmt.Sprint(way, ", three of ", wanted), func(t *testing.T) {
				s, most := start(t), 3
				s.limitPods(&most)
				s.edit(replicas(wanted), image("db:2"))
				s.persistWithBudget(12)
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
				require.True(t, apierrors.IsTooManyRequests(s.EvictPod(t.Context(), s.pod("db-0"))))
			})
		}
	}
}

func TestAMemberThatHasRunCountsAsDownThoughItsPodIsRefused(t *testing.T) {
	for way, start := range waysToGrow {
		t.Run(way, func(t *testing.T) {
			s, most := start(t, replicas(4)), 3
			s.limitPods(&most)
			s.drain("db-3")
			s.edit(replicas(5), image("db:2"))
			s.persistWithBudget(12)
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
			require.True(t, apierrors.IsTooManyRequests(s.EvictPod(t.Context(), s.pod("db-1"))))
		})
	}
}

func TestARenameNeedsRoomForOnlyOneMorePod(t *testing.T) {
	for way, start := range waysToGrow {
		t.Run(way, func(t *testing.T) {
			s, most := start(t), 4
			s.limitPods(&most)
			fewest := s.fewestServing()
			s.edit(templates(named("b", 3)))
			s.persistWithBudget(80)
			s.requireImages(strings.ReplaceAll("?-0=db:1 ?-1=db:1 ?-2=db:1", "?", "db-b"))
			require.GreaterOrEqual(t, *fewest, 2)
		})
	}
}
