package instanceset_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func (s *story) heir(tweaks ...stsTweak) *appsv1.StatefulSet {
	s.t.Helper()
	to, err := instanceset.ToStatefulSet(s.set(), s.opts)
	require.NoError(s.t, err)
	for _, t := range tweaks {
		t(&to.Spec)
	}
	return to
}

// handBack runs until it is done and the cluster is quiet, and returns all plans.
func (s *story) handBack(set *instanceset.InstanceSet, to *appsv1.StatefulSet) (plans string) {
	s.t.Helper()
	var last instanceset.Handover
	require.NoError(s.t, s.Settle(s.t.Context(), func(ctx context.Context) (_ time.Duration, err error) {
		last, err = instanceset.HandBack(ctx, s.Cluster, set, to, s.opts)
		plans += last.String() + "\n"
		return last.RequeueAfter, err
	}))
	require.Equal(s.t, instanceset.Handover{Done: true}, last, plans)
	return plans
}

func TestHandBackRestartsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		setup       func(*story)
		ownerIsGone bool
	}{
		"a plain set":                   {},
		"a set whose owner was deleted": {ownerIsGone: true},
		"a set with its own keys": {setup: func(s *story) {
			s.opts.Keys = instanceset.Keys{ManagedBy: "my.io/by", Set: "my.io/set", Instance: "my.io/pod"}
		}},
		"pods with sidecars and a mirror": {setup: func(s *story) { s.AddWebhook(mesh); s.AddWebhook(mirror(false)) }},
		"pods that were edited in place":  {setup: func(s *story) { s.settle(image("db:0"), inPlace); s.edit(image("db:1")) }},
		"ordinals from 5": {setup: func(s *story) {
			s.edit(func(s *spec) { s.Ordinals.Discrete = []int32{5, 6, 7} })
		}},
		"pods with a gate, and variables for the first boot": {setup: func(s *story) {
			s.opts.PodStatus = s.Cluster
			s.opts.FirstBoot = func(instanceset.Boot) []corev1.EnvVar { return []corev1.EnvVar{{Name: "PEERS", Value: "none"}} }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet(storage("1Gi"), retention("Delete", "Delete")))
			if c.setup != nil {
				c.setup(s)
			}
			s.settle()
			before, set, to := s.identities(), s.set(), s.heir()
			service, err := instanceset.HeadlessService(set, s.opts)
			require.NoError(t, err)
			if c.ownerIsGone {
				s.orphan(set)
			}
			s.handBack(set, to)
			if !c.ownerIsGone {
				require.NoError(t, errors.Join(s.Delete(t.Context(), s.set()), s.Settle(t.Context(), nil)))
			}
			require.Equal(t, before, s.identities())
			require.Equal(t, "StatefulSet", s.controllers())
			sts := s.statefulSet()
			require.EqualValues(t, 3, sts.Status.UpdatedReplicas)
			require.Equal(t, to.Spec.UpdateStrategy, sts.Spec.UpdateStrategy)
			require.Equal(t, to.Spec.PersistentVolumeClaimRetentionPolicy, sts.Spec.PersistentVolumeClaimRetentionPolicy)
			require.Empty(t, sts.Annotations)
			require.Len(t, s.observed().Revisions, 1, "only the StatefulSet's is left")

			s.editStatefulSet(stsImage("db:2"))
			require.Equal(t, 3, strings.Count(s.images(), "db:2"))
			for _, pod := range s.pods() {
				require.True(t, labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)), "the Service selects new pods too")
				require.Equal(t, service.Name, pod.Spec.Subdomain)
				require.Equal(t, before["data-"+pod.Name], s.identities()["data-"+pod.Name])
			}
		})
	}
}

func TestThereAndBackTwice(t *testing.T) {
	manifest := newStatefulSet(leftToDefaults, stsRetention("Delete", "Delete"))
	s := underStatefulSet(t, manifest, mesh)
	before, saved := s.identities(), s.statefulSet()
	for _, to := range []*appsv1.StatefulSet{saved, manifest, s.heir(), saved} {
		s.orphan(s.statefulSet())
		s.settle()
		require.Equal(t, "InstanceSet", s.controllers())
		s.handBack(s.set(), to)
		require.Equal(t, "StatefulSet", s.controllers())
		require.Equal(t, before, s.identities())
	}
}

func stsOnDelete(s *appsv1.StatefulSetSpec) {
	s.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: "OnDelete"}
}

