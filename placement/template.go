package placement

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/decode"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// maxTemplateBytes leaves room for the quoting that a ControllerRevision adds.
const maxTemplateBytes = 512 << 10

// Template is a value, and the function that turns it into a cluster's objects.
type Template struct {
	data   []byte // canonical JSON
	render func(cluster string, data []byte) ([]children.Child, error)
	fault  *field.Error
}

// Render returns the template whose objects for a cluster are render(cluster, value).
//
// The value is the part of your spec that is rolled out. Its JSON, of at most 512 KiB,
// is the revision, and is kept in a ControllerRevision: put no secret in it. render gets
// a copy of the value that the cluster should run, which is an earlier one for a
// cluster that waits for its turn or is rolled back. So take from it, and not from the
// owner, all that a rollback should undo.
//
// render must give the same objects for the same arguments, unless a child is
// CreateOnce. If a new version of it gives others, they are rolled out in stages too,
// but there is no way back. An object with no namespace goes into the cluster's. A
// ManifestWork with no Health of its own has [ManifestWorkHealth], and gets the
// conditionRules that this needs. An error leaves that cluster as it is, and the rollout
// does not get past it. So does an empty list for a cluster that has objects: see [Nothing].
func Render[T any](value T, render func(cluster string, value T) ([]children.Child, error)) Template {
	path := field.NewPath("template")
	if render == nil {
		return Template{}
	}
	if lost := unstoredField(reflect.TypeOf(value), sets.New[reflect.Type]()); lost != "" {
		return Template{fault: field.Invalid(path, field.OmitValueType{}, "it is stored as JSON, which would lose the field "+lost)}
	}
	data, err := json.Marshal(&value) // unlike Canonical, it notices a cycle
	if err == nil {
		data, err = revision.Canonical(&value)
	}
	switch {
	case err != nil:
		return Template{fault: field.Invalid(path, field.OmitValueType{}, err.Error())}
	case len(data) > maxTemplateBytes:
		return Template{fault: field.TooLong(path, "", maxTemplateBytes)}
	}
	return Template{data: data, render: func(cluster string, data []byte) ([]children.Child, error) {
		var own T
		if err := decode.Unmarshal(data, &own); err != nil {
			return nil, fmt.Errorf("decoding the template: %w", err)
		}
		return render(cluster, own)
	}}
}

var errNothing = errors.New("the cluster is to have no objects")

// Nothing is what a render function returns to take all of a cluster's objects away, in
// that cluster's turn:
//
//	if !release.Enabled {
//		return placement.Nothing()
//	}
func Nothing() ([]children.Child, error) { return nil, errNothing }

// unstoredField names an unexported field within t, or returns "".
func unstoredField(t reflect.Type, seen sets.Set[reflect.Type]) string {
	if t == nil || seen.Has(t) || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return ""
	}
	seen.Insert(t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return unstoredField(t.Elem(), seen)
	case reflect.Struct:
		for i := range t.NumField() {
			f := t.Field(i)
			if f.Tag.Get("json") == "-" {
				continue
			}
			if !f.IsExported() && !f.Anonymous {
				return t.String() + "." + f.Name
			}
			if lost := unstoredField(f.Type, seen); lost != "" {
				return lost
			}
		}
	}
	return ""
}
