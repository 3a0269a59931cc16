package poolsync_test

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// fleet is a third kind of workload: a custom resource with field names of its own.
type fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              fleetSpec   `json:"spec"`
	Status            fleetStatus `json:"status"`
}

type fleetSpec struct {
	Size    *int32                 `json:"size,omitempty"`
	Members *metav1.LabelSelector  `json:"members,omitempty"`
	Pods    corev1.PodTemplateSpec `json:"pods"`
	Storage string                 `json:"storage,omitempty"`
}

type fleetStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	Serving            int32 `json:"serving,omitempty"`
	Crashing           bool  `json:"crashing,omitempty"`
}

type fleetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []fleet `json:"items"`
}

func (f *fleet) DeepCopyObject() runtime.Object     { return viaJSON(f) }
func (l *fleetList) DeepCopyObject() runtime.Object { return viaJSON(l) }

func viaJSON[T any](from *T) (to *T) {
	data, _ := json.Marshal(from)
	_ = json.Unmarshal(data, &to)
	return to
}

var fleetKind = pool.Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Fleet"},
	New:              func() reconcilekit.Object { return &fleet{} },
	NewList:          func() runtime.Object { return &fleetList{} },
	Parts: func(workload reconcilekit.Object) pool.Parts {
		spec := &workload.(*fleet).Spec
		return pool.Parts{Template: &spec.Pods, Selector: &spec.Members, Replicas: &spec.Size}
	},
	Health: func(workload reconcilekit.Object) pool.Health {
		f := workload.(*fleet)
		size, serving, current := ptr.Deref(f.Spec.Size, 1), f.Status.Serving, f.Status.ObservedGeneration == f.Generation
		health := pool.Health{Replicas: size, ReadyReplicas: serving, AvailableReplicas: serving, UpdatedReplicas: serving, Available: serving >= size}
		health.RolledOut = current && serving == size
		if current && f.Status.Crashing {
			health.FailureReason, health.FailureMessage = "Crashing", "the members crash"
		}
		return health
	},
	ImmutableFields: []string{"storage"},
}

func fleetScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(fleetKind.GroupVersionKind, &fleet{})
	scheme.AddKnownTypeWithName(fleetKind.GroupVersionKind.GroupVersion().WithKind("FleetList"), &fleetList{})
	return scheme
}

// runFleets is the controller of fleets. It brings up one member a turn.
func runFleets(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	var fleets fleetList
	if err := c.List(ctx, "", nil, &fleets); err != nil {
		return 0, err
	}
	for _, f := range fleets.Items {
		next := fleetStatus{ObservedGeneration: f.Generation, Serving: min(f.Status.Serving+1, ptr.Deref(f.Spec.Size, 1))}
		if strings.HasSuffix(f.Spec.Pods.Spec.Containers[0].Image, "bad") {
			next.Serving, next.Crashing = 0, true
		}
		if next != f.Status {
			f.Status = next
			if err := c.UpdateStatus(ctx, &f); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}