func TestHandBackLeavesAnUpdateToTheStatefulSetOnlyIfItHasNotBegun(t *testing.T) {
	for name, c := range map[string]struct {
		before       func(*story)
		heir         []stsTweak
		refusal, end string
	}{
		"not begun": {func(s *story) { s.edit(image("db:2")) }, nil, "", "db-0=db:2 db-1=db:2 db-2=db:2"},
		"stalled":   {func(s *story) { s.settle(image("db:bad")) }, nil, "not all ready on one revision", ""},
		"reverted":  {func(s *story) { s.settle(image("db:bad")); s.edit(image("db:1")) }, nil, "not all ready on one revision", ""},
		"a canary":  {func(s *story) { s.settle(canary("1"), image("db:2")) }, nil, "partition: Forbidden", ""},
		"a member is down": {func(s *story) {
			s.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-0" })
			s.settle()
			s.edit(image("db:2"))
		}, nil, "not all ready on one revision", ""},
		"a member has no pod":  {func(s *story) { s.drain("db-0"); s.advance(time.Minute); s.edit(image("db:2")) }, nil, "not all ready on one revision", ""},
		"stalled, to OnDelete": {func(s *story) { s.settle(image("db:bad")) }, []stsTweak{stsOnDelete}, "", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"), parallel)
			if c.before(s); c.refusal == "" {
				require.Contains(t, s.handBack(s.set(), s.heir(c.heir...)), "differs in spec.containers[db].image")
				s.requireImages(c.end)
				return
			}
			_, err := instanceset.HandBack(t.Context(), s.Cluster, s.set(), s.heir(c.heir...), s.opts)
			require.ErrorContains(t, err, c.refusal)
			require.True(t, apierrors.IsNotFound(s.Get(t.Context(), key("db"), &appsv1.StatefulSet{})))
		})
	}
}

func TestAnEditAfterHandBackIsReported(t *testing.T) {
	for says, edit := range map[string]tweak{
		"spec.containers[db].image": image("db:2"), "spec.containers[db].env": env(""), "replicas": replicas(5), "data-db-0 is smaller": storage("2Gi"),
	} {
		t.Run(says, func(t *testing.T) {
			s := running(t, storage("1Gi"), env("a"))
			s.handBack(s.set(), s.heir())
			s.edit(edit)
			result, err := instanceset.HandBack(t.Context(), s.Cluster, s.set(), s.heir(), s.opts)
			require.NoError(t, err)
			require.True(t, result.Done)
			require.Empty(t, result.Steps)
			require.Contains(t, result.String(), says)
		})
	}
}

func TestASyncAfterHandBackTakesNothing(t *testing.T) {
	s := running(t, storage("1Gi"), retention("Delete", "Delete"))
	s.handBack(s.set(), s.heir())
	before := s.identities()
	s.settle(replicas(4))
	require.Equal(t, before, s.identities())
	require.Empty(t, s.claim("data-db-0").OwnerReferences)
	s.requireCondition("Ready", "False", "while the StatefulSet db controls db-0")
}

// The real controller would restart a pod for the label that its cache still shows.
func TestHandBackWaitsUntilTheStatefulSetCountsItsPods(t *testing.T) {
	s := running(t)
	set, to := s.set(), s.heir()
	s.orphan(set)
	call := func() instanceset.Handover {
		result, err := instanceset.HandBack(t.Context(), s.Cluster, set, to, s.opts)
		require.NoError(t, err)
		require.False(t, result.Done)
		require.Positive(t, result.RequeueAfter)
		return result
	}
	require.Contains(t, call().String(), "hides it from the StatefulSet")
	require.Contains(t, call().String(), "create StatefulSet")
	require.Contains(t, call().String(), "has yet to name its revision")
	s.advance(time.Second)
	require.Len(t, call().Steps, 3)
	require.Contains(t, call().String(), "has yet to take over and count all 3 pods")
	require.EqualValues(t, "OnDelete", s.statefulSet().Spec.UpdateStrategy.Type)

	require.NoError(t, s.DeleteWith(t.Context(), s.statefulSet(), metav1.DeletePropagationOrphan))
	require.Contains(t, call().String(), "is being deleted")
}

