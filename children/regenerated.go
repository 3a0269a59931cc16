package children

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
)

// regenerated warns of each generated Secret that is created although stored pods already name
// it. Nothing tells a loss from a rotation, so the Secret is created either way.
func regenerated(list []*wanted, inv inventory, writes []write) (warnings []reconcilekit.Wait) {
	var users map[string]id // by the Secret's namespace and name
	for _, next := range writes {
		if next.Verb != reconcilekit.Create || !next.wanted.isGenerated() {
			continue
		}
		if users == nil {
			users = secretUsers(list, inv)
		}
		if user, used := users[next.id.key.String()]; used {
			message := fmt.Sprintf("%s: it is missing although %s uses it, and gets new values: restore it if stored data needs the old ones", next.id, user)
			warnings = append(warnings, reconcilekit.Wait{Reason: ReasonCreate, Message: message, Warning: true})
		}
	}
	return warnings
}

func secretUsers(list []*wanted, inv inventory) map[string]id {
	users := map[string]id{}
	for _, w := range list {
		if m := inv[w.id]; m != nil && m.tie == ours {
			spec, _, _ := unstructured.NestedFieldNoCopy(m.content, append(podTemplateOf(m.content), "spec")...)
			eachSecretName("", spec, func(name string) { users[m.id.key.Namespace+"/"+name] = m.id })
		}
	}
	return users
}

func eachSecretName(key string, value any, found func(name string)) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			eachSecretName(key, element, found)
		}
	case map[string]any:
		if key == "secret" || key == "secretRef" || key == "secretKeyRef" {
			found(textAt(value, "name") + textAt(value, "secretName")) // it has one of them
		}
		for key, field := range value {
			eachSecretName(key, field, found)
		}
	}
}
