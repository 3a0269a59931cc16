package instanceset_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// keepBudget does what an operator does after each Sync.
func (r *raft) keepBudget() {
	set := r.set()
	set.Status = r.last.Status
	want, err := instanceset.DisruptionBudget(set, r.opts)
	require.NoError(r.t, err)
	have := &policyv1.PodDisruptionBudget{}
	if apierrors.IsNotFound(r.Get(r.t.Context(), key("db"), have)) {
		require.NoError(r.t, r.Create(r.t.Context(), want))
		return
	}
	have.Spec = want.Spec
	require.NoError(r.t, r.Update(r.t.Context(), have))
}

func TestADrainAroundTheLabelOfALeaverKeepsTheQuorum(t *testing.T) {
	for name, c := range map[string]struct {
		set    []tweak
		do     func(*raft)
		leaver string
	}{
		"a rebuild":          {nil, asking(instanceset.RebuildAnnotationKey, "db-2"), "db-2"},
		"a scale-in":         {[]tweak{replicas(4)}, editing(replicas(3)), "db-3"},
		"five can spare two": {[]tweak{replicas(5), maxUnavailable("2")}, asking(instanceset.RebuildAnnotationKey, "db-4"), "db-4"},
	} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, c.set...)
			r.opts.Evictor = r.Cluster
			r.keepBudget()
			evict := func(names ...string) {
				r.inPass = false
				for _, name := range names {
					if err := r.EvictPod(t.Context(), r.pod(name)); !apierrors.IsTooManyRequests(err) {
						require.NoError(t, err)
					}
				}
				r.inPass = true
			}
			labelled := false
			r.client = r.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind != "Pod" || call.Verb != reconciletest.Patch || labelled {
					return do()
				}
				evict("db-1", "db-0")
				err := do()
				evict(c.leaver)
				labelled = true
				return err
			})
			c.do(r)
			for tries := 0; !labelled; tries++ {
				require.Less(t, tries, 10)
				r.pass()
				r.keepBudget()
			}
			left := slices.DeleteFunc(r.pods(), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
			require.Greater(t, 2*len(left), len(r.members))
		})
	}
}

type failingReader struct {
	reconcilekit.Reader
	err error
}

func (f failingReader) Get(context.Context, types.NamespacedName, reconcilekit.Object) error {
	return f.err
}

func TestANodeThatCannotBeReadIsReadAgain(t *testing.T) {
	for after, err := range map[time.Duration]error{
		2 * time.Second: errors.New("timeout"),
		5 * time.Minute: apierrors.NewForbidden(corev1.Resource("nodes"), "node", errors.New("no")),
	} {
		r := runningRaft(t)
		r.opts.Nodes = failingReader{err: err}
		require.Equal(t, after, r.pass().RequeueAfter)
		r.requireCondition("Ready", "True", "")
	}
}

func TestALongScaleInIsNotStalled(t *testing.T) {
	for name, silent := range map[string]bool{"each Leave takes a while": false, "the service is silent for a while": true} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, replicas(7), deadline(60))
			r.advance(time.Hour)
			r.edit(replicas(1))
			for i := 0; len(r.members) > 1; i++ {
				require.Less(t, i, 300)
				r.mute, r.refuse = silent && i%8 < 4, func(instanceset.Action) bool { return !silent && i%4 != 0 }
				r.pass()
				r.requireCondition("Stalled", "absent", "")
				r.advance(10 * time.Second)
			}
		})
	}
}

func TestAMemberThatLeftBeforeItWasAdoptedJoinsAgain(t *testing.T) {
	r := runningRaft(t, func(s *spec) { s.Adopt = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}} })
	pvc := r.claim("data-db-2")
	pvc.Labels, pvc.Annotations = map[string]string{"app": "db"}, nil
	require.NoError(t, r.Update(t.Context(), pvc))
	r.settle(replicas(2))
	r.settle(replicas(3))
	r.requireLog("Leave db-2, delete db-2, delete data-db-2, Prepare db-2, create db-2, Join db-2")
}

func TestAnOwnerThatIsMadeAnewStartsTheMembersThatItNeeds(t *testing.T) {
	of := func(name string, n int32) []tweak {
		in := named(name, n)
		in.Env = []corev1.EnvVar{{Name: "ZONE", Value: "east"}}
		return []tweak{replicas(n), templates(in)}
	}
	customize := func(in *instanceset.Instance) error { in.Pod.Spec.Containers[0].Args = []string{in.Name}; return nil }
	for name, c := range map[string]struct {
		before, after []tweak
		customized    bool
		want          string
	}{
		"a renamed template": {of("a", 3), of("b", 3), false, "[db-b-0 db-b-1 db-b-2]"},
		"customized":         {of("a", 3), of("b", 3), true, "[db-b-0 db-b-1 db-b-2]"},
		"of one member":      {of("a", 1), of("b", 1), false, "[db-b-0]"},
		"too few replicas":   {of("a", 4), of("a", 2), false, "[db-a-0 db-a-1]"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRaft(t, c.before...)
			if r.leader = "db-a-0"; c.customized {
				r.opts.Customize = customize
			}
			r.settle()
			r.Watch(func(w reconciletest.Write) {
				if pod, ok := w.After().(*corev1.Pod); ok {
					require.Equal(t, "east", pod.Spec.Containers[0].Env[0].Value)
				}
			})
			require.NoError(t, r.DeleteWith(t.Context(), r.set(), metav1.DeletePropagationBackground))
			r.advance(time.Minute)
			require.NoError(t, r.Create(t.Context(), newSet(append(c.after, roles(serial), storage("1Gi"))...)))
			r.settle()
			r.requireCondition("Ready", "True", "")
			require.Equal(t, c.want, fmt.Sprint(slices.Sorted(maps.Keys(r.members))))
		})
	}
}

func TestOldDataGetsNoPodUnlessANewOwnerNeedsIt(t *testing.T) {
	old := runningRaft(t)
	seen := old.observed()
	onlyData := instanceset.Observed{Claims: seen.Claims, Now: seen.Now}
	small := runningRaft(t, replicas(1)).observed()
	for name, c := range map[string]struct {
		set  []tweak
		seen instanceset.Observed
		want []string
	}{
		"the others are a quorum":  {[]tweak{replicas(2)}, onlyData, []string{"create db-0", "create db-1"}},
		"the set has served":       {[]tweak{replicas(1)}, instanceset.Observed{Claims: seen.Claims, Revisions: small.Revisions, Now: seen.Now}, []string{"create db-0"}},
		"the PVC has another name": {[]tweak{templates(named("b", 3)), editPVCTemplate(func(c *corev1.PersistentVolumeClaim) { c.Name = "store" })}, onlyData, nil},
	} {
		t.Run(name, func(t *testing.T) {
			set := newSet(append([]tweak{roles(serial), storage("1Gi")}, c.set...)...)
			set.UID = old.set().UID
			result, err := instanceset.Plan(set, c.seen, instanceset.Options{Membership: &instanceset.Membership{}})
			require.NoError(t, err)
			require.Equal(t, c.want, podSteps(result))
		})
	}
}
