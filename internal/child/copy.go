package child

import "github.com/reconcilekit/reconcilekit"

// Copy returns a deep copy of obj.
func Copy(obj reconcilekit.Object) reconcilekit.Object {
	own, _ := obj.DeepCopyObject().(reconcilekit.Object) // it has the same type
	return own
}
