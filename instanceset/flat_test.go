package instanceset_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// templateOfEach returns "name=template" for each pod, and checks that its claim agrees.
func (s *story) templateOfEach() string {
	var list []string
	for _, pod := range s.pods() {
		name, _ := instanceset.TemplateNameFromLabels(pod.Labels)
		list = append(list, pod.Name+"="+name)
		if len(s.set().Spec.VolumeClaimTemplates) > 0 {
			ofClaim, _ := instanceset.TemplateNameFromLabels(s.claim("data-" + pod.Name).Labels)
			require.Equal(s.t, name, ofClaim, "the claim of %s", pod.Name)
		}
	}
	return strings.Join(list, " ")
}

func TestFlatMoves(t *testing.T) {
	for name, c := range map[string]struct {
		from, to      tweak
		batches, want string
		claims        int
	}{
		"takeover":   {templates(), templates(named("a", 1, 1)), "", "db-0= db-1=a db-2=", 3},
		"take back":  {templates(named("a", 3, 0, 1, 2)), func(s *spec) { s.Instances, s.Ordinals.Discrete = nil, []int32{0, 1, 2} }, "", "db-0= db-1= db-2=", 3},
		"swap":       {templates(named("a", 1, 1), named("b", 1, 2)), templates(named("a", 1, 2), named("b", 1, 1)), "db-2 | db-1", "db-0= db-1=b db-2=a", 3},
		"rename":     {templates(named("a", 2, 1, 2)), templates(named("b", 2, 1, 2)), "db-2 | db-1", "db-0= db-1=b db-2=b", 3},
		"no ordinal": {templates(named("a", 1)), templates(named("b", 1)), "db-2", "db-0= db-1= db-3=b", 3},
	} {
		for _, status := range []string{"kept", "lost in every pass"} {
			t.Run(name+"/status "+status, func(t *testing.T) {
				s := running(t, flat, storage("1Gi"), retention("Delete", ""), c.from)
				uid := s.claim("data-db-1").UID
				s.edit(c.to)
				for range 12 * one(status != "kept") {
					s.setStatus(instanceset.InstanceSetStatus{})
					s.pass()
					s.advance(0)
				}
				require.NoError(t, s.Settle(t.Context(), s.reconcile))
				s.requireBatches(c.batches)
				require.Equal(t, c.want, s.templateOfEach())
				require.Len(t, s.claimNames(), c.claims)
				require.Equal(t, uid, s.claim("data-db-1").UID)
			})
		}
	}
}

func TestFlatMovesKeepTheQuorumAndGoLeaderLast(t *testing.T) {
	s := running(t, flat, parallel, roles(serial), maxUnavailable("3"), templates(named("a", 3, 0, 1, 2)))
	s.leader = "db-2"
	s.settle()
	s.Watch(func(reconciletest.Write) {
		require.GreaterOrEqual(t, len(s.pods())-strings.Count(s.images(), "!"), 2, s.images())
	})
	s.settle(templates(named("b", 3, 0, 1, 2)))
	s.requireBatches("db-1 | db-0 | db-2")
}

