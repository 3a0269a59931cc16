package instanceset_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func (s *story) annotate(key string, pods ...string) {
	for _, name := range pods {
		s.editPod(name, func(pod *corev1.Pod) { metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "") })
	}
}

func TestARestartIsPacedAndDoneOnce(t *testing.T) {
	for name, c := range map[string]struct {
		set  []tweak
		pods []string
		want string
	}{
		"one":             {nil, []string{"db-1"}, "db-1"},
		"the leader last": {[]tweak{roles(serial)}, []string{"db-0", "db-1", "db-2"}, "db-2 | db-1 | db-0"},
		"under OnDelete":  {[]tweak{func(s *spec) { s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{Type: "OnDelete"} }}, []string{"db-1"}, "db-1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append(c.set, storage("1Gi"))...)
			pvc := s.claim("data-db-1").UID
			s.annotate(instanceset.RestartAnnotationKey, c.pods...)
			s.settle()
			s.requireBatches(c.want)
			require.Equal(t, pvc, s.claim("data-db-1").UID)
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestARestartKeepsToTheCanaryAndTheBudget(t *testing.T) {
	s := running(t, canary("1"))
	s.settle(image("db:2"))
	s.stumble(called("db-1"))
	s.annotate(instanceset.RestartAnnotationKey, "db-0")
	s.settle()
	s.requireBatches("")
	s.stumble(called())
	s.settle()
	s.requireBatches("db-0")
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
}

func TestARequestInTheTemplateAsksForNothing(t *testing.T) {
	s := running(t, storage("1Gi"), func(s *spec) {
		s.Template.Annotations = map[string]string{instanceset.RestartAnnotationKey: "", instanceset.RebuildAnnotationKey: ""}
		s.VolumeClaimTemplates[0].Annotations = s.Template.Annotations
	})
	s.requireBatches("")
}

func twoVolumes(s *spec) {
	s.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claimTemplate("data", "1Gi"), claimTemplate("wal", "1Gi")}
}

func (s *story) replacedClaims() func() []string {
	before := s.observed().Claims
	return func() (names []string) {
		for _, pvc := range before {
			if s.claim(pvc.Name).UID != pvc.UID {
				names = append(names, pvc.Name)
			}
		}
		return names
	}
}

func TestARebuildReplacesEveryVolumeOnce(t *testing.T) {
	for name, ask := range map[string]func(*story){
		"on the pod": func(s *story) { s.annotate(instanceset.RebuildAnnotationKey, "db-1") },
		"on a PVC": func(s *story) {
			pvc := s.claim("wal-db-1")
			metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, instanceset.RebuildAnnotationKey, "now")
			require.NoError(s.t, s.Update(s.t.Context(), pvc))
		},
		"on a pod that is down": func(s *story) {
			old := s.pod("db-1").UID
			s.stumble(func(pod *corev1.Pod) bool { return pod.UID == old })
			s.annotate(instanceset.RebuildAnnotationKey, "db-1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, twoVolumes, roles(serial))
			replaced := s.replacedClaims()
			ask(s)
			s.settle()
			require.Equal(t, []string{"data-db-1", "wal-db-1"}, replaced())
			s.requireCondition("Ready", "True", "")
			replaced = s.replacedClaims()
			s.drain("db-1")
			s.settle()
			require.Empty(t, replaced())
		})
	}
}

func TestARebuildIsRefusedUnlessTheOthersCanSpareIt(t *testing.T) {
	for name, c := range map[string]struct {
		set       []tweak
		pod       string
		down      []string
		complaint string
	}{
		"the only one":         {[]tweak{replicas(1)}, "db-0", nil, "no other member serves"},
		"the last that serves": {nil, "db-0", []string{"db-1", "db-2"}, "no other member serves"},
		"another is down":      {nil, "db-0", []string{"db-1"}, "every other member must serve"},
		"the leader":           {[]tweak{roles(serial)}, "db-0", nil, "it is the leader"},
		"one of two voters":    {[]tweak{roles(serial), replicas(2)}, "db-1", nil, "1 of 2 voters would serve"},
		"the leader is down":   {[]tweak{roles(serial), replicas(5)}, "db-1", []string{"db-0", "db-1"}, "no leader serves"},
		"no quorum":            {[]tweak{roles(serial)}, "db-1", []string{"db-1", "db-2"}, "1 of 3 voters would serve"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append(c.set, storage("1Gi"))...)
			replaced, before := s.replacedClaims(), s.processes()
			s.stumble(called(c.down...))
			s.annotate(instanceset.RebuildAnnotationKey, c.pod)
			s.settle()
			require.Empty(t, replaced())
			require.Equal(t, before, s.processes())
			s.requireCondition("InstancesReady", "False", c.complaint)
		})
	}
}

