package children

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A use is a port of a Service that a stored route leads to, and is about to leave.
type use struct {
	route id
	port  string
}

// usesOf sorts them by Service. A route that has left the list counts only while one is
// missing that may replace it, since it is not pruned while a Service keeps a port.
func (t targets) usesOf(list []*wanted) map[id][]use {
	uses, missing := map[id][]use{}, false
	add := func(route id, stored, wanted []destination) {
		for _, to := range stored {
			if !slices.Contains(wanted, to) {
				uses[to.service] = append(uses[to.service], use{route, to.port})
			}
		}
	}
	for _, w := range list {
		if familyOf(w.id.kind, w.content) != routeFamily {
			continue
		}
		switch live, wanted := t.stored(w.id), destinationsOf(w.id, w.content); {
		case t.seen.denied[w.id]:
			add(w.id, t.allPorts(wanted), wanted)
		case live == nil:
			missing = true
		case !w.CreateOnce:
			add(w.id, destinationsOf(w.id, live.content), wanted)
		}
	}
	for _, m := range unwanted(t.seen.inventory, t.wanted) {
		if missing && familyOf(m.id.kind, m.content) == routeFamily && !m.terminating() {
			add(m.id, destinationsOf(m.id, m.content), nil)
		}
	}
	return uses
}

// allPorts returns where a route that may not be read can lead, among the Services that it wants.
func (t targets) allPorts(wanted []destination) (all []destination) {
	for _, to := range wanted {
		if service := t.stored(to.service); service != nil {
			for _, port := range portsOf(service.content) {
				all = append(all, destination{to.service, fmt.Sprint(port["port"])}, destination{to.service, textAt(port, "name")})
			}
		}
	}
	return all
}

// keepOldPorts has a Service go on serving a port that is being replaced, beside the new
// one, until that has pods and the routes have moved.
func (t targets) keepOldPorts(w *wanted, live *member) *wanted {
	w = withNodePortsBack(w, portsOf(live.content))
	next, own := portsOf(merged(w, live).Object), portsOf(w.content)
	var keeping []map[string]any
	for _, old := range portsOf(live.content) {
		uses := t.uses()[w.id]
		stranded := slices.IndexFunc(uses, func(u use) bool { return isCalled(old, u.port) && portCalled(next, u.port) == nil })
		stays := slices.ContainsFunc(next, sameNumber(old))
		var awaited *wanted
		var mark string
		if !stays {
			awaited, mark = t.replacing(old, w, live)
		}
		heir := t.heirOf(old, w, live)
		switch renamed := slices.IndexFunc(own, sameNumber(old)); {
		case awaited != nil:
			w, keeping = w.keeping(w.content, "an old port until %s has pods for the new one", awaited.id), append(keeping, old)
			w.kept = append(slices.Clone(w.kept), mark)
		case stranded < 0:
		case !stays:
			if heir != nil && !t.staysDeclared(old, w) {
				old = maps.Clone(old)
				old["targetPort"] = heir["targetPort"]
				if targetOf(heir) == fmt.Sprint(heir["port"]) {
					old["targetPort"] = heir["port"]
				}
			}
			w, keeping = w.keeping(w.content, "an old port until %s has moved off it", uses[stranded].route), append(keeping, old)
		case renamed >= 0:
			content := runtime.DeepCopyJSON(w.content)
			portsOf(content)[renamed]["name"] = old["name"]
			w = w.keeping(content, "a port's name until %s has moved off it", uses[stranded].route)
		}
		if heir != nil && !stays && (awaited != nil || stranded >= 0) {
			w.kept = append(slices.Clone(w.kept), heirMark(old, heir))
		}
	}
	if keeping == nil {
		return w
	}
	return withOldPorts(w, keeping, next)
}

func heirMark(old, port map[string]any) string { return hashOf("heir", numberOf(old), numberOf(port)) }

// heirOf returns the wanted port that takes the place of old, whose pods old follows while a route is left on it.
// That is the one of its name, or else the only new one that a route wants. Once both are written, only the mark tells.
func (t targets) heirOf(old map[string]any, w *wanted, live *member) map[string]any {
	var added []map[string]any
	for _, port := range portsOf(w.content) {
		switch was := formerPort(port, portsOf(live.content)); {
		case was != nil && (sameNumber(old)(was) || slices.Contains(live.stamp.Kept, heirMark(old, was))):
			return port
		case was == nil && protocolOf(port) == protocolOf(old) && t.isRoutedTo(w.id, port):
			added = append(added, port)
		}
	}
	if len(added) != 1 {
		return nil
	}
	return added[0]
}

