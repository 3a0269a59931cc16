package contract

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func readCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"the server's field selectors": fieldSelectors,
		"the cache's indexes":          indexes,
		"paging":                       paging,
		"TypeMeta":                     typeMeta,
		"metadata alone":               metadataOnly,
		"the RESTMapper":               restMapper,
	}
}

// names returns the sorted names in a list from the test's namespace.
func (s *suite) names(from client.Reader, list client.ObjectList, opts ...client.ListOption) string {
	s.Helper()
	s.ok(from.List(s.Context(), list, append(opts, client.InNamespace(s.Namespace))...))
	var names []string
	s.ok(meta.EachListItem(list, func(obj runtime.Object) error {
		names = append(names, obj.(client.Object).GetName())
		return nil
	}))
	return strings.Join(slices.Sorted(slices.Values(names)), "")
}

func where(selector string) client.MatchingFieldsSelector {
	return client.MatchingFieldsSelector{Selector: fields.ParseSelectorOrDie(selector)}
}

func fieldSelectors(s *suite) {
	s.create(s.secret("a", "x,y", "db"), s.secret("b", "z", "db"), s.secret("c", "z", "web"))
	for selector, want := range map[string]string{
		"type=z": "bc", "type!=z": "a", `type=x\,y`: "a", "metadata.name=b": "b", "type=z,metadata.name!=b": "c", "metadata.namespace=elsewhere": "",
	} {
		assert.Equal(s, want, s.names(s.APIReader, &corev1.SecretList{}, where(selector)), selector)
	}
	assert.Equal(s, "b", s.names(s.APIReader, &corev1.SecretList{}, where("type=z"), client.MatchingLabels{"tier": "db"}))
	s.refused(metav1.StatusReasonBadRequest, s.APIReader.List(s.Context(), &corev1.SecretList{}, where("immutable=true")))

	pod := &corev1.Pod{ObjectMeta: s.meta("p"), Spec: s.deployment(0).Spec.Template.Spec}
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/wait"}}
	s.create(pod)
	assert.Equal(s, "p", s.names(s.APIReader, &corev1.PodList{}, where("status.phase=Pending,spec.nodeName=,spec.hostNetwork=false")))

	ready := s.queue("ready")
	s.create(ready, s.queue("new"))
	s.ok(s.Status().Patch(s.Context(), ready, mergePatch(`{"status":{"phase":"Ready"}}`)))
	assert.Equal(s, "ready", s.names(s.APIReader, &QueueList{}, where("status.phase=Ready")))
	s.refused(metav1.StatusReasonBadRequest, s.APIReader.List(s.Context(), &QueueList{}, where("spec.replicas=1")))
}

func indexes(s *suite) {
	ctx, list := s.Context(), &corev1.SecretList{}
	letters := func(obj client.Object) []string { return strings.Split(string(obj.(*corev1.Secret).Type), "") }
	s.ok(s.Indexer.IndexField(ctx, &corev1.Secret{}, "letter", letters))
	s.ok(s.Indexer.IndexField(ctx, &corev1.Secret{}, "tier", func(obj client.Object) []string { return []string{obj.GetLabels()["tier"]} }))
	assert.Error(s, s.Indexer.IndexField(ctx, &corev1.Secret{}, "letter", letters))
	s.create(s.secret("a", "xy", "db"), s.secret("b", "yz", "db"), s.secret("c", "z", "web"))
	s.eventually("the cache has them", func() bool { return s.names(s, list) == "abc" })

	for selector, want := range map[string]string{"letter=y": "ab", "letter=q": "", "letter=z,tier=db": "b", "letter=x,letter=y": "a"} {
		assert.Equal(s, want, s.names(s, list, where(selector)), selector)
	}
	assert.Equal(s, "c", s.names(s, list, where("letter=z"), client.MatchingLabels{"tier": "web"}))
	assert.Equal(s, "c", s.names(s, list, client.Limit(1), client.MatchingLabels{"tier": "web"}))
	assert.Len(s, s.names(s, list, client.Limit(2)), 2)
	assert.Error(s, s.List(ctx, list, client.Continue(list.Continue)))
	for _, selector := range []string{"letter!=x", "type=z", "metadata.name=a", ""} {
		assert.Error(s, s.List(ctx, list, where(selector)), selector)
	}
	assert.Empty(s, s.names(s, &corev1.NamespaceList{}), "a cluster-scoped object is in no namespace")

	// An index is of no use to a read that goes past it.
	assert.Error(s, s.List(ctx, &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}, where("letter=y")))
	s.refused(metav1.StatusReasonBadRequest, s.APIReader.List(ctx, list, where("letter=y")))
	s.refused(metav1.StatusReasonBadRequest, s.List(ctx, &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "SecretList"}}, where("letter=y")))
}

