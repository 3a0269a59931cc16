package instanceset

import (
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// writes are the steps of a pass.
type writes struct {
	steps []reconcilekit.Step
	flags
	// made holds the intents that the steps carry out.
	made []intent
	// revisions says what was written to those.
	revisions storedRevisions
	notes     notes
}

// flags say what Sync must know about steps, so that it need not read their reasons.
type flags struct {
	// adopts says that a step adds the owner's reference to an existing object.
	adopts bool
	// refusable holds, by index, the steps whose refusal is a wait and no error, and
	// the condition that says so.
	refusable map[int]topic
	// fallbacks holds, by index, the pod to create if a step's pod is refused.
	fallbacks map[int]*corev1.Pod
	// returns are the steps that give a pod back, and wait only for records to be written.
	returns []int
	// lastResorts holds, by the index of a step that brings an instance back on its old revision, its pod on the target.
	lastResorts map[int]*corev1.Pod
	// growths holds, by the index of a step that changes a PVC's attributes class, the
	// change of size that waits for it.
	growths map[int]reconcilekit.Step
	// successions are the pods that must be possible for the plan to be safe.
	successions []succession
}

// stepWriter turns intents into steps. It decides nothing.
type stepWriter struct {
	*scope
	policy *policy
	inv    *inventory
	room   *room
	evicts func() bool
	spares spares
	// sparing are the steps that store those.
	sparing []int
	writes
}

// writeSteps writes the revisions first, since they record what is done to the pods.
func (s *scope) writeSteps(p *policy, inv *inventory, t targets, v verdict, limit int) (writes, error) {
	w := &stepWriter{scope: s, policy: p, inv: inv, room: newRoom(limit), evicts: sync.OnceValue(func() bool { return inv.evicts(p) })}
	storable := min(inv.unstored, limit)
	w.room.creates.Take(storable)
	intents := map[*member]intent{}
	for _, in := range v.allowed {
		if !w.room.fits(in) {
			continue
		}
		if intents[in.member] = in; in.onPod() {
			w.made = append(w.made, in)
		}
	}
	trimsWait := w.trimsCanWait(t)
	stored, err := w.writeRevisions(w.usage(t, intents, trimsWait), storable, trimsWait)
	if w.revisions = stored; stored.incomplete {
		w.made, intents = nil, nil
	}
	w.spares = w.chooseSpares(t, intents)
	write := func(in intent) {
		if err == nil {
			err = w.writeInstance(in, stored, v.blocked.Has(in.member))
		}
	}
	var first sets.Set[*member] // their spares come before anything goes down
	if len(w.spares) > 0 && w.disrupts() {
		first = sets.New[*member]()
		for m := range inTurn(inv.members, w.room.share, inv.now) {
			if held, _ := m.spare(); intents[m].action == 0 && w.spares[m] != held {
				first.Insert(m)
				write(intent{member: m})
			}
		}
	}
	for _, in := range w.made {
		write(in)
		w.awaitSpares(in)
	}
	if v.nextRebuild != nil {
		w.noteSuccessor(intent{member: v.nextRebuild, cause: gate.Rebuild})
	}
	for m := range inTurn(inv.members, w.room.share, inv.now) {
		if in := intents[m]; !in.onPod() && !first.Has(m) {
			in.member = m
			write(in)
		}
	}
	if w.room.creates.Exceeded || storable < inv.unstored || v.postponed {
		w.notes.add(aboutPlan, ReasonScaling, "a pass creates at most %d objects, and the rest follow", limit).recheck = pass.Soon
	} else if w.room.changesExceeded() {
		w.notes.add(aboutPlan, ReasonScaling, "a pass changes at most %d objects, and the rest follow", limit).recheck = pass.Soon
	}
	return w.writes, err
}

// batch names the intents that the server is likely to treat alike. One that has a
// fallback is in none, since it must be tried in order to fall back.
func (in intent) batch() string {
	if in.fallback != nil {
		return ""
	}
	var revision string
	if in.next != nil && !in.next.Customized {
		revision = in.next.Hash
	}
	if in.cause == gate.RemoveUnready {
		revision = "unready" // a batch is made in one go, and no pod that serves may go with these
	}
	return strconv.Itoa(int(in.action)) + "/" + in.templateName + "/" + revision
}

func (in intent) onPod() bool {
	return in.action != 0 && in.action < release
}

func (w *stepWriter) writeInstance(in intent, stored storedRevisions, blocked bool) error {
	if in.action == markInstance {
		return w.markInstance(in)
	}
	pvcs, err := w.writePVCs(in, blocked)
	switch {
	case err != nil:
		return err
	case in.action == createPod:
		w.createPod(in, pvcs.settled, slices.Concat(pvcs.steps, stored.neededFor(w.inv.history, in.next.Hash)))
	case in.action == deletePod && in.cause == gate.Ended:
		w.deletePod(in, nil)
	case in.action == deletePod:
		w.deletePod(in, slices.Concat(pvcs.steps, stored.all))
	case in.action == editPod:
		return w.editPod(in, stored.all)
	case in.action == drainPod:
		w.drainPod(in)
	case in.action == awaitDrain:
		w.notes.add(aboutUpdates, ReasonUpdate, "%s is out of service, and is edited once its traffic has drained", in.name).recheck = podupdate.DrainLeft(in.pod, w.inv.now)
	case in.action == resizePod:
		return w.resizePod(in, stored.all)
	case in.action == awaitResize:
		w.notes.add(aboutUpdates, ReasonUpdate, "%s is being resized", in.name).recheck = in.resize.TimeLeft(in.pod, w.inv.now)
	case in.action == abandonResize:
		return w.abandonResize(in.member)
	case in.arriving():
		if !stored.incomplete && w.room.take(podMends) {
			return w.adoptPod(in.member, stored.all)
		}
	case in.live():
		return w.tendPod(in.member, pvcs.settled)
	}
	return nil
}

// add gives a step its reason, appends it and returns its index.
func (w *writes) add(step reconcilekit.Step, reason, message string) int {
	step.Reason, step.Message = reason, message
	w.steps = append(w.steps, step)
	return len(w.steps) - 1
}

func pick(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}
