package children

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
)

// A portMove is from one port of the pods to another, each given by a Service's selector and port.
type portMove struct {
	from, to  labels.Selector
	old, next map[string]any
}

// awaitedListener returns the workload whose pods have yet to listen on the new port.
func (t targets) awaitedListener(move portMove, early bool, namespace string) *wanted {
	workloads, target := t.workloads()[namespace], targetOf(move.next)
	var old, listening int
	var declared bool
	for _, one := range workloads {
		if one.live != nil && selecting(move.from)(one.live.content) {
			if old++; slices.Contains(portsOfAllPods(one.live), target) {
				listening++
			}
		}
		declared = declared || one.wanted != nil && declaring(selecting(move.to), move.next)(one.wanted.content)
	}
	switch {
	case old > 0 && listening == old:
		return nil
	case declared:
		hasOld, hasNext := declaring(selecting(move.from), move.old), declaring(selecting(move.from), move.next)
		// Pods need not declare a port to serve it.
		before := func(workload map[string]any) bool {
			return hasOld(workload) || selecting(move.from)(workload) && !hasNext(workload)
		}
		return t.awaitedBy(before, declaring(selecting(move.to), move.next), early, workloads)
	}
	return t.awaitedRestart(move, early, workloads)
}

// awaitedRestart is for a port that no pod declares. While new pods are on their way, in whichever
// edit they were asked for, it is taken to be theirs. With none, there is nothing to wait for.
func (t targets) awaitedRestart(move portMove, early bool, workloads []workload) *wanted {
	var serving []*member
	for _, one := range workloads {
		if one.live != nil && selecting(move.from)(one.live.content) && t.served.by(one.live, one.serves()) {
			serving = append(serving, one.live)
		}
	}
	for _, one := range workloads {
		if serving == nil || one.wanted == nil || !selecting(move.to)(one.wanted.content) {
			continue
		}
		mark := hashOf("port", targetOf(move.next), one.wanted.id.text())
		if t.restarts(one) || !early && !one.isHealthy() && (slices.Contains(t.served.stored, mark) || isArriving(one, serving)) {
			t.served.marks[mark] = true
			return one.wanted
		}
	}
	return nil
}

// isArriving reports whether the pods of a stored workload have yet to take over from any of those that serve.
func isArriving(one workload, serving []*member) bool {
	return !health.RolledOut(one.live.id.kind, one.live.kind.BuiltIn, one.live.content) ||
		!slices.ContainsFunc(serving, func(m *member) bool { return m.id == one.live.id })
}

// restarts reports whether a workload has a pod template yet to be written, if only for its digest.
func (t targets) restarts(one workload) bool {
	w := one.wanted
	if one.live == nil || w.CreateOnce {
		return one.live == nil
	}
	parts, missing := w.partsFrom(func(src *wanted) map[string]any {
		switch m := t.stored(src.id); {
		case m == nil:
			return nil
		case src.CreateOnce:
			return m.content
		default:
			return merged(src, m).Object
		}
	})
	if missing != nil {
		return true
	}
	if len(parts) > 0 {
		w = w.withDigest(w.unspent(parts.digest(), one.live))
	}
	return slices.ContainsFunc(merged(w, one.live).Changed, func(path string) bool { return strings.HasPrefix(path, "spec.template") })
}

// declaring narrows a test to the pods that declare the target of a Service's port.
func declaring(selected podTest, port map[string]any) podTest {
	return func(workload map[string]any) bool {
		return selected(workload) && slices.Contains(declaredBy(workload), targetOf(port))
	}
}

// declaredBy returns the names and numbers of the ports in a workload's template.
func declaredBy(workload map[string]any) (ports []string) {
	for _, list := range []string{"containers", "initContainers"} {
		for _, container := range mapsAt(workload, append(podTemplateOf(workload), "spec", list)...) {
			for _, port := range mapsAt(container, "ports") {
				if ports = append(ports, fmt.Sprint(port["containerPort"])); textAt(port, "name") != "" {
					ports = append(ports, textAt(port, "name"))
				}
			}
		}
	}
	return ports
}

// portsOfAllPods returns the ports that a workload's pods are known to declare, old and new alike.
func portsOfAllPods(live *member) []string {
	ports := declaredBy(live.content)
	if live.stamp.Want != "" && live.stamp.NewPorts == nil || health.RolledOut(live.id.kind, live.kind.BuiltIn, live.content) {
		return ports
	}
	return slices.DeleteFunc(ports, func(port string) bool { return live.stamp.Want == "" || slices.Contains(live.stamp.NewPorts, port) })
}

// newPorts is for the stamp of a workload that is written as next.
func newPorts(live *member, next map[string]any) []string {
	if !isWorkload(live.id.kind, next) || runsOnce(live.id) {
		return nil
	}
	common := portsOfAllPods(live)
	return slices.DeleteFunc(declaredBy(next), func(port string) bool { return slices.Contains(common, port) })
}
