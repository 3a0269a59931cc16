package children

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A backend is the field of an Ingress or a route that says where some requests go.
type backend struct {
	requests string // a hash of what tells them from the others
	holder   map[string]any
	field    string
	services []id
}

func backendsOf(route id, content map[string]any) (all []backend) {
	add := func(holder map[string]any, field string, requests ...any) {
		b, refs := backend{requests: hashOf(field, requests), holder: holder, field: field}, mapsAt(holder, field)
		if ref, ok := holder[field].(map[string]any); ok {
			refs = append(refs, ref)
		}
		for _, ref := range refs {
			name, namespace := cmp.Or(textAt(ref, "service", "name"), textAt(ref, "name")), cmp.Or(textAt(ref, "namespace"), route.key.Namespace)
			if name != "" && cmp.Or(textAt(ref, "kind"), kinds.Service.Kind) == kinds.Service.Kind {
				b.services = append(b.services, id{kinds.Service, types.NamespacedName{Namespace: namespace, Name: name}})
			}
		}
		if b.services != nil {
			all = append(all, b)
		}
	}
	spec, _ := content["spec"].(map[string]any)
	add(spec, "defaultBackend")
	add(spec, "to")
	for _, rule := range mapsAt(spec, "rules") {
		var paths []string
		for _, match := range mapsAt(rule, "matches") {
			if path := textAt(match, "path", "value"); path != "" && path != "/" { // which is the server's default
				paths = append(paths, path)
			}
		}
		add(rule, "backendRefs", paths)
		for _, path := range mapsAt(rule, "http", "paths") {
			add(path, "backend", textAt(rule, "host"), textAt(path, "path"))
		}
	}
	return all
}

// keepBackends is for an Ingress or a route.
func (t targets) keepBackends(w *wanted, live *member) *wanted {
	content, stored, unpaired := runtime.DeepCopyJSON(w.content), map[string][]backend{}, map[string]int{}
	for _, b := range backendsOf(w.id, live.content) {
		stored[b.requests] = append(stored[b.requests], b)
	}
	backends := backendsOf(w.id, content)
	for _, b := range backends {
		unpaired[b.requests]++
	}
	var awaited *wanted
	for _, b := range backends {
		// Rules that differ only in other ways are paired by their order, unless one was added or removed.
		alike, left := stored[b.requests], unpaired[b.requests]
		if len(alike) != left {
			continue
		}
		old := alike[0]
		stored[b.requests], unpaired[b.requests] = alike[1:], left-1
		if next := t.awaitedBackend(old.services, b.services); next != nil {
			b.holder[b.field], awaited = old.holder[old.field], cmp.Or(awaited, next)
		}
	}
	if awaited == nil {
		return w
	}
	return w.keeping(content, "a backend until %s can take its requests", awaited.id)
}

// awaitedBackend returns what keeps a new Service from taking over from one that works.
func (t targets) awaitedBackend(from, to []id) *wanted {
	for _, old := range from {
		if slices.Contains(to, old) {
			continue
		}
		if i := slices.IndexFunc(to, func(named id) bool { return t.isUnread(old, named) }); i >= 0 {
			return t.wanted[to[i]]
		}
		m := t.stored(old)
		if m == nil || t.isDown(m) {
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
				if rolling := t.awaitedPods(m, live); rolling != nil {
					return rolling
				}
			}
		}
	}
	return nil
}

// isDown reports whether a Service is known to have no pods.
func (t targets) isDown(service *member) bool {
	idle := t.withoutPods(service.id, service.content)
	return idle != nil && !idle.denied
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

// awaitedPods is awaitedBy for two Services that lead to different pods or ports.
func (t targets) awaitedPods(old, next *member) *wanted {
	from, to := selectorOf(kinds.Service, old.content), selectorOf(kinds.Service, next.content)
	if from == nil || to == nil || old.id.key.Namespace != next.id.key.Namespace {
		return nil
	}
	var awaited *wanted
	workloads, oldPorts := t.workloads()[next.id.key.Namespace], mapsAt(old.content, "spec", "ports")
	if from.String() != to.String() {
		awaited = awaitedBy(selecting(from), selecting(to), false, workloads)
	}
	for _, port := range mapsAt(next.content, "spec", "ports") {
		if was := formerPort(port, oldPorts); was != nil && targetOf(was) != targetOf(port) {
			awaited = cmp.Or(awaited, awaitedBy(declaring(selecting(from), was), declaring(selecting(to), port), false, workloads))
		}
	}
	return awaited
}
