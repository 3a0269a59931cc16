package podupdate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// identity tells tolerations apart in a map.
func identity(t corev1.Toleration) string {
	return fmt.Sprintf("%q %q %q %q %t %d", t.Key, t.Operator, t.Value, t.Effect, t.TolerationSeconds != nil, ptr.Deref(t.TolerationSeconds, 0))
}

// missing returns the tolerations of want that have lacks.
func missing(have, want []corev1.Toleration) (absent []corev1.Toleration) {
	present := sets.New[string]()
	for _, t := range have {
		present.Insert(identity(t))
	}
	for _, t := range want {
		if !present.Has(identity(t)) {
			absent = append(absent, *t.DeepCopy())
		}
	}
	return absent
}

func evicts(t corev1.Toleration) bool {
	return t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute
}

// timed returns the tolerations whose order matters. The first that matches a taint
// says how long the pod may stay, so that is those of NoExecute, if any has a limit.
func timed(list []corev1.Toleration) []corev1.Toleration {
	if !slices.ContainsFunc(list, func(t corev1.Toleration) bool { return t.TolerationSeconds != nil }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list), func(t corev1.Toleration) bool { return !evicts(t) })
}

// shadowed reports whether an added toleration would have no effect after those of
// a pod, to which admission adds some with a time limit.
func shadowed(added, have []corev1.Toleration) bool {
	if len(added) == 0 {
		return false
	}
	// An empty key matches every taint.
	keys, limited := sets.New[string](), sets.New[string]()
	for _, t := range have {
		if evicts(t) {
			if keys.Insert(t.Key); t.TolerationSeconds != nil {
				limited.Insert(t.Key)
			}
		}
	}
	return slices.ContainsFunc(missing(have, added), func(t corev1.Toleration) bool {
		rivals := limited
		if t.TolerationSeconds != nil {
			rivals = keys
		}
		return evicts(t) && (rivals.HasAny(t.Key, "") || t.Key == "" && rivals.Len() > 0)
	})
}
