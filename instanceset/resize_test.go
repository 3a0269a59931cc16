package instanceset_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func sized(cpu, memory string) tweak {
	return func(s *spec) {
		s.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
	}
}

func keepsRunning(s *spec) {
	s.Template.Spec.Containers[0].ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: "memory", RestartPolicy: corev1.NotRequired}}
}

func resizable(t *testing.T, tweaks ...tweak) *story {
	s := begin(t, newSet(append([]tweak{roles(serial), sized("1", "1Gi"), inPlace}, tweaks...)...))
	s.leader, s.opts.Resizer = "db-0", s.Cluster
	s.settle()
	return s
}

// fates says, for each pod, whether it has been kept, restarted or recreated since the call.
func (s *story) fates() func() string {
	before := s.processes()
	return func() string {
		var list []string
		for _, pod := range s.pods() {
			switch was := before[pod.Name]; {
			case was == s.processes()[pod.Name]:
				list = append(list, "kept")
			case strings.HasPrefix(was, string(pod.UID)+" "):
				list = append(list, fmt.Sprint("restarted", pod.Status.ContainerStatuses[0].RestartCount))
			default:
				list = append(list, "recreated")
			}
		}
		return strings.Join(list, " ")
	}
}

func (s *story) requireSizedAsAsked() {
	s.t.Helper()
	s.requireCondition("Ready", "True", "")
	want := s.set().Spec.Template.Spec.Containers[0].Resources.Limits
	for _, pod := range s.pods() {
		have := pod.Status.ContainerStatuses[0].Resources
		require.Equal(s.t, fmt.Sprint(want.Cpu(), want.Memory()), fmt.Sprint(have.Limits.Cpu(), have.Limits.Memory()), pod.Name)
		require.NotContains(s.t, pod.Annotations, "reconcilekit.io/resizing")
	}
}

func thrice(fate string) string { return fate + " " + fate + " " + fate }

func TestHowNewResourcesReachAPod(t *testing.T) {
	readsCPU := func(s *spec) {
		s.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "GOMAXPROCS", ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: &corev1.ResourceFieldSelector{Resource: "limits.cpu"}}}}
	}
	burstable := func(s *spec) { s.Template.Spec.Containers[0].Resources.Requests = cpus("500m") }
	unlimited := func(s *spec) { delete(s.Template.Spec.Containers[0].Resources.Limits, "cpu") }
	for name, c := range map[string]struct {
		set, edit []tweak
		want      string
	}{
		"cpu":                     {nil, []tweak{sized("2", "1Gi")}, "kept"},
		"memory":                  {nil, []tweak{sized("1", "2Gi")}, "restarted1"},
		"both, downwards":         {nil, []tweak{sized("500m", "512Mi")}, "restarted1"},
		"memory that may change":  {[]tweak{keepsRunning}, []tweak{sized("1", "2Gi")}, "kept"},
		"with a new policy":       {nil, []tweak{sized("1", "2Gi"), keepsRunning}, "recreated"},
		"with a new image":        {nil, []tweak{sized("2", "1Gi"), image("db:2")}, "recreated"},
		"that a variable holds":   {[]tweak{readsCPU}, []tweak{sized("2", "1Gi")}, "recreated"},
		"for another QoS class":   {nil, []tweak{burstable}, "recreated"},
		"a limit that is removed": {nil, []tweak{unlimited}, "recreated"},
		"where the spec says not": {[]tweak{recreating}, []tweak{sized("2", "1Gi")}, "recreated"},
	} {
		for _, gate := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/", gate), func(t *testing.T) {
				s := begin(t, newSet(append([]tweak{roles(serial), sized("1", "1Gi")}, c.set...)...))
				if s.leader, s.opts.Resizer = "db-0", s.Cluster; gate {
					s.opts.PodStatus = s.Cluster
				}
				s.settle()
				fates, fewest := s.fates(), s.fewestServing()
				s.settle(c.edit...)
				want := c.want
				if !gate && want == "restarted1" {
					want = "recreated" // or Services would count the pod while it restarts
				}
				require.Equal(t, thrice(want), fates())
				require.Equal(t, 2+one(c.want == "kept"), *fewest)
				s.requireSizedAsAsked()
			})
		}
	}
}

func TestNoPodIsChangedInPlaceIntoOneThatCouldNotBeMadeAgain(t *testing.T) {
	for name, c := range map[string]struct {
		edit    tweak
		refuses func(*corev1.Pod) bool
		fates   string
	}{
		"more cpu":             {sized("2", "1Gi"), func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Resources.Limits.Cpu().Value() > 1 }, "kept"},
		"an image":             {image("db:2"), func(pod *corev1.Pod) bool { return !isOld(pod) }, "kept"},
		"a label":              {func(s *spec) { s.Template.Labels["tier"] = "gold" }, func(pod *corev1.Pod) bool { return pod.Labels["tier"] != "" }, "kept"},
		"unless no pod can be": {image("db:2"), nil, "restarted1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := resizable(t)
			fates := s.fates()
			s.AddWebhook(func(obj, old reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && old == nil && (c.refuses == nil || c.refuses(pod)) {
					return errors.New("against policy")
				}
				return nil
			})
			s.edit(c.edit)
			s.persist(10)
			require.Equal(t, thrice(c.fates), fates())
			if c.refuses != nil {
				s.requireCondition("Stalled", "True", "Refused")
				s.drain("db-0", "db-1")
				s.persist(10)
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
			}
		})
	}
}

