// +groupName=delivery.reconcilekit.io
// +versionName=v1
// +kubebuilder:object:generate=true

package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

//go:generate controller-gen object crd:maxDescLen=0 paths=. output:crd:dir=../config/crd

var fleetAppKind = schema.GroupVersionKind{Group: "delivery.reconcilekit.io", Version: "v1", Kind: "FleetApp"}

// FleetApp is a Deployment on each cluster of a Placement.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Revision,type=string,JSONPath=`.status.delivery.rollout.revision`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type FleetApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FleetAppSpec `json:"spec"`
	// The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status FleetAppStatus `json:"status,omitzero"`
}

// FleetAppSpec is what its user wants.
type FleetAppSpec struct {
	// Placement is the name of one in the same namespace.
	Placement       string           `json:"placement"`
	RolloutStrategy rollout.Strategy `json:"rolloutStrategy"`
	Release         Release          `json:"release"`
}

// Release is all that is rolled out, and rolled back.
type Release struct {
	Image string `json:"image"`
	// +kubebuilder:validation:Minimum=0
	Replicas int32 `json:"replicas"`
}

// FleetAppStatus has Ready, and beside it what the delivery reports.
type FleetAppStatus struct {
	conditions.Status `json:",inline"`

	Delivery placement.Status `json:"delivery,omitzero"`
}
