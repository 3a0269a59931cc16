package instanceset_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// postgres fills in a pod and claims of the size that a real database has.
func postgres(s *spec) {
	mounts := []corev1.VolumeMount{{Name: "data", MountPath: "/data"}, {Name: "wal", MountPath: "/wal"}, {Name: "conf", MountPath: "/conf"}}
	size := corev1.ResourceList{"cpu": resource.MustParse("2"), "memory": resource.MustParse("8Gi")}
	s.Template.Labels = map[string]string{"app.kubernetes.io/name": "postgresql", "app.kubernetes.io/version": "16.4", "team": "payments"}
	s.Template.Annotations = map[string]string{"prometheus.io/scrape": "true", "example.com/runbook": "https://example.com/?db=orders&env=<prod>\n"}
	s.Template.Spec = corev1.PodSpec{
		SecurityContext: &corev1.PodSecurityContext{RunAsUser: ptr.To[int64](999), FSGroup: ptr.To[int64](999)},
		Tolerations:     []corev1.Toleration{{Key: "dedicated", Value: "db", Effect: "NoSchedule"}},
		Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: "kubernetes.io/hostname", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "payments"}}},
		}}},
		InitContainers: []corev1.Container{{Name: "prepare", Image: "busybox:1.36", Command: []string{"chown", "-R", "999", "/data"}, VolumeMounts: mounts[:1]}},
		Containers: []corev1.Container{{
			Name: "db", Image: "db:1", VolumeMounts: mounts,
			Ports: []corev1.ContainerPort{{Name: "sql", ContainerPort: 5432}},
			Env: []corev1.EnvVar{
				{Name: "PGDATA", Value: "/data/pg"},
				{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}},
			},
			Resources:      corev1.ResourceRequirements{Requests: size, Limits: size},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"pg_isready"}}}},
		}, {
			Name: "exporter", Image: "exporter:0.15", Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9187}},
			Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("128Mi")}},
		}},
		Volumes: []corev1.Volume{{Name: "conf", VolumeSource: corev1.VolumeSource{
			ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "orders-conf"}},
		}}},
	}
	s.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claimTemplate("data", "100Gi"), claimTemplate("wal", "20Gi")}
}

// zones spreads n instances over the default template and nine others.
func zones(n int32) tweak {
	return func(s *spec) {
		s.Replicas = &n
		for i := range 9 {
			zone := named(fmt.Sprint("zone-", i), n/10)
			zone.SchedulingPolicy = &instanceset.SchedulingPolicy{NodeSelector: map[string]string{"zone": zone.Name}}
			s.Instances = append(s.Instances, zone)
		}
	}
}

type wireObject[T any] interface {
	*T
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// received is an object as a client gets it, sharing no string with another.
func received[T any, P wireObject[T]](t testing.TB, object P) (out T) {
	data, err := object.Marshal()
	require.NoError(t, errors.Join(err, P(&out).Unmarshal(data)))
	return out
}

// settledChildren returns the children of a set that is up, far faster than a cluster would.
func settledChildren(t testing.TB, set *instanceset.InstanceSet, opts instanceset.Options) (seen instanceset.Observed) {
	result, err := instanceset.PlanAtOnce(set, seen, opts)
	require.NoError(t, err)
	for i, step := range result.Steps {
		switch object := step.Object.(type) {
		case *corev1.Pod:
			instanceset.Confirm(object)
			object.Status = runningStatus(object)
			seen.Pods = append(seen.Pods, received(t, object))
		case *corev1.PersistentVolumeClaim:
			object.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: object.Spec.Resources.Requests}
			seen.Claims = append(seen.Claims, received(t, object))
		case *appsv1.ControllerRevision:
			seen.Revisions = append(seen.Revisions, received(t, object))
		}
		result.Steps[i].Object = nil
	}
	// One more pass notes that the revisions work and, with a CustomizeVersion, that each pod is up to date.
	result, err = instanceset.PlanAtOnce(set, seen, opts)
	require.NoError(t, err)
	pods, revisions := seen.Pods[:0], seen.Revisions[:0]
	for _, step := range result.Steps {
		switch object := step.Object.(type) {
		case *corev1.Pod:
			pods = append(pods, received(t, object))
		case *appsv1.ControllerRevision:
			revisions = append(revisions, received(t, object))
		}
	}
	require.Len(t, revisions, len(seen.Revisions))
	result, err = instanceset.Plan(set, seen, opts)
	require.NoError(t, err)
	require.Empty(t, result.Steps)
	set.Status = result.Status
	return seen
}

func runningStatus(pod *corev1.Pod) corev1.PodStatus {
	status := corev1.PodStatus{Phase: corev1.PodRunning}
	for _, name := range []corev1.PodConditionType{corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: name, Status: corev1.ConditionTrue})
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, Ready: true, Started: ptr.To(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
		})
	}
	return status
}

