package instanceset

import (
	"math"

	corev1 "k8s.io/api/core/v1"
)

// PlanAtOnce is Plan with no cap on creates, to build large sets for benchmarks.
func PlanAtOnce(set *InstanceSet, seen Observed, opts Options) (Result, error) {
	s, err := newScope(set, opts)
	if err != nil {
		return Result{}, err
	}
	d, err := s.plan(&seen, answers{}, math.MaxInt32)
	return d.Result, err
}

// Confirm stamps a pod as Sync does once it has the server's answer.
func Confirm(pod *corev1.Pod) { confirm(pod) }