func TestTheLastPVCsThatWouldOutliveTheirPodsAreKept(t *testing.T) {
	rebuild := func(s *story) { s.annotate(instanceset.RebuildAnnotationKey, "db-2") }
	rebuildDown := func(s *story) { s.stumble(called("db-2")); rebuild(s) }
	for name, c := range map[string]struct {
		deleted []string
		then    func(*story)
		kept    bool
	}{
		"from a scale-in":                  {[]string{"data-db-0", "data-db-1"}, func(s *story) { s.edit(replicas(2)) }, true},
		"from a rebuild":                   {[]string{"data-db-0"}, rebuild, true},
		"even of a member that is down":    {[]string{"data-db-0", "data-db-1"}, rebuildDown, true},
		"unless another's data is to last": {[]string{"data-db-0"}, rebuildDown, false},
		"or its own is being deleted, too": {[]string{"data-db-0", "data-db-2"}, rebuild, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"), func(s *spec) {
				s.PersistentVolumeClaimRetentionPolicy = &instanceset.PersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
			})
			was := s.claim("data-db-2").UID
			for _, name := range c.deleted {
				require.NoError(t, s.Delete(t.Context(), s.claim(name)))
			}
			c.then(s)
			s.run(5 * time.Minute)
			require.Equal(t, c.kept, slices.ContainsFunc(s.observed().Claims, func(pvc corev1.PersistentVolumeClaim) bool {
				return pvc.UID == was && pvc.DeletionTimestamp == nil
			}))
		})
	}
}

func TestNoRebuildBeginsWhoseNewPVCWouldBeRefused(t *testing.T) {
	quota := func(used string) error {
		return errors.New("exceeded quota: disks, requested: requests.storage=1Gi, used: requests.storage=" + used + ", limited: requests.storage=3Gi")
	}
	for name, c := range map[string]struct {
		err  error
		kept bool
	}{
		"by a policy":                     {errors.New("against policy"), true},
		"by a quota that was lowered":     {quota("4Gi"), true},
		"unless the old one frees enough": {quota("3Gi"), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, storage("1Gi"))
			old, before := r.claim("data-db-1").UID, r.processes()
			r.AddWebhook(func(obj, was reconcilekit.Object) error {
				if obj.GetName() == "data-db-1" && was == nil && before["db-1"] == r.processes()["db-1"] {
					return c.err
				}
				return nil
			})
			r.annotate(instanceset.RebuildAnnotationKey, "db-1")
			r.persist(20)
			voters, up := r.voters()
			require.Equal(t, []any{c.kept, 3, 3}, []any{r.claim("data-db-1").UID == old, voters, up})
		})
	}
}

func TestAnInstanceIsNotTakenOfflineWhileItsPVCIsBeingDeleted(t *testing.T) {
	s := running(t, storage("1Gi"))
	before := s.processes()["db-1"]
	require.NoError(t, s.Delete(t.Context(), s.claim("data-db-1")))
	s.settle(offline("db-1"), replicas(2))
	require.Equal(t, before, s.processes()["db-1"])
	s.requireCondition("Stalled", "True", instanceset.ReasonClaimTerminating)
	s.drain("db-1")
	s.settle()
	s.requireCondition("Ready", "True", "")
}

func TestARebuildIsCalledOffIfAnotherFailsBeforeTheDataHasGone(t *testing.T) {
	s := running(t, storage("1Gi"))
	replaced := s.replacedClaims()
	s.annotate(instanceset.RebuildAnnotationKey, "db-2")
	for len(s.batches) == 0 {
		s.pass()
	}
	s.stumble(called("db-0", "db-1"))
	s.settle()
	require.Empty(t, replaced())
	s.requireImages("db-0=db:1! db-1=db:1! db-2=db:1")
	s.stumble(called())
	s.settle()
	require.Equal(t, []string{"data-db-2"}, replaced())
}

func TestThePassThatTakesAMemberDownOnRequestIsNotReady(t *testing.T) {
	for _, request := range []string{instanceset.RestartAnnotationKey, instanceset.RebuildAnnotationKey} {
		t.Run(request, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			s.annotate(request, "db-1")
			for i := 0; i < 3 && serving(s.pod("db-1")); i++ {
				s.pass()
			}
			require.NotNil(t, s.pod("db-1").DeletionTimestamp)
			s.requireCondition("Ready", "False", "db-1")
		})
	}
}
