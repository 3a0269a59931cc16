package restapi

import (
	"cmp"
	"context"
	"net/http"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func invalidOptions(kind string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", errs)
}

// write returns the request for the cluster, with the options of the query.
func (r request) write(verb reconciletest.Verb) (reconciletest.Request, error) {
	// Those of a patch include those of a create and an update.
	options := metav1.PatchOptions{DryRun: r.query["dryRun"], FieldManager: r.query.Get("fieldManager"), FieldValidation: r.query.Get("fieldValidation")}
	if r.query.Has("force") {
		options.Force = ptr.To(r.query.Get("force") == "true")
	}
	write := reconciletest.Request{
		Verb: verb, Object: r.object(), Subresource: r.subresource,
		DryRun: len(options.DryRun) > 0, Manager: options.FieldManager, Force: ptr.Deref(options.Force, false),
	}
	if verb == reconciletest.Patch {
		write.PatchType, write.Patch = types.PatchType(r.contentType), r.body
	}
	if write.PatchType == types.ApplyPatchType {
		write.Verb = reconciletest.Apply
	}
	return write, invalidOptions("PatchOptions", validation.ValidatePatchOptions(&options, write.PatchType))
}

// put creates or updates.
func (t *Transport) put(ctx context.Context, verb reconciletest.Verb, r request) (any, error) {
	write, err := r.write(verb)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{}
	if err := json.Unmarshal(r.body, &obj.Object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if goType := r.goType(); goType != nil && r.query.Get("fieldValidation") == metav1.FieldValidationStrict {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(obj.Object, reflect.New(goType).Interface(), true); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
	}
	obj.SetGroupVersionKind(r.GroupVersionKind)
	obj.SetNamespace(r.key.Namespace)
	if r.key.Name != "" && obj.GetName() != r.key.Name {
		return nil, errOtherObject
	}
	write.Object = obj
	return obj, t.client.Send(ctx, write)
}

var errOtherObject = apierrors.NewBadRequest("the kind, name or namespace in the body is not that in the URL")

func (t *Transport) patch(ctx context.Context, r request) (any, error) {
	write, err := r.write(reconciletest.Patch)
	if err == nil && write.Verb == reconciletest.Apply {
		write.Object, err = r.configuration(r.GroupVersionKind)
	}
	if err != nil {
		return nil, err
	}
	return write.Object, t.client.Send(ctx, write)
}

// configuration decodes the body of an apply.
func (r request) configuration(kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	config := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(r.body, &config.Object); err != nil {
		return nil, apierrors.NewBadRequest("error decoding YAML: " + err.Error())
	}
	if config.GroupVersionKind() != kind {
		return nil, apierrors.NewBadRequest("an apply needs the apiVersion and kind of " + kind.String())
	}
	if cmp.Or(config.GetName(), r.key.Name) != r.key.Name || r.Namespaced && cmp.Or(config.GetNamespace(), r.key.Namespace) != r.key.Namespace {
		return nil, errOtherObject
	}
	config.SetNamespace(r.key.Namespace)
	config.SetName(r.key.Name)
	return config, nil
}

// deletion returns the request that deletes obj.
func deletion(obj *unstructured.Unstructured, options metav1.DeleteOptions) reconciletest.Request {
	policy := ptr.Deref(options.PropagationPolicy, "")
	if orphan := options.OrphanDependents; orphan != nil { //nolint:staticcheck // The server still takes it.
		if policy = metav1.DeletePropagationBackground; *orphan {
			policy = metav1.DeletePropagationOrphan
		}
	}
	// These two kinds alone leave their pods behind by default.
	if kind := obj.GroupVersionKind().GroupKind().String(); policy == "" && (kind == "Job.batch" || kind == "ReplicationController") {
		policy = metav1.DeletePropagationOrphan
	}
	preconditions := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	obj.SetUID(ptr.Deref(preconditions.UID, ""))
	obj.SetResourceVersion(ptr.Deref(preconditions.ResourceVersion, ""))
	// The cluster reads an empty precondition as none, but for the server it matches no object.
	if preconditions.UID != nil && *preconditions.UID == "" {
		obj.SetUID(`""`)
	}
	if preconditions.ResourceVersion != nil && *preconditions.ResourceVersion == "" {
		obj.SetResourceVersion(`""`)
	}
	return reconciletest.Request{
		Verb: reconciletest.Delete, Object: obj, DryRun: len(options.DryRun) > 0, Propagation: policy, GracePeriodSeconds: options.GracePeriodSeconds,
	}
}

func (r request) deleteOptions() (options metav1.DeleteOptions, err error) {
	if err := json.Unmarshal(r.body, &options); err != nil {
		return options, apierrors.NewBadRequest(err.Error())
	}
	return options, invalidOptions("DeleteOptions", validation.ValidateDeleteOptions(&options))
}

func (t *Transport) delete(ctx context.Context, r request) error {
	options, err := r.deleteOptions()
	if err != nil {
		return err
	}
	return t.client.Send(ctx, deletion(r.object(), options))
}

func (t *Transport) deleteAll(ctx context.Context, r request) error {
	options, err := r.deleteOptions()
	if err != nil {
		return err
	}
	if r.Namespaced && r.key.Namespace == "" || r.GroupKind().String() == "Namespace" {
		return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
	}
	all := deletion(r.object(), options)
	all.Verb, all.Steps = "delete all", func(direct *reconciletest.Client) error {
		list, err := selected(ctx, direct, r)
		if err != nil {
			return err
		}
		for i := range list.Items {
			if err := direct.Send(ctx, deletion(&list.Items[i], options)); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		return nil
	}
	return t.client.Send(ctx, all)
}
