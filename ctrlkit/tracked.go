package ctrlkit

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

// conditionTracked names in its message the parts that a later pass could leave out with
// nothing else to show it. It is a condition because every owner's CRD has room for one.
const conditionTracked = "reconcilekit.io/Tracked"

// A part is a Sync or a mark, as "kind/name". These texts are stored in clusters.
type part string

const (
	listPart  part = "children/"
	setPart   part = "instanceset/"
	poolsPart part = "pools/" // one for three planners, since their workloads share names
	markPart  part = "condition/"
)

func (p part) nameAs(kind part) (string, bool) { return strings.CutPrefix(string(p), string(kind)) }

// complaint says that a Sync was left out, and how to leave it out for good.
func (p part) complaint() string {
	const start = "the operator made no Sync for "
	if name, ok := p.nameAs(setPart); ok {
		return start + "the instance set " + name + ": to turn it off, sync it with spec.stop or zero replicas until its pods are gone"
	}
	if name, ok := p.nameAs(poolsPart); ok {
		return start + "the set of pools " + name + ": to turn it off, sync it with an empty list of pools, or have it pick none and delete its workloads"
	}
	if name, ok := p.nameAs(listPart); ok {
		return start + strings.TrimSpace("the list of children "+name) + ": to turn it off, sync it with an empty list"
	}
	return ""
}

// extent is what a Sync has in the cluster.
type extent int

const (
	unsure extent = iota // it failed before it could tell
	empty
	occupied
)

func extentOf(hasObjects bool, err error) extent {
	switch {
	case hasObjects:
		return occupied
	case err != nil:
		return unsure
	}
	return empty
}

// hasChildren reads the record that package children keeps on an owner.
func hasChildren(owner metav1.Object, list string) bool {
	record := owner.GetAnnotations()[children.Finalizer(children.Options{Name: list})]
	return record != "" && record != "{}"
}

func trackedIn(list []metav1.Condition) map[part]bool {
	parts := map[part]bool{}
	if c := meta.FindStatusCondition(list, conditionTracked); c != nil {
		for name := range strings.FieldsSeq(c.Message) {
			parts[part(name)] = true
		}
	}
	return parts
}

// leftOut says what the pass has not acted on, or returns "".
func (d draft) leftOut(found findings, before []metav1.Condition) string {
	for _, p := range d.planners {
		if !slices.ContainsFunc(found.syncs, func(s synced) bool { return s.at == p.conditions }) {
			return "the operator made no Sync for " + strings.Join(append([]string{"status"}, p.path...), ".") +
				": to turn it off, sync it with spec.stop, no pools or no objects"
		}
	}
	for _, p := range slices.Sorted(maps.Keys(trackedIn(before))) {
		if _, made := found.parts[p]; !made && p.complaint() != "" {
			return p.complaint()
		}
	}
	// The list with no name is not tracked: the owner's annotation and ChildrenReady tell of it.
	last, now := meta.FindStatusCondition(before, children.ConditionChildrenReady), meta.FindStatusCondition(found.marks, children.ConditionChildrenReady)
	if _, made := found.parts[listPart]; !made && last != nil && (hasChildren(d.stored, "") || now == nil && last.Status != metav1.ConditionTrue) {
		return listPart.complaint()
	}
	if len(found.syncs)+len(found.marks) == 0 {
		return "the operator made no Sync and marked no condition"
	}
	return ""
}

// track returns the parts to remember, and the types of the conditions that have lapsed.
// Only a whole pass lets one lapse: any other may not have come as far as its mark.
func (d draft) track(found findings, before []metav1.Condition, whole bool) (parts map[part]bool, lapsed []string) {
	parts = trackedIn(before)
	for p, has := range found.parts {
		if has != unsure {
			parts[p] = has == occupied
		}
	}
	// These cannot be left out unnoticed, so most owners need no such condition.
	delete(parts, listPart)
	for _, s := range found.syncs {
		if s.name == d.stored.GetName() && slices.ContainsFunc(d.planners, func(p plannerStatus) bool { return p.conditions == s.at && !p.optional }) {
			delete(parts, s.part)
		}
	}
	for p := range parts {
		if conditionType, ok := p.nameAs(markPart); ok && whole {
			lapsed, parts[p] = append(lapsed, conditionType), false
		}
	}
	if whole {
		lapsed = append(lapsed, children.ConditionChildrenReady)
	}
	for _, c := range found.marks {
		parts[markPart+part(c.Type)] = c.Status != metav1.ConditionTrue && c.Type != children.ConditionChildrenReady
		lapsed = slices.DeleteFunc(lapsed, func(conditionType string) bool { return conditionType == c.Type })
	}
	maps.DeleteFunc(parts, func(_ part, kept bool) bool { return !kept })
	return parts, lapsed
}

// trackedMessage holds as many whole parts as fit in a condition.
func trackedMessage(parts map[part]bool) string {
	const maxMessage = 32768
	var text strings.Builder
	for _, p := range slices.Sorted(maps.Keys(parts)) {
		if text.Len()+len(p) < maxMessage {
			text.WriteString(string(p) + " ")
		}
	}
	return strings.TrimSpace(text.String())
}
