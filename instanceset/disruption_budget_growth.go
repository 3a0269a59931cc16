package instanceset

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// findBudget reads the set's budget if the plan adds a voter, and reports whether there is
// one. An operator that may not read budgets cannot be keeping one.
func (o *observer) findBudget(ctx context.Context, d decision) (found bool, _ error) {
	if !d.grows || !o.firstTime(budgetName, o.set.Name) {
		return false, nil
	}
	var budget policyv1.PodDisruptionBudget
	err := o.live.Get(ctx, types.NamespacedName{Namespace: o.set.Namespace, Name: o.set.Name}, &budget)
	switch keeps := budget.Spec.MinAvailable; {
	case apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || runtime.IsNotRegisteredError(err):
	case err != nil:
		return false, fmt.Errorf("reading the PodDisruptionBudget %s: %w", o.set.Name, err)
	case keeps != nil && keeps.Type == intstr.Int && budget.Spec.Selector != nil &&
		slices.ContainsFunc(budget.Spec.Selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool { return e.Key == outsideKey }):
		o.answers.minAvailable = ptr.To(keeps.IntValue())
	}
	return o.answers.minAvailable != nil, nil
}

// isNewcomer reports whether the service does not count an instance yet, and so cannot need it.
func (inv *inventory) isNewcomer(m *member) bool {
	if inv.roster.Membership == nil {
		return !m.hasRun() || m.waited
	}
	return m.waited || m.pod == nil && m.outside && m.state == "" && !m.founder
}

// growWithinBudget puts off the newcomers for which the stored budget keeps too few pods, as
// while its update is refused. A drain could else take the quorum. grows says that it had any to judge.
func (inv *inventory) growWithinBudget(p *policy, out proposal) (_ proposal, grows bool) {
	if inv.scope.opts.Evictor == nil || !p.hasQuorum() {
		return out, false
	}
	size, kept := len(inv.wanted)-len(filter(inv.wanted, inv.isNewcomer)), inv.answers.minAvailable
	var first *member
	fits := func(in intent) bool {
		if size == 0 || !in.wanted() || !inv.isNewcomer(in.member) || in.action != createPod && in.due.Kind != Prepare {
			return true
		}
		if grows = true; kept == nil || size+1-p.canSpare(size+1) <= *kept {
			size++
			return true
		}
		first = cmp.Or(first, in.member)
		return false
	}
	out.intents, out.joins = filter(out.intents, fits), filter(out.joins, fits)
	if first != nil {
		n := note{about: aboutReady, reason: ReasonDisruptionBudget, recheck: recheckDue, message: fmt.Sprintf(
			"%s is added once the PodDisruptionBudget %s keeps %d pods", first.name, inv.scope.set.Name, size+1-p.canSpare(size+1))}
		out.notes = slices.Insert(out.notes, 0, inv.timed(p, n, ConditionInstancesReady))
	}
	return out, grows
}
