package placement_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
)

func TestManifestWorkHealth(t *testing.T) {
	for _, c := range []struct {
		conditions, rule string // a condition that ends in "?" is about an earlier generation
		want             children.Health
	}{
		{"", "", children.Progressing},
		{"Applied=False", "", children.Progressing},
		{"Applied=True? Available=True?", "", children.Progressing},
		{"Applied=True Available=False", "", children.Progressing},
		{"Applied=True Available=True", "", children.Healthy},
		{"Applied=True Available=True", "Complete", children.Healthy},
		{"Applied=True Available=True", "Progressing", children.Progressing},
		{"Applied=True Available=True", "Degraded", children.Progressing},
		{"Applied=True Progressing=False?", "Progressing", children.Progressing},
		{"Applied=True Progressing=True Degraded=False", "Progressing", children.Progressing},
		{"Applied=True Progressing=True Degraded=True?", "Progressing", children.Progressing},
		{"Applied=True Progressing=True Degraded=True", "Progressing", children.Failed},
		{"Applied=True Degraded=True", "Degraded", children.Failed},
		{"Applied=True Progressing=False", "Progressing", children.Healthy},
	} {
		var conditions []any
		for word := range strings.FieldsSeq(c.conditions) {
			word, stale := strings.CutSuffix(word, "?")
			name, status, _ := strings.Cut(word, "=")
			conditions = append(conditions, map[string]any{"type": name, "status": status, "observedGeneration": map[bool]int64{true: 1, false: 2}[stale]})
		}
		w := object(workVersion, "ManifestWork", "dev", "web", map[string]any{
			"spec":   map[string]any{"manifestConfigs": []any{map[string]any{"conditionRules": []any{map[string]any{"condition": c.rule}}}}},
			"status": map[string]any{"conditions": conditions},
		})
		w.SetGeneration(2)
		got, why := placement.ManifestWorkHealth(w)
		assert.Equal(t, c.want, got, c)
		assert.Equal(t, got == children.Healthy, why == "", c)
	}
}

func workFrom(t *testing.T, manifests, configs, status string) *unstructured.Unstructured {
	var fields map[string]any
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"spec": {"workload": {"manifests": [%s]}, "manifestConfigs": [%s]}, "status": {%s}}`, manifests, configs, status), &fields))
	return object(workVersion, "ManifestWork", "", "web", fields)
}

func manifestOf(apiVersion, kind, name string) string {
	return fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"namespace": "shop", "name": %q}}`, apiVersion, kind, name)
}

func configOf(group, resource, name string, conditions ...string) string {
	for i, c := range conditions {
		conditions[i] = fmt.Sprintf(`{"condition": %q}`, c)
	}
	return fmt.Sprintf(`{"resourceIdentifier": {"group": %q, "resource": %q, "namespace": "shop", "name": %q}, "conditionRules": [%s]}`,
		group, resource, name, strings.Join(conditions, ","))
}

func TestAWorkIsGivenTheRulesThatItLacks(t *testing.T) {
	deployment := manifestOf("apps/v1", "Deployment", "a")
	for name, c := range map[string]struct {
		manifests, configs string
		ownHealth          bool
		want               []string // a "+" marks a rule that was added
	}{
		"none":                 {manifests: deployment, want: []string{"deployments a +Progressing +Degraded"}},
		"only has to exist":    {manifests: manifestOf("v1", "ConfigMap", "a") + "," + manifestOf("networking.k8s.io/v1", "Ingress", "a")},
		"two kinds, one name":  {manifests: deployment + "," + manifestOf("apps/v1", "StatefulSet", "a"), configs: configOf("apps", "deployments", "a", "Progressing"), want: []string{"deployments a Progressing", "statefulsets a +Progressing"}},
		"a config of its own":  {manifests: deployment, configs: configOf("apps", "deployments", "a", "Degraded"), want: []string{"deployments a Degraded +Progressing"}},
		"a wildcard":           {manifests: deployment, configs: configOf("apps", "deployments", "*", "Progressing"), want: []string{"deployments * Progressing"}},
		"a custom resource":    {manifests: manifestOf("mesh.example.com/v1", "Gateway", "a"), want: []string{"gateways a +Progressing +Degraded"}},
		"a health of your own": {manifests: deployment, ownHealth: true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHub(t, `"type": "All"`)
			h.render = func(string, string) ([]children.Child, error) {
				given := children.Child{Object: workFrom(t, c.manifests, c.configs, "")}
				if c.ownHealth {
					given.Health = placement.ManifestWorkHealth
				}
				return []children.Child{given}, nil
			}
			h.settle()
			assert.Equal(t, c.ownHealth, h.ready() != "True Ready")

			var got []string
			configs, _, _ := unstructured.NestedSlice(h.list(workVersion, "ManifestWork")[0].Object, "spec", "manifestConfigs")
			for _, config := range configs {
				id := config.(map[string]any)["resourceIdentifier"].(map[string]any)
				text := fmt.Sprint(id["resource"], " ", id["name"])
				for _, rule := range config.(map[string]any)["conditionRules"].([]any) {
					rule := rule.(map[string]any)
					text += fmt.Sprint(map[bool]string{true: " +", false: " "}[rule["type"] == "CEL"], rule["condition"])
				}
				got = append(got, text)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestEachManifestOfAWorkCounts(t *testing.T) {
	const done = `"conditions": [{"type": "Applied", "status": "True"}, {"type": "Progressing", "status": "False"}]`
	redis, ruled := manifestOf("example.com/v1", "Redis", "a"), configOf("example.com", "redises", "a", "Progressing")
	says := func(resource, progressing, degraded string) string {
		return fmt.Sprintf(`%s, "resourceStatus": {"manifests": [{"resourceMeta": {"group": "example.com", "kind": "Redis", "resource": %q, "name": "a"},
			"conditions": [{"type": "Progressing", "status": %q}, {"type": "Degraded", "status": %q}]}]}`, done, resource, progressing, degraded)
	}
	for name, c := range map[string]struct {
		configs, status string
		want            children.Health
		why             string
	}{
		"done":                      {ruled, says("redises", "False", "False"), children.Healthy, ""},
		"one is not":                {ruled, says("redises", "True", "False"), children.Progressing, "Redis a: Progressing is True"},
		"one has failed":            {ruled, says("redises", "True", "True"), children.Failed, "Redis a: Degraded is True"},
		"the hub dropped the rules": {"", done, children.Progressing, "no Progressing for redises.example.com a"},
		"an irregular plural":       {ruled, says("redis", "False", "False"), children.Progressing, "no Progressing for redis.example.com a"},
		"and a rule for it":         {configOf("example.com", "redis", "a", "Progressing"), says("redis", "False", "False"), children.Healthy, ""},
	} {
		got, why := placement.ManifestWorkHealth(workFrom(t, redis, c.configs, c.status))
		assert.Equal(t, c.want, got, name)
		assert.Contains(t, why, c.why, name)
	}
}
