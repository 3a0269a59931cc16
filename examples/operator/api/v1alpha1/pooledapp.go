package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/adapter"
)

// PooledApp runs one Deployment or StatefulSet in each of some pools of nodes,
// and can roll a change out to them in stages. With a spread, kubectl scale and an
// autoscaler set its total.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.spread.replicas,statuspath=.status.observedReplicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Pools,type=integer,JSONPath=.status.totalWorkloads
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type PooledApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec adapter.YurtAppSetSpec `json:"spec"`
	// The default keeps kstatus from taking a new object for a finished one.
	// +kubebuilder:default={"observedGeneration":-1}
	Status adapter.YurtAppSetStatus `json:"status,omitzero"`
}

// PooledAppList is a list of [PooledApp].
//
// +kubebuilder:object:root=true
type PooledAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PooledApp `json:"items"`
}
