package poolsync

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/pool"
)

// Every workload has the label [setIDKey] in its own metadata, so that a [search]
// can list it. The label is not rendered or stamped: adding it to a workload that
// lacks it changes nothing else, not even the generation.

// unlabelled returns the workloads that the set keeps and that lack its label.
func (s *spec) unlabelled(inv *inventory) (found []*member) {
	for m := range inv.members {
		if !m.orphan && !m.terminating() && m.obj.GetLabels()[setIDKey] != s.id {
			found = append(found, m)
		}
	}
	return found
}

// hardToFind returns those of the unlabelled that a search would stop finding once
// every pool had a labelled workload. They are labelled, or deleted, before any other is.
func (s *spec) hardToFind(inv *inventory) []*member {
	return slices.DeleteFunc(slices.Clone(inv.unlabelled), func(m *member) bool {
		i, wanted := s.index[m.pool]
		return wanted && inv.pools[i].current == m || s.selector.Matches(labels.Set(m.obj.GetLabels()))
	})
}

// putLabel labels a workload that is about to be written.
func (s *spec) putLabel(inv *inventory, workload reconcilekit.Object) {
	if len(inv.labelFirst) == 0 {
		workload.SetLabels(labels.Merge(workload.GetLabels(), labels.Set{setIDKey: s.id}))
	}
}

// addLabels labels the workloads that no step of the pass writes to.
func (s *spec) addLabels(inv *inventory, out *schedule) {
	members := inv.unlabelled
	if len(members) == 0 {
		return
	}
	if len(inv.labelFirst) > 0 {
		members = inv.labelFirst
	}
	written := out.objects()
	for _, m := range members {
		if out.budget.isSpent() {
			return
		}
		if !written.Has(idOf(m.obj)) {
			changed := child.Copy(m.obj)
			changed.SetLabels(labels.Merge(changed.GetLabels(), labels.Set{setIDKey: s.id}))
			out.add(noPool, nil, nil, s.patch(m.obj, changed, intent{Step: reconcilekit.Step{Reason: pool.ReasonRecord, Message: "it lacks the label by which its set lists it"}}))
		}
	}
}
