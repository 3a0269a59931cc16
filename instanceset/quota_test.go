package instanceset_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
)

func cpus(amount string) corev1.ResourceList {
	return corev1.ResourceList{"cpu": resource.MustParse(amount)}
}

// onNewPod adds an admission check of pods that are being created.
func (s *story) onNewPod(admit func(*corev1.Pod) error) {
	s.AddWebhook(func(obj, old reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok && old == nil {
			return admit(pod)
		}
		return nil
	})
}

var errNoMorePods = errors.New("exceeded quota: team, requested: pods=1, used: pods=3, limited: pods=3")

// The server says what the successor costs, which includes what admission adds to it.
func TestAQuotaFreesWhatTheWholePodCosts(t *testing.T) {
	container := func(name, amount string) corev1.Container {
		return corev1.Container{Name: name, Image: "tool:1", Resources: corev1.ResourceRequirements{Limits: cpus(amount)}}
	}
	sidecar := container("sidecar", "2")
	sidecar.RestartPolicy = ptr.To(corev1.ContainerRestartPolicyAlways)
	inits := func(list ...corev1.Container) func(*corev1.PodSpec) {
		return func(pod *corev1.PodSpec) { pod.InitContainers = list }
	}
	for name, c := range map[string]struct {
		shape    func(*corev1.PodSpec) // beside one container of 1 cpu
		resource string
		cost     int
	}{
		"one container":            {inits(), "cpu", 1},
		"the number of pods":       {inits(sidecar), "count/pods", 1},
		"two containers":           {func(pod *corev1.PodSpec) { pod.Containers = append(pod.Containers, container("b", "2")) }, "limits.cpu", 3},
		"a small init container":   {inits(container("init", "500m")), "requests.cpu", 1},
		"a large init container":   {inits(container("init", "4"), sidecar), "requests.cpu", 4},
		"one that needs a sidecar": {inits(sidecar, container("init", "4")), "requests.cpu", 6},
		"a sidecar":                {inits(sidecar), "limits.cpu", 3},
		"overhead":                 {func(pod *corev1.PodSpec) { pod.Overhead = cpus("1") }, "requests.cpu", 2},
		"limits for the whole pod": {func(pod *corev1.PodSpec) { pod.Resources = &corev1.ResourceRequirements{Limits: cpus("5")} }, "limits.cpu", 5},
	} {
		for requested, deletions := range map[int]int{c.cost: 3, c.cost + 1: 0} {
			t.Run(fmt.Sprint(name, ", then ", requested), func(t *testing.T) {
				s := running(t, func(s *spec) {
					s.Template.Spec.Containers[0].Resources.Limits = cpus("1")
					c.shape(&s.Template.Spec)
				})
				s.onNewPod(func(*corev1.Pod) error {
					if len(s.pods()) < 3 {
						return nil
					}
					return fmt.Errorf("exceeded quota: team, requested: %s=%d, used: %[1]s=%[3]d, limited: %[1]s=%[3]d", c.resource, requested, 3*c.cost)
				})
				deleted := s.deletions()
				s.edit(image("db:2"))
				err := s.Settle(t.Context(), s.reconcile)
				require.Len(t, *deleted, deletions)
				require.Equal(t, deletions == 0, err != nil, "%v", err)
			})
		}
	}
}

func TestAQuotaThatStillCountsThePodCostsNoSecondRestart(t *testing.T) {
	for lag := range 5 {
		s, left := running(t), 0
		s.onNewPod(func(*corev1.Pod) error {
			if len(s.pods()) == 3 {
				left = lag
			} else if left--; left < 0 {
				return nil
			}
			return errNoMorePods
		})
		deleted := s.deletions()
		s.settle(image("db:2"))
		s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
		require.Len(t, *deleted, 3, "after %d refusals", lag)
	}
}

// The server names only the first quota that a pod exceeds.
func TestASecondQuotaCostsOneRestartAtMost(t *testing.T) {
	s, limit := running(t), errors.New("exceeded quota: compute, requested: cpu=2, used: cpu=2, limited: cpu=3")
	s.onNewPod(func(pod *corev1.Pod) error {
		switch {
		case len(s.pods()) == 3:
			return errNoMorePods
		case pod.Spec.Containers[0].Image == "db:2":
			return limit
		}
		return nil
	})
	deleted := s.deletions()
	s.edit(image("db:2"))
	for range 3 {
		require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "delete that pod")
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		s.advance(time.Hour)
	}
	require.Len(t, *deleted, 1)

	limit = nil
	s.drain("db-2")
	s.settle()
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
}

