package instanceset_test

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// remake deletes the owner, and creates another with its spec.
func (s *story) remake(collected bool, tweaks ...tweak) {
	set := newSet()
	set.Spec = s.set().Spec
	for _, t := range tweaks {
		t(&set.Spec)
	}
	require.NoError(s.t, s.Delete(s.t.Context(), s.set()))
	if collected {
		s.advance(time.Minute)
		require.Empty(s.t, s.observed().Revisions)
	}
	require.NoError(s.t, s.Create(s.t.Context(), set))
}

// largeTemplate does not fit an annotation as it is.
func largeTemplate(s *spec) {
	s.Template.Spec.Containers[0].Command = []string{strings.Repeat("echo one; ", 9_000)}
}

func isOfASpare(key, _ string) bool { return strings.HasPrefix(key, "reconcilekit.io/spare") }

func (s *story) loseSpares() {
	for _, pvc := range s.observed().Claims {
		maps.DeleteFunc(pvc.Annotations, isOfASpare)
		require.NoError(s.t, s.Update(s.t.Context(), &pvc))
	}
}

// holdersOfSpares names the PVCs that have any part of one.
func (s *story) holdersOfSpares() (names []string) {
	for _, pvc := range s.observed().Claims {
		had := len(pvc.Annotations)
		if maps.DeleteFunc(pvc.Annotations, isOfASpare); len(pvc.Annotations) < had {
			names = append(names, pvc.Name)
		}
	}
	return names
}

// imagesMade collects "name=image" of each pod that is created from now on.
func (s *story) imagesMade() sets.Set[string] {
	made := sets.New[string]()
	s.Watch(func(write reconciletest.Write) {
		if pod, ok := write.After().(*corev1.Pod); ok && write.Before() == nil {
			made.Insert(pod.Name + "=" + pod.Spec.Containers[0].Image)
		}
	})
	return made
}

// waysToLoseAllButThePVCs return the story that goes on.
var waysToLoseAllButThePVCs = map[string]func(s *story, prepare func(*story)) *story{
	"the owner is made anew":         func(s *story, _ func(*story)) *story { s.remake(true); return s },
	"the owner is made anew at once": func(s *story, _ func(*story)) *story { s.remake(false); return s },
	"twice": func(s *story, _ func(*story)) *story {
		s.remake(true)
		s.pass()
		s.remake(true)
		return s
	},
	"while it is stopped": func(s *story, _ func(*story)) *story {
		s.settle(stopped(true))
		s.remake(true)
		s.settle()
		s.edit(stopped(false))
		return s
	},
	"while it is scaled to zero": func(s *story, _ func(*story)) *story {
		had := *s.set().Spec.Replicas
		s.settle(replicas(0))
		s.remake(true)
		s.settle()
		s.edit(replicas(had))
		return s
	},
	"revisions and pods are deleted": func(s *story, _ func(*story)) *story {
		s.loseRevisions()
		for _, pod := range s.pods() {
			s.drain(pod.Name)
		}
		return s
	},
	"the PVCs are restored, and then the owner": func(old *story, prepare func(*story)) *story {
		s := restoring(old.t, old)
		prepare(s)
		for _, pvc := range old.observed().Claims {
			s.restore(&pvc)
		}
		byVelero(s, old)
		return s
	},
	"the owner is restored, and then each PVC": func(old *story, prepare func(*story)) *story {
		s := restoring(old.t, old)
		prepare(s)
		byVelero(s, old)
		for _, pvc := range old.observed().Claims {
			s.pass()
			s.restore(&pvc)
		}
		return s
	},
}

