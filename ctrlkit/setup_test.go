package ctrlkit

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
)

func TestAnOwnerConvergesAndIsThenSilent(t *testing.T) {
	r := newRig(t, newStore("db", 2))
	const warnsOfReady = `Warning \w+: Ready is`
	wake := make(chan event.GenericEvent)
	c := For(storeKind, syncStore)
	c.Name, c.Sources = "converging", []source.Source{source.Channel(wake, &handler.EnqueueRequestForObject{})}
	reconciler := r.manage(c, manager.Options{})
	r.await("db", "True Ready")
	r.rest()
	for _, request := range r.Take() {
		if request.Verb == "watch" && request.Resource != "stores" {
			assert.NotEmpty(t, request.Selector, "%s holds other people's objects", request)
		}
	}
	assert.Equal(t, 1, count(r.Events(), "Normal Ready: Ready is True"))
	assert.NotRegexp(t, warnsOfReady, strings.Join(r.Events(), "\n"))
	assert.Equal(t, 1.0, metric(t, "reconcilekit_ready", "converging", "db", "shop"))
	assert.Positive(t, metric(t, "reconcilekit_condition_transitions_total", "converging", "True", "Ready"))

	before := r.passes.Load()
	wake <- event.GenericEvent{Object: r.stored("db")}
	r.eventually(func(c *assert.CollectT) { assert.Greater(c, r.passes.Load(), before) })
	r.rest()
	assert.Empty(t, r.Take())

	t.Log("children and a status that others spoil are repaired")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-1"}}
	require.NoError(t, errors.Join(r.Delete(t.Context(), configMap("db")), r.Delete(t.Context(), pod)))
	r.eventually(func(c *assert.CollectT) {
		assert.NoError(c, r.Get(t.Context(), key("db"), &corev1.ConfigMap{}))
		assert.Regexp(c, warnsOfReady, strings.Join(r.Events(), "\n"))
	})
	r.await("db", "True Ready")
	r.rest()
	r.editStatus("db", func(status map[string]any) { clear(status) })
	r.await("db", "True Ready")

	t.Log("nothing is kept of a deleted owner")
	require.NoError(t, r.Delete(t.Context(), r.stored("db")))
	r.eventually(func(c *assert.CollectT) {
		assert.True(c, reconciler.memories.find(key("db")) == nil) // assert.Nil would print it while it is in use
		assert.Equal(c, -1.0, metric(c, "reconcilekit_ready", "converging", "db", "shop"))
	})
}

// metric takes label values in the order of their names, and returns -1 for no series.
func metric(t require.TestingT, name string, labels ...string) float64 {
	families, err := metrics.Registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			var values []string
			for _, label := range series.GetLabel() {
				values = append(values, label.GetValue())
			}
			if family.GetName() == name && fmt.Sprint(values) == fmt.Sprint(labels) {
				return series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	return -1
}

func TestOurOwnStatusWriteBringsNoPass(t *testing.T) {
	r := newRig(t, newStore("db", 0))
	r.manage(For(storeKind, func(_ context.Context, p *Pass, s *store) error {
		s.Status.Note = time.Now().String()
		p.Mark("Seen", metav1.ConditionTrue, "Seen", "")
		return nil
	}), manager.Options{})
	r.await("db", "True")
	time.Sleep(300 * time.Millisecond)
	assert.EqualValues(t, 1, r.passes.Load())
}

func TestALaggingCacheWastesNoWrite(t *testing.T) {
	r := newRig(t, newStore("db", 3))
	r.Lag(50 * time.Millisecond)
	r.manage(For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
		p.RequeueAfter(5 * time.Millisecond)
		return syncMembers(ctx, p, s)
	}), manager.Options{})
	r.await("db", "True")
	requests := r.Take()
	assert.Equal(t, 3, count(requests, "create pods"))
	assert.Equal(t, 1, count(requests, "create controllerrevisions"))
	for _, write := range r.Writes() {
		assert.False(t, strings.Contains(write.String(), "Store") && write.Err != nil, write.String())
	}
}

func TestOneBadOwnerStopsNoOther(t *testing.T) {
	huge := asData(t, newStore("huge", 1))
	require.NoError(t, unstructured.SetNestedField(huge.Object, int64(99999999999), "spec", "replicas"))
	r := newRig(t, huge, newStore("panics", 1), newStore("blocks", 1), newStore("good", 1))
	r.manage(For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
		switch s.Status.Note = "half done"; s.Name {
		case "panics":
			panic("boom")
		case "blocks":
			<-ctx.Done()
		}
		return syncStore(ctx, p, s)
	}), manager.Options{})
	r.await("good", "True")
	r.await("huge", "False InvalidSpec: invalid spec: spec.replicas")
	r.await("panics", "Unknown Retrying: panic: boom")
	assert.Contains(t, statusOf(r.stored("panics").Object), "note", "an edit is kept, as beside an error")
	r.patch("huge", `{"spec":{"replicas":1}}`)
	r.await("huge", "True")
	assert.Equal(t, 1, count(r.Events(), "Warning ReconcileFailed: panic: boom"))
	assert.Equal(t, 1, count(r.Events(), "Warning InvalidSpec: Stalled is True"))
}

