package instanceset

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/gate"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// writes are the steps of a pass.
type writes struct {
	steps []reconcilekit.Step
	flags
	// made holds the intents that the steps carry out.
	made  []intent
	notes notes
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
	// successions are the pods that must be possible for the plan to be safe.
	successions []succession
}

// stepWriter turns intents into steps. It decides nothing.
type stepWriter struct {
	*scope
	policy    *policy
	inv       *inventory
	allowance child.Allowance
	writes
}

// writeSteps writes the revisions first, since they record what is done to the pods.
func (s *scope) writeSteps(p *policy, inv *inventory, t targets, v verdict, maxCreates int) (writes, error) {
	w := &stepWriter{scope: s, policy: p, inv: inv, allowance: child.Allowance{Limit: maxCreates}}
	storable := min(inv.unstored, maxCreates)
	w.allowance.Take(storable)
	intents := map[*member]intent{}
	for _, in := range v.allowed {
		// After one that does not fit, no update may overtake it.
		creates := len(in.newPVCs) + count(in.action == createPod)
		if w.allowance.Exceeded && (creates > 0 || in.cause == gate.Update) || !w.allowance.Take(creates) {
			continue
		}
		if intents[in.member] = in; in.onPod() {
			w.made = append(w.made, in)
		}
	}
	stored, err := w.writeRevisions(w.usage(t, intents), storable)
	write := func(in intent) {
		if err == nil {
			err = w.writeInstance(in, stored, v.blocked.Has(in.member))
		}
	}
	for _, in := range w.made {
		write(in)
	}
	for _, m := range inv.members {
		if in := intents[m]; !in.onPod() {
			in.member = m
			write(in)
		}
	}
	if w.allowance.Exceeded || storable < inv.unstored {
		w.notes.add(aboutPlan, ReasonScaling, "a pass creates at most %d objects, and the rest follow", maxCreates).recheck = pass.Soon
	}
	return w.writes, err
}

func (in intent) onPod() bool {
	return in.action != 0 && in.action != release && in.action != deletePVCs
}

func (w *stepWriter) writeInstance(in intent, stored storedRevisions, blocked bool) error {
	pvcs, err := w.writePVCs(in, blocked)
	switch {
	case err != nil:
		return err
	case in.action == createPod:
		w.createPod(in, slices.Concat(pvcs.steps, stored.neededFor(w.inv.history, in.next.Hash)))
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
