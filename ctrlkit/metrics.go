package ctrlkit

import (
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	transitions = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "reconcilekit_condition_transitions_total",
		Help: "Times that a condition of an owner took on a status.",
	}, []string{"controller", "type", "status"})

	readiness = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "reconcilekit_ready",
		Help: "1 if the Ready condition of an owner is True, and otherwise 0.",
	}, []string{"controller", "namespace", "name"})
)

// Every manager of a process serves this one registry.
func init() { metrics.Registry.MustRegister(transitions, readiness) }

func recordReady(controller string, owner metav1.Object, ready bool) {
	value := 0.0
	if ready {
		value = 1
	}
	readiness.WithLabelValues(controller, owner.GetNamespace(), owner.GetName()).Set(value)
}

func forgetMetrics(controller string, owner types.NamespacedName) {
	readiness.DeleteLabelValues(controller, owner.Namespace, owner.Name)
}
