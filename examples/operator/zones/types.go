// +groupName=zones.reconcilekit.io
// +versionName=v1
// +kubebuilder:object:generate=true

package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

//go:generate controller-gen object crd:maxDescLen=0 rbac:roleName=zones paths=. output:crd:dir=../config/crd output:rbac:dir=../config/rbac/zones

// +kubebuilder:rbac:groups=zones.reconcilekit.io,resources=zonedapps,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=zones.reconcilekit.io,resources=zonedapps/status;zonedapps/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

var appKind = schema.GroupVersionKind{Group: "zones.reconcilekit.io", Version: "v1", Kind: "ZonedApp"}

// ZonedApp has a Deployment and a Service in each zone.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.spread.replicas,statuspath=.status.observedReplicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ZonedApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ZonedAppSpec `json:"spec"`
	// The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status workload.YurtAppDaemonStatus `json:"status,omitzero"`
}

// ZonedAppSpec is what its user wants.
type ZonedAppSpec struct {
	Image           string             `json:"image"`
	Spread          pool.ReplicaSpread `json:"spread"`
	RolloutStrategy *pool.Rollout      `json:"rolloutStrategy,omitempty"`
	// Adopt names, by zone, a Deployment to take over.
	Adopt map[string]string `json:"adopt,omitempty"`
}
