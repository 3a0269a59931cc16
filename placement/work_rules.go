package placement

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/decode"
)

// healthRules are the CEL expressions by which a cluster's agent judges one object. They
// say what package children would, if it could read the object. Rewording one changes
// every cluster's digest, and so starts a rollout.
type healthRules struct{ progressing, degraded string }

// A status leaves out a count of zero, and a custom resource may have no status at all.
func statusCount(name string) string {
	return fmt.Sprintf("(has(object.status) && has(object.status.%[1]s) ? object.status.%[1]s : 0)", name)
}

func anyCondition(test string) string {
	return "(has(object.status) && has(object.status.conditions) && object.status.conditions.exists(c, " + test + "))"
}

func conditionIsTrue(name string) string {
	return anyCondition("c.type == '" + name + "' && c.status == 'True'")
}

func anyOf(tests ...string) string { return "(" + strings.Join(tests, " || ") + ")" }

var (
	specUnseen  = statusCount("observedGeneration") + " < object.metadata.generation"
	podsAmiss   = anyOf(specUnseen, statusCount("availableReplicas")+" < object.spec.replicas", statusCount("replicas")+" > object.spec.replicas")
	rollsItself = "object.spec.updateStrategy.type != 'OnDelete'"

	builtInRules = map[string]healthRules{
		"Deployment.apps": {
			anyOf(podsAmiss, statusCount("updatedReplicas")+" < object.spec.replicas"),
			"!(" + specUnseen + ") && " + anyOf(conditionIsTrue("ReplicaFailure"), anyCondition("has(c.reason) && c.reason == 'ProgressDeadlineExceeded'")),
		},
		"ReplicaSet.apps": {podsAmiss, "!(" + specUnseen + ") && " + conditionIsTrue("ReplicaFailure")},
		"StatefulSet.apps": {progressing: anyOf(podsAmiss, rollsItself+" && "+statusCount("updatedReplicas")+" < object.spec.replicas - "+
			"(has(object.spec.updateStrategy.rollingUpdate) && has(object.spec.updateStrategy.rollingUpdate.partition) ? object.spec.updateStrategy.rollingUpdate.partition : 0)")},
		"DaemonSet.apps": {progressing: anyOf(specUnseen, statusCount("numberAvailable")+" < "+statusCount("desiredNumberScheduled"),
			rollsItself+" && "+statusCount("updatedNumberScheduled")+" < "+statusCount("desiredNumberScheduled"))},
		"Job.batch": {"!" + conditionIsTrue("Complete"), conditionIsTrue("Failed")},
		"Pod":       {"object.status.phase != 'Succeeded' && !" + conditionIsTrue("Ready"), "object.status.phase == 'Failed'"},
	}

	customUnseen = anyOf(statusCount("observedGeneration")+" != 0 && "+specUnseen,
		anyCondition("c.type == 'Ready' && has(c.observedGeneration) && c.observedGeneration < object.metadata.generation"))
	customRules = healthRules{
		anyOf(customUnseen, anyCondition("c.type == 'Ready' ? c.status != 'True' : c.type in ['Reconciling', 'Stalled'] && c.status == 'True'")),
		"!" + customUnseen + " && " + conditionIsTrue("Stalled"),
	}
)

// rulesFor returns false for a kind that has only to exist.
func rulesFor(kind schema.GroupKind) (healthRules, bool) {
	if strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io") {
		return customRules, true
	}
	rules, found := builtInRules[kind.String()]
	return rules, found
}

// resourceIdentifier names a manifest in a work's manifestConfigs.
type resourceIdentifier struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// covers allows for wildcards, which no object's name has.
func (id resourceIdentifier) covers(other resourceIdentifier) bool {
	namespace, _ := path.Match(id.Namespace, other.Namespace)
	name, _ := path.Match(id.Name, other.Name)
	return id.Group == other.Group && id.Resource == other.Resource && namespace && name
}

// identifier guesses the resource from the kind, since the hub need not serve it.
func (m *manifest) identifier() resourceIdentifier {
	plural, _ := meta.UnsafeGuessKindToResource(m.GroupVersionKind())
	if slices.ContainsFunc([]string{"ay", "ey", "oy"}, func(end string) bool { return strings.HasSuffix(m.Kind, end) }) {
		plural.Resource = strings.ToLower(m.Kind) + "s"
	}
	return resourceIdentifier{plural.Group, plural.Resource, m.Metadata.Namespace, m.Metadata.Name}
}

// withHealthRules returns the work, of the same Go type, with conditionRules for each
// manifest that has more to do than to exist and no Progressing rule of its own.
func withHealthRules(obj reconcilekit.Object) (reconcilekit.Object, error) {
	data, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	work, fault := decode.JSON[manifestWork](data, nil)
	if fault != nil {
		return nil, fault
	}
	missing := slices.DeleteFunc(work.judged(), func(m manifest) bool { return work.hasRuleFor(m.identifier(), "Progressing") })
	if len(missing) == 0 {
		return obj, nil
	}
	var content map[string]any
	if err := decode.Unmarshal(data, &content); err != nil {
		return nil, err
	}
	spec, _ := content["spec"].(map[string]any)
	configs, _ := spec["manifestConfigs"].([]any)
	for _, m := range missing {
		id := m.identifier()
		config := map[string]any{"resourceIdentifier": id}
		if i := slices.IndexFunc(work.Spec.ManifestConfigs, func(c manifestConfig) bool { return c.ResourceIdentifier == id }); i >= 0 {
			config, _ = configs[i].(map[string]any)
		} else {
			configs = append(configs, config)
		}
		rules, _ := rulesFor(m.GroupVersionKind().GroupKind())
		list, _, _ := unstructured.NestedSlice(config, "conditionRules")
		list = append(list, celRule("Progressing", rules.progressing))
		if rules.degraded != "" && !work.hasRuleFor(id, "Degraded") {
			list = append(list, celRule("Degraded", rules.degraded))
		}
		config["conditionRules"] = list
	}
	spec["manifestConfigs"] = configs
	if data, err = json.Marshal(content); err != nil {
		return nil, err
	}
	out, _ := reflect.New(reflect.TypeOf(obj).Elem()).Interface().(reconcilekit.Object)
	return out, decode.Unmarshal(data, out)
}

func celRule(condition, expression string) map[string]any {
	return map[string]any{"condition": condition, "type": "CEL", "celExpressions": []any{expression}}
}
