package children

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A backend is the field of an Ingress or a route that says where some requests go.
type backend struct {
	requests string // a hash of what tells them from the others
	holder   map[string]any
	field    string
	host     string // of an Ingress's path
	services []id
	leadsTo  []destination
}

func (b backend) isAmong(others []backend) bool {
	return slices.ContainsFunc(others, func(other backend) bool {
		return other.requests == b.requests && slices.Equal(other.leadsTo, b.leadsTo)
	})
}

// A destination is a port of a Service, by its name or its number.
type destination struct {
	service id
	port    string
}

func portIn(ref map[string]any) string {
	port, _, _ := unstructured.NestedFieldNoCopy(ref, "service", "port")
	if named, ok := port.(map[string]any); ok {
		return cmp.Or(textAt(named, "name"), fmt.Sprint(named["number"]))
	}
	if ref["port"] == nil {
		return ""
	}
	return fmt.Sprint(ref["port"])
}

func destinationsOf(route id, content map[string]any) (all []destination) {
	for _, b := range backendsOf(route, content) {
		all = append(all, b.leadsTo...)
	}
	return all
}

func backendsOf(route id, content map[string]any) (all []backend) {
	add := func(holder map[string]any, field, host string, paths ...string) {
		b, refs := backend{requests: hashOf(field, host, paths), holder: holder, field: field, host: host}, mapsAt(holder, field)
		if ref, ok := holder[field].(map[string]any); ok {
			refs = append(refs, ref)
		}
		for _, ref := range refs {
			name, namespace := cmp.Or(textAt(ref, "service", "name"), textAt(ref, "name")), cmp.Or(textAt(ref, "namespace"), route.key.Namespace)
			if name != "" && cmp.Or(textAt(ref, "kind"), kinds.Service.Kind) == kinds.Service.Kind {
				service := id{kinds.Service, types.NamespacedName{Namespace: namespace, Name: name}}
				b.services, b.leadsTo = append(b.services, service), append(b.leadsTo, destination{service, portIn(ref)})
			}
		}
		if b.services != nil {
			all = append(all, b)
		}
	}
	spec, _ := content["spec"].(map[string]any)
	add(spec, "defaultBackend", "")
	add(spec, "to", "")
	for _, rule := range mapsAt(spec, "rules") {
		var paths []string
		for _, match := range mapsAt(rule, "matches") {
			if path := textAt(match, "path", "value"); path != "" && path != "/" { // which is the server's default
				paths = append(paths, path)
			}
		}
		add(rule, "backendRefs", "", paths...)
		for _, path := range mapsAt(rule, "http", "paths") {
			add(path, "backend", textAt(rule, "host"), textAt(path, "path"))
		}
	}
	return all
}

// keepBackends is for an Ingress or a route.
func (t targets) keepBackends(w *wanted, live *member) *wanted {
	content, stored, unpaired := runtime.DeepCopyJSON(w.content), map[string][]backend{}, map[string]int{}
	former := backendsOf(w.id, live.content)
	for _, b := range former {
		stored[b.requests] = append(stored[b.requests], b)
	}
	backends := backendsOf(w.id, content)
	for _, b := range backends {
		unpaired[b.requests]++
	}
	var awaited *wanted
	var marks []string
	var added []backend
	paired := map[string]bool{}
	awaitedFor := func(old, b backend) (_ *wanted, kept any) {
		mark := hashOf("backend", fmt.Sprint(old.services))
		inherited := isInherited(live, mark)
		if next := t.awaitedBackend(old.services, b.services, inherited); next != nil {
			if inherited {
				marks = append(marks, mark)
			}
			return next, old.holder[old.field]
		}
		return t.awaitedPort(old.leadsTo, b.leadsTo), t.byNumber(old)
	}
	for _, b := range backends {
		// Rules that differ only in other ways are paired by their order, unless one was added or removed.
		alike, left := stored[b.requests], unpaired[b.requests]
		if len(alike) != left {
			added = append(added, b)
			continue
		}
		stored[b.requests], unpaired[b.requests], paired[b.requests] = alike[1:], left-1, true
		if next, kept := awaitedFor(alike[0], b); next != nil {
			b.holder[b.field], awaited = kept, cmp.Or(awaited, next)
		}
	}
	// A rule that is added as another is removed may be that rule with a new host or path. It may
	// also be for other requests, which must not get the old backend, so the whole old rule stays.
	removed := slices.DeleteFunc(slices.Clone(former), func(old backend) bool { return paired[old.requests] || old.isAmong(added) })
	var early, late []backend
	added = slices.DeleteFunc(added, func(b backend) bool { return b.isAmong(former) })
	for _, old := range removed {
		var kept any
		for _, b := range added {
			if next, value := awaitedFor(old, b); next != nil {
				kept, early, awaited = value, append(early, b), cmp.Or(awaited, next)
			}
		}
		if kept != nil {
			old.holder = maps.Clone(old.holder)
			old.holder[old.field], late = kept, append(late, old)
		}
	}
	swapRules(content, live.content, early, late)
	if awaited == nil {
		return w
	}
	w = w.keeping(content, "a backend until %s can take its requests", awaited.id)
	w.kept = marks
	return w
}