func TestAFullQuotaHidesNoOtherThatIsExceeded(t *testing.T) {
	class := func(op corev1.ScopeSelectorOperator, names ...string) corev1.ResourceQuotaSpec {
		return corev1.ResourceQuotaSpec{ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: op, Values: names},
		}}}
	}
	scope := func(name corev1.ResourceQuotaScope) corev1.ResourceQuotaSpec {
		return corev1.ResourceQuotaSpec{Scopes: []corev1.ResourceQuotaScope{name}}
	}
	for name, c := range map[string]struct {
		spec           corev1.ResourceQuotaSpec
		resource       corev1.ResourceName
		hard, eachNext string // each pod has 1 now
		deletions      int
	}{
		"just full":                  {resource: "requests.cpu", hard: "3", eachNext: "1", deletions: 3},
		"lowered below its use":      {resource: "requests.cpu", hard: "2500m", eachNext: "1"},
		"and the edit makes room":    {resource: "requests.cpu", hard: "2500m", eachNext: "500m", deletions: 3},
		"too small for the edit":     {resource: "limits.cpu", hard: "3500m", eachNext: "2"},
		"of something else":          {resource: "services", hard: "1", eachNext: "1", deletions: 3},
		"for pods that end":          {scope(corev1.ResourceQuotaScopeTerminating), "cpu", "1", "1", 3},
		"for pods that do not":       {scope(corev1.ResourceQuotaScopeNotTerminating), "cpu", "1", "1", 0},
		"for the pod's class":        {class(corev1.ScopeSelectorOpIn, "high"), "cpu", "1", "1", 0},
		"for another class":          {class(corev1.ScopeSelectorOpIn, "low"), "cpu", "1", "1", 3},
		"for all but another class":  {class(corev1.ScopeSelectorOpNotIn, "low"), "cpu", "1", "1", 0},
		"for pods without any class": {class(corev1.ScopeSelectorOpDoesNotExist), "cpu", "1", "1", 3},
	} {
		t.Run(name, func(t *testing.T) {
			sized := func(amount string) tweak {
				return func(s *spec) {
					s.Template.Spec.PriorityClassName, s.Template.Spec.Containers[0].Resources.Limits = "high", cpus(amount)
				}
			}
			s := running(t, sized("1"))
			quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: key("").Namespace, Name: "compute"}, Spec: c.spec}
			require.NoError(t, s.Create(t.Context(), quota))
			quota.Status.Hard = corev1.ResourceList{c.resource: resource.MustParse(c.hard)}
			quota.Status.Used = corev1.ResourceList{c.resource: resource.MustParse("3")}
			require.NoError(t, s.UpdateStatus(t.Context(), quota))
			s.onNewPod(func(*corev1.Pod) error {
				if len(s.pods()) < 3 {
					return nil
				}
				return errNoMorePods
			})
			deleted := s.deletions()
			s.edit(image("db:2"), sized(c.eachNext))
			err := s.Settle(t.Context(), s.reconcile)
			if require.Len(t, *deleted, c.deletions); c.deletions == 0 {
				require.ErrorContains(t, err, "the quota compute limits "+string(c.resource))
				s.requireCondition("Stalled", "True", "Refused")
			}
		})
	}
}

// A quota stops counting a pod once its containers have stopped, which is before it has gone.
func TestANewInstanceDoesNotTakeALostMembersPlaceInAQuota(t *testing.T) {
	invalid := func(s *spec) { s.MinReadySeconds = -1 }
	for name, c := range map[string]struct {
		start, earlier, last []tweak
		lose                 []string
	}{
		"in order":              {start: []tweak{storage("1Gi")}, lose: []string{"db-1"}},
		"in parallel":           {start: []tweak{storage("1Gi"), parallel}, lose: []string{"db-1", "db-2"}},
		"without PVCs":          {start: []tweak{parallel}, lose: []string{"db-1"}},
		"with PVCs of its past": {start: []tweak{storage("1Gi"), replicas(5)}, earlier: []tweak{replicas(3)}, lose: []string{"db-1"}},
		"under an invalid spec": {start: []tweak{storage("1Gi"), parallel}, last: []tweak{invalid}, lose: []string{"db-1"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, c.start...)
			s.settle(c.earlier...)
			counted := sets.New("db-0", "db-1", "db-2")
			s.onNewPod(func(pod *corev1.Pod) error {
				if len(counted) >= 3 {
					return errNoMorePods
				}
				counted.Insert(pod.Name)
				return nil
			})
			try := func() {
				for range 4 {
					_, _ = s.reconcile(t.Context()) // the quota refuses some pod
					s.advance(time.Second)
				}
			}
			s.edit(replicas(5))
			try()
			s.edit(c.last...)
			for _, name := range c.lose {
				require.NoError(t, s.Delete(t.Context(), s.pod(name)))
				counted.Delete(name)
			}
			try()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		})
	}
}
