package instanceset_test

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// story is a world in which any error fails the test.
type story struct {
	*world
	t      *testing.T
	inPass bool
	// client, if set, takes the place of the cluster's, and restarted is called before each pass.
	client    *reconciletest.Client
	restarted func()
}

func begin(t *testing.T, set *instanceset.InstanceSet, objects ...reconcilekit.Object) *story {
	s := &story{world: newWorld(set, objects...), t: t}
	s.Watch(func(write reconciletest.Write) {
		if err := s.guard(write, s.inPass && write.By == reconciletest.Test); err != nil {
			writes := s.Writes()
			t.Fatalf("%v\npods: %s\nlast writes: %q", err, s.images(), writes[max(0, len(writes)-15):])
		}
	})
	return s
}

// running returns a story in which the set is up, with db-0 leading if it has roles.
func running(t *testing.T, tweaks ...tweak) *story {
	s := begin(t, newSet(tweaks...))
	if len(s.set().Spec.Roles) > 0 {
		s.leader = "db-0"
	}
	s.settle()
	s.requireCondition("Ready", "True", "")
	return s
}

func (s *story) reconcile(ctx context.Context) (time.Duration, error) {
	s.inPass = true
	defer func() { s.inPass = false }()
	if s.restarted != nil {
		s.restarted()
	}
	return s.reconciler(reconciletest.Env{Client: cmp.Or(s.client, &s.Client), Clock: s.Clock()})(ctx)
}

func (s *story) pass() instanceset.Result {
	s.t.Helper()
	_, err := s.reconcile(s.t.Context())
	require.NoError(s.t, err)
	return s.last
}

// settle edits the spec, runs until quiet, and checks that the next pass is silent.
func (s *story) settle(tweaks ...tweak) {
	s.t.Helper()
	s.edit(tweaks...)
	require.NoError(s.t, s.Settle(s.t.Context(), s.reconcile))
	before := len(s.Writes())
	require.Empty(s.t, s.pass().Steps)
	for _, write := range s.Writes()[before:] {
		require.False(s.t, write.Changed() || write.Verb != reconciletest.UpdateStatus, "a settled pass wrote: %v", write)
	}
}

// reelect makes the first pod the leader if the last one has been removed.
func (s *story) reelect() {
	s.t.Helper()
	if pods := s.pods(); s.leader != "" && len(pods) > 0 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == s.leader }) {
		s.leader = pods[0].Name
		s.advance(0)
		s.settle()
	}
}

func (s *story) edit(tweaks ...tweak) {
	s.t.Helper()
	s.batches = nil
	require.NoError(s.t, s.tweak(s.t.Context(), tweaks...))
}

// persist makes passes a minute apart, whatever errors they return.
func (s *story) persist(passes int) {
	for range passes {
		_, _ = s.reconcile(s.t.Context())
		s.advance(time.Minute)
	}
}

func (s *story) advance(d time.Duration) { require.NoError(s.t, s.Advance(s.t.Context(), d)) }

func (s *story) pod(name string) *corev1.Pod {
	s.t.Helper()
	pod := &corev1.Pod{}
	require.NoError(s.t, s.Get(s.t.Context(), key(name), pod))
	return pod
}

func (s *story) claim(name string) *corev1.PersistentVolumeClaim {
	s.t.Helper()
	claim := &corev1.PersistentVolumeClaim{}
	require.NoError(s.t, s.Get(s.t.Context(), key(name), claim))
	return claim
}

func (s *story) revisionsInUse() []appsv1.ControllerRevision {
	return slices.DeleteFunc(s.observed().Revisions, func(r appsv1.ControllerRevision) bool { return r.Annotations["reconcilekit.io/retired"] != "" })
}

func (s *story) editPod(name string, edit func(*corev1.Pod)) {
	s.t.Helper()
	pod := s.pod(name)
	edit(pod)
	require.NoError(s.t, s.Update(s.t.Context(), pod))
}

func (s *story) editPodStatus(name string, edit func(*corev1.PodStatus)) {
	s.t.Helper()
	pod := s.pod(name)
	edit(&pod.Status)
	require.NoError(s.t, s.UpdateStatus(s.t.Context(), pod))
}

// drain deletes pods, and lets them go before any pass sees it.
func (s *story) drain(names ...string) {
	for _, name := range names {
		require.NoError(s.t, s.Delete(s.t.Context(), s.pod(name)))
	}
	s.advance(0)
}

func (s *story) setStatus(status instanceset.InstanceSetStatus) {
	set := s.set()
	set.Status = status
	require.NoError(s.t, s.UpdateStatus(s.t.Context(), set))
}

// processes identifies what runs in each pod: it changes with any restart.
func (s *story) processes() map[string]string {
	ids := map[string]string{}
	for _, pod := range s.pods() {
		ids[pod.Name] = string(pod.UID)
		for _, c := range pod.Status.ContainerStatuses {
			ids[pod.Name] += " " + c.ContainerID
		}
	}
	return ids
}

// fewestServing follows how many pods really serve, whatever their status says.
func (s *story) fewestServing() *int {
	fewest := math.MaxInt
	look := func() {
		n := 0
		for _, pod := range s.pods() {
			n += one(s.Serves(key(pod.Name)))
		}
		fewest = min(fewest, n)
	}
	look()
	s.Watch(func(reconciletest.Write) { look() })
	s.AddStandIn("observer", func(context.Context, *reconciletest.Client) (time.Duration, error) {
		look()
		return 0, nil
	})
	return &fewest
}

func (s *story) requireImages(want string) {
	s.t.Helper()
	require.Equal(s.t, want, s.images())
}

// requireBatches takes passes apart by | and their pods by a space.
func (s *story) requireBatches(want string) {
	s.t.Helper()
	var passes []string
	for _, batch := range s.batches {
		passes = append(passes, strings.Join(batch, " "))
	}
	require.Equal(s.t, want, strings.Join(passes, " | "))
}

// requireCondition looks for part in "<reason>: <message>".
func (s *story) requireCondition(name, status, part string) {
	s.t.Helper()
	c := cmp.Or(meta.FindStatusCondition(s.last.Status.Conditions, name), &metav1.Condition{Status: "absent"})
	require.EqualValues(s.t, status, c.Status, "%+v", s.last.Status.Conditions)
	require.Contains(s.t, c.Reason+": "+c.Message, part)
}

// podSteps returns the verb and name of each step on a pod.
func podSteps(result instanceset.Result) (list []string) {
	for _, step := range result.Steps {
		if pod, ok := step.Object.(*corev1.Pod); ok {
			list = append(list, string(step.Verb)+" "+pod.Name)
		}
	}
	return list
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
