package instanceset_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// failFor makes passes that must all fail, and then one that must write nothing.
func (s *story) failFor(cause string) {
	s.t.Helper()
	for range 4 {
		_, err := s.reconcile(s.t.Context())
		require.ErrorContains(s.t, err, cause)
		s.advance(10 * time.Second)
	}
	require.Empty(s.t, s.last.Steps)
}

func TestALostPodComesBackWhileTheSpecIsInvalid(t *testing.T) {
	const all = "db-0=db:1 db-1=db:1 db-2=db:1"
	misspelt := func(s *spec) { s.PodManagementPolicy = "parallel" }
	onPVC := func(edit func(*story, *corev1.PersistentVolumeClaim) error) func(*story) {
		return func(s *story) { require.NoError(s.t, edit(s, s.claim("data-db-1"))); s.advance(0) }
	}
	for name, c := range map[string]struct {
		start, earlier, edit []tweak
		gated                bool
		lose                 string
		meanwhile            func(*story)
		want                 string
	}{
		"as it was":                {edit: []tweak{image("db:2")}, lose: "db-1", want: all},
		"and no new one":           {edit: []tweak{replicas(5)}, lose: "db-1", want: all},
		"though it is scaled in":   {edit: []tweak{replicas(1)}, lose: "db-2", want: all},
		"not what had left":        {earlier: []tweak{replicas(2)}, edit: []tweak{replicas(3)}, lose: "db-1", want: "db-0=db:1 db-1=db:1"},
		"a canary":                 {earlier: []tweak{canary("1"), image("db:2")}, lose: "db-2", want: "db-0=db:1 db-1=db:1 db-2=db:2"},
		"beside a canary":          {earlier: []tweak{canary("1"), image("db:2")}, lose: "db-0", want: "db-0=db:1 db-1=db:1 db-2=db:2"},
		"behind a readiness gate":  {gated: true, lose: "db-1", want: all},
		"under the name it had":    {start: []tweak{templates(named("a", 1))}, edit: []tweak{flat}, lose: "db-a-0", want: "db-0=db:1 db-1=db:1 db-a-0=db:1"},
		"of a named template":      {start: []tweak{templates(named("a", 1))}, lose: "db-a-0", want: "db-0=db:1 db-1=db:1 db-a-0=db:1"},
		"beside a named template":  {start: []tweak{templates(named("a", 1))}, edit: []tweak{flat}, lose: "db-0", want: "db-0=db:1 db-1=db:1 db-a-0=db:1"},
		"not if it is offline":     {edit: []tweak{offline("db-1")}, lose: "db-1", want: "db-0=db:1 db-2=db:1"},
		"not if the set is paused": {edit: []tweak{func(s *spec) { s.Paused = true }}, lose: "db-1", want: "db-0=db:1 db-2=db:1"},
		"not on an empty volume": {lose: "db-1", want: "db-0=db:1 db-2=db:1",
			meanwhile: onPVC(func(s *story, pvc *corev1.PersistentVolumeClaim) error { return s.Delete(s.t.Context(), pvc) })},
		"after a restore from backup": {lose: "db-1", want: all, meanwhile: func(s *story) {
			for _, r := range s.observed().Revisions {
				r.OwnerReferences = nil
				require.NoError(s.t, s.Update(s.t.Context(), &r))
			}
		}},
		"before its rebuild": {lose: "db-1", want: all,
			meanwhile: onPVC(func(s *story, pvc *corev1.PersistentVolumeClaim) error {
				metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, instanceset.RebuildAnnotationKey, "now")
				return s.Update(s.t.Context(), pvc)
			})},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet(append(c.start, storage("1Gi"))...))
			if c.gated {
				s.opts.PodStatus = s.Cluster
			}
			s.settle()
			s.settle(c.earlier...)
			s.edit(append(c.edit, misspelt)...)
			s.drain(c.lose)
			if c.meanwhile != nil {
				c.meanwhile(s)
			}
			pvcs := s.claimNames()
			s.failFor("spec.podManagementPolicy")
			s.requireImages(c.want)
			s.requireCondition("Stalled", "True", "spec.podManagementPolicy")
			require.Equal(t, pvcs, s.claimNames())
		})
	}
}

func TestRevisionsThatAreDeletedWhileTheSpecIsInvalidAreMadeAgain(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, edit []tweak
		want          string
	}{
		"from the same template": {nil, nil, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"from another":           {nil, []tweak{image("db:2"), env("new")}, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"from none":              {nil, []tweak{func(s *spec) { s.Template.Spec.Containers = nil }}, "db-0=db:1 db-1=db:1 db-2=db:1"},
		"beside a canary":        {[]tweak{canary("1"), image("db:2")}, nil, "db-0=db:1 db-1=db:1 db-2=db:2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			s.settle(c.earlier...)
			valid := s.set().Spec
			s.edit(append(c.edit, func(s *spec) { s.PodManagementPolicy = "parallel" })...)
			s.loseRevisions()
			s.failFor("spec.podManagementPolicy")
			s.drain("db-1", "db-2")
			s.failFor("spec.podManagementPolicy")
			s.requireImages(c.want)
			fewest := s.fewestServing()
			s.settle(func(s *spec) { *s = valid })
			s.requireImages(c.want)
			s.requireCondition("Ready", "True", "")
			require.GreaterOrEqual(t, *fewest, 2)
		})
	}
}

