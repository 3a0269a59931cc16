// Package kinds knows the kinds that are built into Kubernetes, and moves objects of
// any kind between their Go types and decoded JSON.
package kinds

import (
	"fmt"
	"path"
	"reflect"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

// The kinds that get a treatment of their own.
var (
	ConfigMap  = schema.GroupKind{Kind: "ConfigMap"}
	Secret     = schema.GroupKind{Kind: "Secret"}
	Service    = schema.GroupKind{Kind: "Service"}
	Pod        = schema.GroupKind{Kind: "Pod"}
	Namespace  = schema.GroupKind{Kind: "Namespace"}
	PVC        = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	PV         = schema.GroupKind{Kind: "PersistentVolume"}
	Job        = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	Budget     = schema.GroupKind{Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}
	Autoscaler = schema.GroupKind{Group: autoscalingv2.GroupName, Kind: "HorizontalPodAutoscaler"}
	CRD        = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// The Go types do not tell a kind's scope.
var clusterScoped = sets.New(strings.Fields(`Namespace Node PersistentVolume ComponentStatus ClusterRole
	ClusterRoleBinding IngressClass IPAddress ServiceCIDR StorageClass CSIDriver CSINode VolumeAttachment
	VolumeAttributesClass MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy
	ValidatingAdmissionPolicyBinding MutatingAdmissionPolicy MutatingAdmissionPolicyBinding CertificateSigningRequest
	ClusterTrustBundle FlowSchema PriorityLevelConfiguration RuntimeClass PriorityClass DeviceClass DeviceTaintRule
	ResourceSlice`)...)

type registry struct {
	*runtime.Scheme
	groups map[string]string // by the folder of their packages
	kinds  sets.Set[schema.GroupKind]
}

var builtIn = sync.OnceValue(func() registry {
	r := registry{runtime.NewScheme(), map[string]string{}, sets.New(CRD, APIService)}
	groups := runtime.NewSchemeBuilder(
		admissionv1.AddToScheme, appsv1.AddToScheme, autoscalingv1.AddToScheme, autoscalingv2.AddToScheme,
		batchv1.AddToScheme, certificatesv1.AddToScheme, coordinationv1.AddToScheme, corev1.AddToScheme,
		discoveryv1.AddToScheme, eventsv1.AddToScheme, flowcontrolv1.AddToScheme, networkingv1.AddToScheme,
		nodev1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme, resourcev1.AddToScheme,
		schedulingv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(r.Scheme))
	for gvk, t := range r.AllKnownTypes() {
		if _, isObject := t.FieldByName("ObjectMeta"); isObject {
			r.groups[path.Dir(t.PkgPath())] = gvk.Group
			r.kinds.Insert(gvk.GroupKind())
		}
	}
	return r
})

// Kind is a kind, and the form in which a caller uses it.
type Kind struct {
	schema.GroupVersionKind
	// Type is the kind's struct, if one is known.
	Type reflect.Type
	// BuiltIn says that Type is from k8s.io/api.
	BuiltIn bool
	// list is nil for a kind that is read and written unstructured.
	list reflect.Type
}

// Of returns the kind of obj: by its type if that is from k8s.io/api, else from its
// TypeMeta, else from scheme, which may be nil.
func Of(obj reconcilekit.Object, scheme *runtime.Scheme) (Kind, error) {
	t := reflect.TypeOf(obj)
	if t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct || t == reflect.TypeFor[*metav1.PartialObjectMetadata]() {
		return Kind{}, fmt.Errorf("a %T is not a whole API object", obj)
	}
	t = t.Elem()
	gvk := obj.GetObjectKind().GroupVersionKind()
	group, isBuiltIn := builtIn().groups[path.Dir(t.PkgPath())]
	if isBuiltIn {
		gvk = schema.GroupVersionKind{Group: group, Version: path.Base(t.PkgPath()), Kind: t.Name()}
	}
	_, generic := obj.(runtime.Unstructured)
	if (gvk.Kind == "" || gvk.Version == "") && scheme != nil && !generic {
		if found, _, err := scheme.ObjectKinds(obj); err == nil {
			gvk = found[0]
		}
	}
	switch {
	case gvk.Kind == "" || gvk.Version == "":
		return Kind{}, fmt.Errorf("a %T needs its apiVersion and kind, or a Scheme that knows it", obj)
	case (gvk.Group == "" || gvk.Group == appsv1.GroupName) && !builtIn().kinds.Has(gvk.GroupKind()):
		return Kind{}, fmt.Errorf("there is no kind %s in %s", gvk.Kind, gvk.GroupVersion())
	case generic:
		return Named(gvk), nil
	}
	kind, listKind := Kind{GroupVersionKind: gvk, Type: t, BuiltIn: isBuiltIn}, gvk.GroupVersion().WithKind(gvk.Kind+"List")
	for _, s := range []*runtime.Scheme{builtIn().Scheme, scheme} {
		if s != nil && kind.list == nil && s.AllKnownTypes()[gvk] == t {
			kind.list = s.AllKnownTypes()[listKind]
		}
	}
	return kind, nil
}

// Named returns a kind that is used unstructured.
func Named(gvk schema.GroupVersionKind) Kind {
	t := builtIn().AllKnownTypes()[gvk]
	return Kind{GroupVersionKind: gvk, Type: t, BuiltIn: t != nil}
}

// Namespaced gives the scope of a built-in kind. Of any other it is not known.
func (k Kind) Namespaced() (namespaced, known bool) {
	gk := k.GroupKind()
	return !clusterScoped.Has(k.Kind) && gk != CRD && gk != APIService, k.BuiltIn || builtIn().kinds.Has(gk)
}

// New returns an empty object.
func (k Kind) New() reconcilekit.Object {
	var obj reconcilekit.Object = &unstructured.Unstructured{}
	if k.list != nil {
		obj, _ = reflect.New(k.Type).Interface().(reconcilekit.Object) // Of was given one
	}
	obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return obj
}

// NewList returns an empty list. A typed one is what a controller-runtime cache serves.
func (k Kind) NewList() runtime.Object {
	if k.list != nil {
		if list, ok := reflect.New(k.list).Interface().(runtime.Object); ok {
			return list
		}
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(k.GroupVersion().WithKind(k.Kind + "List"))
	return list
}
