package instanceset_test

import (
	"cmp"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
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

func TestAnEndedPodComesBackAsItWasIfItCan(t *testing.T) {
	misspelt := func(s *spec) { s.PodManagementPolicy = "parallel" }
	for how, pass := range map[string]func(*story){
		"while the spec is invalid": func(s *story) {
			s.edit(misspelt)
			_, err := s.reconcile(s.t.Context())
			require.ErrorContains(s.t, err, "spec.podManagementPolicy")
		},
		"in StandBy": func(s *story) {
			_, err := instanceset.StandBy(s.t.Context(), s.Cluster, s.set(), instanceset.Options{Clock: s.Clock()})
			require.NoError(s.t, err)
		},
	} {
		for name, c := range map[string]struct {
			meanwhile func(*story)
			made      int
			want      string
		}{
			"with its data":            {func(*story) {}, 1, "db-0=db:1 db-1=db:1 db-2=db:1"},
			"its PVC is being deleted": {func(s *story) { require.NoError(s.t, s.Delete(s.t.Context(), s.claim("data-db-1"))) }, 0, "db-0=db:1 db-1=db:1! db-2=db:1"},
			"the next pod ends at once": {func(s *story) {
				until := s.Clock().Now().Add(3 * time.Minute)
				s.FailAtOnce(func(pod *corev1.Pod) bool { return pod.Name == "db-1" && s.Clock().Now().Before(until) })
			}, 2, "db-0=db:1 db-1=db:1 db-2=db:1"},
		} {
			t.Run(how+", "+name, func(t *testing.T) {
				s, made := running(t, storage("1Gi")), 0
				s.advance(time.Minute)
				s.edit(image("db:2"))
				require.NoError(t, s.Evict(t.Context(), key("db-1")))
				c.meanwhile(s)
				s.Watch(func(w reconciletest.Write) { made += one(w.Kind == "Pod" && w.Before() == nil) })
				for range 20 {
					pass(s)
					s.advance(30 * time.Second)
				}
				s.requireImages(c.want)
				require.Equal(t, c.made, made)
			})
		}
	}
}

// deleteHeld deletes the set, which a finalizer then holds.
func (s *story) deleteHeld(finalizer string, how metav1.DeletionPropagation) {
	set := s.set()
	set.Finalizers = []string{finalizer}
	require.NoError(s.t, s.Update(s.t.Context(), set))
	require.NoError(s.t, s.DeleteWith(s.t.Context(), set, how))
}

func TestALostPodComesBackForAFinalizerUntilThePodsAreGivenUp(t *testing.T) {
	const background, foreground, orphan = metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan
	for name, c := range map[string]struct {
		how       metav1.DeletionPropagation
		edit      []tweak
		finalizer string
		collected bool // the garbage collector has done its part
		released  bool // the finalizer has gone, and the operator's copy of the owner is stale
		creates   int
	}{
		"a finalizer holds the owner":   {how: background, creates: 1},
		"and the spec is edited":        {how: background, edit: []tweak{image("db:2"), replicas(5)}, creates: 1},
		"and the spec is invalid":       {how: background, edit: []tweak{replicas(-1)}, creates: 1},
		"it stops the set":              {how: background, edit: []tweak{stopped(true)}},
		"it scales the set to zero":     {how: background, edit: []tweak{replicas(0)}},
		"it has let the owner go":       {how: background, released: true},
		"only the library's is left":    {how: background, finalizer: "reconcilekit.io/children"},
		"the pods are being deleted":    {how: foreground},
		"they have been deleted":        {how: foreground, collected: true},
		"the pods are being orphaned":   {how: orphan},
		"they have been left to others": {how: orphan, collected: true},
	} {
		for _, call := range []string{"Sync", "StandBy"} {
			t.Run(name+", "+call, func(t *testing.T) {
				s := running(t, storage("1Gi"))
				s.settle(canary("0"), image("db:3")) // so that the PVCs hold spares
				s.drain("db-1")
				s.edit(c.edit...)
				if s.deleteHeld(cmp.Or(c.finalizer, "example.com/backup"), c.how); c.collected {
					s.advance(time.Minute)
					require.Len(t, s.set().Finalizers, 1)
				}
				set := s.set()
				if c.released {
					gone := s.set()
					gone.Finalizers = nil
					require.NoError(t, s.Update(t.Context(), gone))
				}
				made, opts := s.imagesMade(), instanceset.Options{Clock: s.Clock()}
				if call == "Sync" {
					_, err := instanceset.Sync(t.Context(), s.Cluster, set, opts)
					require.Equal(t, *set.Spec.Replicas < 0, err != nil, "%v", err)
				} else {
					_, err := instanceset.StandBy(t.Context(), s.Cluster, set, opts)
					require.NoError(t, err)
				}
				require.ElementsMatch(t, []string{"db-1=db:1"}[:c.creates], made.UnsortedList())
			})
		}
	}
}

func TestThePodsThatAFinalizerGotBackGoWithTheOwner(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.advance(time.Minute)
	s.deleteHeld("example.com/backup", metav1.DeletePropagationBackground)
	require.NoError(t, s.Evict(t.Context(), key("db-0")))
	s.drain("db-1")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
	s.requireCondition("Ready", "False", instanceset.ReasonTerminating)

	set := s.set()
	set.Finalizers = nil
	require.NoError(t, s.Update(t.Context(), set))
	s.advance(time.Minute)
	require.Empty(t, s.pods())
	require.Empty(t, s.observed().Revisions)
}

// An operator that returns on an error would never get to remove its finalizer.
func TestAPodThatIsRefusedDoesNotKeepItsOwnerFromGoing(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.deleteHeld("example.com/backup", metav1.DeletePropagationBackground)
	s.onNewPod(func(*corev1.Pod) error {
		return errors.New("unable to create new content in namespace shop because it is being terminated")
	})
	s.drain("db-0", "db-1")
	result := s.pass()
	require.Contains(t, fmt.Sprint(result.Waits), "being terminated")
	require.Positive(t, result.RequeueAfter)
}
