package instanceset_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// outage is a service whose members are ready only while a majority of them works.
type outage struct {
	*story
	// broken picks the pods that run and do not work, and lost those whose node is down.
	broken, lost func(*corev1.Pod) bool
}

func needingAQuorum(t *testing.T, set ...tweak) *outage {
	o := &outage{story: running(t, append(set, storage("1Gi"))...), broken: isBad, lost: called()}
	o.advance(time.Hour)
	return o
}

func (o *outage) works(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && !o.broken(pod) && !o.lost(pod)
}

// live plays some time, in steps that are short beside every wait.
func (o *outage) live(d time.Duration) {
	for end := o.Clock().Now().Add(d); o.Clock().Now().Before(end); o.pass() {
		working := slices.DeleteFunc(o.pods(), func(pod corev1.Pod) bool { return !o.works(&pod) })
		quorum := 2*len(working) > int(*o.set().Spec.Replicas)
		o.LoseNode(o.lost)
		o.NeverReady(func(pod *corev1.Pod) bool { return !quorum || o.broken(pod) })
		o.advance(20 * time.Second)
	}
}

// loseNodes strands the pods, and their successors find no node.
func (o *outage) loseNodes(names ...string) {
	o.lost = func(pod *corev1.Pod) bool { return called(names...)(pod) && pod.Spec.NodeName != "" }
	o.NeverSchedule(called(names...))
	o.live(time.Minute)
}

// loseZone leaves the instances Pending, unless they select another.
func (o *outage) loseZone(names ...string) {
	o.NeverSchedule(func(pod *corev1.Pod) bool { return called(names...)(pod) && pod.Spec.NodeSelector["zone"] == "" })
	for _, name := range names {
		o.drain(name)
	}
	o.live(time.Minute)
}

func (o *outage) nodesReturn() {
	o.lost = called()
	o.NeverSchedule(nil)
}

func selecting(key string) tweak {
	return func(s *spec) { s.Template.Spec.NodeSelector = map[string]string{key: "other"} }
}

func isOld(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:1" }

func TestABadEditWhileNodesAreLostReachesOneMember(t *testing.T) {
	for name, c := range map[string]struct {
		replicas int32
		lose     func(*outage, ...string)
		names    []string
		also     []tweak
	}{
		"lost nodes":                     {3, (*outage).loseNodes, []string{"db-0", "db-1"}, nil},
		"of the first to be updated":     {3, (*outage).loseNodes, []string{"db-1", "db-2"}, nil},
		"all of them":                    {3, (*outage).loseNodes, []string{"db-0", "db-1", "db-2"}, nil},
		"half of them":                   {4, (*outage).loseNodes, []string{"db-0", "db-1"}, nil},
		"pods that find no node":         {3, (*outage).loseZone, []string{"db-0", "db-1"}, nil},
		"nor with the edit's own choice": {3, (*outage).loseZone, []string{"db-0", "db-1"}, []tweak{selecting("disk")}},
	} {
		for _, lasts := range []time.Duration{3 * time.Minute, 30 * time.Minute} {
			t.Run(name+"/"+lasts.String(), func(t *testing.T) {
				bothWays(t, func(t *testing.T, way tweak) {
					o := needingAQuorum(t, way, replicas(c.replicas))
					c.lose(o, c.names...)
					o.edit(append(c.also, image("db:bad"))...)
					o.live(lasts)
					o.nodesReturn()
					o.broken = func(*corev1.Pod) bool { return true } // they have logs to replay
					o.live(8 * time.Minute)
					o.broken = isBad
					o.live(15 * time.Minute)
					require.Equal(t, 1, strings.Count(o.images(), "db:bad"), o.images())
					require.Equal(t, c.replicas-1, o.last.Status.ReadyReplicas, o.images())
				})
			})
		}
	}
}

func TestAFixGetsThroughAlthoughNodesAreLost(t *testing.T) {
	t.Run("one that moves the pods out of a lost zone", func(t *testing.T) {
		o := needingAQuorum(t)
		o.loseZone("db-0", "db-1")
		o.edit(selecting("zone"))
		o.live(4 * time.Minute)
		require.GreaterOrEqual(t, o.last.Status.ReadyReplicas, int32(2), o.images())
		o.live(5 * time.Minute)
		o.requireCondition("Ready", "True", "")
	})
	t.Run("once the nodes are back and that has not helped", func(t *testing.T) {
		o := needingAQuorum(t)
		o.loseNodes("db-0", "db-1")
		o.broken = isOld
		o.edit(image("db:2"))
		o.live(3 * time.Minute)
		o.requireCondition("InstancesUpdated", "False", "keeps its revision while 2 of 3 instances are on lost nodes or on none")
		o.nodesReturn()
		o.live(time.Minute)
		o.requireCondition("InstancesUpdated", "False", "until the instances that are starting have had time to serve")
		require.LessOrEqual(t, o.last.RequeueAfter, 10*time.Minute)
		o.live(14 * time.Minute)
		o.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
	})
	t.Run("if too few are lost to explain the outage", func(t *testing.T) {
		o := needingAQuorum(t)
		o.broken = isOld
		o.loseNodes("db-0")
		o.edit(image("db:2"))
		o.live(6 * time.Minute)
		require.Contains(t, o.images(), "db-1=db:2 db-2=db:2")
		require.EqualValues(t, 2, o.last.Status.ReadyReplicas)
	})
	t.Run("on request", func(t *testing.T) {
		o := needingAQuorum(t, replicas(4))
		o.loseNodes("db-0", "db-1")
		o.edit(image("db:2"))
		o.live(10 * time.Minute)
		require.NotContains(t, o.images(), "db:2")
		o.editPod("db-2", func(pod *corev1.Pod) { pod.Annotations[instanceset.RestartAnnotationKey] = "" })
		o.live(time.Minute)
		require.Contains(t, o.images(), "db-2=db:2! db-3=db:1!")
	})
}

func TestABadEditWhileHalfAreStartingReachesOneMember(t *testing.T) {
	slowly := func(s *spec) {
		s.Template.Spec.Containers[0].ReadinessProbe = &corev1.Probe{
			InitialDelaySeconds: 1800, ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}},
		}
	}
	for name, c := range map[string]struct {
		set      []tweak
		starting []string
		takes    time.Duration
	}{
		"beside members that only lack a quorum": {[]tweak{replicas(4)}, []string{"db-0", "db-1"}, 8 * time.Minute},
		"for as long as their probes allow":      {[]tweak{slowly}, []string{"db-0", "db-1", "db-2"}, 25 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			o := needingAQuorum(t, c.set...)
			for _, name := range c.starting {
				o.drain(name)
			}
			o.broken = func(pod *corev1.Pod) bool { return isBad(pod) || called(c.starting...)(pod) }
			o.live(40 * time.Second)
			o.edit(image("db:bad"))
			o.live(c.takes)
			o.broken = isBad
			o.live(15 * time.Minute)
			require.Equal(t, 1, strings.Count(o.images(), "db:bad"), o.images())
			require.Equal(t, *o.set().Spec.Replicas-1, o.last.Status.ReadyReplicas, o.images())
		})
	}
}

