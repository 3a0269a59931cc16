package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A flavour is one of the three APIs that keep a workload for each pool.
type flavour int

const (
	listedPools   flavour = iota // adapter
	selectedPools                // workload
	tweakedPools                 // workload/v1beta1
)

// The first pool is the canary, and the others are the group "rest".
var poolNames = [...]string{"a", "b", "c"}

// A fleet models the spec of any flavour, with its NodePools.
type fleet struct {
	// These stay the same throughout a plot.
	flavour                                  flavour
	webhook, embedded, autoscaled, livePools bool

	program
	stateful bool
	note     string // an annotation of the workloads, which restarts nothing
	replicas int32
	spread   int32 // 0 for none
	history  int32
	sites    [len(poolNames)]site

	strategy                      rollout.Type // "" for none
	soak, deadline, paused, gated bool
	flaw                          string
	slip                          slip
}

// A slip is a mistake that leaves the spec valid.
type slip string

const (
	misspeltName    slip = "name"     // of a label or a pool, so that no pool is picked
	missingSelector slip = "selector" // or list of pools
	shortList       slip = "list"     // the operator passes all NodePools but the last
	misspeltCanary  slip = "canary"
)

// picksNone reports whether the spec picks no pool, and does not say so outright.
func (f fleet) picksNone() bool {
	return f.slip == misspeltName || f.slip == missingSelector || f.flavour != listedPools && !anyPresent(f.sites[:])
}

func anyPresent(sites []site) bool {
	return slices.ContainsFunc(sites, func(s site) bool { return s.present })
}

// A site is one pool.
type site struct {
	present bool
	ignored bool // its NodePool exists, and is not selected
	tainted bool
	image   string // in place of the fleet's
}

func firstFleet(flavour flavour) func(*rand.Rand) spec {
	return func(r *rand.Rand) spec {
		f := fleet{
			flavour: flavour, webhook: chance(r, 4), embedded: chance(r, 3), autoscaled: chance(r, 4), livePools: chance(r, 2),
			program: program{image: "1"}, stateful: chance(r, 2), replicas: 1, history: oneOf[int32](r, 0, 1, 10),
		}
		f.sites[0].present, f.sites[1].present, f.sites[2].present = true, true, chance(r, 3)
		if !chance(r, 3) {
			f.editStrategy(r)
		}
		return f
	}
}

func (f fleet) edit(r *rand.Rand) spec {
	f.flaw, f.slip = "", ""
	for range 1 + r.IntN(2) {
		s := &f.sites[r.IntN(len(f.sites))]
		switch n := r.IntN(18); {
		case n < 7:
			f.program = f.program.edit(r)
		case n < 10:
			s.present, s.ignored = !s.present, s.present && f.flavour != listedPools && chance(r, 2)
		case n < 11:
			s.tainted = !s.tainted
		case n < 12 && f.flavour != selectedPools:
			s.image = another(r, s.image, "", "7", "8")
		case n < 13:
			f.note = another(r, f.note, "", "p", "q")
		case n < 15 && !f.autoscaled:
			f.replicas, f.spread = another(r, f.replicas, 0, 1, 1, 2), oneOf[int32](r, 0, 0, 2, 4)
		case n < 16:
			f.stateful = !f.stateful
		default:
			f.editStrategy(r)
		}
	}
	if chance(r, 4) {
		f.slip = oneOf(r, [][]slip{
			listedPools:   {missingSelector, misspeltCanary},
			selectedPools: {misspeltName, shortList, misspeltCanary},
			tweakedPools:  {misspeltName, missingSelector, shortList, misspeltCanary},
		}[f.flavour]...)
	}
	return f
}

func (f *fleet) editStrategy(r *rand.Rand) {
	f.strategy = another(r, f.strategy, "", rollout.All, rollout.Progressive, rollout.Progressive, rollout.ProgressivePerGroup, rollout.ProgressivePerGroup)
	f.soak, f.deadline, f.paused, f.gated = chance(r, 3), chance(r, 3), chance(r, 8), chance(r, 5)
}

func (f fleet) spoil(r *rand.Rand) spec {
	f.sites[r.IntN(len(f.sites))].present = false
	f.slip, f.flaw = "", oneOf(r, "both", "neither", "strategy", "selector")
	if f.flavour != selectedPools && chance(r, 2) {
		// Only one pool is at fault, so the others are still served.
		f.flaw, f.sites[0] = "patch", site{present: true}
	}
	return f
}

// release also has pods try the revision, since till then a rollout keeps the one before to go back to.
func (f fleet) release() spec {
	if f = f.reachable(); f.strategy != "" && f.spread == 0 {
		f.replicas = max(f.replicas, 1)
	}
	return f
}

func (f fleet) reachable() fleet {
	f.program = f.program.release()
	f.flaw, f.slip, f.paused, f.gated = "", "", false, false
	f.sites[0].present = f.sites[0].present || f.picksNone() || f.spread > 0 && !anyPresent(f.sites[:])
	if f.strategy == rollout.ProgressivePerGroup { // the canary needs pods, and the template's image
		f.sites[0].image = ""
		if f.sites[0].present, f.replicas = true, max(f.replicas, 1); f.spread > 0 {
			f.spread = 4
		}
	}
	return f
}

func (f fleet) traits() traits {
	t := traits{invalid: f.flaw != "", stalls: f.image == "bad", adopts: true, frozen: f.picksNone() || f.slip == shortList}
	for _, s := range f.sites {
		if f.flavour != listedPools {
			t.elsewhere += fmt.Sprint(s.present, s.ignored, s.tainted)
		}
	}
	return t
}

func (f fleet) String() string {
	type fields fleet
	return brief(fields(f))
}

const restartKey = "kubectl.kubernetes.io/restartedAt"

func (f fleet) meddle(r *rand.Rand) act {
	merging := func(name, patch string) act {
		return onOne(r, name, workloads, patching(types.StrategicMergePatchType, patch))
	}
	loss := onOne(r, "delete a workload", workloads, remove)
	// A pool that the list lacks is known only by its workload, which a cache may go on showing.
	loss.contested = f.slip == shortList
	// Losing a pool that is held back is what tests the records of a rollout.
	if f.strategy != "" && (f.gated || f.paused) && !chance(r, 4) {
		return loss
	}
	return oneOf(r, loss, loss,
		onOne(r, "mark a workload", workloads, mark),
		onOne(r, "drain a pod", pods, remove),
		merging("edit an image", `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:debug"}]}}}}`),
		merging("restart a workload", `{"spec":{"template":{"metadata":{"annotations":{"`+restartKey+`":"noon","`+theirs+`why":"test"}}}}}`),
		merging("scale a workload", `{"spec":{"replicas":2}}`),
		intrusion(r, "take a workload's name", workloads),
	)
}

// A build is what a pool's pods are made from.
type build struct {
	program
	tolerant, stateful bool
}

func (f fleet) buildFor(s site) build {
	f.image = cmp.Or(s.image, f.image)
	return build{f.program, s.tainted && f.flavour != tweakedPools, f.stateful}
}

func appLabels() map[string]string { return map[string]string{"app": ownerName} }

func appSelector() *metav1.LabelSelector { return &metav1.LabelSelector{MatchLabels: appLabels()} }
