package merge

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file has what the Go types of the API do not tell.

// isOpaque picks out a CRD's schema, which has no other writers and thousands of fields.
func isOpaque(n node) bool { return n.name == ".openAPIV3Schema" }

// isExact picks out the objects to which nobody may add. One more term in a selector, a
// Service's too, has it select something else.
func isExact(n node) bool {
	return isOpaque(n) || n.typ == reflect.TypeFor[metav1.LabelSelector]() ||
		n.builtIn && n.name == ".selector" && n.typ == reflect.TypeFor[map[string]string]()
}

func isPorts(n node) bool { return n.mergeKey == "port" || n.mergeKey == "containerPort" }

// isClaimTypeMeta picks out what a StatefulSet's PVC templates have in JSON and lack in protobuf.
func isClaimTypeMeta(object map[string]any, name string) bool {
	return (name == "kind" || name == "apiVersion") && object["kind"] == "PersistentVolumeClaim"
}

// takenPortNames returns the names that no other port may have. One that has such a
// name is ours, under a number that someone edited. A Service's only port needs none.
func takenPortNames(n node, ports []any) map[string]bool {
	if !isPorts(n) {
		return nil
	}
	taken := map[string]bool{}
	for _, port := range ports {
		if name := nameOf(port); port != nil && (name != "" || n.mergeKey == "port") {
			taken[name] = true
		}
	}
	return taken
}

// goesWhole reports whether an optional part, such as a probe, takes all its fields
// with it when it is no longer set. Its defaults alone would not be valid.
func goesWhole(n node) bool {
	return n.pointer && n.isStruct() && n.name != ".securityContext" && n.name != ".affinity" &&
		(n.builtIn || n.typ.PkgPath() == reflect.TypeFor[corev1.Probe]().PkgPath())
}

// alternatives are fields of which the server accepts only one.
var alternatives = [][]string{
	{"value", "valueFrom"},
	{"minAvailable", "maxUnavailable"},
	{"name", "number"},
	{"service", "resource", "url"},
	{"exec", "httpGet", "tcpSocket", "grpc", "sleep"},
	{"configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"},
}

// displaced lists the fields of merged that we do not set, and that cannot stand
// beside what the merge has just changed.
func displaced(n node, want, live, merged map[string]any) (names []string) {
	if !n.isStruct() {
		return nil
	}
	gained := func(name string) bool { return want[name] != nil && live[name] == nil }
	edited := func(name string) bool { return !same(merged[name], live[name]) }
	for name := range merged {
		if _, wanted := want[name]; wanted {
			continue
		}
		var displaces bool
		switch name {
		case "rollingUpdate", "localhostProfile":
			displaces = edited("type")
		case "policyTypes": // Left as it was defaulted, it would have the new rules ignored.
			displaces = isEmpty(merged["egress"]) != isEmpty(live["egress"])
		case "aggregationRule": // The control plane would put its rules back.
			displaces = n.builtIn && edited("rules")
		case "serviceAccount": // The server fills in serviceAccountName from this old spelling.
			displaces = edited("serviceAccountName")
		default:
			displaces = slices.ContainsFunc(alternatives, func(group []string) bool {
				return slices.Contains(group, name) && slices.ContainsFunc(group, gained)
			})
		}
		if n.typ == reflect.TypeFor[corev1.Volume]() {
			for source := range want {
				displaces = displaces || gained(source)
			}
		}
		if displaces {
			names = append(names, name)
		}
	}
	return names
}