func TestAnUntriedEditCostsNoMemberThatCouldBringTheQuorumBack(t *testing.T) {
	for name, c := range map[string]struct {
		story func(*outage)
		want  string
	}{
		"the last that runs": {func(o *outage) {
			o.loseNodes("db-1", "db-2")
			o.edit(image("db:bad"))
			o.live(30 * time.Minute)
		}, "db-0=db:1! db-1=db:1! db-2=db:1!"},
		"beside one that is starting": {func(o *outage) {
			o.loseZone("db-2")
			o.drain("db-0")
			o.broken = func(pod *corev1.Pod) bool { return isBad(pod) || pod.Name == "db-0" }
			o.live(40 * time.Second)
			o.edit(image("db:bad"))
			o.live(5 * time.Minute)
			require.NotContains(o.t, o.images(), "db:bad")
			o.broken = isBad
			o.live(20 * time.Minute)
		}, "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"one that has no node, after a second edit": {func(o *outage) {
			o.edit(image("db:bad"))
			o.live(5 * time.Minute)
			o.loseZone("db-1")
			o.NeverSchedule(func(pod *corev1.Pod) bool { return pod.Name == "db-1" || pod.Spec.Containers[0].Image == "db:2" })
			o.edit(image("db:2"))
			o.live(30 * time.Minute)
		}, "db-0=db:1! db-1=db:1! db-2=db:2!"},
		"one whose revision was deleted while its node was lost": {func(o *outage) {
			o.loseNodes("db-1", "db-2")
			o.live(10 * time.Minute)
			o.loseRevisions()
			o.live(time.Minute)
			o.edit(image("db:bad"))
			o.live(5 * time.Minute)
			o.nodesReturn()
			o.live(20 * time.Minute)
		}, "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"one whose revision was deleted while it was stopped": {func(o *outage) {
			o.settle(stopped(true))
			o.loseRevisions()
			o.settle()
			o.edit(image("db:bad"), stopped(false))
			o.live(20 * time.Minute)
		}, "db-0=db:1 db-1=db:1 db-2=db:bad!"},
	} {
		t.Run(name, func(t *testing.T) {
			o := needingAQuorum(t)
			c.story(o)
			o.requireImages(c.want)
		})
	}
}

