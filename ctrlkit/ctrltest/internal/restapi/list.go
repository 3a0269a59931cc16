package restapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/reconcilekit/reconcilekit"
)

// selectable has the fields, beyond name and namespace, on which the server selects objects of a
// built-in kind. A label is followed by its path if that differs, and by its value where it is unset.
var selectable = map[string]string{
	"Pod": `spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName spec.hostNetwork=false
		status.phase status.podIP status.nominatedNodeName`,
	"Event": `involvedObject.kind involvedObject.namespace involvedObject.name involvedObject.uid involvedObject.apiVersion
		involvedObject.resourceVersion involvedObject.fieldPath reason reportingComponent source:source.component type`,
	"Secret":                "type",
	"Service":               "spec.clusterIP spec.type",
	"Namespace":             "status.phase",
	"Node":                  "spec.unschedulable=false",
	"ReplicationController": "status.replicas=0",
	"ReplicaSet.apps":       "status.replicas=0",
	"Job.batch":             "status.successful:status.succeeded=0",

	"CertificateSigningRequest.certificates.k8s.io": "spec.signerName",
}

// fieldsOf returns the selectable fields of an object.
func (r resource) fieldsOf(obj map[string]any) fields.Set {
	entries := strings.Fields("metadata.name metadata.namespace " + selectable[r.GroupKind().String()])
	declared, _ := r.versionInCRD()["selectableFields"].([]any)
	for _, field := range declared {
		entry, _ := field.(map[string]any)
		entries = append(entries, strings.TrimPrefix(fmt.Sprint(entry["jsonPath"]), "."))
	}
	set := fields.Set{}
	for _, entry := range entries {
		entry, unset, _ := strings.Cut(entry, "=")
		label, path, differs := strings.Cut(entry, ":")
		if !differs {
			path = label
		}
		set[label] = unset
		if value, _, _ := unstructured.NestedFieldNoCopy(obj, strings.Split(path, ".")...); value != nil {
			set[label] = fmt.Sprint(value)
		}
	}
	return set
}

// selected lists the objects that the request's selectors match.
func selected(ctx context.Context, from reconcilekit.Reader, r request) (*unstructured.UnstructuredList, error) {
	byLabel, labelErr := labels.Parse(r.query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(r.query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	for _, term := range byField.Requirements() {
		if !r.fieldsOf(nil).Has(term.Field) {
			return nil, apierrors.NewBadRequest("field label not supported: " + term.Field)
		}
	}
	if r.query.Get("resourceVersionMatch") == string(metav1.ResourceVersionMatchExact) {
		return nil, unsupported("a list at an exact resourceVersion")
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind.Kind + "List"))
	if err := from.List(ctx, r.key.Namespace, byLabel, list); err != nil {
		return nil, err
	}
	if !byField.Empty() {
		list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return !byField.Matches(r.fieldsOf(item.Object)) })
	}
	return list, nil
}

// A page is the rest of a list, as it was when the list began.
type page struct {
	items           []unstructured.Unstructured
	resourceVersion string
}

func (t *Transport) list(ctx context.Context, r request) (*unstructured.UnstructuredList, error) {
	list, err := selected(ctx, t.live, r)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if token := r.query.Get("continue"); token != "" {
		number, err := strconv.Atoi(token)
		if err != nil || number < 1 || number > len(t.pages) {
			return nil, apierrors.NewBadRequest("the continue token is not one that this client was given")
		}
		list.Items = t.pages[number-1].items
		list.SetResourceVersion(t.pages[number-1].resourceVersion)
	}
	if limit, _ := strconv.Atoi(r.query.Get("limit")); limit > 0 && limit < len(list.Items) {
		t.pages = append(t.pages, page{list.Items[limit:], list.GetResourceVersion()})
		if left := int64(len(list.Items) - limit); r.query.Get("labelSelector")+r.query.Get("fieldSelector") == "" {
			list.SetRemainingItemCount(&left)
		}
		list.Items = list.Items[:limit]
		list.SetContinue(strconv.Itoa(len(t.pages)))
	}
	if r.goType() != nil {
		// The server leaves the kind out of the items, and so a typed client finds none.
		list = list.DeepCopy()
		for _, item := range list.Items {
			delete(item.Object, "apiVersion")
			delete(item.Object, "kind")
		}
	}
	return list, nil
}
