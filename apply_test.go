package reconcilekit_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// writer records its calls and events, and fails for the names in fail.
type writer struct {
	fail          map[string]error
	afterWrite    func()
	calls, events []string
}

func (w *writer) write(verb string, obj reconcilekit.Object) error {
	w.calls = append(w.calls, verb+" "+obj.GetName())
	obj.SetResourceVersion("stored")
	if w.afterWrite != nil {
		w.afterWrite()
	}
	return w.fail[obj.GetName()]
}

func (w *writer) Create(_ context.Context, o reconcilekit.Object) error { return w.write("create", o) }
func (w *writer) Update(_ context.Context, o reconcilekit.Object) error { return w.write("update", o) }
func (w *writer) Delete(_ context.Context, o reconcilekit.Object) error { return w.write("delete", o) }
func (w *writer) Patch(_ context.Context, o reconcilekit.Object, _ types.PatchType, patch []byte) error {
	return w.write("patch "+string(patch), o)
}

func (w *writer) Eventf(obj runtime.Object, eventtype, reason, format string, args ...any) {
	w.events = append(w.events, fmt.Sprintf("%s %s %s: ", obj.(metav1.Object).GetName(), eventtype, reason)+fmt.Sprintf(format, args...))
}

func pod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "prod"}}
}

// chain has b need a and c need b, while d stands alone.
func chain() reconcilekit.Plan {
	var plan reconcilekit.Plan
	a := plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod("a"), Reason: "Scale", Message: "100%s new"})
	b := plan.Add(reconcilekit.Step{Verb: reconcilekit.Update, Object: pod("b"), Needs: []int{a}})
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Patch, Object: pod("c"), PatchType: types.MergePatchType, Patch: []byte("{}"), Needs: []int{b}})
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: pod("d"), Reason: "Surplus"})
	return plan
}

func TestApply(t *testing.T) {
	refused, gone := errors.New("refused"), apierrors.NewNotFound(corev1.Resource("pods"), "d")
	all := []string{"create a", "update b", "patch {} c", "delete d"}
	for _, tc := range []struct {
		name     string
		fail     map[string]error
		calls    []string
		outcomes string
		err      string
	}{
		{"all succeed", nil, all, "++++", ""},
		{"a failure holds back its dependents only", map[string]error{"a": refused}, []string{"create a", "delete d"}, "!..+", "create Pod prod/a: refused"},
		{"every failure is named", map[string]error{"c": refused, "d": refused}, all, "++!!", "patch Pod prod/c: refused\ndelete Pod prod/d: refused"},
		{"deleting what is gone succeeds", map[string]error{"d": gone}, all, "++++", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w, plan := &writer{fail: tc.fail}, chain()
			outcomes, err := plan.Apply(t.Context(), w, reconcilekit.ApplyOptions{})
			if tc.err == "" {
				require.NoError(t, err)
			} else {
				require.EqualError(t, err, tc.err)
				require.ErrorIs(t, err, refused)
			}
			got := ""
			for _, o := range outcomes {
				switch {
				case o.Object != nil:
					assert.Equal(t, "stored", o.Object.GetResourceVersion())
					got += "+"
				case o.Err != nil:
					got += "!"
				default:
					got += "."
				}
			}
			assert.Equal(t, tc.outcomes, got)
			assert.Equal(t, tc.calls, w.calls)
			assert.Equal(t, chain(), plan, "the plan is left as it was")
		})
	}
}

func TestADeleteSparesAnObjectThatTookTheName(t *testing.T) {
	seen, successor := pod("db"), pod("db")
	seen.UID, successor.UID = "old", "new"
	plan := reconcilekit.Plan{Steps: []reconcilekit.Step{{Verb: reconcilekit.Delete, Object: seen}}}
	_, err := plan.Apply(t.Context(), reconciletest.NewCluster(successor), reconcilekit.ApplyOptions{})
	assert.True(t, apierrors.IsConflict(err), err)
}

func TestApplyStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := &writer{afterWrite: cancel}
	_, err := chain().Apply(ctx, w, reconcilekit.ApplyOptions{})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, []string{"create a"}, w.calls)
}

func TestApplyReportsEvents(t *testing.T) {
	w := &writer{fail: map[string]error{
		"c": apierrors.NewConflict(corev1.Resource("pods"), "c", errors.New("stale")),
		"d": errors.New("50%d refused"),
	}}
	_, err := chain().Apply(t.Context(), w, reconcilekit.ApplyOptions{Recorder: w, Owner: pod("owner")})
	require.Error(t, err)
	assert.Equal(t, []string{
		"owner Normal Scale: create Pod prod/a: 100%s new",
		"owner Normal Write: update Pod prod/b",
		"owner Warning SurplusFailed: delete Pod prod/d: 50%d refused",
	}, w.events)

	w = &writer{}
	_, err = chain().Apply(t.Context(), w, reconcilekit.ApplyOptions{Recorder: w})
	require.NoError(t, err)
	assert.Equal(t, "d Normal Surplus: delete Pod prod/d: Surplus", w.events[3])
}