// awaitedBackend returns what keeps a new Service from taking over from one that works.
// One that is not seen is taken to work. Unless the backend is inherited it may be a mistake, and any pod ends that wait.
func (t targets) awaitedBackend(from, to []id, inherited bool) *wanted {
	for _, old := range from {
		if slices.Contains(to, old) {
			continue
		}
		if i := slices.IndexFunc(to, func(named id) bool { return t.isUnread(old, named) }); i >= 0 {
			return t.wanted[to[i]]
		}
		m := t.stored(old)
		if m != nil && t.isDown(m) {
			continue
		}
		for _, named := range to {
			switch next, live := t.wanted[named], t.stored(named); {
			case next == nil || slices.Contains(from, named):
			case live == nil:
				return next
			default:
				if idle := t.withoutPods(named, live.content); idle != nil {
					return cmp.Or(idle.wanted, next)
				}
				if rolling := t.awaitedPods(m, live); rolling != nil && (m != nil || inherited) {
					return rolling
				}
			}
		}
	}
	return nil
}

// awaitedPort returns what keeps a new port from taking over from one that works.
func (t targets) awaitedPort(from, to []destination) *wanted {
	for _, old := range from {
		for _, next := range to {
			service := t.wanted[next.service]
			if service == nil || next.port == "" || slices.Contains(to, old) || slices.Contains(from, next) {
				continue
			}
			if old.service == next.service && t.seen.denied[next.service] {
				return service
			}
			was, is := t.stored(old.service), t.stored(next.service)
			if was == nil || is == nil || t.isDown(was) || textAt(is.content, "spec", "type") == "ExternalName" {
				continue
			}
			oldPort, port := portCalled(portsOf(was.content), old.port), portCalled(portsOf(is.content), next.port)
			if oldPort == nil {
				continue
			}
			if port == nil {
				return service
			}
			if rolling := t.awaitedTarget(was, is, oldPort, port); rolling != nil {
				return rolling
			}
		}
	}
	return nil
}

// byNumber returns a stored backend with its port's number in place of the name. A Service
// cannot have one port under two names, so that is how an Ingress follows a renamed port.
func (t targets) byNumber(old backend) any {
	ref, isSingle := old.holder[old.field].(map[string]any)
	if service := t.stored(old.leadsTo[0].service); isSingle && service != nil && textAt(ref, "service", "port", "name") != "" {
		if port := portCalled(portsOf(service.content), old.leadsTo[0].port); port != nil {
			ref = runtime.DeepCopyJSON(ref)
			_ = unstructured.SetNestedField(ref, map[string]any{"number": port["port"]}, "service", "port") // it was just read there
			return ref
		}
	}
	return old.holder[old.field]
}

// isDown reports whether a Service is known to have no pods, and to have had none while a backend was kept for it.
func (t targets) isDown(service *member) bool {
	idle, selector := t.withoutPods(service.id, service.content), selectorOf(kinds.Service, service.content)
	down := idle != nil && !idle.denied
	for _, one := range t.workloads()[service.id.key.Namespace] {
		if selector != nil && one.live != nil && selecting(selector)(one.live.content) && t.served.by(one.live, one.serves()) {
			down = false
		}
	}
	return down
}

// withoutPods returns a workload that a Service is for, if none of them serves it.
func (t targets) withoutPods(service id, content map[string]any) (idle *workload) {
	selector := selectorOf(kinds.Service, content)
	if selector == nil {
		return nil
	}
	selected := selecting(selector)
	for _, one := range t.workloads()[service.key.Namespace] {
		has := one.live != nil && selected(one.live.content)
		switch {
		case has && one.serves():
			return nil
		case has || one.wanted != nil && selected(one.wanted.content):
			idle = cmp.Or(idle, &one)
		}
	}
	return idle
}

// awaitedPods is awaitedBy for two Services that lead to different pods or ports. The old one may be nil.
func (t targets) awaitedPods(old, next *member) *wanted {
	if old == nil {
		if to := selectorOf(kinds.Service, next.content); to != nil {
			return firstToServe(selecting(to), false, t.workloads()[next.id.key.Namespace])
		}
		return nil
	}
	from, to := selectorOf(kinds.Service, old.content), selectorOf(kinds.Service, next.content)
	if from == nil || to == nil || old.id.key.Namespace != next.id.key.Namespace {
		return nil
	}
	var awaited *wanted
	workloads, oldPorts := t.workloads()[next.id.key.Namespace], portsOf(old.content)
	if from.String() != to.String() {
		awaited = t.awaitedBy(selecting(from), selecting(to), false, workloads)
	}
	for _, port := range portsOf(next.content) {
		if was := formerPort(port, oldPorts); was != nil {
			awaited = cmp.Or(awaited, t.awaitedTarget(old, next, was, port))
		}
	}
	return awaited
}

// awaitedTarget is awaitedBy for two ports that lead to different ones of the pods.
func (t targets) awaitedTarget(old, next *member, oldPort, port map[string]any) *wanted {
	from, to := selectorOf(kinds.Service, old.content), selectorOf(kinds.Service, next.content)
	if from == nil || to == nil || old.id.key.Namespace != next.id.key.Namespace || targetOf(oldPort) == targetOf(port) {
		return nil
	}
	return t.awaitedListener(portMove{from, to, oldPort, port}, false, next.id.key.Namespace)
}
