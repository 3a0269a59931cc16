package restapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// scalePaths say where an object has the fields of its Scale.
type scalePaths struct{ spec, status, selector []string }

func (r resource) scalePaths() (scalePaths, error) {
	switch r.GroupKind().String() {
	case "Deployment.apps", "ReplicaSet.apps", "StatefulSet.apps", "ReplicationController":
		return scalePaths{[]string{"spec", "replicas"}, []string{"status", "replicas"}, []string{"spec", "selector"}}, nil
	}
	declared, found, _ := unstructured.NestedStringMap(r.versionInCRD(), "subresources", "scale")
	if !found {
		return scalePaths{}, errNoResource
	}
	split := func(name string) []string { return strings.Split(strings.TrimPrefix(declared[name], "."), ".") }
	return scalePaths{split("specReplicasPath"), split("statusReplicasPath"), split("labelSelectorPath")}, nil
}

func (p scalePaths) scaleOf(obj *unstructured.Unstructured) *autoscalingv1.Scale {
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{
		Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
	}}
	scale.SetGroupVersionKind(scaleKind)
	wanted, _, _ := unstructured.NestedInt64(obj.Object, p.spec...)
	running, _, _ := unstructured.NestedInt64(obj.Object, p.status...)
	scale.Spec.Replicas, scale.Status.Replicas = int32(wanted), int32(running)
	switch value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, p.selector...); value := value.(type) {
	case string:
		scale.Status.Selector = value
	case map[string]any:
		var selector metav1.LabelSelector
		if set, _, _ := unstructured.NestedStringMap(obj.Object, p.selector...); set != nil {
			scale.Status.Selector = labels.FormatLabels(set)
		} else if runtime.DefaultUnstructuredConverter.FromUnstructured(value, &selector) == nil {
			scale.Status.Selector = metav1.FormatLabelSelector(&selector)
		}
	}
	return scale
}

func readScale(ctx context.Context, from reconcilekit.Reader, r request) (*autoscalingv1.Scale, error) {
	paths, err := r.scalePaths()
	if err != nil {
		return nil, err
	}
	obj := r.object()
	if err := from.Get(ctx, r.key, obj); err != nil {
		return nil, err
	}
	return paths.scaleOf(obj), nil
}

func (t *Transport) writeScale(ctx context.Context, method string, r request) (*autoscalingv1.Scale, error) {
	verb := reconciletest.Patch
	if method == http.MethodPut {
		verb = reconciletest.Update
	}
	call, err := r.write(verb)
	if err != nil {
		return nil, err
	}
	paths, err := r.scalePaths()
	if err != nil {
		return nil, err
	}
	write, obj := call, r.object()
	call.Steps = func(direct *reconciletest.Client) error {
		current, err := readScale(ctx, direct, r)
		if err != nil {
			return err
		}
		wanted, err := r.wantedScale(call, current)
		if err != nil {
			return err
		}
		// Only what the caller asked for is a precondition, not the version that was just read.
		if call.Verb == reconciletest.Update || wanted.ResourceVersion != current.ResourceVersion {
			obj.SetResourceVersion(wanted.ResourceVersion)
		}
		if wanted.UID != "" && wanted.UID != current.UID {
			return apierrors.NewConflict(schema.GroupResource{Group: r.Group, Resource: r.plural}, r.key.Name, fmt.Errorf("the object has UID %s", current.UID))
		}
		if err := unstructured.SetNestedField(obj.Object, int64(wanted.Spec.Replicas), paths.spec...); err != nil {
			return err
		}
		if write.Object = obj; write.Verb != reconciletest.Apply {
			write.Verb, write.PatchType = reconciletest.Patch, types.MergePatchType
			if write.Patch, err = obj.MarshalJSON(); err != nil {
				return err
			}
		}
		return direct.Send(ctx, write)
	}
	if err := t.client.Send(ctx, call); err != nil {
		return nil, err
	}
	return paths.scaleOf(obj), nil
}

// wantedScale returns what the body of the request makes of the current Scale.
func (r request) wantedScale(call reconciletest.Request, current *autoscalingv1.Scale) (*autoscalingv1.Scale, error) {
	data, err := json.Marshal(current)
	if err != nil {
		return nil, err
	}
	switch call.PatchType {
	case "":
		data = r.body
	case types.ApplyPatchType:
		if r.CRD != nil {
			// Kubernetes 1.34 fails at it too.
			return nil, unsupported("an apply of a custom resource's Scale")
		}
		config, err := r.configuration(scaleKind)
		if err != nil {
			return nil, err
		}
		if _, found, _ := unstructured.NestedFieldNoCopy(config.Object, "spec", "replicas"); !found {
			return nil, unsupported("an apply of a Scale without spec.replicas")
		}
		if data, err = config.MarshalJSON(); err != nil {
			return nil, err
		}
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(r.body); err == nil {
			if data, err = operations.Apply(data); err != nil {
				return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", err.Error(), 0, false)
			}
		}
	default:
		// A Scale has no list for a strategic merge patch to treat otherwise.
		data, err = jsonpatch.MergePatch(data, r.body)
	}
	wanted := &autoscalingv1.Scale{}
	if err == nil {
		err = json.Unmarshal(data, wanted)
	}
	switch {
	case err != nil:
		return nil, apierrors.NewBadRequest(err.Error())
	case wanted.Kind != scaleKind.Kind:
		return nil, apierrors.NewBadRequest("the body is not a Scale: pass one with client.WithSubResourceBody")
	case wanted.Spec.Replicas < 0:
		return nil, apierrors.NewInvalid(scaleKind.GroupKind(), r.key.Name,
			field.ErrorList{field.Invalid(field.NewPath("spec", "replicas"), wanted.Spec.Replicas, "must be greater than or equal to 0")})
	}
	return wanted, nil
}