func TestFlatAnInstanceThatLosesItsPodBeforeItsMoveComesBackAsItWas(t *testing.T) {
	for name, set := range map[string][]tweak{"with PVCs": {storage("1Gi")}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			s := running(t, append(set, flat, roles(serial), templates(named("a", 3, 0, 1, 2)))...)
			s.settle(image("db:bad"), templates(named("b", 3, 0, 1, 2)))
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
			s.drain("db-1")
			s.settle()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
			s.settle(image("db:2"))
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestFlatMovesABrokenPodAtOnce(t *testing.T) {
	s := begin(t, newSet(flat, parallel, image("db:bad"), templates(named("a", 3, 0, 1, 2))))
	s.settle()
	s.settle(image("db:1"), templates(named("b", 3, 0, 1, 2)))
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
}

func TestFlatScalingInIgnoresWhichPodIsMissing(t *testing.T) {
	s := running(t, flat, storage("1Gi"), retention("Delete", ""))
	s.drain("db-1")
	s.settle(replicas(2))
	require.Equal(t, []string{"data-db-0", "data-db-1"}, s.claimNames())
}

func TestFlatStatusListsAnOrdinalUntilItsPodHasGone(t *testing.T) {
	s := running(t, flat, templates(named("a", 1, 2)))
	s.edit(templates(named("b", 1, 2)))
	require.Equal(t, map[string]instanceset.Ordinals{"": {Discrete: []int32{0, 1}}, "a": {Discrete: []int32{2}}}, s.pass().Status.AssignedOrdinals)
	s.requireCondition("Ready", "False", `OrdinalsNotEnough: template "b" has ordinals for 0 of its 1 replicas`)
	s.settle()
	require.Equal(t, map[string]instanceset.Ordinals{"": {Discrete: []int32{0, 1}}, "b": {Discrete: []int32{2}}}, s.last.Status.AssignedOrdinals)
}

func TestFlatIdentityOutlivesAWrongStatus(t *testing.T) {
	const want = "db-0=b db-2=b db-3=a"
	for name, assigned := range map[string]map[string]instanceset.Ordinals{
		"lost":    nil,
		"stale":   {"b": {Discrete: []int32{0, 1}}},
		"crossed": {"a": {Discrete: []int32{0, 1}}, "b": {Discrete: []int32{1, 3}}},
	} {
		for loss, lose := range map[string]func(*story){
			"alone":         func(*story) {},
			"with the pods": func(s *story) { s.drain("db-0", "db-2", "db-3") },
		} {
			for _, claims := range []tweak{storage("1Gi"), func(*spec) {}} {
				t.Run(name+" "+loss, func(t *testing.T) {
					s := running(t, flat, claims, templates(named("b", 3)))
					s.settle(templates(named("a", 1), named("b", 2)), offline("db-1"))
					s.settle(offline())
					require.Equal(t, want, s.templateOfEach())
					lose(s)
					s.setStatus(instanceset.InstanceSetStatus{AssignedOrdinals: assigned})
					s.settle()
					require.Equal(t, want, s.templateOfEach())
				})
			}
		}
	}
}

func TestFlatRetainedClaimsStayWithTheirTemplate(t *testing.T) {
	s := running(t, flat, storage("1Gi"), templates(named("b", 3)))
	s.settle(templates(named("b", 1)), replicas(1))
	s.settle(templates(named("a", 1), named("b", 1)), replicas(2))
	require.Equal(t, "db-0=b db-3=a", s.templateOfEach())
	s.succeed(metav1.DeletePropagationBackground, flat, storage("1Gi"), templates(named("a", 1), named("b", 2)))
	require.Equal(t, "db-0=b db-1=b db-3=a", s.templateOfEach())
}

// With no child to say otherwise, Plan assigns what the documented API does.
func TestFlatPlanStartsFromTheStatus(t *testing.T) {
	set := newSet(flat, parallel, templates(named("a", 1)))
	set.Status.AssignedOrdinals = map[string]instanceset.Ordinals{"": {Discrete: []int32{7}}, "a": {Discrete: []int32{0}}, "gone": {Discrete: []int32{1}}}
	result, err := instanceset.Plan(set, instanceset.Observed{}, instanceset.Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"create db-0", "create db-2", "create db-7"}, podSteps(result))
}

func TestFlatAHeldInstanceThatAwaitsItsMoveGetsItsPodBack(t *testing.T) {
	for name, meanwhile := range map[string][]tweak{
		"still to move": nil,
		"taken offline": {offline("db-2"), templates(named("b", 1, 2, 3))},
		"scaled in":     {templates(), replicas(2)},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, flat, storage("1Gi"), templates(named("a", 1, 2)))
			s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
			s.settle(templates(named("b", 1, 2)))
			s.drain("db-2")
			s.settle(meanwhile...)
			require.True(t, serving(s.pod("db-2")))
		})
	}
}

func TestFlatAHeldInstanceComesBackAsItWasIfItsNewTemplateIsRefused(t *testing.T) {
	s := running(t, flat, storage("1Gi"), templates(named("a", 1, 2)))
	s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.Containers[0].Image == "db:2" {
			return errors.New("the image is not signed")
		}
		return nil
	})
	s.edit(templates(named("b", 1, 2)), image("db:2"))
	_ = s.Settle(t.Context(), s.reconcile) // which ends with the refusal
	s.drain("db-2")
	_ = s.Settle(t.Context(), s.reconcile)
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
}

func TestFlatAHeldInstanceGetsItsPodBackWhenItsTemplateIsRenamedAsTheSetStops(t *testing.T) {
	s := running(t, flat, storage("1Gi"), templates(named("a", 1, 2)))
	s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
	s.settle(templates(named("b", 1, 2)), stopped(true))
	s.drain("db-2")
	s.settle()
	require.True(t, serving(s.pod("db-2")))
	s.opts.Hold = nil
	s.settle()
	require.Empty(t, s.pods())
}

func TestFlatMovesWaitForAnInstanceThatWasOnlyPlanned(t *testing.T) {
	for name, set := range map[string][]tweak{"plain": nil, "voters": {roles(serial), maxUnavailable("3")}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet(append(set, flat, templates(named("a", 2, 1, 2)))...))
			for len(s.pods()) < 2 {
				s.pass()
				s.advance(time.Second)
			}
			s.advance(time.Minute)
			s.requireImages("db-0=db:1 db-1=db:1")
			s.edit(templates(named("b", 2, 1, 2)))
			require.Empty(t, podSteps(s.pass()))
			s.settle()
			require.Equal(t, "db-0= db-1=b db-2=b", s.templateOfEach())
		})
	}
}
