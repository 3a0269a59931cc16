// Package ownership keeps managedFields and does server-side apply for the in-memory
// cluster, by setting up apimachinery's field manager as the API server does.
package ownership

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// Manager is safe for concurrent use.
type Manager struct {
	mu      sync.Mutex
	schemas map[*unstructured.Unstructured]managedfields.TypeConverter // by stored CRD
}

// New returns a manager for one cluster.
func New() *Manager {
	return &Manager{schemas: map[*unstructured.Unstructured]managedfields.TypeConverter{}}
}

// Write is the function for [reconciletest.Client.ManageFields].
func (m *Manager) Write(w reconciletest.FieldWrite) (*unstructured.Unstructured, error) {
	kind := w.Live.GroupVersionKind()
	types, guessed, err := m.typesOf(kind, w.CRD)
	if err != nil {
		return nil, err
	}
	fields, err := fieldManager(types, w.Live, w.Subresource, w.HasStatus)
	if err != nil {
		return nil, err
	}
	known := slices.Concat(w.Live.GetManagedFields(), w.Sent.GetManagedFields())
	var result runtime.Object
	if !w.Apply {
		result, err = fields.Update(w.Live, w.Sent, w.Manager)
	} else if err = adopt(types, w); err == nil {
		if guessed {
			_, err := fields.Apply(w.Live.DeepCopy(), w.Sent.DeepCopy(), w.Manager, false)
			if path := contestedList(err, w.Sent.Object, ""); path != "" {
				return nil, fmt.Errorf("ctrltest: another manager has set the list %s, and only a CRD can say how it merges: put that of %s in the cluster", path, kind.Kind)
			}
		}
		result, err = fields.Apply(w.Live, w.Sent, w.Manager, w.Force)
	}
	if err != nil {
		return nil, err
	}
	obj := result.(*unstructured.Unstructured)
	restamp(obj, known, w.Time)
	return obj, nil
}

func fieldManager(types managedfields.TypeConverter, live *unstructured.Unstructured, subresource string, hasStatus bool) (*managedfields.FieldManager, error) {
	kind := live.GroupVersionKind()
	// Nobody owns what the server drops from a write.
	dropped := fieldpath.NewSet()
	switch {
	case subresource == "status":
		dropped.Insert(fieldpath.MakePathOrDie("spec"))
		if kind.GroupKind().String() == "Deployment.apps" {
			dropped.Insert(fieldpath.MakePathOrDie("metadata", "labels"))
		}
	case hasStatus:
		dropped.Insert(fieldpath.MakePathOrDie("status"))
	}
	filters := map[fieldpath.APIVersion]fieldpath.Filter{fieldpath.APIVersion(kind.GroupVersion().String()): fieldpath.NewExcludeSetFilter(dropped)}
	return managedfields.NewDefaultCRDFieldManager(types, anyKind{}, anyKind{}, asLive{live}, kind, kind.GroupVersion(), subresource, filters)
}

// adopt gives an owner to every field of a stored object that has none. The library would
// do it only for the part that the first apply is to, and leave the other free for the taking.
func adopt(types managedfields.TypeConverter, w reconciletest.FieldWrite) error {
	if w.Live.GetUID() == "" || len(w.Live.GetManagedFields()) > 0 {
		return nil
	}
	whole, err := fieldManager(types, w.Live, "", false)
	if err != nil {
		return err
	}
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(w.Live.GroupVersionKind())
	_, err = whole.Update(empty, w.Live, "before-first-apply")
	return err
}

// contestedList returns the path of a list in value over which an apply met a conflict, or "".
func contestedList(conflict error, value any, path string) string {
	var status apierrors.APIStatus
	if !errors.As(conflict, &status) || status.Status().Details == nil {
		return ""
	}
	var first string
	switch value := value.(type) {
	case []any:
		if slices.ContainsFunc(status.Status().Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == path }) {
			return path
		}
	case map[string]any:
		for key, field := range value {
			if found := contestedList(conflict, field, path+"."+key); found != "" && (first == "" || found < first) {
				first = found
			}
		}
	}
	return first
}

// restamp replaces the wall clock's times with the cluster's, so that a history replays.
func restamp(obj *unstructured.Unstructured, known []metav1.ManagedFieldsEntry, now metav1.Time) {
	entries := obj.GetManagedFields()
	for i, entry := range entries {
		if entry.Time != nil && !slices.ContainsFunc(known, func(old metav1.ManagedFieldsEntry) bool { return old.Time.Equal(entry.Time) }) {
			entries[i].Time = &now
		}
	}
	seconds := func(entry metav1.ManagedFieldsEntry) int64 { return cmp.Or(entry.Time, &metav1.Time{}).Unix() }
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(seconds(a), seconds(b)),
			cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Subresource, b.Subresource))
	})
	obj.SetManagedFields(entries)
}

// asLive gives the library the live object for an empty one. It asks only in order to find
// fields without an owner, and after adopt those are just the zero values of a new object.
type asLive struct{ live *unstructured.Unstructured }

func (a asLive) New(schema.GroupVersionKind) (runtime.Object, error) { return a.live.DeepCopy(), nil }

// anyKind converts and defaults unstructured objects. In this cluster versions differ in
// name only, and defaults come later. The library calls no other method of the interface.
type anyKind struct{ runtime.ObjectConvertor }

func (anyKind) Default(runtime.Object) {}

func (anyKind) ConvertToVersion(obj runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	from := obj.GetObjectKind().GroupVersionKind()
	if to, ok := target.KindForGroupVersionKinds([]schema.GroupVersionKind{from}); ok && to != from {
		obj = obj.DeepCopyObject()
		obj.GetObjectKind().SetGroupVersionKind(to)
	}
	return obj, nil
}
