//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// refusedExamples are those that kro's builder or the API server refuses, by path, with a part of the reason.
// docs/definitions.md lists them too.
var refusedExamples = map[string]string{
	"examples/aws/ack-controller/resourcegroup.yaml":                           "without a value",
	"examples/aws/ack-controller/controllers/ec2-controller.yaml":              "without a value",
	"examples/aws/ack-controller/controllers/ecr-controller.yaml":              "without a value",
	"examples/aws/ack-controller/controllers/ecr-public-controller.yaml":       "without a value",
	"examples/aws/ack-controller/controllers/eks-controller.yaml":              "without a value",
	"examples/aws/ack-controller/controllers/s3-controller.yaml":               "without a value",
	"examples/aws/ack-controller/controllers/sqs-controller.yaml":              "without a value",
	"examples/aws/ack-controller/controllers/iam-controller.yaml":              "found no matching overload",
	"examples/aws/ingress-triangle/application.yaml":                           "applied to '(string, null)'",
	"examples/aws/llm/llm.yaml":                                                "type mismatch",
	"examples/aws/ack-eks-cluster/eks-reused.yaml":                             "unknown identifiers: [spc]",
	"examples/apigateway/vpc-lattice/rg-webservice.yaml":                       "schema not found for field gatewayClassName",
	"examples/aws/webstack/rg.yaml":                                            "schema not found for field s3bucketName",
	"examples/gcp/gemma-on-tpu/rgd.yaml":                                       "externalRef.metadata: Required value",
	"examples/aws/aws-accounts-factory/03-full-account-infrastructure.yaml":    "undefined field",
	"examples/aws/cachecluster/cachecluster.yaml":                              "undefined field",
	"examples/aws/dogsvscats-appstack/dogsvscats-rg.yaml":                      "undefined field",
	"examples/aws/eks-cluster-mgmt/charts/kro/resource-groups/eks/rg-eks.yaml": "undefined field",
}

// An example is one of kro's public definitions.
type example struct {
	Path       string
	Definition *unstructured.Unstructured
}

func (e example) kind() schema.GroupVersionKind {
	text := func(field string) string {
		value, _ := valueAt(e.Definition, "spec.schema."+field).(string)
		return value
	}
	return schema.GroupVersionKind{Group: cmp.Or(text("group"), "kro.run"), Version: text("apiVersion"), Kind: text("kind")}
}

// uses returns the kinds that the definition creates or reads.
func (e example) uses() (kinds []schema.GroupVersionKind) {
	resources, _ := valueAt(e.Definition, "spec.resources").([]any)
	for _, resource := range resources {
		for _, field := range []string{"template", "externalRef"} {
			if content, ok := resource.(map[string]any)[field].(map[string]any); ok {
				kinds = append(kinds, (&unstructured.Unstructured{Object: content}).GroupVersionKind())
			}
		}
	}
	return kinds
}

// clashes reports whether two examples cannot be in one cluster.
func (e example) clashes(other example) bool {
	return e.Definition.GetName() == other.Definition.GetName() || strings.EqualFold(e.kind().Kind, other.kind().Kind)
}

func TestKroExamples(t *testing.T) {
	text, err := os.ReadFile(kroData(t, "definitions.jsonl"))
	require.NoError(t, err)
	var all, builtIn, others []example
	generated, thirdParty := sets.New[schema.GroupKind](), sets.New[schema.GroupVersionKind]()
	for line := range bytes.Lines(text) {
		var e example
		require.NoError(t, json.Unmarshal(line, &e))
		all = append(all, e)
		generated.Insert(e.kind().GroupKind())
	}
	for _, e := range all {
		unknown := slices.DeleteFunc(e.uses(), func(kind schema.GroupVersionKind) bool { return admin.Scheme().Recognizes(kind) })
		if len(unknown) == 0 {
			builtIn = append(builtIn, e)
		} else {
			others = append(others, e)
		}
		thirdParty.Insert(slices.DeleteFunc(unknown, func(kind schema.GroupVersionKind) bool { return generated.Has(kind.GroupKind()) })...)
	}
	startUnrestricted(t, adminConfig)

	// Instances come first, since some create the very CRDs that the stand-ins are for.
	cluster := &examples{t: t}
	ran := 0
	cluster.serve(builtIn, func(round []example) {
		runInstances(t, round)
		ran += len(round)
	})
	installStandIns(t, thirdParty)
	cluster.serve(others, func([]example) {})
	t.Logf("of %d definitions, %d became Ready and %d ran an instance", len(all), cluster.ready, ran)
	assert.Equal(t, len(all)-len(refusedExamples), cluster.ready)
	cluster.remove(func(example) bool { return true })
}

// examples are those that are in the cluster.
type examples struct {
	t       *testing.T
	present []example
	ready   int
}

