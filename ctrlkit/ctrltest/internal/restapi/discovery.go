package restapi

import (
	"cmp"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// clusterScoped has the kinds of Kubernetes itself, beyond those that the cluster knows, that have no namespace.
var clusterScoped = strings.Fields(`APIService CertificateSigningRequest ClusterTrustBundle DeviceClass DeviceTaintRule FlowSchema
	MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration PriorityClass PriorityLevelConfiguration
	ResourceSlice RuntimeClass StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration`)

var errNoResource = apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)

// A resource is a kind with its name in paths.
type resource struct {
	reconciletest.Kind
	plural string
}

// versionInCRD returns the entry of spec.versions for the resource, or nil.
func (r resource) versionInCRD() map[string]any {
	if r.CRD == nil {
		return nil
	}
	listed, _, _ := unstructured.NestedFieldNoCopy(r.CRD.Object, "spec", "versions")
	versions, _ := listed.([]any)
	for _, entry := range versions {
		if entry, _ := entry.(map[string]any); entry["name"] == r.Version {
			return entry
		}
	}
	return nil
}

// goType returns the Go type of a kind of Kubernetes itself, or nil.
func (r resource) goType() reflect.Type {
	if goType := clientgoscheme.Scheme.AllKnownTypes()[r.GroupVersionKind]; isUpstream(goType) {
		return goType
	}
	return nil
}

func isUpstream(goType reflect.Type) bool {
	return goType != nil && strings.HasPrefix(goType.PkgPath(), "k8s.io/")
}

// upstreamKinds are the stable kinds of Kubernetes that it stores.
var upstreamKinds = sync.OnceValue(func() []reconciletest.Kind {
	return kindsIn(clientgoscheme.Scheme, func(kind schema.GroupVersionKind, goType reflect.Type) bool {
		isReview := kind.Group == "authentication.k8s.io" || kind.Group == "authorization.k8s.io"
		return isUpstream(goType) && !isReview && kind.Version == "v1" && kind.Kind != "Scale"
	})
})

func schemeKinds(scheme *runtime.Scheme) []reconciletest.Kind {
	return slices.Concat(upstreamKinds(), kindsIn(scheme, func(_ schema.GroupVersionKind, goType reflect.Type) bool {
		return !strings.HasPrefix(goType.PkgPath(), "k8s.io/api")
	}))
}

func kindsIn(scheme *runtime.Scheme, wanted func(schema.GroupVersionKind, reflect.Type) bool) (kinds []reconciletest.Kind) {
	for kind, goType := range scheme.AllKnownTypes() {
		if kind.Version != runtime.APIVersionInternal && wanted(kind, goType) && reflect.PointerTo(goType).Implements(reflect.TypeFor[metav1.Object]()) {
			kinds = append(kinds, reconciletest.Kind{GroupVersionKind: kind, Namespaced: !isUpstream(goType) || !slices.Contains(clusterScoped, kind.Kind)})
		}
	}
	slices.SortFunc(kinds, func(a, b reconciletest.Kind) int { return cmp.Compare(a.String(), b.String()) })
	return kinds
}

type resources []resource

// resources is worked out anew for each request, since CRDs come and go.
func (t *Transport) resources() (served resources) {
	kinds := t.client.Kinds()
	known := make(map[schema.GroupKind]reconciletest.Kind, len(kinds))
	for _, kind := range kinds {
		known[kind.GroupKind()] = kind
	}
	for _, kind := range t.extra {
		// The cluster's word goes first, but of a kind without a CRD it knows only one version.
		if other, isKnown := known[kind.GroupKind()]; !isKnown {
			kinds = append(kinds, kind)
		} else if other.CRD == nil && other.Version != kind.Version && strings.Contains(kind.Group, ".") {
			kinds = append(kinds, reconciletest.Kind{GroupVersionKind: kind.GroupVersionKind, Namespaced: other.Namespaced})
		}
	}
	for _, kind := range kinds {
		var plural string
		if kind.CRD != nil {
			plural, _, _ = unstructured.NestedString(kind.CRD.Object, "spec", "names", "plural")
		}
		guess, _ := meta.UnsafeGuessKindToResource(kind.GroupVersionKind)
		served = append(served, resource{kind, cmp.Or(plural, guess.Resource)})
	}
	return served
}

func (all resources) named(name schema.GroupVersionResource) (resource, error) {
	for _, r := range all {
		if r.GroupVersion().WithResource(r.plural) == name {
			return r, nil
		}
	}
	return resource{}, errNoResource
}

// groups answers /api if core, and otherwise /apis.
func (all resources) groups(core bool) any {
	if core {
		return metav1.APIVersions{Versions: []string{"v1"}}
	}
	var list metav1.APIGroupList
	for _, r := range slices.SortedFunc(slices.Values(all), func(a, b resource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), version.CompareKubeAwareVersionStrings(b.Version, a.Version))
	}) {
		if r.Group == "" {
			continue
		}
		entry := metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
		if len(list.Groups) == 0 || list.Groups[len(list.Groups)-1].Name != r.Group {
			list.Groups = append(list.Groups, metav1.APIGroup{Name: r.Group, PreferredVersion: entry})
		}
		if group := &list.Groups[len(list.Groups)-1]; !slices.Contains(group.Versions, entry) {
			group.Versions = append(group.Versions, entry)
		}
	}
	return list
}

func (all resources) in(version schema.GroupVersion) (metav1.APIResourceList, error) {
	list := metav1.APIResourceList{GroupVersion: version.String()}
	for _, r := range all {
		if r.GroupVersion() == version {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: r.plural, Kind: r.Kind.Kind, Namespaced: r.Namespaced})
		}
	}
	if len(list.APIResources) == 0 {
		return list, errNoResource
	}
	return list, nil
}