func TestALostPodComesBackWhileCustomizeFailsAndThenStays(t *testing.T) {
	s := begin(t, newSet(storage("1Gi")))
	working := mountOwnSecret("tls")
	s.opts.Customize = working
	s.settle()
	before := s.pod("db-1").Spec
	s.opts.Customize = func(*instanceset.Instance) error { return errors.New("no certificate") }
	s.drain("db-1")
	s.failFor("no certificate")
	require.Equal(t, before.Volumes, s.pod("db-1").Spec.Volumes)

	running := s.processes()
	s.opts.Customize = working
	s.settle()
	s.requireCondition("Ready", "True", "")
	require.Equal(t, running, s.processes())
}

func TestAMemberThatIsComingOrGoingGetsItsPodBackUntilItHasLeft(t *testing.T) {
	for name, c := range map[string]struct {
		leaves, silent bool
		want           int
	}{
		"it has yet to leave":     {want: 3},
		"the service cannot tell": {silent: true, want: 3},
		"it has left":             {leaves: true, want: 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t)
			r.refuse = func(instanceset.Action) bool { return true }
			r.settle(replicas(2))
			if r.refuse, r.mute = nil, c.silent; c.leaves {
				delete(r.members, "db-2")
			}
			r.edit(func(s *spec) { s.MinReadySeconds = -1 })
			r.drain("db-2")
			r.failFor("spec.minReadySeconds")
			require.Len(t, r.pods(), c.want)
		})
	}
}

func TestAFounderThatHasOnlyItsPVCStillFoundsTheService(t *testing.T) {
	r := newRaft(t)
	refusing := true
	r.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if _, isPod := obj.(*corev1.Pod); isPod && refusing {
			return errors.New("not now")
		}
		return nil
	})
	_, err := r.reconcile(t.Context())
	require.ErrorContains(t, err, "not now")
	require.Equal(t, []string{"data-db-0"}, r.claimNames())
	refusing = false
	r.edit(func(s *spec) { s.MinReadySeconds = -1 })
	r.failFor("spec.minReadySeconds")
	require.Equal(t, map[string]instanceset.MemberState{"db-0": instanceset.MemberJoined}, r.members)
}

func TestALostPodComesBackForAFinalizerUntilThePodsAreGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		how      metav1.DeletionPropagation
		released bool // the finalizer has gone, and the operator's copy of the owner is stale
		creates  int
	}{
		"a finalizer holds the owner": {how: metav1.DeletePropagationBackground, creates: 1},
		"it has let the owner go":     {how: metav1.DeletePropagationBackground, released: true},
		"the pods are being deleted":  {how: metav1.DeletePropagationForeground},
		"the pods are being orphaned": {how: metav1.DeletePropagationOrphan},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			s.drain("db-1")
			set := s.set()
			set.Finalizers = []string{"example.com/backup"}
			require.NoError(t, s.Update(t.Context(), set))
			require.NoError(t, s.DeleteWith(t.Context(), set, c.how))
			if set = s.set(); c.released {
				gone := s.set()
				gone.Finalizers = nil
				require.NoError(t, s.Update(t.Context(), gone))
			}
			before := len(s.pods())
			_, err := instanceset.StandBy(t.Context(), s.Cluster, set, instanceset.Options{Clock: s.Clock()})
			require.NoError(t, err)
			require.Len(t, s.pods(), before+c.creates)
		})
	}
}

func TestStandByReplacesAnEvictedPodOnlyIfItCanComeBack(t *testing.T) {
	for name, deletesPVC := range map[string]bool{"with its data": false, "its PVC is being deleted": true} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			s.advance(time.Minute)
			evicted := s.pod("db-1")
			require.NoError(t, s.Evict(t.Context(), types.NamespacedName{Namespace: evicted.Namespace, Name: evicted.Name}))
			if deletesPVC {
				require.NoError(t, s.Delete(t.Context(), s.claim("data-db-1")))
			}
			for range 3 {
				_, err := instanceset.StandBy(t.Context(), s.Cluster, s.set(), instanceset.Options{Clock: s.Clock()})
				require.NoError(t, err)
				s.advance(time.Minute)
			}
			require.Equal(t, deletesPVC, s.pod("db-1").UID == evicted.UID)
		})
	}
}
