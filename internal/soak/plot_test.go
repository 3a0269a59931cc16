package soak

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A spec is a model of what the user asks of one reconciler. It is a value, and
// its edits return copies.
type spec interface {
	fmt.Stringer

	// edit returns a valid spec that differs a little.
	edit(r *rand.Rand) spec
	// spoil returns an invalid one, which would delete something if it were obeyed.
	spoil(r *rand.Rand) spec
	// release returns the nearest spec that can be reached in full.
	release() spec
	// meddle draws something for a third party to do.
	meddle(r *rand.Rand) act
	traits() traits

	// furnish gives a new cluster its webhooks, stand-ins and bystanders.
	furnish(w *world)
	// owner is the spec as an object.
	owner() reconcilekit.Object
	// arrange makes the cluster agree with the parts of the spec that are not in the owner.
	arrange(w *world) error
	// start returns the controller that a user would write.
	start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc

	// guard judges a write of anyone's, made while a pass works from this spec.
	guard(w *world, write reconciletest.Write)
	// verify judges a quiet cluster.
	verify(w *world)
	// running describes what each child runs, by name.
	running(w *world) map[string]string
	// identity is what the cluster rightly remembers of its past. It gives that to
	// a new owner too, and returns it as text.
	identity(w *world, fresh reconcilekit.Object) string
}

type traits struct {
	invalid bool
	// stalls says that the rollout cannot finish, and that timing decides where it stops.
	stalls bool
	// frozen says that a lost child does not come back as it was.
	frozen bool
	// adopts says that children outlive an owner that orphans them, and join the next.
	adopts bool
	// outlivesOwner says that the owner is only ever deleted so.
	outlivesOwner bool
	// orphansUnseen says that the garbage collector has orphaned them, and removed its finalizer, before the next pass.
	orphansUnseen bool
	// inherits says that the next owner takes whatever children it finds, in a
	// race with the garbage collector.
	inherits bool
	// elsewhere describes the parts of the spec that are not in the owner.
	elsewhere string
}

// An act is something done to the cluster from outside.
type act struct {
	name string
	do   func(w *world) error
	// harmless says that the same must run afterwards as before.
	harmless bool
	// contested says that it starts a race, which a fault may decide.
	contested bool
	// beforeEdit says that an edit of the spec is to follow it closely.
	beforeEdit bool
}

// timing says when a step is taken.
type timing int

const (
	onceQuiet timing = iota
	midway           // after some passes
	atOnce           // together with the step before
	racing           // inside a pass, just before one of its writes
)

type step struct {
	act
	when timing
	wait int // passes or writes
}

// A plot is a generated story.
type plot struct {
	specs  []spec // by version
	steps  []step
	faults []reconciletest.Fault
	// publishes says that the status is written to the owner.
	publishes bool
	// exact is how many steps leave a cluster that no fault may change.
	exact int

	// created holds clusters in which the last spec was the first, by identity.
	created map[string]*reconciletest.Cluster
	tally   tally
}

