package child

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Annotate sets an annotation, or removes it if the value is empty.
func Annotate(obj metav1.Object, key, value string) {
	annotations := obj.GetAnnotations()
	switch {
	case value == "":
		delete(annotations, key)
	case annotations == nil:
		annotations = map[string]string{key: value}
	default:
		annotations[key] = value
	}
	obj.SetAnnotations(annotations)
}
