package ctrlkit

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// draft is an owner's status after the user's function, and before Ready is worked out.
// Its maps may share memory with the stored owner's, so they are copied before an edit.
type draft struct {
	stored   *unstructured.Unstructured
	version  string // newer than that of stored if the pass wrote the owner
	status   map[string]any
	planners []plannerStatus
}

func statusOf(owner map[string]any) map[string]any {
	status, _ := owner["status"].(map[string]any)
	return status
}

// encodeStatus goes through JSON text, so that numbers compare equal to the server's.
func encodeStatus(owner reconcilekit.Object) (map[string]any, error) {
	var fields struct {
		Status map[string]any `json:"status"`
	}
	data, err := json.Marshal(owner)
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the status: %w", err)
	}
	return fields.Status, nil
}

// withEdits returns stored with the fields that differ from before to after. Those that
// the Go type lacks, and the server's defaults, are thus kept and cause no write.
func withEdits(stored, before, after map[string]any) map[string]any {
	next := without(stored)
	for key := range before {
		if after[key] == nil {
			delete(next, key)
		}
	}
	for key, value := range after {
		if value != nil && (stored[key] == nil || !reflect.DeepEqual(before[key], value)) {
			next[key] = value
		}
	}
	return next
}

// isUsers is false for the fields of the status that this package or a planner fills.
func (d draft) isUsers(key string) bool {
	return key != "conditions" && key != "observedGeneration" && !slices.ContainsFunc(d.planners, func(p plannerStatus) bool { return p.fills(key) })
}

// usersEdits returns the user's fields that the pass changed.
func (d draft) usersEdits() []string {
	return slices.DeleteFunc(changed(statusOf(d.stored.Object), d.status), func(key string) bool { return !d.isUsers(key) })
}

func (d draft) onlyUsersEdits() map[string]any {
	return withFields(statusOf(d.stored.Object), d.status, d.usersEdits())
}

// undo returns the draft with these fields as they are stored.
func (d draft) undo(keys []string) draft {
	d.status = withFields(d.status, statusOf(d.stored.Object), keys)
	return d
}

func (d draft) undoAll() draft { return d.undo(changed(statusOf(d.stored.Object), d.status)) }

// plannerStatus is a field of the owner's status that a Sync fills.
type plannerStatus struct {
	path       []string // below status
	conditions *[]metav1.Condition
	optional   bool // it is behind a pointer
	goType     reflect.Type
}

func (p plannerStatus) ofPools() bool { return slices.Contains(poolTypes, p.goType) }

// fills reports whether this field of the owner's status is the planner's, or holds it.
func (p plannerStatus) fills(key string) bool {
	if len(p.path) > 0 {
		return p.path[0] == key
	}
	return slices.ContainsFunc(reflect.VisibleFields(p.goType), func(field reflect.StructField) bool { return jsonName(field) == key })
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

var (
	poolTypes    = []reflect.Type{reflect.TypeFor[adapter.YurtAppSetStatus](), reflect.TypeFor[workload.YurtAppDaemonStatus](), reflect.TypeFor[v1beta1.YurtAppSetStatus]()}
	plannerTypes = append([]reflect.Type{reflect.TypeFor[instanceset.InstanceSetStatus](), reflect.TypeFor[placement.Status]()}, poolTypes...)
)

// plannerStatuses looks through structs and pointers, and not into lists or maps.
func plannerStatuses(owner reconcilekit.Object) (found []plannerStatus) {
	var walk func(v reflect.Value, path []string, optional bool)
	walk = func(v reflect.Value, path []string, optional bool) {
		optional = optional || len(path) > 0 && v.Kind() == reflect.Pointer
		if v = reflect.Indirect(v); v.Kind() != reflect.Struct || len(path) > 0 && path[0] != "status" {
			return
		}
		if t := v.Type(); len(path) > 0 && slices.Contains(plannerTypes, t) {
			list, _ := v.FieldByName("Conditions").Addr().Interface().(*[]metav1.Condition)
			found = append(found, plannerStatus{path[1:], list, optional, t})
			return
		}
		for i := range v.NumField() {
			field := v.Type().Field(i)
			switch name := jsonName(field); {
			case !field.IsExported() || name == "-":
			case name != "":
				walk(v.Field(i), append(slices.Clone(path), name), optional)
			case field.Anonymous:
				walk(v.Field(i), path, optional)
			}
		}
	}
	walk(reflect.ValueOf(owner), nil, false)
	return found
}