func TestHandBackRefuses(t *testing.T) {
	annotate := func(key string) func(*story, *appsv1.StatefulSet) {
		return func(s *story, _ *appsv1.StatefulSet) {
			pvc := s.claim("data-db-1")
			metav1.SetMetaDataAnnotation(&pvc.ObjectMeta, key, "true")
			require.NoError(t, s.Update(t.Context(), pvc))
		}
	}
	type sts = appsv1.StatefulSet
	for says, edit := range map[string]func(*story, *sts){
		"metadata.name":                      func(_ *story, to *sts) { to.Name = "other" },
		"metadata.namespace":                 func(_ *story, to *sts) { to.Namespace = "other" },
		"spec.selector: Required":            func(_ *story, to *sts) { to.Spec.Selector = nil },
		"spec.updateStrategy.type":           func(_ *story, to *sts) { to.Spec.UpdateStrategy.Type = "Recreate" },
		"RetentionPolicy.whenScaled":         func(_ *story, to *sts) { stsRetention("Drop", "")(&to.Spec) },
		"leaves no place for the pod db-2":   func(_ *story, to *sts) { *to.Spec.Replicas = 2 },
		"leaves no place for the pod db-0":   func(_ *story, to *sts) { to.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1} },
		"would lose its PVC data-db-0":       func(_ *story, to *sts) { to.Spec.VolumeClaimTemplates = nil },
		"stands for the PVC pgdata-db-0":     func(_ *story, to *sts) { to.Spec.VolumeClaimTemplates[0].Name = "pgdata" },
		"would start db-3, which is offline": func(s *story, to *sts) { s.edit(offline("db-3")); *to.Spec.Replicas = 4 },
		"does not match the pod db-0": func(_ *story, to *sts) {
			to.Spec.Template.Labels["new"], to.Spec.Selector.MatchLabels["new"] = "yes", "yes"
		},
		"leaves no place for the pod db-7": func(s *story, to *sts) {
			to.Spec.Selector.MatchLabels = map[string]string{"app": "db"}
			stray := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db-7", Labels: to.Spec.Selector.MatchLabels}, Spec: to.Spec.Template.Spec}
			require.NoError(t, s.Create(t.Context(), stray))
		},
		"db-1 is to be rebuilt":       annotate(instanceset.RebuildAnnotationKey),
		"db-1 is leaving its service": annotate("reconcilekit.io/left"),
		"db-1 waits for its readiness gate": func(s *story, _ *sts) {
			s.opts.PodStatus = s.Cluster
			s.drain("db-1")
			s.pass()
			s.opts.PodStatus = nil
		},
	} {
		t.Run(says, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			to := s.heir()
			edit(s, to)
			writes := len(s.Writes())
			result, err := instanceset.HandBack(t.Context(), s.Cluster, s.set(), to, s.opts)
			require.ErrorContains(t, err, says)
			require.Equal(t, strings.HasPrefix(says, "db-1"), errors.Is(err, reconcilekit.ErrNotYet))
			require.NotEqual(t, errors.Is(err, reconcilekit.ErrNotYet), reconcilekit.IsTerminal(err))
			require.Zero(t, result)
			require.Len(t, s.Writes(), writes)
		})
	}

	c, set, to := reconciletest.NewCluster(), newSet(), newStatefulSet()
	for _, call := range []func() (instanceset.Handover, error){
		func() (instanceset.Handover, error) {
			return instanceset.HandBack(t.Context(), nil, set, to, instanceset.Options{})
		},
		func() (instanceset.Handover, error) {
			return instanceset.HandBack(t.Context(), c, nil, to, instanceset.Options{})
		},
		func() (instanceset.Handover, error) {
			return instanceset.HandBack(t.Context(), c, set, nil, instanceset.Options{})
		},
	} {
		_, err := call()
		require.True(t, reconcilekit.IsTerminal(err), "%v", err)
	}
}

func TestHandBackKeepsTheSetRunningWhileAPodIsStuckOnALostNode(t *testing.T) {
	s := running(t, storage("1Gi"))
	set, to, stuck := s.set(), s.heir(), s.pod("db-0").UID
	s.LoseNode(func(pod *corev1.Pod) bool { return pod.UID == stuck })
	s.drain("db-0", "db-1")
	handover, err := instanceset.HandBack(t.Context(), s.Cluster, set, to, s.opts)
	require.ErrorIs(t, err, reconcilekit.ErrNotYet)
	require.ErrorContains(t, err, "db-0 is terminating")
	require.Equal(t, []string{"create db-1"}, podSteps(instanceset.Result{Plan: handover.Plan}))
	require.Len(t, handover.Steps, 1)

	s.LoseNode(nil)
	s.advance(time.Minute)
	s.handBack(set, to)
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
}

func TestHandBackOpensTheGateThatItWaitsFor(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.opts.PodStatus = s.Cluster
	s.drain("db-1")
	s.pass()
	_, err := instanceset.HandBack(t.Context(), s.Cluster, s.set(), s.heir(), s.opts)
	require.ErrorIs(t, err, reconcilekit.ErrNotYet)
	s.handBack(s.set(), s.heir())
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
}

func TestHandBackLeavesOthersAlone(t *testing.T) {
	s := running(t, storage("1Gi"))
	other := newSet(storage("1Gi"), replicas(1), retention("", "Delete"))
	other.Name = "db-a"
	opts := instanceset.Options{Owner: s.set(), Clock: s.Clock()}
	require.NoError(t, s.Settle(t.Context(), func(ctx context.Context) (time.Duration, error) {
		result, err := instanceset.Sync(ctx, s.Cluster, other, opts)
		return result.RequeueAfter, err
	}))
	pod, pvc := s.pod("db-a-0"), s.claim("data-db-a-0")
	s.handBack(s.set(), s.heir(func(s *appsv1.StatefulSetSpec) { s.Selector = ptr.To(*newStatefulSet().Spec.Selector) }))
	require.Equal(t, pod, s.pod("db-a-0"))
	require.Equal(t, pvc, s.claim("data-db-a-0"))
}

func TestSyncGoesOnIfTheServerRefusesTheStatefulSet(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.settle(canary("1"), image("db:2"))
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if _, ok := obj.(*appsv1.StatefulSet); ok {
			return errors.New("no StatefulSets here")
		}
		return nil
	})
	before := s.identities()
	_, err := instanceset.HandBack(t.Context(), s.Cluster, s.set(), s.heir(stsOnDelete), s.opts)
	require.ErrorContains(t, err, "no StatefulSets here")

	s.settle()
	require.Equal(t, before, s.identities())
	s.drain("db-0")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
}