// isRoutedTo reports whether a route in the list wants this port of a Service.
func (t targets) isRoutedTo(service id, port map[string]any) bool {
	for _, w := range t.wanted {
		if familyOf(w.id.kind, w.content) == routeFamily &&
			slices.ContainsFunc(destinationsOf(w.id, w.content), func(to destination) bool { return to.service == service && isCalled(port, to.port) }) {
			return true
		}
	}
	return false
}

// staysDeclared reports whether the pods that a Service wants still declare the target of an old port.
func (t targets) staysDeclared(old map[string]any, w *wanted) bool {
	to := selectorOf(kinds.Service, w.content)
	return to != nil && slices.ContainsFunc(t.workloads()[w.id.key.Namespace], func(one workload) bool {
		return one.wanted != nil && declaring(selecting(to), old)(one.wanted.content)
	})
}

// replacing returns a workload that has yet to serve a port which is added as old is removed.
// Once the new port is written, only the mark tells that from a removal.
func (t targets) replacing(old map[string]any, w *wanted, live *member) (awaited *wanted, mark string) {
	from, to := selectorOf(kinds.Service, live.content), selectorOf(kinds.Service, w.content)
	if from == nil || to == nil {
		return nil, ""
	}
	for _, port := range portsOf(w.content) {
		mark = hashOf(numberOf(old), numberOf(port))
		if formerPort(port, portsOf(live.content)) != nil && !slices.Contains(live.stamp.Kept, mark) || targetOf(port) == targetOf(old) {
			continue
		}
		if awaited = t.awaitedListener(portMove{from, to, old, port}, isEarly(w), w.id.key.Namespace); awaited != nil {
			return awaited, mark
		}
	}
	return nil, ""
}

// withOldPorts adds stored ports to w. Each of several needs a name and a node port of its own, and
// the old ones give way to next, the ports that the Service would have without them.
func withOldPorts(w *wanted, stored, next []map[string]any) *wanted {
	content := runtime.DeepCopyJSON(w.content)
	own, ports := portsOf(content), []any{}
	type handover struct {
		from, to map[string]any
		nodePort any
	}
	var handovers []handover
	for _, port := range own {
		ports = append(ports, port)
	}
	for _, old := range stored {
		port := maps.Clone(old)
		delete(port, "nodePort")
		isNamesake := func(other map[string]any) bool { return textAt(other, "name") == textAt(old, "name") }
		if textAt(old, "name") == "" || slices.ContainsFunc(next, isNamesake) {
			port["name"] = formerName(old)
		}
		ports = append(ports, port)
		if old["nodePort"] == nil {
			continue
		}
		// The server would pass the node port on to a port of the same name.
		heir := slices.IndexFunc(own, func(other map[string]any) bool {
			return other["nodePort"] == old["nodePort"] || other["nodePort"] == nil && isNamesake(other)
		})
		if heir >= 0 {
			handovers = append(handovers, handover{port, own[heir], old["nodePort"]})
		}
	}
	for _, port := range own {
		port["name"] = cmp.Or(textAt(port, "name"), "port-"+numberOf(port))
	}
	held := *w
	held.content = withSpec(content, "ports", ports)
	held.fields = w.schema().Fields(held.content)
	// These are not among our fields, or they would be removed when they are no longer set.
	for _, h := range handovers {
		h.from["nodePort"], h.to["nodePort"] = int64(0), h.nodePort
	}
	return &held
}

// withNodePortsBack undoes a handover of withOldPorts when the old port is wanted again.
func withNodePortsBack(w *wanted, stored []map[string]any) *wanted {
	for i, port := range portsOf(w.content) {
		if port["nodePort"] != nil || portCalled(stored, formerName(port)) == nil {
			continue
		}
		heir := slices.IndexFunc(stored, func(other map[string]any) bool {
			return textAt(other, "name") == cmp.Or(textAt(port, "name"), "port-"+numberOf(other)) && !slices.ContainsFunc(portsOf(w.content), sameNumber(other))
		})
		if heir >= 0 && stored[heir]["nodePort"] != nil {
			restored := *w
			restored.content = runtime.DeepCopyJSON(w.content)
			portsOf(restored.content)[i]["nodePort"], w = stored[heir]["nodePort"], &restored
		}
	}
	return w
}

func formerName(port map[string]any) string { return "former-" + numberOf(port) }

// numberOf tells a Service's ports apart, and fits in a port's name.
func numberOf(port map[string]any) string {
	return fmt.Sprint(port["port"]) + "-" + strings.ToLower(protocolOf(port))
}

func sameNumber(port map[string]any) func(map[string]any) bool {
	return func(other map[string]any) bool { return numberOf(other) == numberOf(port) }
}