var settledCases = []struct {
	name string
	set  tweak
	opts instanceset.Options
}{
	{"default", parallel, instanceset.Options{}},
	{"flat", func(s *spec) { parallel(s); flat(s) }, instanceset.Options{}},
	{"customized", parallel, instanceset.Options{Customize: mountOwnSecret("tls"), CustomizeVersion: "1"}},
}

var (
	podsSink  []corev1.Pod
	namesSink []string
)

// The yardstick is one deep copy of the pods, as a cache makes to list them.
func BenchmarkSettledPlan(b *testing.B) {
	for _, c := range settledCases {
		for _, n := range []int32{1000, 10_000, 100_000} {
			if n == 100_000 && c.opts.Customize != nil {
				continue // rendering each of them once would take a minute
			}
			b.Run(fmt.Sprintf("%s/n=%d", c.name, n), func(b *testing.B) {
				set := newSet(postgres, zones(n), c.set)
				seen := settledChildren(b, set, c.opts)
				b.Run("ours", func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if result, err := instanceset.Plan(set, seen, c.opts); err != nil || len(result.Steps) > 0 {
							b.Fatal(result, err)
						}
					}
				})
				b.Run("yardstick", func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						podsSink = (&corev1.PodList{Items: seen.Pods}).DeepCopy().Items
					}
					podsSink = nil
				})
			})
		}
	}
}

func TestASettledPassAllocatesNothingPerInstanceAndStillSeesAnEdit(t *testing.T) {
	for _, c := range settledCases {
		t.Run(c.name, func(t *testing.T) {
			var set *instanceset.InstanceSet
			var seen instanceset.Observed
			allocations := func(n int32) float64 {
				set = newSet(postgres, zones(n), c.set)
				seen = settledChildren(t, set, c.opts)
				// The race detector empties pools at random, which moves a single count by up to 70.
				return testing.AllocsPerRun(50, func() { _, _ = instanceset.Plan(set, seen, c.opts) })
			}
			few, many := allocations(20), allocations(420)
			require.Less(t, many-few, 100.0, "for 400 more instances")

			editImage(&seen.Pods[123])
			result, err := instanceset.Plan(set, seen, c.opts)
			require.NoError(t, err)
			require.Equal(t, []string{"delete " + seen.Pods[123].Name}, podSteps(result))
			require.Contains(t, result.Steps[0].Message, "restore an image")
		})
	}
}

// The yardstick makes as many names, one string each, and knows no templates.
func BenchmarkNaming(b *testing.B) {
	calls := map[string]func(*instanceset.InstanceSet) (int, error){
		"names": func(set *instanceset.InstanceSet) (int, error) {
			names, err := builderFor(b, set, nil).GenerateAllInstanceNames()
			return len(names), err
		},
		"map": func(set *instanceset.InstanceSet) (int, error) {
			byName, err := builderFor(b, set, nil).BuildInstanceName2TemplateMap()
			return len(byName), err
		},
		"assignments": func(set *instanceset.InstanceSet) (int, error) {
			list, _, err := instanceset.BuildAssignments(nil, set)
			return len(list), err
		},
	}
	for _, call := range slices.Sorted(maps.Keys(calls)) {
		for _, c := range settledCases[:2] {
			for _, n := range []int32{100, 1000, 10_000} {
				set := newSet(postgres, zones(n), c.set)
				result, err := instanceset.Plan(set, instanceset.Observed{}, c.opts)
				require.NoError(b, err)
				set.Name, set.Status = "orders-postgresql", result.Status
				name := fmt.Sprintf("%s-%s/n=%d", call, c.name, n)
				b.Run(name+"/ours", func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						if got, err := calls[call](set); got != int(n) {
							b.Fatal(got, err)
						}
					}
				})
				b.Run(name+"/yardstick", func(b *testing.B) { plainNames(b, set.Name, int(n)) })
			}
		}
	}
}

// Three instances are drawn from every ordinal there is. The yardstick makes 100 names.
func BenchmarkWideRange(b *testing.B) {
	for _, c := range settledCases[:2] {
		set := newSet(postgres, replicas(3), c.set)
		set.Spec.Ordinals.Ranges = []instanceset.Range{{End: math.MaxInt32}}
		b.Run(c.name+"/ours", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if list, _, err := instanceset.BuildAssignments(nil, set); len(list) != 3 {
					b.Fatal(list, err)
				}
			}
		})
		b.Run(c.name+"/yardstick", func(b *testing.B) { plainNames(b, "orders-postgresql", 100) })
	}
}

func plainNames(b *testing.B, set string, n int) {
	b.ReportAllocs()
	prefix := append(make([]byte, 0, 64), set+"-"...)
	for b.Loop() {
		namesSink = make([]string, n)
		for i := range namesSink {
			namesSink[i] = string(strconv.AppendInt(prefix, int64(i), 10))
		}
	}
}
