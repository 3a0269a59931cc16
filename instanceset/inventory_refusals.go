package instanceset

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// answers is what Sync has learnt by asking the server. Plan has none.
type answers struct {
	// goneOwners holds the recorded owners that do not exist.
	goneOwners sets.Set[string]
	// canDryRun says that each successor is tried before its pod is deleted.
	canDryRun bool
	// refused holds, by revision, the error of a pod that failed its dry run.
	refused map[string]error
	// noRoom is why the server refuses the instances that have yet to start, if it does.
	noRoom error
	// outlawed holds the revisions on which the server refuses a pod where it would take the target's.
	outlawed sets.Set[string]
	// sources are revisions of a StatefulSet.
	sources []appsv1.ControllerRevision
	// nodeErr says that a node could not be read.
	nodeErr error
	// minAvailable is that of the stored [DisruptionBudget]. It is nil if there is none, or it was not asked for.
	minAvailable *int
}

// findRefusedEdits returns the edits for which the server refused a pod after the
// old one was deleted, with the pod that was made in its place. Such an edit is
// tried again only if a dry run can tell that the next pod would not go the same way.
func (inv *inventory) findRefusedEdits() map[int64]*member {
	edits := map[int64]*member{}
	for _, m := range inv.wanted {
		if m.live() && m.outdated() && m.pod.Annotations[refusedAnnotation] == m.target &&
			(!inv.answers.canDryRun || inv.now.Before(m.pod.CreationTimestamp.Add(recheckRefused))) {
			edits[inv.history.Number(m.target)] = m
		}
	}
	return edits
}

// refusal is the obstacle to deleting a pod whose successor, on the given revision,
// the server would not take.
func (inv *inventory) refusal(m *member, hash string) note {
	n := note{about: aboutUpdates, reason: ReasonRefused, recheck: recheckRefused, warn: true}
	if err := inv.answers.refused[hash]; err != nil {
		n.err, n.stalls = fmt.Errorf("%s keeps its pod, since a new one cannot be made: %w", m.name, redact.Refusal(err)), child.IsRefusal(err)
	} else if first := inv.refusedEdits()[inv.history.Number(hash)]; first != nil && hash != m.current {
		n.stalls, n.err = true, fmt.Errorf(
			"%s keeps its pod: the server refused revision %s, and %s came back on its old one. To try again now, delete that pod", m.name, first.target, first.name)
	} else {
		return note{}
	}
	n.message = n.err.Error()
	return n
}
