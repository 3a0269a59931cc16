package instanceset

import (
	"iter"
	"slices"

	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// Plan decides the next writes for a set, from what was seen and nothing else.
// It changes none of its arguments. With an error there are no steps, and the
// status is the set's own with the error in its conditions.
//
// Use it to preview and to test. To act, call [Sync], which also learns from the
// server's answers: what webhooks changed, which pods and PVC edits it refuses,
// and whether the former owner of a PVC still exists.
func Plan(set *InstanceSet, seen Observed, opts Options) (Result, error) {
	s, err := newScope(set, opts)
	var d decision
	if err == nil {
		d, err = s.plan(&seen, answers{}, limits.CreatesPerPass)
	}
	if err != nil {
		return failed(set, opts, seen.Now, err), err
	}
	return d.Result, nil
}

// decision is a Result, and what Sync must know about its steps.
type decision struct {
	Result
	flags
	notes notes
	// reads is what must be read live for the plan to be safe.
	reads reads
	// vacant yields the pods and PVCs that are missing, whether or not it is their turn.
	vacant iter.Seq[question]
	// sources and nodes name the revisions of a StatefulSet and the nodes that would improve the plan.
	sources, nodes []string
	// stoodStill says that the set has got no nearer to being ready for the whole progress deadline.
	stoodStill bool
	// judgesByData is [inventory.judgesByData].
	judgesByData bool
	// grows says that the plan adds a voter, or would if the set's disruption budget let it.
	grows bool
	// newcomers are worth asking the server about.
	newcomers []newcomer
}

// plan calls the stages in order. Each returns a value, and edits no other's.
func (s *scope) plan(seen *Observed, known answers, limit int) (decision, error) {
	policy, err := newPolicy(&s.set.Spec)
	if err != nil {
		return decision{}, err
	}
	inv, err := s.takeInventory(policy, seen, known)
	if err != nil {
		return decision{}, err
	}
	targets := chooseTargets(policy, inv)

	var proposed proposal
	var verdict verdict
	var written writes
	var forBudget notes
	var grows bool
	var newcomers []newcomer
	switch {
	case s.ownerIsGoing():
		written.notes.add(aboutReady, ReasonTerminating, "%s is being deleted", s.owner.Ref.Name)
		written.steps, err = s.releasePVCs(inv.retainedPVCs(policy))
	case s.set.Spec.Paused:
		proposed.notes.add(aboutPlan, ReasonPaused, "spec.paused is set")
		if written.notes, err = s.describePVCs(policy, inv); err == nil {
			written.steps, err = s.releasePVCs(inv.retainedPVCs(policy))
		}
	default:
		proposed = propose(policy, inv, targets, limit)
		newcomers = inv.retriedNewcomers(policy, proposed.intents)
		proposed, grows = inv.growWithinBudget(policy, proposed)
		verdict = sequence(policy, inv, askGate(policy, inv, targets, proposed, s.opts.Hold), proposed.joins)
		verdict, forBudget = inv.spendBudgetFirst(verdict)
		written, err = s.writeSteps(policy, inv, targets, verdict, limit)
	}
	if err != nil {
		return decision{}, err
	}

	silenceFirst, silenceLast := describeSilence(policy, inv)
	notes := slices.Concat(forBudget, silenceFirst, describeRestore(policy, inv), describeAdoption(inv), describeFailures(policy, inv), proposed.notes, verdict.notes, written.notes,
		describePods(policy, inv, targets, written.made, verdict.blocked), silenceLast, describeService(policy, inv))
	notes = append(notes, describeUpdates(policy, inv, targets, notes)...)
	stoodStill := inv.stoodStill(policy, ConditionInstancesReady)
	if stoodStill {
		notes.stallOnTakenNames()
	}
	return decision{
		Result: Result{Plan: notes.plan(written.steps), Status: s.status(policy, inv, targets, written.made, verdict.blocked, notes), Held: verdict.held, Due: verdict.due},
		flags:  written.flags, notes: notes, reads: inv.readsFor(written, len(verdict.due) > 0), vacant: inv.vacantNames,
		sources: inv.sourceNames(), nodes: inv.nodesOfInterest(policy, verdict.due), stoodStill: stoodStill,
		judgesByData: inv.judgesByData(policy), grows: grows, newcomers: newcomers,
	}, nil
}
