// +groupName=quickstart.reconcilekit.io
// +versionName=v1
// +kubebuilder:object:generate=true

package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

//go:generate controller-gen object crd:maxDescLen=0 paths=. output:crd:dir=../config/crd

var cacheKind = schema.GroupVersionKind{Group: "quickstart.reconcilekit.io", Version: "v1", Kind: "Cache"}

// Cache is a few servers that share a configuration.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Cache struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec CacheSpec `json:"spec"`
	// The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status CacheStatus `json:"status,omitzero"`
}

// CacheSpec is what its user wants.
type CacheSpec struct {
	// +kubebuilder:validation:Minimum=0
	Replicas int32  `json:"replicas"`
	Image    string `json:"image"`
	// Config is the text of the servers' configuration file.
	Config string `json:"config,omitempty"`
}

// CacheStatus has Ready, and beside it what the instance set reports.
type CacheStatus struct {
	conditions.Status `json:",inline"`

	Members instanceset.InstanceSetStatus `json:"members,omitzero"`
}
