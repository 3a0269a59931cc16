// Package v1alpha1 holds the example operator's two kinds. Each embeds a spec and
// a status of the library's, which is all that a CRD of your own needs.
//
// +groupName=example.reconcilekit.io
// +kubebuilder:object:generate=true
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Without generateEmbeddedObjectMeta the API server drops a pod template's labels.
//go:generate controller-gen object crd:generateEmbeddedObjectMeta=true,maxDescLen=0 paths=. output:crd:dir=../../config/crd

// GroupVersion is the API group and version of both kinds.
var GroupVersion = schema.GroupVersion{Group: "example.reconcilekit.io", Version: "v1alpha1"}

// AddToScheme registers both kinds and their lists.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Database{}, &DatabaseList{}, &PooledApp{}, &PooledAppList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
