package instanceset_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// withholdRoles hides the role of the pods that it picks.
func (s *story) withholdRoles(picks func(*corev1.Pod) bool) {
	s.opts.Role = func(pod *corev1.Pod) string {
		if picks(pod) {
			return ""
		}
		return pod.Labels[roleKey]
	}
}

func isOn(image string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == image }
}

func TestASetThatHasLostAllItsRolesIsDown(t *testing.T) {
	lose := func(t *testing.T) *story {
		s := running(t, roles(serial), storage("1Gi"))
		s.advance(time.Hour)
		s.withholdRoles(func(*corev1.Pod) bool { return true })
		return s
	}
	t.Run("it is not Ready, even with new pods", func(t *testing.T) {
		s := lose(t)
		s.drain("db-0", "db-1", "db-2")
		s.run(5 * time.Minute)
		s.requireCondition("Ready", "False", "NoLeader: no member reports a role")
		s.settle(func(s *spec) { s.Roles = nil })
		s.requireCondition("Ready", "True", "")
	})
	t.Run("no member is rebuilt", func(t *testing.T) {
		s := lose(t)
		replaced := s.replacedClaims()
		s.annotate(instanceset.RebuildAnnotationKey, "db-1")
		s.run(5 * time.Minute)
		require.Empty(t, replaced())
	})
	t.Run("an edit gives the roles time to return", func(t *testing.T) {
		s := lose(t)
		s.edit(image("db:2"))
		s.run(3 * time.Minute)
		s.withholdRoles(isOn("db:2"))
		s.run(10 * time.Minute)
		require.Equal(t, 1, strings.Count(s.images(), "db:2"), s.images())
	})
	t.Run("and gets through if they do not", func(t *testing.T) {
		s := lose(t)
		s.edit(image("db:2"))
		s.run(10 * time.Minute)
		s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
	})
}

func TestARevertReachesAMemberWithoutARoleWhileScalingWaitsForIt(t *testing.T) {
	for name, start := range map[string]func(*testing.T, ...tweak) *story{
		"by roles alone": func(t *testing.T, set ...tweak) *story {
			return running(t, append(set, roles(serial), storage("1Gi"))...)
		},
		"with a membership": func(t *testing.T, set ...tweak) *story { return runningRaft(t, set...).story },
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := start(t, way)
				role := s.opts.Role
				s.withholdRoles(isOn("db:2"))
				if role != nil {
					s.opts.Role = func(pod *corev1.Pod) string { return map[bool]string{false: role(pod)}[isOn("db:2")(pod)] }
				}
				s.opts.PodStatus = s.Cluster
				s.edit(image("db:2"))
				s.run(3 * time.Minute)
				s.edit(replicas(5))
				s.run(3 * time.Minute)
				s.useless = isOn("db:2")
				s.edit(image("db:1"))
				s.run(15 * time.Minute)
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1 db-3=db:1 db-4=db:1")
			})
		})
	}
}

func TestAMemberWithoutARoleIsCountedWhileTheSpecIsInvalid(t *testing.T) {
	s := budgeted(t, roles(serial), storage("1Gi"))
	s.edit(func(s *spec) { s.Template.Labels["a"] = "b c" })
	s.withholdRoles(called("db-1"))
	s.persist(1)
	budget, err := instanceset.DisruptionBudget(s.set(), s.opts)
	require.NoError(t, err)
	require.Equal(t, 3, budget.Spec.MinAvailable.IntValue())
}