func TestApplyRefusesAMalformedPlan(t *testing.T) {
	for path, step := range map[string]reconcilekit.Step{
		"steps[4].verb":     {Verb: "drain", Object: pod("e")},
		"steps[4].object":   {Verb: reconcilekit.Create, Object: (*corev1.Pod)(nil)},
		"steps[4].patch":    {Verb: reconcilekit.Patch, Object: pod("e")},
		"steps[4].needs[1]": {Verb: reconcilekit.Create, Object: pod("e"), Needs: []int{0, 4}},
	} {
		w, plan := &writer{}, chain()
		plan.Add(step)
		_, err := plan.Apply(t.Context(), w, reconcilekit.ApplyOptions{})
		assert.ErrorContains(t, err, path)
		assert.Empty(t, w.calls)
	}
	_, err := chain().Apply(t.Context(), nil, reconcilekit.ApplyOptions{})
	assert.ErrorContains(t, err, "writer: Required")
}

func TestRecheckAfterKeepsTheSoonest(t *testing.T) {
	var plan reconcilekit.Plan
	for _, d := range []time.Duration{0, time.Minute, time.Second, -time.Second, time.Hour, 0} {
		plan.RecheckAfter(d)
	}
	assert.Equal(t, time.Second, plan.RequeueAfter)
}

func TestStringOfNothing(t *testing.T) {
	assert.Equal(t, "nothing to do", reconcilekit.Plan{}.String())
	assert.Equal(t, "create <no object>", reconcilekit.Step{Verb: reconcilekit.Create}.String())
}

func TestStringGivesOneLineForEachEntry(t *testing.T) {
	var plan reconcilekit.Plan
	plan.Add(reconcilekit.Step{
		Verb: reconcilekit.Create, Message: "100%s\ndelete Pod prod/db-0",
		Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "prod", GenerateName: "backup-"}},
	})
	plan.Waitf("Failing", "%s", errors.Join(errors.New("a is down"), errors.New("b is down")))
	assert.Equal(t, "create Pod prod/backup-*: 100%s; delete Pod prod/db-0\nwait: a is down; b is down", plan.String())
}

func TestAStatusStepNeedsAStatusWriter(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0"}}
	cluster := reconciletest.NewCluster(pod)
	pod.Status.Message = "written"
	plan := reconcilekit.Plan{Steps: []reconcilekit.Step{{Verb: reconcilekit.UpdateStatus, Object: pod}}}

	_, err := plan.Apply(t.Context(), &writer{}, reconcilekit.ApplyOptions{})
	assert.ErrorContains(t, err, "steps[0].verb")
	for w, opts := range map[reconcilekit.Writer]reconcilekit.ApplyOptions{cluster: {}, &writer{}: {Status: cluster}} {
		outcomes, err := plan.Apply(t.Context(), w, opts)
		require.NoError(t, err)
		assert.Equal(t, "written", outcomes[0].Object.(*corev1.Pod).Status.Message)
	}
}

func (w *writer) EvictPod(_ context.Context, pod *corev1.Pod) error { return w.write("evict", pod) }
func (w *writer) ResizePod(_ context.Context, pod *corev1.Pod, patch []byte) error {
	return w.write("resize "+string(patch), pod)
}

func TestEvictingAndResizing(t *testing.T) {
	evict := reconcilekit.Step{Verb: reconcilekit.Evict, Object: pod("a")}
	resize := reconcilekit.Step{Verb: reconcilekit.Resize, Object: pod("a"), PatchType: types.StrategicMergePatchType, Patch: []byte("{}")}
	gone := apierrors.NewNotFound(corev1.Resource("pods"), "a")
	for name, c := range map[string]struct {
		step      reconcilekit.Step
		answer    error
		call, err string
		events    int
	}{
		"an eviction":             {evict, nil, "evict a", "", 1},
		"of a pod that has gone":  {evict, gone, "evict a", "", 1},
		"that a budget puts off":  {evict, apierrors.NewTooManyRequests("budget", 0), "evict a", "evict Pod prod/a: budget", 0},
		"a resize":                {resize, nil, "resize {} a", "", 1},
		"that the server refuses": {resize, gone, "resize {} a", "resize Pod prod/a", 1},
	} {
		t.Run(name, func(t *testing.T) {
			w, plan := &writer{fail: map[string]error{"a": c.answer}}, reconcilekit.Plan{Steps: []reconcilekit.Step{c.step}}
			_, err := plan.Apply(t.Context(), w, reconcilekit.ApplyOptions{Recorder: w})
			if c.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.err)
			}
			require.Len(t, w.events, c.events)

			_, err = plan.Apply(t.Context(), struct{ reconcilekit.Writer }{w}, reconcilekit.ApplyOptions{})
			require.ErrorContains(t, err, "steps[0].verb", "the writer cannot")
			plan.Steps[0].Object = &corev1.Service{ObjectMeta: pod("a").ObjectMeta}
			_, err = plan.Apply(t.Context(), w, reconcilekit.ApplyOptions{})
			require.ErrorContains(t, err, "steps[0].verb", "it is no pod")
			require.Equal(t, []string{c.call}, w.calls)
		})
	}
}
