package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// startTwin starts a second copy of the operator, such as a former leader that has
// woken. It makes a whole pass between two writes of the first, and its cache may
// never move again.
func startTwin(r *rand.Rand) act {
	stuck, every := oneOf(r, "nothing", "the owner", "the owner", "pods", "everything"), 2+r.IntN(3)
	return act{name: fmt.Sprintf("start a second operator, with a stuck cache of %s, before one write in %d", stuck, every), harmless: true, do: func(w *world) error {
		env, writes, busy := w.env, 0, false
		switch stuck {
		case "the owner":
			env.Client = env.Client.Lagging(w.spec().owner())
		case "pods":
			env.Client = env.Client.Lagging(&corev1.Pod{})
		case "everything":
			env.Client = env.Client.Lagging()
		}
		reconcile := w.spec().(database).operator(w, env, false)
		w.beforeWrite = func() {
			if writes += count(!busy); !busy && writes%every == 0 && w.pass.running {
				busy = true
				w.interrupt(reconcile)
				busy = false
			}
		}
		return nil
	}}
}

// interrupt makes another pass inside this one. The two must keep the promises
// together, unless a third party has changed what they see.
func (w *world) interrupt(reconcile reconciletest.ReconcileFunc) {
	first, firstNotes := w.pass, w.databasePass
	w.pass.raced, w.databasePass = false, databasePass{}
	_, _ = reconcile(w.ctx) // it has no status to publish, and is not retried
	first.raced, firstNotes.struck = first.raced || w.pass.raced, append(firstNotes.struck, w.struck...)
	for _, t := range w.takedowns {
		if first.raced {
			firstNotes.struck = append(firstNotes.struck, t.victim.Name)
		}
	}
	w.pass, w.databasePass = first, firstNotes
	w.interrupted = true
}

// namesake is an owner of another kind, whose set has our set's name. All that it
// makes is labelled as an intruder's.
const namesake = "namesake"

func namesakeOwner() *corev1.ConfigMap {
	return &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: named(namesake)}
}

// startNamesake may have it stop after a while, which leaves it only retained PVCs.
func startNamesake(r *rand.Rand) act {
	d, stops := database{program: program{image: "9"}, plain: 5, gigs: 1}, chance(r, 2)
	return act{name: fmt.Sprintf("another owner asks for a set of the same name (stops: %v)", stops), contested: true, do: func(w *world) error {
		if w.get(keyOf(namesakeOwner()), namesakeOwner()) {
			return nil
		}
		w.intruded = true
		w.must(w.Create(w.ctx, namesakeOwner()))
		turns := 0
		w.AddStandIn(namesake, func(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
			owner := namesakeOwner()
			if !w.get(keyOf(owner), owner) {
				return 0, nil
			}
			turns++
			owner.TypeMeta, d.stop = namesakeOwner().TypeMeta, stops && turns > 3
			set := d.owner().(*instanceset.InstanceSet)
			set.Spec.Template.Labels[foreignKey] = "intruder"
			_, err := instanceset.Sync(ctx, c, set, instanceset.Options{Owner: owner, Clock: w.Clock()})
			return 0, err
		})
		d.stop = false
		return nil
	}}
}

// guardNamesake holds the other owner to the same rule. It may have what a deleted owner left.
func (w *world) guardNamesake(write reconciletest.Write) {
	if w.ownerWent || write.Kind == "ControllerRevision" {
		return
	}
	if before := write.Before(); before != nil {
		w.check(touchesItsOwn, isForeign(before), "another owner with our name took it")
	} else if pod, ok := write.After().(*corev1.Pod); ok {
		claim := w.claim(claimOf(pod))
		w.check(touchesItsOwn, claim == nil || isForeign(claim), "another owner with our name mounts our PVC")
	}
}

func (w *world) removeNamesake() {
	if !w.get(keyOf(namesakeOwner()), namesakeOwner()) {
		return
	}
	for _, obj := range append(claims(w), reconcilekit.Object(namesakeOwner())) {
		if obj.GetLabels()[foreignKey] == "intruder" || obj.GetName() == namesake {
			w.must(remove(w, obj))
		}
	}
}
