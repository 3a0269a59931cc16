package children

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// swapRules takes the rules of the early backends out of an Ingress or a route, in place, and gives
// it those of the late ones, which are from stored. An Ingress keeps the certificates of their hosts.
func swapRules(content, stored map[string]any, early, late []backend) {
	if len(late) == 0 {
		return
	}
	spec, _ := content["spec"].(map[string]any) // the early backends are in it
	for _, b := range early {
		if b.field == "backend" || b.field == "backendRefs" {
			clear(b.holder)
		} else {
			delete(spec, b.field)
		}
	}
	var rules []any
	for _, rule := range mapsAt(spec, "rules") {
		http, isIngress := rule["http"].(map[string]any)
		paths := slices.DeleteFunc(mapsAt(http, "paths"), func(path map[string]any) bool { return len(path) == 0 })
		if isIngress {
			http["paths"] = listOf(paths)
		}
		if len(paths) > 0 || !isIngress && len(rule) > 0 {
			rules = append(rules, rule)
		}
	}
	for _, old := range late {
		switch holder := runtime.DeepCopyJSON(old.holder); old.field {
		case "backendRefs":
			rules = append(rules, holder)
		case "backend":
			rule := map[string]any{"http": map[string]any{"paths": []any{holder}}}
			if rules = append(rules, rule); old.host != "" {
				rule["host"] = old.host
				keepCertificate(spec, stored, old.host)
			}
		default:
			spec[old.field] = holder[old.field]
		}
	}
	if spec["rules"] = rules; rules == nil {
		delete(spec, "rules")
	}
}

func keepCertificate(spec, stored map[string]any, host string) {
	covers := func(entry map[string]any) bool {
		hosts, _ := entry["hosts"].([]any)
		return slices.Contains(hosts, any(host))
	}
	own, former := mapsAt(spec, "tls"), mapsAt(stored, "spec", "tls")
	if i := slices.IndexFunc(former, covers); i >= 0 && !slices.ContainsFunc(own, covers) {
		spec["tls"] = listOf(append(own, former[i]))
	}
}

func listOf(objects []map[string]any) (list []any) {
	for _, object := range objects {
		list = append(list, object)
	}
	return list
}
