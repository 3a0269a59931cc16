package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A majority models an InstanceSet whose members are ready only while most of them work.
// So when none is ready, the cause may be an edit, or the edit may be the fix.
type majority struct {
	set database
}

func firstMajority(r *rand.Rand) spec {
	return majority{database{
		program: program{image: "1"}, plain: oneOf(r, 3, 3, 3, 4, 5), gigs: 1, customized: chance(r, 8),
		members: oneOf(r, "", instanceset.SerialUpdateStrategy),
		stakes:  stakes{gated: chance(r, 3), inPlace: chance(r, 5)},
	}}
}

func (m majority) edit(r *rand.Rand) spec {
	d := &m.set
	d.flaw, d.stop = "", chance(r, 15)
	switch r.IntN(8) {
	case 0, 1, 2:
		d.image = map[bool]string{false: "bad", true: "worse"}[d.image == "bad"]
	case 3, 4, 5:
		d.image = another(r, d.image, "1", "2", "3")
	case 6:
		d.setting = another(r, d.setting, "", "x", "y")
	default:
		d.config = another(r, d.config, "", "c1", "c2")
	}
	return m
}

func (m majority) spoil(*rand.Rand) spec {
	m.set.flaw = "budget"
	return m
}

// release asks for the one image that never stops working.
func (m majority) release() spec {
	m.set.image, m.set.flaw, m.set.stop = "4", "", false
	return m
}

func (m majority) traits() traits {
	return traits{invalid: m.set.flaw != "", stalls: neverWorks(m.set.image), adopts: true, outlivesOwner: true}
}

func (m majority) String() string             { return m.set.String() }
func (m majority) owner() reconcilekit.Object { return m.set.owner() }
func (majority) arrange(*world) error         { return nil }

func (m majority) furnish(w *world) {
	w.must(w.Create(w.ctx, storageClass()))
	w.allowOutages()
}

func (m majority) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	last := env.Clock.Now()
	return func(ctx context.Context) (time.Duration, error) {
		// The clock of a quiet cluster skips ahead, and the members would have long since recovered.
		if env.Clock.Since(last) > 5*time.Minute {
			w.must(w.Advance(ctx, 0))
		}
		last = env.Clock.Now()
		owner := &instanceset.InstanceSet{}
		if err := c.Get(ctx, types.NamespacedName{Namespace: namespace, Name: ownerName}, owner); err != nil {
			return 0, ignoreNotFound(err)
		}
		w.begin(owner)
		return runSync(ctx, c, owner, &owner.Status, func() (reconcilekit.Plan, instanceset.InstanceSetStatus, error) {
			result, err := m.set.sync(ctx, c, live, owner)
			w.founded = w.founded || err == nil && int(result.Status.AvailableReplicas) == m.set.plain
			return result.Plan, result.Status, err
		})
	}
}

func (m majority) meddle(r *rand.Rand) act {
	a := oneOf(r, m.strike(r), m.strike(r), both(m.strike(r), m.strike(r)), both(m.strike(r), m.strike(r)), rot(r), both(rot(r), m.strike(r)),
		act{name: "delete the revisions", do: deleteRevisions})
	a.contested, a.beforeEdit = true, !chance(r, 5)
	return a
}

// deleteRevisions spares a set without pods, since nothing else would be left of what that ran.
func deleteRevisions(w *world) error {
	if w.spec().(majority).set.stop || len(pods(w)) == 0 {
		return nil
	}
	for _, revision := range objects(list[appsv1.ControllerRevisionList](w).Items) {
		w.must(remove(w, revision))
	}
	return nil
}

func both(a, b act) act {
	return act{name: a.name + "; " + b.name, do: func(w *world) error { return errors.Join(a.do(w), b.do(w)) }}
}
