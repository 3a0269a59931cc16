package pool_test

import (
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/pool"
)

// A DaemonSet for each pool.
func ExampleKind() {
	daemonSet := pool.Kind{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
		New:              func() reconcilekit.Object { return &appsv1.DaemonSet{} },
		NewList:          func() runtime.Object { return &appsv1.DaemonSetList{} },
		Parts: func(workload reconcilekit.Object) pool.Parts {
			spec := &workload.(*appsv1.DaemonSet).Spec
			return pool.Parts{Template: &spec.Template, Selector: &spec.Selector}
		},
		Health: func(workload reconcilekit.Object) pool.Health {
			s := workload.(*appsv1.DaemonSet).Status
			serves := s.NumberAvailable >= s.DesiredNumberScheduled
			return pool.Health{
				Replicas: s.DesiredNumberScheduled, ReadyReplicas: s.NumberReady,
				AvailableReplicas: s.NumberAvailable, UpdatedReplicas: s.UpdatedNumberScheduled, Available: serves,
				RolledOut: serves && s.ObservedGeneration == workload.GetGeneration() && s.UpdatedNumberScheduled >= s.DesiredNumberScheduled,
			}
		},
	}

	set := &adapter.YurtAppSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps.openyurt.io/v1alpha1", Kind: "YurtAppSet"},
		ObjectMeta: metav1.ObjectMeta{Name: "logs", Namespace: "ops"},
		Spec: adapter.YurtAppSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "logs"}},
			Topology: adapter.Topology{Pools: []adapter.Pool{{Name: "lyon"}}},
			WorkloadTemplate: pool.WorkloadTemplate{CustomTemplate: &pool.CustomTemplateSpec{
				Kind: "DaemonSet",
				Spec: runtime.RawExtension{Raw: []byte(`{"template": {
					"metadata": {"labels": {"app": "logs"}},
					"spec": {"containers": [{"name": "shipper", "image": "shipper:3"}]}}}`)},
			}},
		},
	}
	result, err := adapter.Plan(set, adapter.Observed{}, adapter.Options{Kinds: []pool.Kind{daemonSet}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Steps[1].Message)
	// Output:
	// pool lyon has no DaemonSet
}