// serve creates the examples in rounds in which none clashes, and hands on those that are Ready.
func (x *examples) serve(pending []example, use func([]example)) {
	for len(pending) > 0 {
		var round, later, ready []example
		for _, e := range pending {
			if slices.ContainsFunc(round, e.clashes) {
				later = append(later, e)
			} else {
				round = append(round, e)
			}
		}
		x.remove(func(e example) bool { return slices.ContainsFunc(round, e.clashes) })
		round = slices.DeleteFunc(round, func(e example) bool { return !x.create(e) })
		awaitFirstPasses(x.t, round)
		for _, e := range round {
			if reason, refused := refusedExamples[e.Path]; refused {
				eventually(x.t, func(c *assert.CollectT) {
					accepted := reread(c, e.Definition, rgdconditions.GraphAccepted)
					assert.Equal(c, metav1.ConditionFalse, accepted.Status, e.Path)
					assert.Contains(c, accepted.Message, reason, e.Path)
				})
				continue
			}
			awaitState(x.t, e.Definition, "Active", "")
			ready = append(ready, e)
		}
		use(ready)
		x.present, x.ready, pending = append(x.present, round...), x.ready+len(ready), later
	}
}

// awaitFirstPasses follows the operator's one worker through the round, so that no single
// wait has to cover the building of every definition.
func awaitFirstPasses(t *testing.T, round []example) {
	for _, e := range round {
		eventually(t, func(c *assert.CollectT) { reread(c, e.Definition, rgdconditions.GraphAccepted) })
	}
}

// create reports whether the API server took the definition.
func (x *examples) create(e example) bool {
	err := admin.Create(x.t.Context(), e.Definition)
	if reason, refused := refusedExamples[e.Path]; err != nil && refused {
		assert.ErrorContains(x.t, err, reason, e.Path)
		return false
	}
	require.NoError(x.t, err, e.Path)
	return true
}

func (x *examples) remove(which func(example) bool) {
	var doomed []*unstructured.Unstructured
	x.present = slices.DeleteFunc(x.present, func(e example) bool {
		if which(e) {
			doomed = append(doomed, e.Definition)
		}
		return which(e)
	})
	deleteAndAwait(x.t, doomed...)
}

// installStandIns installs a CRD for each kind that takes any spec and any status.
func installStandIns(t *testing.T, kinds sets.Set[schema.GroupVersionKind]) {
	anything := apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	root := anything
	root.Properties = map[string]apiextensionsv1.JSONSchemaProps{
		"apiVersion": {Type: "string"}, "kind": {Type: "string"}, "metadata": {Type: "object"}, "spec": anything, "status": anything,
	}
	crds := crdSet{}
	for kind := range kinds {
		plural := strings.ToLower(kind.Kind) + "s"
		name := plural + "." + kind.Group
		if crds[name] == nil {
			crds[name] = &apiextensionsv1.CustomResourceDefinition{
				ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved, a stand-in"}},
				Spec: apiextensionsv1.CustomResourceDefinitionSpec{
					Group: kind.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural},
				},
			}
		}
		spec := &crds[name].Spec
		spec.Versions = append(spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: kind.Version, Served: true, Storage: len(spec.Versions) == 0, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
		})
	}
	for _, name := range slices.Sorted(maps.Keys(crds)) {
		require.NoError(t, admin.Create(t.Context(), crds[name]))
	}
}

// runInstances has one instance of each example become ACTIVE, with objects, and go again.
func runInstances(t *testing.T, round []example) {
	var all []*unstructured.Unstructured
	for _, e := range round {
		namespace := newNamespace(t)
		instance := objectNamed(e.kind().GroupVersion().String(), e.kind().Kind, namespace, "demo")
		declared, _ := valueAt(e.Definition, "spec.schema.spec").(map[string]any)
		spec := map[string]any{}
		for field, declaration := range declared {
			switch {
			case field == "namespace", field == "tenantId" && !slices.Contains(e.uses(), schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}):
				spec[field] = namespace
			case declaration == "string":
				spec[field] = "demo"
			}
		}
		if instance.Object["spec"] = spec; e.kind().Kind == "CoreDNSDeployment" { // its default address is outside this cluster's range
			require.NoError(t, unstructured.SetNestedField(spec, "10.0.0.10", "values", "service", "clusterIP"))
			require.NoError(t, unstructured.SetNestedStringSlice(spec, []string{"10.0.0.10"}, "values", "service", "clusterIPs"))
		}
		all = append(all, createSoon(t, instance))
	}
	for _, instance := range all {
		eventually(t, func(c *assert.CollectT) {
			completeJobs(c, instance.GetNamespace())
			assert.Equal(c, metav1.ConditionTrue, reread(c, instance, rgdconditions.Ready).Status, "%s: %v", instance.GetKind(), instance.Object["status"])
		})
		assert.Equal(t, "ACTIVE", valueAt(instance, "status.state"), instance.GetKind())
		assert.Contains(t, instance.GetAnnotations()["reconcilekit.io/children"], "v1/", "%s has no objects", instance.GetKind())
	}
	deleteAndAwait(t, all...)
}

// completeJobs stands in for the Job controller and for pods that end.
func completeJobs(t require.TestingT, namespace string) {
	var jobs batchv1.JobList
	require.NoError(t, admin.List(context.Background(), &jobs, client.InNamespace(namespace)))
	for _, job := range jobs.Items {
		if now := metav1.Now(); job.Status.CompletionTime == nil {
			job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
				{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
			}}
			require.NoError(t, admin.Status().Update(context.Background(), &job))
		}
	}
}
