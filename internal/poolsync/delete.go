package poolsync

import (
	"cmp"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

// cause is why an object is to be deleted.
type cause struct {
	reason string
	rules  []rule
}

// A rule returns its objection to a deletion, or "". m is nil unless that is of a workload.
type rule func(g gate, m *member) string

// Every deletion has one of these causes, and waits until none of its rules objects.
var (
	poolRemoved = cause{pool.ReasonPoolRemoved, []rule{specIsValid, isNotVacant, isNoSlip, newPoolsServe, heirsServe}}
	duplicate   = cause{pool.ReasonDuplicate, []rule{specIsValid, isStateless}}
	kindChanged = cause{pool.ReasonKindChanged, []rule{specIsValid, keptIsUnwritten, keptServes}}
	stuckPod    = cause{pool.ReasonStuckPod, []rule{specIsValid, keptIsUnwritten}}
	oldRevision = cause{pool.ReasonPrune, []rule{specIsValid}}
)

// poolVacant deletes no workload, but scales one in: see [spec.drain].
var poolVacant = cause{pool.ReasonScale, []rule{specIsValid, isNoSlip, countIsOurs, scalingKeepsData}}

// A pool that seems to be gone may be the one that is misspelt.
func specIsValid(g gate, _ *member) string {
	return cmp.Or(unless(g.specIsValid, "the spec is invalid"), unless(!g.unchecked, "a later pass has yet to check the rest of the spec"))
}

// Nodes come and go with outages and autoscalers, which is no reason to delete a database.
func isNotVacant(_ gate, m *member) string { return unless(!m.vacant, "its pool only lacks Nodes") }

// A pool goes when it is known not to exist, or when a spec that shows no sign of
// a mistake leaves it out.
func isNoSlip(g gate, m *member) string {
	switch {
	case g.wantsNone:
		return ""
	case m.unlisted:
		return unless(g.listIsWhole, "nothing confirms that its pool no longer exists")
	case g.picksNone:
		return "the spec picks no pool at all"
	}
	return unless(g.unknownPool == "", fmt.Sprintf("the spec names the pool %.253q, which does not exist", g.unknownPool))
}

// A new pool may be the old one under another name.
func newPoolsServe(g gate, m *member) string {
	name := g.newPools.awaitedBy(m)
	return unless(name == "", "pool "+name+" may be taking its place, and does not serve yet")
}

// Under a spread, pods stay until others serve in their place, also through a restart.
func heirsServe(g gate, m *member) string {
	return unless(m.health.Replicas <= 0, g.awaitedHeir)
}

// Only a person can tell which of two has the data.
func isStateless(_ gate, m *member) string { return unless(!m.kind.Stateful, "it may have data") }

// If this pass writes to the workload that stays, its status is about to be out of date.
func keptIsUnwritten(g gate, _ *member) string {
	return unless(!g.writesKept, "its pool is being edited")
}

func keptServes(g gate, _ *member) string {
	return unless(g.kept != nil && g.kept.health.Available && !g.held, "its successor does not serve yet")
}

func unless(allowed bool, objection string) string {
	if allowed {
		return ""
	}
	return objection
}

// gate has the facts that the rules go by.
type gate struct {
	specIsValid          bool
	unchecked            bool   // a pool that has a workload was not rendered, so its spec may be invalid
	wantsNone, picksNone bool   // the list of pools is explicitly empty; no pool is wanted, for whatever cause
	listIsWhole          bool   // a NodePool that is not listed does not exist
	unknownPool          string // a name in the spec that matches nothing
	awaitedHeir          string // see [spec.awaitedHeir]
	newPools             *newPools
	replaced             sets.Set[string] // the [revision.Name] of each of [history.replaced]

	// These are about the pool that the object belongs to, if it is wanted.
	kept       *member // the workload that stays; nil if it is only now created
	writesKept bool
	held       bool
}

// objection returns that of the first rule that has one.
func (g gate) objection(why cause, m *member) string {
	for _, rule := range why.rules {
		if objection := rule(g, m); objection != "" {
			return objection
		}
	}
	return ""
}

// delete is the only place that proposes a deletion. obj is m's, unless m is nil.
func (g gate) delete(why cause, obj reconcilekit.Object, m *member, message string) intent {
	if obj.GetDeletionTimestamp() != nil {
		return intent{}
	}
	if objection := g.objection(why, m); objection != "" {
		return intent{objection: objection}
	}
	return intent{follows: true, Step: reconcilekit.Step{Verb: reconcilekit.Delete, Object: obj, Reason: why.reason, Message: message, Disruptive: true}}
}

// deleteRevision keeps a copy for as long as its original is there, which would count again.
func (g gate) deleteRevision(r *appsv1.ControllerRevision, message string) intent {
	if g.replaced.Has(revision.Name(r)) {
		return intent{}
	}
	return g.delete(oldRevision, r, nil, message)
}

// retireOthers deals with a pool's workloads beside the one that is kept.
func (s *spec) retireOthers(g gate, t *target) (intents []intent) {
	for _, m := range t.others {
		var in intent
		switch {
		case m == g.kept || m.terminating():
		case m.orphan: // what is not yet ours is not ours to delete
			in = s.adoptOther(m)
		case g.kept != nil && m.kind == g.kept.kind:
			in = g.delete(duplicate, m.obj, m, fmt.Sprintf("pool %s has the healthier or older %s", t.Name, g.kept))
			if in.finding = progressing(pool.ReasonRemovingDuplicate, m.String()+" is a duplicate"); m.kind.Stateful {
				in.finding = stalled(pool.ReasonDuplicate, fmt.Sprintf("%s duplicates %s: delete the one whose data you do not need", m, g.kept.obj.GetName()))
			}
		default:
			in = g.delete(kindChanged, m.obj, m, "a "+s.Template.Kind.GroupVersionKind.Kind+" has taken its place")
			in.finding = progressing(pool.ReasonChangingKind, m.String()+" goes once its successor is available")
		}
		intents = append(intents, in)
	}
	return intents
}

// freeStuck deletes the pod that a StatefulSet would otherwise wait on for ever.
func freeStuck(g gate, pods map[types.UID][]*corev1.Pod, now time.Time) []intent {
	if g.kept == nil {
		return nil
	}
	if set, ok := g.kept.obj.(*appsv1.StatefulSet); ok && mayBeStuck(set) {
		pod, recheck := StuckPod(set, pods[set.UID], now)
		if recheck > 0 {
			return []intent{{finding: finding{recheck: recheck}}}
		}
		if pod != nil {
			return []intent{g.delete(stuckPod, pod, nil, fmt.Sprintf("it is unready on an old revision, and %s would wait for it for ever", g.kept))}
		}
	}
	return nil
}
