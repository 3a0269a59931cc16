package ctrlkit

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	testclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
)

func TestOnlyProgressCanWait(t *testing.T) {
	for name, tc := range map[string]struct {
		edit    func(*storeStatus)
		canWait bool
	}{
		"a count":             {func(s *storeStatus) { s.Members.ReadyReplicas++ }, true},
		"the instances":       {func(s *storeStatus) { s.Members.InstanceStatus = []instanceset.InstanceStatus{{}} }, true},
		"a message":           {func(s *storeStatus) { s.Conditions[0].Message, s.Members.Conditions[0].Message = "x", "x" }, true},
		"a status":            {func(s *storeStatus) { s.Conditions[0].Status = "True" }, false},
		"a planner's status":  {func(s *storeStatus) { s.Members.Conditions[0].Status = "True" }, false},
		"the generation":      {func(s *storeStatus) { s.ObservedGeneration++ }, false},
		"assigned ordinals":   {func(s *storeStatus) { s.Members.AssignedOrdinals = map[string]instanceset.Ordinals{"a": {}} }, false},
		"a field of the user": {func(s *storeStatus) { s.Note = "x" }, false},
	} {
		s := newStore("db", 1)
		s.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "False"}}
		s.Status.Members = &instanceset.InstanceSetStatus{Conditions: []metav1.Condition{{Type: "Ready", Status: "False"}}}
		d := draft{planners: plannerStatuses(s)}
		before := d.essence(statusOf(asData(t, s).Object))
		tc.edit(&s.Status)
		assert.Equal(t, tc.canWait, assert.ObjectsAreEqual(before, d.essence(statusOf(asData(t, s).Object))), name)
	}
}

func TestEveryCountOfAPlannerCanWaitUnlessABudgetNeedsIt(t *testing.T) {
	var found []string
	for _, status := range []reflect.Type{reflect.TypeFor[instanceset.InstanceSetStatus](), reflect.TypeFor[pool.Status]()} {
		for _, field := range reflect.VisibleFields(status) {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Type.Kind() == reflect.Int32 {
				found = append(found, name)
			}
		}
	}
	require.NotEmpty(t, found)
	assert.Equal(t, []string{"unmanagedReplicas", "joiningReplicas", "refusedReplicas"}, slices.DeleteFunc(found, func(name string) bool { return slices.Contains(counts, name) }))
}

func TestABurstIsWrittenOnceAndItsEndIsNotLost(t *testing.T) {
	s := newStore("db", 6)
	s.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
	r := newRig(t, s)
	r.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-5" })
	c, clock := For(storeKind, syncMembers), testclock.NewFakeClock(r.Clock().Now())
	c.Clock = clock
	r.manage(c, manager.Options{})
	r.eventually(func(c *assert.CollectT) { assert.NoError(c, r.Get(t.Context(), key("db-5"), &corev1.Pod{})) })
	time.Sleep(200 * time.Millisecond)
	assert.Equal(t, 1, count(r.Take(), "update stores/status"))

	clock.Step(writeInterval)
	require.Eventually(t, func() bool {
		ready, _, _ := unstructured.NestedInt64(r.stored("db").Object, "status", "members", "readyReplicas")
		return ready == 5
	}, 30*time.Second, 10*time.Millisecond)
}

func TestWhatOthersPutInTheStatusStays(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	theirs := map[string]any{"type": "Audited", "status": "False", "reason": "No", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z"}
	r.editStatus("db", func(status map[string]any) {
		status["audit"], status["note"], status["conditions"] = "theirs", "old", []any{theirs}
	})
	r.settle(For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
		s.Status.Note, s.Spec.MinReadySeconds = "", 0
		return syncMembers(ctx, p, s)
	}), "db")
	status := statusOf(r.stored("db").Object)
	assert.Equal(t, "theirs", status["audit"])
	assert.Contains(t, status["conditions"], theirs)
	assert.NotContains(t, status, "note")
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
}

func TestAnOwnerCanBeUnstructured(t *testing.T) {
	r := newRig(t, newStore("db", 1))
	r.settle(For(storeKind, func(_ context.Context, p *Pass, u *unstructured.Unstructured) error {
		p.Mark("Seen", metav1.ConditionTrue, "Seen", "")
		return unstructured.SetNestedField(u.Object, 2.0, "status", "ratio")
	}), "db")
	assert.EqualValues(t, 2, statusOf(r.stored("db").Object)["ratio"])
	assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
}