func TestAnUnfinishedUpdateOutlastsItsRevisionsAndPods(t *testing.T) {
	customized := func(s *story) {
		s.opts.Customize = func(in *instanceset.Instance) error {
			in.Pod.Spec.Containers[0].Args = []string{in.Name}
			return nil
		}
	}
	for name, c := range map[string]struct {
		set     []tweak
		prepare func(*story)
		image   string
		want    string
	}{
		"stalled":             {nil, nil, "db:bad", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"a large template":    {[]tweak{largeTemplate}, nil, "db:bad", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"a canary":            {[]tweak{canary("1")}, nil, "db:2", "db-0=db:1 db-1=db:1 db-2=db:2"},
		"two canaries":        {[]tweak{canary("2")}, nil, "db:2", "db-0=db:1 db-1=db:2 db-2=db:2"},
		"no canary yet":       {[]tweak{canary("0")}, nil, "db:2", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"a bad canary":        {[]tweak{canary("1")}, nil, "db:bad", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"two PVCs each":       {[]tweak{volumes("data", "wal")}, nil, "db:bad", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"a revision for each": {[]tweak{canary("1")}, customized, "db:2", "db-0=db:1 db-1=db:1 db-2=db:2"},
		"more than hold spares": {[]tweak{replicas(10), canary("1")}, nil, "db:2",
			"db-0=db:1 db-1=db:1 db-2=db:1 db-3=db:1 db-4=db:1 db-5=db:1 db-6=db:1 db-7=db:1 db-8=db:1 db-9=db:2"},
	} {
		for way, lose := range waysToLoseAllButThePVCs {
			t.Run(name+"/"+way, func(t *testing.T) {
				var made sets.Set[string]
				prepare := func(s *story) {
					if made = s.imagesMade(); c.prepare != nil {
						c.prepare(s)
					}
				}
				s := begin(t, newSet(append([]tweak{storage("1Gi")}, c.set...)...))
				prepare(s)
				s.settle()
				s.settle(image(c.image))
				s.requireImages(c.want)
				clear(made)
				s = lose(s, prepare)
				s.settle()
				s.requireImages(c.want)
				require.ElementsMatch(t, strings.Fields(strings.ReplaceAll(c.want, "!", "")), made.UnsortedList(), "no instance has run anything else")
				require.Empty(t, s.pass().Steps)

				s.settle(image("db:3"), canary("100%"))
				s.requireCondition("Ready", "True", "")
				require.NotContains(t, s.images(), "db:1")
				require.Empty(t, s.holdersOfSpares())
			})
		}
	}
}

func TestAnUpdateThatWasUndoneOrRefusedOutlastsItsOwner(t *testing.T) {
	t.Run("rolled back", func(t *testing.T) {
		s := running(t, storage("1Gi"), rollingBack)
		s.settle(image("db:bad"))
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		made := s.imagesMade()
		s.remake(true)
		s.settle()
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		require.False(t, made.HasAny("db-0=db:bad", "db-1=db:bad"))
	})
	t.Run("refused", func(t *testing.T) {
		s := running(t, storage("1Gi"))
		s.AddWebhook(func(obj, _ reconcilekit.Object) error {
			if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.Containers[0].Image == "db:2" {
				return errors.New("unsigned")
			}
			return nil
		})
		s.edit(image("db:2"))
		require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "unsigned")
		s.remake(true)
		require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "unsigned")
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
	})
}

func TestAnOwnerThatIsMadeAnewMayMendTheUpdate(t *testing.T) {
	for name, c := range map[string]struct {
		image     string
		oldBroken bool
	}{"a revert": {"db:1", false}, "a fix": {"db:3", false}, "a fix, and the old revision no longer starts": {"db:3", true}} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			s.settle(image("db:bad"))
			s.remake(true, image(c.image))
			s.NeverReady(func(pod *corev1.Pod) bool { return c.oldBroken && pod.Spec.Containers[0].Image == "db:1" })
			s.settle()
			s.requireImages(strings.ReplaceAll("db-0=? db-1=? db-2=?", "?", c.image))
			require.Empty(t, s.holdersOfSpares())
		})
	}
}

func TestAnUpdateThatGoesWellWritesFewSpares(t *testing.T) {
	for n, want := range map[int32]int{1: 0, 3: 4, 30: 14} {
		s := running(t, storage("1Gi"), replicas(n))
		writes := 0
		s.Watch(func(write reconciletest.Write) { writes += one(write.Kind == "PersistentVolumeClaim") })
		s.settle(image("db:2"))
		require.Equal(t, want, writes, "with %d instances", n)
		require.Empty(t, s.holdersOfSpares())
	}
}

func TestASpareThatIsNotWhatItsNameSaysIsNotRun(t *testing.T) {
	s := running(t, storage("1Gi"), canary("1"))
	s.settle(image("db:2"))
	pvc := s.claim("data-db-0")
	pvc.Annotations["reconcilekit.io/spare-data"] = strings.Replace(pvc.Annotations["reconcilekit.io/spare-data"], "db:1", "other", 1)
	require.NoError(t, s.Update(t.Context(), pvc))
	made := s.imagesMade()
	s.remake(true)
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
	require.False(t, made.Has("db-0=other"))
}