func TestAMissingRightIsNamed(t *testing.T) {
	for _, right := range []string{"list pods", "watch configmaps", "create pods", "patch stores", "list controllerrevisions"} {
		t.Run(right, func(t *testing.T) {
			r := newRig(t, newStore("db", 1))
			r.refuse(right, testserver.Forbidden)
			r.manage(For(storeKind, syncStore), manager.Options{})
			r.await("db", "False MissingRight: the operator needs the right to "+right+" in the API group")
			r.Before(nil)
			r.await("db", "True")
			assert.Equal(t, 1, count(r.Events(), "Warning MissingRight: the operator"))
		})
	}
}

func TestAStatusThatCannotBeWrittenIsReportedOnce(t *testing.T) {
	r := newRig(t, newStore("db", 0))
	r.refuse("update stores/status", testserver.Forbidden)
	r.manage(For(storeKind, syncMembers), manager.Options{})
	r.eventually(func(c *assert.CollectT) { assert.GreaterOrEqual(c, r.passes.Load(), int64(4)) })
	assert.Equal(t, 1, count(r.Events(), "Warning ReconcileFailed: writing the status"), r.Events())
	assert.Zero(t, count(r.Events(), "Normal Ready"), "a transition that was not stored has not happened")
}

func TestWhatAPassReadsIsWatched(t *testing.T) {
	r := newRig(t, newStore("db", 0))
	r.manage(For(storeKind, func(ctx context.Context, p *Pass, s *store) error {
		var license corev1.Secret
		if err := p.Client.Get(ctx, key("license"), &license); apierrors.IsNotFound(err) {
			p.Mark("Licensed", metav1.ConditionFalse, "NoLicense", "create it")
			return nil
		} else if err != nil {
			return err
		}
		p.Mark("Licensed", metav1.ConditionTrue, "Licensed", "")
		s.Finalizers = []string{"example.com/licensed"}
		return p.Client.Update(ctx, s) // which no Scheme was told of
	}), manager.Options{})
	r.await("db", "False NoLicense: create it")
	license := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "license"}}
	require.NoError(t, r.Create(t.Context(), license))
	r.await("db", "True")
	assert.Len(t, r.stored("db").GetFinalizers(), 1)
	require.NoError(t, r.Delete(t.Context(), license))
	r.await("db", "False NoLicense")
	assert.Equal(t, "True NoLicense: create it", r.condition("db", conditions.Reconciling))
	r.eventually(func(c *assert.CollectT) {
		assert.Contains(c, r.Events(), "Warning NoLicense: Licensed is False: create it")
	})
}

func TestWatchesKeepToTheManagersNamespaces(t *testing.T) {
	for want, namespaces := range map[string]map[string]cache.Config{"shop": {"shop": {}}, "": nil} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, newStore("db", 1))
			r.manage(For(storeKind, syncStore), manager.Options{Cache: cache.Options{DefaultNamespaces: namespaces}})
			r.await("db", "True")
			requests := r.Take()
			assert.Equal(t, map[string]int{"shop": 5, "": 6}[want], count(requests, "watch"), "markers are watched from the start, unless namespaces are limited")
			for _, request := range requests {
				if request.Verb == "watch" {
					assert.Equal(t, want, request.Namespace, request)
				}
			}
		})
	}
}

func TestABadControllerIsRefused(t *testing.T) {
	negative := For(storeKind, syncStore)
	negative.Workers = -1
	var noClient client.Client
	for want, c := range map[string]*Controller{
		"reconcile: Required": For[store](storeKind, nil), "make the controller with For": nil,
		"kind: Invalid": For(storeKind.GroupVersion().WithKind(""), syncStore), "Workers: Invalid": negative,
	} {
		assert.ErrorContains(t, c.SetupWithManager(nil), want)
		assert.ErrorContains(t, c.SetupWithManager(nil), "manager: Required")
		_, err := c.Reconciler(noClient).Reconcile(t.Context(), reconcile.Request{})
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, flags{}.run(t.Context(), []*Controller{c}), want)
	}
	assert.ErrorContains(t, flags{}.run(t.Context(), nil), "needs a controller")
}

func TestCopiesInPodsElectALeader(t *testing.T) {
	for _, tc := range []struct {
		args  string
		inPod bool
		want  string
	}{
		{"", false, "false /"},
		{"", true, "true /store.example.com"},
		{"-namespace=shop", true, "true /shop.store.example.com"},
		{"-lease=none", true, "false /"},
		{"-lease=ops/mine", false, "true ops/mine"},
		{"-lease=mine", false, `-lease: "mine" is not namespace/name`},
	} {
		var f flags
		set := flag.NewFlagSet("", flag.ContinueOnError)
		f.bind(set)
		require.NoError(t, set.Parse(strings.Fields(tc.args)))
		opts, err := f.options([]*Controller{For(storeKind, syncStore)}, tc.inPod)
		got := fmt.Sprintf("%t %s/%s", opts.LeaderElection, opts.LeaderElectionNamespace, opts.LeaderElectionID)
		if err != nil {
			got = err.Error()
		}
		assert.Equal(t, tc.want, got, tc.args)
		assert.Equal(t, "0", opts.Metrics.BindAddress, "no port is opened unasked")
	}
}