func generate(first func(*rand.Rand) spec, seed uint64) *plot {
	r := rand.New(rand.NewPCG(seed, 1))
	p := &plot{specs: []spec{first(r)}, faults: drawFaults(r), publishes: chance(r, 5), created: map[string]*reconciletest.Cluster{}}
	if s, ok := p.last().(shipment); ok && s.aftermath {
		return tellAftermath(p, r)
	}
	calm := chance(r, 2)
	add := func(a act, timings ...timing) {
		s := step{act: a, when: oneOf(r, timings...), wait: 1 + r.IntN(6)}
		if calm && s.when != atOnce {
			s.when = onceQuiet
		}
		if p.exact == len(p.steps) && (s.when == onceQuiet || s.when == atOnce) && !a.contested && p.hasOneOutcome() {
			p.exact++
		}
		p.steps = append(p.steps, s)
	}
	anyTime := []timing{onceQuiet, midway, midway, racing}
	for range 2 + r.IntN(4) {
		n := r.IntN(20)
		if _, inOutages := p.last().(majority); inOutages && chance(r, 3) {
			n = 19
		}
		switch {
		case n < 9:
			add(p.editTo(p.last().edit(r)), anyTime...)
			if d, ok := p.last().(database); ok && d.cannotFinish() && chance(r, 2) {
				add(d.drain(r), onceQuiet, onceQuiet, midway)
			}
		case n < 11:
			add(p.editTo(p.last().spoil(r)), anyTime...)
		case n < 13:
			add(p.editTo(p.specs[max(0, len(p.specs)-2-r.IntN(2))]), anyTime...)
		case n < 14:
			add(deleteOwner(r, p.last().traits()), anyTime...)
			add(p.editTo(oneOf(r, p.last(), p.last().edit(r))), atOnce, atOnce, midway, onceQuiet)
		default:
			a := p.last().meddle(r)
			if add(a, onceQuiet, midway, racing); a.beforeEdit {
				add(p.editTo(p.last().edit(r)), atOnce, atOnce, midway)
			}
		}
	}
	add(p.editTo(p.last().release()), onceQuiet, midway)
	add(act{name: "the intruders leave", do: (*world).removeIntruders}, atOnce)
	return p
}

func (p *plot) last() spec { return p.specs[len(p.specs)-1] }

// hasOneOutcome is false if the last edit stalls, or if it edits two objects, of
// which a cache may show one before the other. Nor is it certain which instance is the
// canary, if the same edit brings one back.
func (p *plot) hasOneOutcome() bool {
	last, before := p.last(), p.specs[max(0, len(p.specs)-2)]
	if d, ok := last.(database); ok && d.canary > 0 && d.members != "" {
		if was := before.(database); was.program != d.program && !slices.Equal(was.names(), d.names()) {
			return false
		}
	}
	recreates := len(p.steps) > 0 && strings.HasPrefix(p.steps[len(p.steps)-1].name, "delete the owner")
	return !last.traits().stalls && (last.traits().elsewhere == before.traits().elsewhere || !recreates && reflect.DeepEqual(last.owner(), before.owner()))
}

func (p *plot) editTo(s spec) act {
	p.specs = append(p.specs, s)
	version := len(p.specs) - 1
	return act{name: "ask for " + s.String(), do: func(w *world) error { return w.apply(version) }}
}

func deleteOwner(r *rand.Rand, t traits) act {
	policy := oneOf(r, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground)
	if t.outlivesOwner || t.adopts && chance(r, 2) {
		policy = metav1.DeletePropagationOrphan
	}
	return act{name: "delete the owner, " + string(policy), contested: t.inherits, do: func(w *world) error {
		err := w.DeleteWith(w.ctx, w.spec().owner(), policy)
		if policy == metav1.DeletePropagationOrphan && t.orphansUnseen {
			for range 2 {
				_, stepErr := w.Step(w.ctx)
				w.must(stepErr)
			}
		}
		return err
	}}
}

// drawFaults leaves some kinds out of half the plots, so that the rest come thick.
func drawFaults(r *rand.Rand) []reconciletest.Fault {
	if chance(r, 2) {
		return nil
	}
	all := []reconciletest.Fault{
		reconciletest.Fail, reconciletest.LoseReply, reconciletest.Crash,
		reconciletest.Lag, reconciletest.Conflict, reconciletest.Overtake,
	}
	return slices.Compact([]reconciletest.Fault{oneOf(r, all...), oneOf(r, all...), oneOf(r, all[:4]...)})
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// another is oneOf, without the present value.
func another[T comparable](r *rand.Rand, present T, choices ...T) T {
	return oneOf(r, slices.DeleteFunc(choices, func(c T) bool { return c == present })...)
}

// chance is true once in n.
func chance(r *rand.Rand, n int) bool { return r.IntN(n) == 0 }
