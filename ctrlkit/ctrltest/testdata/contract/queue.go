package contract

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// GroupVersion is that of Queue.
var GroupVersion = schema.GroupVersion{Group: "ctrltest.reconcilekit.io", Version: "v1"}

// A custom resource as kubebuilder scaffolds one. It is a fixture, and no part of the API.
type (
	// Queue is the resource.
	Queue = queueObject
	// QueueSpec is what is wanted of a Queue.
	QueueSpec = queueSpec
	// QueueStatus is what was seen of a Queue.
	QueueStatus = queueStatus
	// QueueList is a list of Queues.
	QueueList = queueList
)

type queueObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              QueueSpec   `json:"spec,omitzero"`
	Status            QueueStatus `json:"status,omitzero"`
}

type queueSpec struct {
	Replicas int32    `json:"replicas,omitempty"`
	Topics   []string `json:"topics,omitempty"`
}

type queueStatus struct {
	Replicas   int32              `json:"replicas,omitempty"`
	Phase      string             `json:"phase,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

type queueList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Queue `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (q *queueObject) DeepCopyObject() runtime.Object {
	out := *q
	out.ObjectMeta, out.Spec.Topics, out.Status.Conditions = *q.DeepCopy(), slices.Clone(q.Spec.Topics), slices.Clone(q.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *queueList) DeepCopyObject() runtime.Object {
	out := &QueueList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Queue))
	}
	return out
}

// Scheme returns a scheme of the built-in kinds and Queue.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(GroupVersion.WithKind("Queue"), &Queue{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind("QueueList"), &QueueList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return scheme
}

// CRD returns the definition of Queue.
func CRD() *unstructured.Unstructured {
	crd := &unstructured.Unstructured{}
	utilruntime.Must(yaml.Unmarshal([]byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.ctrltest.reconcilekit.io}
spec:
  group: ctrltest.reconcilekit.io
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
  - name: v1
    served: true
    storage: true
    selectableFields: [{jsonPath: .status.phase}]
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          metadata: {type: object}
          spec:
            type: object
            properties:
              replicas: {type: integer}
              topics: {type: array, items: {type: string}}
          status:
            type: object
            properties:
              replicas: {type: integer}
              phase: {type: string}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type]
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    observedGeneration: {type: integer}
                    lastTransitionTime: {type: string}
`), &crd.Object))
	return crd
}
