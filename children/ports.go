package children

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// keepPorts keeps a Service's target port until pods listen on the new one.
func (t targets) keepPorts(w *wanted, live *member) *wanted {
	from, to := selectorOf(kinds.Service, live.content), selectorOf(kinds.Service, w.content)
	if from == nil || to == nil {
		return w
	}
	content, stored := runtime.DeepCopyJSON(w.content), portsOf(live.content)
	for _, port := range portsOf(content) {
		old := formerPort(port, stored)
		if old == nil || targetOf(old) == targetOf(port) {
			continue
		}
		if awaited := t.awaitedListener(portMove{from, to, old, port}, isEarly(w), w.id.key.Namespace); awaited != nil {
			port["targetPort"] = cmp.Or(old["targetPort"], old["port"])
			w = w.keeping(content, "a target port until %s has pods for the new one", awaited.id)
		}
	}
	return w
}

// formerPort returns the stored port of the same number, or else of the same name.
func formerPort(port map[string]any, stored []map[string]any) map[string]any {
	for _, key := range []string{"port", "name"} {
		for _, old := range stored {
			if fmt.Sprint(old[key]) == fmt.Sprint(port[key]) && protocolOf(old) == protocolOf(port) {
				return old
			}
		}
	}
	return nil
}

func protocolOf(port map[string]any) string { return cmp.Or(textAt(port, "protocol"), "TCP") }

func portsOf(service map[string]any) []map[string]any { return mapsAt(service, "spec", "ports") }

// isCalled reports whether a route's name or number for a port means this one.
func isCalled(port map[string]any, called string) bool {
	return called != "" && (textAt(port, "name") == called || fmt.Sprint(port["port"]) == called)
}

func portCalled(ports []map[string]any, called string) map[string]any {
	if i := slices.IndexFunc(ports, func(port map[string]any) bool { return isCalled(port, called) }); i >= 0 {
		return ports[i]
	}
	return nil
}

func targetOf(port map[string]any) string {
	if target := fmt.Sprint(port["targetPort"]); port["targetPort"] != nil && target != "0" && target != "" {
		return target
	}
	return fmt.Sprint(port["port"])
}
