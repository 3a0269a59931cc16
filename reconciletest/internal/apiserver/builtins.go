package apiserver

import (
	"reflect"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The Go types do not tell these two properties of a kind.
const (
	clusterScopedKinds = `Namespace Node PersistentVolume ComponentStatus ClusterRole ClusterRoleBinding
		IngressClass IPAddress ServiceCIDR StorageClass CSIDriver CSINode VolumeAttachment VolumeAttributesClass`
	kindsWithGeneration = `Pod ReplicationController Deployment ReplicaSet StatefulSet DaemonSet Job CronJob
		PodDisruptionBudget Ingress IngressClass NetworkPolicy`
)

type builtinKinds struct {
	byType map[reflect.Type]*Kind
	byName map[schema.GroupKind]*Kind
}

var builtins = sync.OnceValue(func() builtinKinds {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme, coordinationv1.AddToScheme,
		corev1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme, policyv1.AddToScheme,
		rbacv1.AddToScheme, storagev1.AddToScheme)
	utilruntime.Must(groups.AddToScheme(scheme))

	clusterScoped := sets.New(strings.Fields(clusterScopedKinds)...)
	withGeneration := sets.New(strings.Fields(kindsWithGeneration)...)
	kinds := builtinKinds{byType: map[reflect.Type]*Kind{}, byName: map[schema.GroupKind]*Kind{}}
	for gvk, goType := range scheme.AllKnownTypes() {
		if _, isObject := goType.FieldByName("ObjectMeta"); !isObject {
			continue
		}
		kind := &Kind{GroupVersionKind: gvk, goType: goType, scope: namespaced, hasGeneration: withGeneration.Has(gvk.Kind)}
		if clusterScoped.Has(gvk.Kind) {
			kind.scope = clusterWide
		}
		_, kind.hasStatus = goType.FieldByName("Status")
		kinds.byType[goType], kinds.byName[gvk.GroupKind()] = kind, kind
	}
	return kinds
})
