// Package api holds the kind that the etcd operator serves.
//
// +groupName=etcd.reconcilekit.io
// +versionName=v1
// +kubebuilder:object:generate=true
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

//go:generate controller-gen object crd:generateEmbeddedObjectMeta=true,maxDescLen=0 paths=. output:crd:dir=../../config/crd

// Kind is that of [EtcdCluster].
var Kind = schema.GroupVersionKind{Group: "etcd.reconcilekit.io", Version: "v1", Kind: "EtcdCluster"}

// EtcdCluster is the members of one etcd.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Members,type=integer,JSONPath=.spec.replicas
// +kubebuilder:printcolumn:name=Leader,type=string,JSONPath=`.status.instanceStatus[?(@.role=="leader")].podName`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type EtcdCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec"`
	// The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status instanceset.InstanceSetStatus `json:"status,omitzero"`
}

// Spec is an instance set whose pods run etcd, on the ports 2379 and 2380.
//
// +kubebuilder:validation:XValidation:rule="!has(self.roles)",message="the operator sets the roles",fieldPath=".roles"
// +kubebuilder:validation:XValidation:rule="has(self.serviceName) == has(oldSelf.serviceName) && (!has(self.serviceName) || self.serviceName == oldSelf.serviceName)",message="is in the members' URLs, and cannot change",fieldPath=".serviceName"
type Spec struct {
	instanceset.InstanceSetSpec `json:",inline"`

	// ServiceName is a headless Service of your own, as a StatefulSet has. It must publish
	// pods that are not ready. By default the operator makes one, named <name>-headless.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	ServiceName string `json:"serviceName,omitempty"`

	// HandBack gives the pods and PVCs to a StatefulSet of the same name, and restarts none.
	HandBack bool `json:"handBack,omitempty"`
}