func paging(s *suite) {
	last := s.secret("e", "x", "db")
	s.create(s.secret("a", "x", "db"), s.secret("b", "x", "db"), s.secret("c", "x", "db"), s.secret("d", "x", "db"), last)
	list := &corev1.SecretList{}
	assert.Equal(s, "ab", s.names(s.APIReader, list, client.Limit(2)))
	require.NotNil(s, list.RemainingItemCount)
	assert.EqualValues(s, 3, *list.RemainingItemCount)
	s.ok(s.Delete(s.Context(), last))
	assert.Equal(s, "cd", s.names(s.APIReader, list, client.Limit(2), client.Continue(list.Continue)))
	assert.Equal(s, "e", s.names(s.APIReader, list, client.Limit(2), client.Continue(list.Continue)), "the pages are of one moment")
	assert.Empty(s, list.Continue)
	s.refused(metav1.StatusReasonBadRequest, s.APIReader.List(s.Context(), list, client.Continue("made-up")))
}

func typeMeta(s *suite) {
	for kind, obj := range map[string]client.Object{"Queue": s.queue("a"), "ConfigMap": s.configMap("a")} {
		kindIn := func() string { return obj.GetObjectKind().GroupVersionKind().Kind }
		s.create(obj)
		assert.Empty(s, kindIn(), "after a create")
		s.ok(s.get(obj))
		assert.Empty(s, kindIn(), "from the server")
		s.eventually("the cache has it", func() bool { return s.Get(s.Context(), client.ObjectKeyFromObject(obj), obj) == nil })
		assert.Equal(s, kind, kindIn(), "from the cache")
		s.ok(s.Update(s.Context(), obj))
		assert.Equal(s, kind, kindIn(), "after an update")
	}
	var queues QueueList
	require.Equal(s, "a", s.names(s, &queues))
	assert.Equal(s, "Queue", queues.Items[0].Kind)

	missing := s.queue("missing")
	s.refused(metav1.StatusReasonNotFound, s.Get(s.Context(), client.ObjectKeyFromObject(missing), missing))
	assert.Equal(s, s.queue("missing"), missing)
}

func metadataOnly(s *suite) {
	ctx, queue := s.Context(), s.queue("a")
	s.create(queue)
	partial := &metav1.PartialObjectMetadata{ObjectMeta: s.meta("a")}
	partial.SetGroupVersionKind(GroupVersion.WithKind("Queue"))
	s.ok(s.get(partial))
	assert.Equal(s, queue.UID, partial.UID)
	assert.Error(s, s.Update(ctx, partial))
	s.ok(s.Patch(ctx, partial, mergePatch(`{"metadata":{"labels":{"a":"b"}}}`)))
	assert.Equal(s, "b", partial.Labels["a"])
	s.ok(s.get(queue))
	assert.EqualValues(s, 1, queue.Spec.Replicas)

	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(GroupVersion.WithKind("QueueList"))
	assert.Equal(s, "a", s.names(s.APIReader, list, client.HasLabels{"a"}))
	s.eventually("the cache has it", func() bool { return s.names(s, list, client.HasLabels{"a"}) == "a" })
	assert.Equal(s, "Queue", list.Items[0].Kind)
	s.ok(s.Delete(ctx, partial))
	s.refused(metav1.StatusReasonNotFound, s.get(queue))
	s.create(s.queue("b"))
	s.ok(s.DeleteAllOf(ctx, partial, client.InNamespace(s.Namespace)))
	assert.Empty(s, s.names(s.APIReader, list))
}

func restMapper(s *suite) {
	for kind, want := range map[string]string{
		"Pod": "v1 pods namespace", "Endpoints": "v1 endpoints namespace", "Node": "v1 nodes root",
		"NetworkPolicy.networking.k8s.io": "v1 networkpolicies namespace", "Ingress.networking.k8s.io": "v1 ingresses namespace",
		"HorizontalPodAutoscaler.autoscaling": "v2 horizontalpodautoscalers namespace", "Event.events.k8s.io": "v1 events namespace",
		"PriorityClass.scheduling.k8s.io": "v1 priorityclasses root", "Queue." + GroupVersion.Group: "v1 queues namespace",
		"CustomResourceDefinition.apiextensions.k8s.io":               "v1 customresourcedefinitions root",
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io": "v1 validatingwebhookconfigurations root",
	} {
		mapping, err := s.RESTMapper().RESTMapping(schema.ParseGroupKind(kind))
		s.ok(err)
		assert.Equal(s, want, mapping.Resource.Version+" "+mapping.Resource.Resource+" "+string(mapping.Scope.Name()))
	}
	for version, kind := range map[string]string{"monitoring.example.com/v1": "Monitor", "apps/v1beta1": "Deployment", GroupVersion.Group + "/v2": "Queue"} {
		err := s.get(&unstructured.Unstructured{Object: map[string]any{"apiVersion": version, "kind": kind}})
		assert.True(s, meta.IsNoMatchError(err), "%s: %v", version, err)
	}

	class := &schedulingv1.PriorityClass{ObjectMeta: s.meta(s.Namespace), Value: 1}
	s.create(class)
	assert.Empty(s, class.Namespace)
	s.ok(s.Delete(s.Context(), class))
	assert.Error(s, s.Create(s.Context(), &Queue{ObjectMeta: metav1.ObjectMeta{Name: "nowhere"}}))
}