func TestAnUpdateGoesOnIfTheOldRevisionBreaksDownUnderIt(t *testing.T) {
	for name, c := range map[string]struct {
		ranBefore time.Duration
		crashing  []string
		want      []string
	}{
		"while its first pod starts":     {time.Minute, []string{"db-0", "db-1"}, []string{"delete db-1"}},
		"but not once that has failed":   {20 * time.Minute, []string{"db-0", "db-1"}, nil},
		"nor for one member that is ill": {time.Minute, []string{"db-1"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			o := needingAQuorum(t)
			o.broken = func(pod *corev1.Pod) bool { return !isOld(pod) }
			o.edit(image("db:2"))
			o.live(c.ranBefore)
			o.broken = func(*corev1.Pod) bool { return true }
			o.live(5 * time.Minute)
			seen := o.observed()
			for i := range seen.Pods {
				if status := &seen.Pods[i].Status.ContainerStatuses[0]; called(c.crashing...)(&seen.Pods[i]) {
					status.RestartCount, status.State = 3, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
				}
			}
			result, err := instanceset.Plan(o.set(), seen, instanceset.Options{})
			require.NoError(t, err)
			require.Equal(t, c.want, podSteps(result))
		})
	}
}

func TestAFixOutlastsItsRevision(t *testing.T) {
	o := needingAQuorum(t)
	o.broken = isOld
	o.live(5 * time.Minute)
	o.edit(image("db:2"))
	o.live(time.Minute)
	o.requireImages("db-0=db:1! db-1=db:1! db-2=db:2!")
	o.loseRevisions()
	o.live(10 * time.Minute)
	o.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
}

func TestAMemberOnALostNodeIsNotWhereAnEditIsTried(t *testing.T) {
	for _, after := range []time.Duration{0, 10 * time.Minute} {
		o := needingAQuorum(t)
		o.loseNodes("db-0")
		o.live(after)
		o.edit(image("db:bad"))
		o.live(10 * time.Minute)
		require.Len(t, o.holdersOfSpares(), 3, "the edit waits for as long as the node is lost")
		made := o.imagesMade()
		o.nodesReturn()
		o.live(10 * time.Minute)
		require.True(t, made.Has("db-0=db:1"))
		require.Equal(t, 1, strings.Count(o.images(), "db:bad"), o.images())
	}
}

func TestAStalledUpdateAndALostNodeExplainAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		broken func(*corev1.Pod) bool
		want   string
	}{
		"so a bad edit reaches no other member": {isBad, "db-0=db:1 db-1=db:1 db-2=db:2!"},
		"until the node is back, and in vain":   {isOld, "db-0=db:2 db-1=db:2 db-2=db:2"},
	} {
		t.Run(name, func(t *testing.T) {
			o := needingAQuorum(t)
			o.edit(env("bad"))
			o.live(10 * time.Minute)
			o.loseNodes("db-0")
			o.broken = c.broken
			o.edit(image("db:2"))
			o.live(20 * time.Minute)
			require.Equal(t, 1, strings.Count(o.images(), "db:2"), o.images())
			o.nodesReturn()
			o.live(20 * time.Minute)
			o.requireImages(c.want)
		})
	}
}

func TestAnOutageIsJudgedByTheMembersAndNotByReplicas(t *testing.T) {
	for name, c := range map[string]struct {
		from, to int32
		lost     []string
	}{"scaling out": {3, 5, []string{"db-0", "db-2"}}, "scaling in": {5, 3, []string{"db-1", "db-3", "db-4"}}} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t, replicas(c.from))
			r.advance(time.Hour)
			r.LoseNode(called(c.lost...))
			r.NeverReady(func(*corev1.Pod) bool { return true })
			r.run(10 * time.Minute)
			r.edit(replicas(c.to), image("db:bad"))
			r.run(30 * time.Minute)
			require.NotContains(t, r.images(), "db:bad")
		})
	}
}

func TestAFixReachesTheMembersThatCannotLeaveWithoutIt(t *testing.T) {
	for name, c := range map[string]struct {
		to         int32
		lost       []string
		customized bool
	}{
		"too few stay":           {2, nil, false},
		"one that stays is lost": {3, []string{"db-0"}, false},
		"a revision for each":    {2, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRaft(t, replicas(5))
			if c.customized {
				r.opts.Customize = func(in *instanceset.Instance) error {
					in.Pod.Spec.Containers[0].Args = []string{in.Name}
					return nil
				}
			}
			r.settle()
			r.LoseNode(called(c.lost...))
			r.stumble(isOld)
			r.edit(replicas(c.to))
			r.run(10 * time.Minute)
			r.edit(image("db:2"))
			r.run(20 * time.Minute)
			all, up := r.voters()
			require.Greater(t, 2*up, all, r.images())
			r.LoseNode(nil)
			r.settle()
			r.requireCondition("Ready", "True", "")
			require.Len(t, r.members, int(c.to))
		})
	}
}