func TestAnUpdateThatHadStalledIsNotTakenForTheFixOfAnOutage(t *testing.T) {
	for name, stalled := range map[string]func(t *testing.T) *story{
		"by a new owner": func(t *testing.T) *story {
			s := running(t, storage("1Gi"))
			s.settle(image("db:bad"))
			s.remake(true)
			return s
		},
		"by adoption": func(t *testing.T) *story {
			s := underStatefulSet(t, newStatefulSet())
			s.editStatefulSet(stsImage("db:bad"))
			s.edit(image("db:bad"))
			s.orphan(s.statefulSet())
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := stalled(t)
			s.NeverReady(func(*corev1.Pod) bool { return true })
			s.advance(time.Second)
			s.run(20 * time.Minute)
			s.NeverReady(isBad)
			s.settle()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
		})
	}
}

func TestAnEditThatHasNoEffectYetLeavesThePVCsAlone(t *testing.T) {
	for name, edit := range map[string]func(*story){
		"in its first pass, if it is held": func(s *story) {
			s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
			s.edit(image("db:bad"))
			s.pass()
		},
		"a renamed PVC template": func(s *story) { s.settle(volumes("other")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			edit(s)
			require.Empty(t, s.holdersOfSpares())
		})
	}
}

func TestVotersThatHaveYetToLeaveOutlastTheOwner(t *testing.T) {
	r := runningRaft(t, replicas(5))
	r.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-0" })
	r.advance(time.Second)
	r.edit(replicas(3))
	r.pass()
	r.pass()
	require.Greater(t, len(r.members), 3)
	r.remake(true)
	r.settle()
	all, up := r.voters()
	require.Greater(t, 2*up, all)
	r.NeverReady(nil)
	r.settle()
	r.requireCondition("Ready", "True", "")
	require.Len(t, r.members, 3)
	require.Empty(t, r.holdersOfSpares())
}

func TestHandBackUnderAnOwnerThatIsMadeAnew(t *testing.T) {
	for name, c := range map[string]struct {
		image     string
		collected bool
		want      string
	}{
		"at rest":                   {"db:1", true, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"stalled":                   {"db:bad", true, "db-0=db:1 db-1=db:1"},
		"stalled, and made at once": {"db:bad", false, "db-0=db:1 db-1=db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			s.settle(image(c.image))
			s.remake(c.collected)
			s.opts.Membership = &instanceset.Membership{}
			for range 10 {
				if _, err := instanceset.HandBack(t.Context(), s.Cluster, s.set(), s.heir(), s.opts); err != nil {
					require.ErrorIs(t, err, reconcilekit.ErrNotYet)
				}
				s.advance(time.Minute)
			}
			s.requireImages(c.want)
		})
	}
}

func TestARevertUnderACanaryLimitOutlastsItsRevisions(t *testing.T) {
	for name, midRevert := range map[string]func(*story){
		"not seen yet": func(s *story) { s.settle(canary("1"), image("db:2")); s.edit(image("db:1")) },
		"a bad canary": func(s *story) { s.settle(canary("1"), image("db:bad")); s.edit(image("db:1")) },
		"held": func(s *story) {
			s.settle(canary("1"), image("db:2"))
			s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
			s.settle(image("db:1"))
		},
		"the limit came with the revert": func(s *story) {
			s.opts.Hold = func(d instanceset.Disruption) string {
				return map[string]string{"db-0": "busy", "db-1": "busy"}[d.Pod.Name]
			}
			s.settle(image("db:2"))
			s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
			s.settle(canary("1"), image("db:1"))
		},
	} {
		for _, way := range []string{"deleted", "PVCs pods owner", "owner PVCs pods", "owner pods PVCs"} {
			t.Run(name+"/"+way, func(t *testing.T) {
				s := running(t, storage("1Gi"))
				midRevert(s)
				require.NotContains(t, s.images(), "db-2=db:1")
				if old := s; way == "deleted" {
					s.opts.Hold = nil
					s.loseRevisions()
					s.settle()
				} else {
					s = restoring(t, old)
					s.restoreInOrder(old, way)
				}
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
				require.Empty(t, s.holdersOfSpares())

				s.settle(image("db:2"))
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
			})
		}
	}
}

func TestARevertThatIsTakenBackKeepsToTheCanaryLimit(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.settle(canary("1"), image("db:2"))
	s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
	s.settle(image("db:1"))
	s.loseRevisions()
	s.settle()
	s.opts.Hold = nil
	s.settle(image("db:2"))
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
}
