package instanceset

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// newcomer is what an instance that has yet to start needs: all of the PVCs, and one of the pods.
type newcomer struct{ pvcs, pods []reconcilekit.Object }

// retriedNewcomers samples the new instances whose turn it is, if each has been tried in vain before.
// It takes the first of each template, and another that changes by the minute.
func (inv *inventory) retriedNewcomers(p *policy, intents []intent) (sample []newcomer) {
	if !inv.answers.canDryRun {
		return nil
	}
	var templates []*group
	members, ways := map[*group][]*member{}, map[*member][]intent{}
	for _, in := range intents {
		if in.action != createPod || !in.unstarted {
			continue
		}
		if !in.waited {
			return nil
		}
		if members[in.template] == nil {
			templates = append(templates, in.template)
		}
		if ways[in.member] = append(ways[in.member], in); len(ways[in.member]) == 1 {
			members[in.template] = append(members[in.template], in.member)
		}
	}
	for _, g := range templates {
		for _, m := range slices.Compact([]*member{members[g][0], slices.Collect(inTurn(members[g], 1, inv.now))[0]}) {
			for _, in := range ways[m] {
				sample = append(sample, inv.scope.newcomer(p, in))
			}
		}
	}
	return sample
}

func (s *scope) newcomer(p *policy, in intent) newcomer {
	var n newcomer
	for _, t := range in.newPVCs {
		n.pvcs = append(n.pvcs, s.newPVC(p, in.member, t))
	}
	for _, b := range []*history.Blueprint{in.next, in.fallback, in.lastResort} {
		if b != nil {
			n.pods = append(n.pods, s.newPod(in.member, b))
		}
	}
	return n
}

// tryNewcomers reports whether the server refuses all of them, which calls for a new plan. To create
// one would not do as a test: a disruption budget must count it before it may exist.
func (o *observer) tryNewcomers(ctx context.Context, sample []newcomer) (again bool) {
	if len(sample) == 0 || !o.firstTime(successor, "new instances") {
		return false
	}
	var first error
	for _, n := range sample {
		err := o.refusalOf(ctx, n)
		if err == nil {
			return false
		}
		first = cmp.Or(first, err)
	}
	o.answers.noRoom = first
	return true
}

func (o *observer) refusalOf(ctx context.Context, n newcomer) (first error) {
	for _, pvc := range n.pvcs {
		if err := o.refusalToCreate(ctx, pvc); err != nil {
			return err
		}
	}
	for _, pod := range n.pods {
		err := o.refusalToCreate(ctx, pod)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

// refusalToCreate is nil unless the server clearly refuses.
func (o *observer) refusalToCreate(ctx context.Context, obj reconcilekit.Object) error {
	if err := o.dryRun(ctx, obj); child.IsRefusal(err) {
		return fmt.Errorf("%v: %w", reconcilekit.Step{Verb: reconcilekit.Create, Object: obj}, redact.Refusal(err))
	}
	return nil
}
