package children

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Disposal is what [Options.Dispose] says of a child that is not in the list. The zero
// value has it pruned as usual.
type Disposal struct {
	// MayReturn says that it may still be wanted. It is left alone, and not reported.
	MayReturn bool
	// Wait, if set, says why it is not pruned yet. The children that it came after wait with it.
	Wait string
	// Release treats it as if it had [Retain]. This alone counts for an owner that is being deleted.
	Release bool
}

// disposed returns a copy of m with what the caller says of it.
func (s *scope) disposed(m *member) *member {
	if s.opts.Dispose == nil || m.terminating() {
		return m
	}
	answered, obj := *m, &unstructured.Unstructured{Object: runtime.DeepCopyJSON(m.content)}
	obj.SetGroupVersionKind(m.kind.GroupVersionKind)
	answered.disposal = s.opts.Dispose(obj)
	return &answered
}