func TestAPodWithoutOurResizePolicyIsRecreatedOnlyForMemory(t *testing.T) {
	s := running(t, sized("1", "1Gi"), inPlace)
	s.opts.Resizer = s.Cluster
	for _, step := range [][3]string{{"2", "1Gi", "kept"}, {"2", "2Gi", "recreated"}, {"2", "3Gi", "restarted1"}} {
		fates := s.fates()
		s.settle(sized(step[0], step[1]))
		require.Equal(t, thrice(step[2]), fates())
		s.requireSizedAsAsked()
	}
}

func TestAResizedPodIsHandedBackAsItRuns(t *testing.T) {
	s := resizable(t)
	s.settle(sized("2", "2Gi"))
	fates := s.fates()
	s.handBack(s.set(), s.heir())
	require.Equal(t, thrice("kept"), fates())
}

type resizerFunc func() error

func (f resizerFunc) ResizePod(context.Context, *corev1.Pod, []byte) error { return f() }

func TestAResizeThatCannotBeMadeIsAPacedRecreation(t *testing.T) {
	answering := func(err error) func(*story) {
		return func(s *story) { s.opts.Resizer = resizerFunc(func() error { return err }) }
	}
	byNode := func(answer reconciletest.ResizeAnswer) func(*story) {
		return func(s *story) { s.AnswerResizes(func(*corev1.Pod) reconciletest.ResizeAnswer { return answer }) }
	}
	for name, obstruct := range map[string]func(*story){
		"no Resizer":    func(s *story) { s.opts.Resizer = nil },
		"an old server": answering(apierrors.NewNotFound(corev1.Resource("pods"), "")),
		"no right":      answering(apierrors.NewForbidden(corev1.Resource("pods/resize"), "", errors.New("RBAC"))),
		"unsupported":   answering(errors.ErrUnsupported),
		"infeasible":    byNode(reconciletest.ResizeInfeasible),
		"deferred":      byNode(reconciletest.ResizeDeferred),
		"refused":       byNode(reconciletest.ResizeRefused),
	} {
		for _, edit := range []tweak{sized("2", "1Gi"), sized("1", "2Gi")} {
			t.Run(name, func(t *testing.T) {
				s := resizable(t)
				obstruct(s)
				fates, fewest := s.fates(), s.fewestServing()
				s.settle(edit)
				require.Equal(t, thrice("recreated"), fates())
				require.Equal(t, 2, *fewest)
				s.requireSizedAsAsked()
			})
		}
	}
}

func TestASetGrowsThoughAResizeIsPutOffForEver(t *testing.T) {
	for _, from := range []int32{1, 3} {
		// The guard of a story would count the instances that are yet to be made as down.
		s := &story{world: newWorld(newSet(roles(serial), sized("1", "1Gi"), inPlace, replicas(from))), t: t}
		s.leader, s.opts.Resizer = "db-0", s.Cluster
		s.settle()
		s.AnswerResizes(func(*corev1.Pod) reconciletest.ResizeAnswer { return reconciletest.ResizeDeferred })
		s.edit(sized("1", "2Gi"))
		s.run(10 * time.Second)
		fewest := s.fewestServing()
		s.settle(replicas(from + 2))
		require.Equal(t, int(from)-1, *fewest)
		s.requireSizedAsAsked()
	}
}

func TestAResizeThatIsTakenBackAtAnyMomentLeavesNoPodOnIt(t *testing.T) {
	for _, edit := range []tweak{sized("2", "1Gi"), sized("1", "2Gi")} {
		for passes := range 12 {
			s := resizable(t)
			fewest := s.fewestServing()
			s.edit(edit)
			for range passes {
				s.pass()
				_, err := s.Step(t.Context())
				require.NoError(t, err)
			}
			s.settle(sized("1", "1Gi"))
			s.requireSizedAsAsked()
			require.GreaterOrEqual(t, *fewest, 2, "after %d passes", passes)
		}
	}
}

func TestAResizeSurvivesACrashAnywhere(t *testing.T) {
	for n, struck := 1, true; struck; n++ {
		s, left, dead := resizable(t), n, false
		s.client = s.Intercept(func(call reconciletest.Call, do func() error) error {
			if call.Verb != reconciletest.Get && call.Verb != reconciletest.List && call.Kind != "InstanceSet" {
				left--
				dead = dead || left == 0
			}
			if dead {
				return errors.New("killed")
			}
			return do()
		})
		s.opts.Resizer, s.restarted = s.client, func() { dead = false }
		fates, fewest := s.fates(), s.fewestServing()
		s.edit(sized("2", "2Gi"))
		require.NoError(t, s.Settle(t.Context(), s.reconcile))
		struck, left = left <= 0, -1
		s.settle()
		require.Equal(t, thrice("restarted1"), fates(), "killed at %d", n)
		require.Equal(t, 2, *fewest)
		s.requireSizedAsAsked()
	}
}

func TestStrictInPlaceStallsForAResizeThatIsRefused(t *testing.T) {
	s := resizable(t, func(s *spec) { s.PodUpgradePolicy = instanceset.StrictInPlacePodUpdatePolicyType })
	s.opts.Resizer = resizerFunc(func() error { return errors.ErrUnsupported })
	fates := s.fates()
	s.settle(sized("2", "1Gi"))
	require.Equal(t, thrice("kept"), fates())
	s.requireCondition("Stalled", "True", instanceset.ReasonStrictInPlace)
}
