package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"k8s.io/apimachinery/pkg/types"
)

// A zoned app is a fleet that heals: it overflows, rolls back, adopts, grows its PVCs and
// has a Service in each pool. The first pool is the canary, may lack room, and may adopt.
type zoned struct {
	// These stay the same throughout a plot.
	flavour                             flavour
	stateful, ordered, overflow, staged bool
	judged                              bool
	policed                             bool // admission refuses workloads with the image [banned]

	program
	own       string // the image of the second pool, in place of the app's
	third     bool   // the third pool exists
	total     int32
	room      int32 // for pods in the first pool; 0 is no limit
	size      int   // of PVCs, in GiB
	plain     plainState
	rollsBack bool
	abort     bool
	flawed    bool
}

// plainState is what there is of a workload that someone else made, with the image 1.
type plainState int

const (
	noPlain      plainState = iota // and one that was not adopted is deleted
	ignoredPlain                   // the spec does not name it
	namedPlain
)

const (
	plainName = "plain"
	// The judge fails the second pool on this setting, and cannot reach the first on this image.
	failedSetting, unreachableImage = "y", "3"
)

func firstZoned(r *rand.Rand) spec {
	z := zoned{
		flavour: flavour(r.IntN(3)), stateful: chance(r, 2), ordered: chance(r, 2), overflow: chance(r, 2), staged: !chance(r, 4),
		program: program{image: "1"}, third: chance(r, 2), total: oneOf[int32](r, 3, 4), size: 1,
		plain: oneOf(r, noPlain, noPlain, ignoredPlain, namedPlain, namedPlain),
	}
	z.judged, z.rollsBack = z.staged && chance(r, 3), z.staged && !chance(r, 4)
	if z.overflow && chance(r, 2) {
		z.room = 1
	}
	if z.plain == namedPlain && chance(r, 4) {
		z.image = "2"
	}
	return z
}

func firstPoliced(r *rand.Rand) spec {
	z := firstZoned(r).(zoned)
	z.policed = true
	return z
}

func (z zoned) edit(r *rand.Rand) spec {
	z.flawed, z.abort = false, false
	if z.policed && chance(r, 2) {
		z.image, z.total, z.third = banned, oneOf[int32](r, 3, 4, 5), z.third != chance(r, 4)
		return z
	}
	if z.plain != noPlain && (z.plain == ignoredPlain || chance(r, 5)) {
		z.plain = another(r, z.plain, ignoredPlain, namedPlain)
		return z
	}
	switch n := r.IntN(16); {
	case n < 2 && z.flavour != selectedPools:
		z.own = another(r, z.own, "", "7", "bad")
	case n < 4 && z.stateful:
		z.size = min(z.size+1, 3)
	case n < 7 && z.overflow:
		z.room = another(r, z.room, 0, 0, 1, 2)
	case n < 8:
		z.third = !z.third
	case n < 10:
		z.total = another(r, z.total, 3, 4, 5)
	case n < 12:
		z.image = another(r, z.image, "bad", "bad", "2")
	case n < 13 && z.judged:
		z.program = oneOf(r, program{z.image, failedSetting}, program{unreachableImage, z.setting})
	default:
		z.program, z.abort = z.program.edit(r), z.staged && chance(r, 4)
	}
	return z
}

func (z zoned) spoil(*rand.Rand) spec {
	z.third, z.flawed = false, true
	return z
}

func (z zoned) release() spec {
	// A new program, since one that was rolled back stays so.
	z.program, z.own = program{image: "4"}, ""
	z.room, z.size, z.plain, z.abort, z.flawed = 0, 3, noPlain, false, false
	return z
}

func (z zoned) pools() []string { return poolNames[:2+count(z.third)] }

func (z zoned) programOf(pool string) program {
	if pool == poolNames[1] {
		z.image = cmp.Or(z.own, z.image)
	}
	return z.program
}

// fails reports whether a pool cannot succeed on p.
func (z zoned) fails(pool string, p program) bool {
	return p.image == "bad" || p.image == banned || z.judged && pool == poolNames[1] && p.setting == failedSetting
}

func (z zoned) someFails() bool {
	return z.fails(poolNames[0], z.program) || z.fails(poolNames[1], z.programOf(poolNames[1]))
}

func (z zoned) unreachable() bool { return z.judged && z.image == unreachableImage }

func (z zoned) traits() traits {
	stalls := z.someFails() || z.unreachable() || z.abort || z.room > 0 || z.plain != noPlain
	t := traits{invalid: z.flawed, stalls: stalls, frozen: z.plain != noPlain, adopts: true, elsewhere: fmt.Sprint(z.room)}
	if z.flavour != listedPools {
		t.elsewhere += fmt.Sprint(z.third)
	}
	return t
}

func (z zoned) String() string {
	type fields zoned
	return brief(fields(z))
}

func (z zoned) meddle(r *rand.Rand) act {
	loss := onOne(r, "delete a workload", workloads, remove)
	loss.harmless = !z.traits().stalls // or else what is made anew may tip a rollout either way
	marking, draining := onOne(r, "mark a workload", workloads, mark), onOne(r, "drain a pod", pods, remove)
	serviceLoss := onOne(r, "delete a Service", services, remove)
	scaling := onOne(r, "scale a workload", workloads, patching(types.MergePatchType, `{"spec":{"replicas":2}}`))
	scaling.contested = z.stateful // a PVC may be made before the count is restored
	return oneOf(r, contested(loss), contested(loss), marking, draining, serviceLoss, scaling)
}
