package merge

import (
	"reflect"

	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
)

// Empty returns the fields that content lacks because they are wanted empty, and the
// objects on the way to them. Content is the trimmed JSON of source, which may be unstructured.
func (s Schema) Empty(source any, content map[string]any) Set {
	empty := Set{}
	if value := reflect.Indirect(reflect.ValueOf(source)); value.Type() == s.Type {
		findEmpty(value, content, position{node: s.root(), place: top}, empty)
	}
	for _, path := range s.accessFields(content) {
		at := top
		for _, name := range path {
			at = at.then(name)
			empty.add(at)
		}
		empty.add(at.whole())
	}
	return empty
}

// accessFields are those where leaving it out means "nobody" or "every pod", and not "no opinion".
func (s Schema) accessFields(content map[string]any) [][]string {
	switch s.Type {
	case reflect.TypeFor[rbacv1.Role](), reflect.TypeFor[rbacv1.ClusterRole]():
		if !s.isAggregated(content) {
			return [][]string{{"rules"}}
		}
	case reflect.TypeFor[rbacv1.RoleBinding](), reflect.TypeFor[rbacv1.ClusterRoleBinding]():
		return [][]string{{"subjects"}}
	case reflect.TypeFor[networkingv1.NetworkPolicy]():
		return [][]string{{"spec", "ingress"}, {"spec", "egress"}, {"spec", "podSelector"}}
	}
	return nil
}

// isAggregated picks out a ClusterRole whose rules the control plane writes.
func (s Schema) isAggregated(content map[string]any) bool {
	return s.Type == reflect.TypeFor[rbacv1.ClusterRole]() && content["aggregationRule"] != nil
}

// findEmpty adds the lists under a Go value that are empty but not nil, which omitempty hides.
func findEmpty(value reflect.Value, content any, at position, empty Set) {
	before := len(empty)
	object, _ := content.(map[string]any)
	switch value.Kind() {
	case reflect.Pointer:
		findEmpty(value.Elem(), content, at, empty)
	case reflect.Struct:
		if !jsonfield.IsObject(value.Type()) {
			return
		}
		for i := range value.NumField() {
			if value.Field(i).IsZero() {
				continue
			}
			switch name := jsonfield.Name(value.Type().Field(i)); {
			case name == "":
				findEmpty(value.Field(i), content, at, empty)
			case name == "-", at.parent == nil && (name == "metadata" || name == "status"):
			case at.typ == reflect.TypeFor[rbacv1.ClusterRole]() && name == "rules" && object[name] == nil: // accessFields decides
			default:
				findEmpty(value.Field(i), object[name], at.field(name), empty)
			}
		}
	case reflect.Map:
		for key, inner := range value.Seq2() {
			if key.Kind() == reflect.String && inner.Kind() != reflect.String {
				findEmpty(inner, object[key.String()], at.field(key.String()), empty)
			}
		}
	case reflect.Slice:
		list, _ := content.([]any)
		if content == nil && value.Len() == 0 && !value.IsNil() && isWhole(at.node) {
			empty.add(at.place.whole())
		}
		keys := indexes(list)
		if isKeyed(at.node, list) {
			keys = keysOf(at.node, list)
		}
		for i := range min(len(list), value.Len()) {
			findEmpty(value.Index(i), list[i], at.element(keys[i]), empty)
		}
	}
	if len(empty) > before {
		empty.add(at.place)
	}
}

// isWhole is the opposite of isKeyed for a list that has no element to tell by.
func isWhole(n node) bool {
	if n.typ == nil || n.typ == reflect.TypeFor[[]byte]() || n.merges {
		return false
	}
	return n.builtIn || n.element().field("name").typ == nil
}

// emptied returns what is left of a field that is, or has inside it, one that is wanted empty.
func (m *merger) emptied(live any, at position) any {
	if m.Empty.has(at.place.whole()) {
		if !isEmpty(live) && m.overrules(nil, live, at) {
			return nil
		}
	} else if object, ok := live.(map[string]any); ok {
		return m.object(nil, object, at)
	}
	return live
}
