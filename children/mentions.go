package children

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// Where a spec names other objects. eachSource finds only what is certain, since its caller may
// rewrite the name. eachReference finds all that is possible, in any kind, to decide what has to wait.

// nameFields are the places in a pod that name a source: by the key of an object, the kind and the key of the name.
var nameFields = map[string]struct {
	kind schema.GroupKind
	keys []string
}{
	"configMap": {kinds.ConfigMap, []string{"name"}}, "configMapRef": {kinds.ConfigMap, []string{"name"}}, "configMapKeyRef": {kinds.ConfigMap, []string{"name"}},
	"secret": {kinds.Secret, []string{"name", "secretName"}}, "secretRef": {kinds.Secret, []string{"name"}}, "secretKeyRef": {kinds.Secret, []string{"name"}},
	"imagePullSecrets": {kinds.Secret, []string{"name"}}, "nodePublishSecretRef": {kinds.Secret, []string{"name"}}, "azureFile": {kinds.Secret, []string{"secretName"}},
}

// eachSource finds the sources that a Job's pods read, each with the object and the key that name it.
func eachSource(job id, content map[string]any, found func(src id, in map[string]any, key string)) {
	pod, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "template", "spec")
	eachSourceIn(pod, job.key.Namespace, found)
}

// eachSourceIn is that for any part of a pod's spec.
func eachSourceIn(part any, namespace string, found func(src id, in map[string]any, key string)) {
	var walk func(value any, under string)
	walk = func(value any, under string) {
		switch value := value.(type) {
		case []any:
			for _, element := range value {
				walk(element, under)
			}
		case map[string]any:
			for key, element := range value {
				if name, ok := element.(string); ok && slices.Contains(nameFields[under].keys, key) {
					found(id{nameFields[under].kind, types.NamespacedName{Namespace: namespace, Name: name}}, value, key)
				}
				walk(element, key)
			}
		}
	}
	walk(part, "")
}

func reads(job id, content map[string]any, src id) (does bool) {
	eachSource(job, content, func(named id, _ map[string]any, _ string) { does = does || named == src })
	return does
}

// eachReference finds the texts that may name a ConfigMap or a Secret, each with the nearest key that speaks of one.
func eachReference(value any, under string, anyKey bool, found func(key, name string)) {
	eachReferenceTo([]string{"secret", "configmap"}, value, under, anyKey, found)
}

// eachReferenceTo is that for the keys that have one of the words.
func eachReferenceTo(words []string, value any, under string, anyKey bool, found func(key, name string)) {
	switch value := value.(type) {
	case string:
		if under != "" || anyKey {
			found(under, value)
		}
	case []any:
		for _, element := range value {
			eachReferenceTo(words, element, under, anyKey, found)
		}
	case map[string]any:
		for key, element := range value {
			if key = strings.ToLower(key); !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(key, word) }) {
				key = under
			}
			eachReferenceTo(words, element, key, anyKey, found)
		}
	}
}
