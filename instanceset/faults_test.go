package instanceset_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A plot is a story to put through the fault harness.
type plot struct {
	set     []tweak
	foreign []reconcilekit.Object
	setup   func(*world)
	steps   []func(context.Context, *world) error
	edits   []func(context.Context, *world) error
	images  string
}

func to(tweaks ...tweak) func(context.Context, *world) error {
	return func(ctx context.Context, w *world) error { return w.tweak(ctx, tweaks...) }
}

func evict(name string) func(context.Context, *world) error {
	return func(ctx context.Context, w *world) error { return w.Evict(ctx, key(name)) }
}

func drain(name string) func(context.Context, *world) error {
	return func(ctx context.Context, w *world) error {
		return w.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	}
}

func elect(name string) func(context.Context, *world) error {
	return func(ctx context.Context, w *world) error {
		w.leader = name
		_, err := w.reportRoles(ctx, &w.Client)
		return err
	}
}

func tamper(name string) func(context.Context, *world) error {
	return func(ctx context.Context, w *world) error {
		return w.Patch(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}, types.StrategicMergePatchType,
			[]byte(`{"metadata":{"labels":{"app":"other"}},"spec":{"containers":[{"name":"db","image":"db:debug"}]}}`))
	}
}

func loseStatus(ctx context.Context, w *world) error {
	set := w.set()
	set.Status = instanceset.InstanceSetStatus{}
	return w.UpdateStatus(ctx, set)
}

func recreateOwner(ctx context.Context, w *world) error {
	old := w.set()
	return errors.Join(w.Delete(ctx, old), w.Create(ctx, newSet(func(s *spec) { *s = old.Spec })))
}

type acts = []func(context.Context, *world) error

func ledBy(name string) func(*world) { return func(w *world) { w.leader = name } }

var plots = map[string]plot{
	"an upgrade in place, with a bad image": {
		set: []tweak{roles(serial), parallel}, setup: ledBy("db-2"),
		steps: acts{to(image("db:bad")), to(image("db:1")), to(image("db:2"))}, edits: acts{loseStatus},
		images: "db-0=db:2 db-1=db:2 db-2=db:2",
	},
	// This has no bad image, since tampering would decide which pod gets it.
	"tampering during an upgrade": {
		set: []tweak{roles(serial), parallel}, setup: ledBy("db-2"),
		steps: acts{to(image("db:2"))}, edits: acts{tamper("db-0")},
		images: "db-0=db:2 db-1=db:2 db-2=db:2",
	},
	"an upgrade that recreates, in waves": {
		set: []tweak{roles(bestEffort), replicas(5), maxUnavailable("5"), parallel, recreating}, setup: ledBy("db-4"),
		steps: acts{to(image("db:2"))}, edits: acts{elect("db-1"), evict("db-0")},
		images: "db-0=db:2 db-1=db:2 db-2=db:2 db-3=db:2 db-4=db:2",
	},
	"evictions beside a bad image": {
		set: []tweak{roles(serial), recreating}, setup: ledBy("db-2"),
		steps:  acts{to(image("db:bad")), evict("db-2"), drain("db-0")},
		images: "db-0=db:1 db-1=db:bad! db-2=db:1",
	},
	"a canary": {
		set:   []tweak{canary("1"), recreating},
		steps: acts{to(image("db:bad")), to(image("db:2")), drain("db-1"), to(replicas(4))}, edits: acts{drain("db-0"), loseStatus},
		images: "db-0=db:1 db-1=db:1 db-2=db:2 db-3=db:1",
	},
	"claims": {
		set:   []tweak{storage("1Gi"), retention("Delete", "Delete"), parallel},
		steps: acts{to(offline("db-1"), replicas(1), storage("2Gi")), to(retention("", "")), recreateOwner, to(offline(), replicas(2))}, edits: acts{drain("db-2")},
		images: "db-0=db:1 db-1=db:1",
	},
	"flat moves": {
		set:   []tweak{flat, storage("1Gi"), retention("Delete", ""), templates(named("a", 1), named("b", 1, 5))},
		steps: acts{to(templates(named("c", 1), named("d", 1, 5))), to(templates(named("a", 1, 0), named("c", 1), named("d", 1, 5)))}, edits: acts{loseStatus},
		images: "db-0=db:1 db-2=db:1 db-5=db:1",
	},
	"webhooks, a hook and a foreign claim": {
		set:     []tweak{storage("1Gi"), replicas(2)},
		foreign: []reconcilekit.Object{&corev1.PersistentVolumeClaim{ObjectMeta: foreignMeta("data-db-2", nil), Spec: claimTemplate("", "1Gi").Spec}},
		setup: func(w *world) {
			w.AddWebhook(mirror(true))
			w.opts.Customize, w.opts.CustomizeVersion = mountOwnSecret("tls"), "1"
		},
		steps:  acts{to(image("db:2")), to(replicas(3), retention("Delete", "Delete")), to(replicas(2))},
		images: "db-0=mirror/db:2 db-1=mirror/db:2",
	},
}

func (p plot) scenario() reconciletest.Scenario {
	var w *world // of the history being played
	actions := func(kind string, list acts) (out []reconciletest.Action) {
		for i, act := range list {
			out = append(out, reconciletest.Action{Name: fmt.Sprint(kind, " ", i), Do: func(ctx context.Context, _ *reconciletest.Cluster) error { return act(ctx, w) }})
		}
		return out
	}
	return reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			w = newWorld(newSet(p.set...), p.foreign...)
			if p.setup != nil {
				p.setup(w)
			}
			return w.Cluster
		},
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc { return w.reconciler(env) },
		Steps: actions("step", p.steps),
		Edits: actions("edit", p.edits),
		Invariant: func(_ context.Context, _ *reconciletest.Cluster, write reconciletest.Write) error {
			return w.guard(write, write.By == reconciletest.Reconciler)
		},
		Check: func(context.Context, *reconciletest.Cluster) error {
			if got := w.images(); got != p.images || meta.IsStatusConditionTrue(w.set().Status.Conditions, "Ready") == strings.Contains(got, "!") {
				return fmt.Errorf("got %s with %+v", got, w.set().Status.Conditions)
			}
			return nil
		},
	}
}

var (
	histories = flag.Int("histories", 10, "how many histories to play of each plot")
	explore   = flag.Bool("explore", false, "also try every fault at every call, which takes minutes")
)

func TestFaults(t *testing.T) {
	for name, p := range plots {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report, err := p.scenario().Soak(t.Context(), 1, *histories)
			require.NoError(t, err)
			require.Greater(t, report.Faults, *histories)
			if *explore {
				report, err = p.scenario().Explore(t.Context())
				require.NoError(t, err)
				t.Logf("%+v", report)
			}
		})
	}
}