func TestTheStatusWriteMeetsOtherWriters(t *testing.T) {
	for name, tc := range map[string]struct {
		meanwhile func(*rig)
		want      any // status.observedGeneration
		again     bool
	}{
		"the spec is edited": {meanwhile: func(r *rig) { r.patch("db", `{"spec":{"replicas":5}}`) }, want: int64(1)},
		"another copy writes": {meanwhile: func(r *rig) {
			r.editStatus("db", func(s map[string]any) { s["members"] = map[string]any{"replicas": int64(1)} })
		}, again: true},
		"the owner is replaced": {meanwhile: func(r *rig) {
			require.NoError(r.t, errors.Join(r.Delete(r.t.Context(), r.stored("db")), r.Create(r.t.Context(), asData(r.t, newStore("db", 0)))))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, newStore("db", 0))
			result, err := r.pass(For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
				defer tc.meanwhile(r)
				return syncMembers(ctx, p, s)
			}), "db")
			require.NoError(t, err)
			assert.Equal(t, tc.want, statusOf(r.stored("db").Object)["observedGeneration"])
			assert.Empty(t, r.condition("db", conditions.Ready), "nothing speaks for what the pass did not see")
			assert.Equal(t, tc.again, result.RequeueAfter > 0)
		})
	}
}

func TestAnUnfitCRDIsNamed(t *testing.T) {
	r, c := newRig(t, newStore("db", 0)), For(storeKind, syncMembers)
	r.refuse("update stores/status", func(testserver.Request) error { return apierrors.NewNotFound(schema.GroupResource{}, "db") })
	_, err := r.pass(c, "db")
	assert.ErrorContains(t, err, "the CRD needs the status subresource")
}

func TestRetries(t *testing.T) {
	invalid, down := &reconcilekit.InvalidSpecError{}, errors.New("the server is down")
	var b backoff
	now := time.Now()
	fail := func(generation int64, timer time.Duration) time.Duration {
		result, err := b.next(generation, timer, errors.Join(invalid, down), now)
		require.ErrorIs(t, err, down)
		require.NotErrorIs(t, err, reconcile.TerminalError(nil))
		require.Zero(t, result)
		now = now.Add(b.delay)
		return b.delay
	}
	assert.Equal(t, []time.Duration{250 * time.Millisecond, 500 * time.Millisecond}, []time.Duration{fail(1, 0), fail(1, 0)})
	now = now.Add(-100 * time.Millisecond)
	assert.Equal(t, 100*time.Millisecond, fail(1, 0), "a pass that an event brings does not put the retry off")
	for range 100 {
		fail(1, time.Second)
	}
	assert.Equal(t, 30*time.Second, fail(1, time.Second), "a poll does not defeat the backoff")
	assert.Equal(t, 7*time.Second, fail(1, 7*time.Second), "a deadline is kept")
	assert.Equal(t, 250*time.Millisecond, fail(2, 0), "an edit starts afresh")

	result, err := b.next(2, time.Minute, invalid, now)
	assert.NoError(t, err, "one invalid pool stops no timer")
	assert.Equal(t, time.Minute, result.RequeueAfter)
	assert.Equal(t, 250*time.Millisecond, fail(2, 0))
}

type eventCount map[string]int

func (c eventCount) Eventf(_ runtime.Object, eventType, _, _ string, _ ...any) { c[eventType]++ }

func TestEventsAreLimited(t *testing.T) {
	var limits eventLimits
	sent, now, s := eventCount{}, time.Now(), newStore("db", 0)
	send := func(from *budget, eventType string, messages int) int {
		clear(sent)
		for i := range messages {
			(&limitedRecorder{sent, &limits, from, func() time.Time { return now }}).Eventf(s, eventType, "Why", "%d", i)
		}
		return sent[eventType]
	}
	assert.Equal(t, 25, send(&limits.ofPasses, "Normal", 100))
	assert.Equal(t, 1, send(&limits.ofStatus, "Normal", 1), "steps do not crowd out transitions")
	assert.Equal(t, 3, send(&limits.ofPasses, "Warning", 3), "nor Warnings")
	assert.Equal(t, 1, send(&limits.ofPasses, "Warning", 4), "three are repeats")
	s.Generation++
	assert.Equal(t, 4, send(&limits.ofPasses, "Warning", 4))
	now = now.Add(10 * time.Minute)
	assert.Equal(t, 4, send(&limits.ofPasses, "Warning", 4))
	assert.Equal(t, 10, send(&limits.ofPasses, "Normal", 100))
}
