package instanceset_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// bill counts what reaches the server from a Sync behind a cache that never lags.
type bill map[string]int

func (b bill) total() (n int) {
	for _, calls := range b {
		n += calls
	}
	return n
}

func (s *story) billed(opts instanceset.Options, tweaks ...tweak) bill {
	s.edit(tweaks...)
	b := bill{}
	meter := func(reads bool) *reconciletest.Client {
		return s.Intercept(func(call reconciletest.Call, do func() error) error {
			if reads || call.Verb != reconciletest.Get && call.Verb != reconciletest.List {
				b[fmt.Sprint(call.Verb, " ", call.Kind)]++
			}
			return do()
		})
	}
	opts.Live, opts.Clock = meter(true), s.Clock()
	require.NoError(s.t, s.Settle(s.t.Context(), func(ctx context.Context) (time.Duration, error) {
		result, err := instanceset.Sync(ctx, meter(false), s.set(), opts)
		return result.RequeueAfter, err
	}))
	return b
}

func TestANewPodIsOneWriteAndNoRead(t *testing.T) {
	for name, tc := range map[string]struct {
		opts    instanceset.Options
		webhook bool
		patches int
	}{
		"plain":                        {},
		"customized, with a version":   {opts: instanceset.Options{Customize: func(*instanceset.Instance) error { return nil }, CustomizeVersion: "1"}},
		"a webhook rewrites the image": {webhook: true, patches: 30},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet(parallel, replicas(30), storage("1Gi")))
			s.AddWebhook(func(obj, old reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && old == nil && tc.webhook {
					pod.Spec.Containers[0].Image = "mirror/db:1"
				}
				return nil
			})
			b := s.billed(tc.opts)
			require.Equal(t, 30, b["create Pod"], "%v", b)
			require.Equal(t, tc.patches, b["patch Pod"], "%v", b)
			require.Zero(t, b["get Pod"]+b["get PersistentVolumeClaim"], "%v", b)
			require.LessOrEqual(t, b.total()-tc.patches, 60+10, "%v", b)
		})
	}
}

func TestAnImageEditedOnAPodThatWasNeverPatchedIsRestored(t *testing.T) {
	s := running(t, inPlace)
	s.editPod("db-1", func(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "db:other" })
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
}

func TestARolloutListsThePodsOnceAnInstance(t *testing.T) {
	const n = 40
	s := running(t, parallel, replicas(n))
	b := s.billed(instanceset.Options{}, env("new"))
	require.Equal(t, n, b["delete Pod"], "%v", b)
	require.LessOrEqual(t, b["list Pod"], n+3, "%v", b)
	require.LessOrEqual(t, b["list ControllerRevision"]+b["list PersistentVolumeClaim"], 3, "%v", b)
	require.LessOrEqual(t, b.total(), 7*n+2*20+10, "%v", b)
	require.Len(t, s.revisionsInUse(), 1)
}

// In a long rollout, the old revision goes on listing the instances that have left it.
func TestALongRolloutSurvivesTheLossOfEveryPod(t *testing.T) {
	s := running(t, parallel, replicas(30))
	s.edit(image("db:2"))
	for s.last.Status.UpdatedReplicas != 3 || s.last.Status.AvailableReplicas != 30 {
		s.advance(time.Second)
		s.pass()
	}
	s.edit(canary("4"))
	for _, pod := range s.pods() {
		require.NoError(t, s.Delete(t.Context(), &pod))
	}
	s.settle()
	require.Equal(t, 4, strings.Count(s.images(), "db:2"))
	for _, name := range []string{"db-26", "db-27", "db-28", "db-29"} {
		require.Equal(t, "db:2", s.pod(name).Spec.Containers[0].Image)
	}
}

func TestInALongRolloutOnlyAnInstanceThatHasNotArrivedFallsBack(t *testing.T) {
	s := running(t, parallel, replicas(30))
	s.edit(image("db:2"))
	for !slices.ContainsFunc(s.pods(), func(pod corev1.Pod) bool { return pod.Name == "db-27" && pod.DeletionTimestamp != nil }) {
		s.advance(time.Second)
		s.pass()
	}
	s.AddWebhook(func(obj, old reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok && old == nil && pod.Spec.Containers[0].Image == "db:2" {
			return errors.New("denied")
		}
		return nil
	})
	require.NoError(t, s.Delete(t.Context(), s.pod("db-29")))
	require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "denied")
	require.Equal(t, "db:1", s.pod("db-27").Spec.Containers[0].Image)
	require.NotContains(t, s.images(), "db-29", "it has run db:2, so db:1 may not read its data")
}

func TestRefusedPodsCostLittleAndStarveNobody(t *testing.T) {
	for name, tc := range map[string]struct {
		spec       tweak
		refused    func(name string) bool
		pods, pvcs int
	}{
		"all":       {replicas(200), func(string) bool { return true }, 0, 1},
		"the first": {replicas(20), func(name string) bool { return name == "db-0" }, 19, 20},
		"one template, of 600": {func(s *spec) {
			s.Replicas, s.Instances = ptr.To[int32](603), append(s.Instances, named("a", 600), named("z", 3))
		}, func(name string) bool { return strings.HasPrefix(name, "db-a") }, 3, 4},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet(parallel, storage("1Gi"), tc.spec))
			refusals := 0
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if _, ok := obj.(*corev1.Pod); ok && tc.refused(obj.GetName()) {
					refusals++
					return errors.New("denied")
				}
				return nil
			})
			for range 5 {
				_, err := s.reconcile(t.Context())
				require.ErrorContains(t, err, "denied")
				s.advance(time.Minute)
			}
			require.LessOrEqual(t, refusals, 5*3)
			require.Len(t, s.pods(), tc.pods)
			require.Len(t, s.claimNames(), tc.pvcs)
		})
	}
}

func TestAPassIsBoundedInEveryKindOfWrite(t *testing.T) {
	set := newSet(parallel, replicas(2000), storage("1Gi"), retention("Delete", "Retain"))
	set.UID = "db"
	built, err := instanceset.PlanAtOnce(set, instanceset.Observed{}, instanceset.Options{})
	require.NoError(t, err)
	var seen instanceset.Observed
	for _, step := range built.Steps {
		switch object := step.Object.(type) {
		case *corev1.Pod:
			seen.Pods = append(seen.Pods, *object)
		case *corev1.PersistentVolumeClaim:
			object.Status.Phase = corev1.ClaimBound
			seen.Claims = append(seen.Claims, *object)
		}
	}
	for name, tc := range map[string]struct {
		edit tweak
		seen instanceset.Observed
	}{
		"deleting pods": {replicas(0), seen},
		"deleting PVCs": {replicas(0), instanceset.Observed{Claims: seen.Claims}},
		"patching":      {storage("2Gi"), seen},
	} {
		edited := set.DeepCopy()
		tc.edit(&edited.Spec)
		result, err := instanceset.Plan(edited, tc.seen, instanceset.Options{})
		require.NoError(t, err, name)
		changes := slices.DeleteFunc(result.Steps, func(s reconcilekit.Step) bool { return s.Verb == reconcilekit.Create })
		require.GreaterOrEqual(t, len(changes), 250, name)
		require.LessOrEqual(t, len(changes), 500, name)
		require.Equal(t, time.Second, result.RequeueAfter, name)
	}
}

func TestTakenNamesAreFoundInFewPlans(t *testing.T) {
	const n = 200
	s := begin(t, newSet(parallel, replicas(n), storage("1Gi"), func(s *spec) { s.ParallelPodManagementConcurrency = ptr.To(intstr.FromInt32(1)) }))
	for i := range n {
		pvc := claimTemplate(fmt.Sprint("data-db-", i), "1Gi")
		pvc.Namespace = namespace
		require.NoError(t, s.Create(t.Context(), &pvc))
	}
	renderings := 0
	s.opts.Customize = func(*instanceset.Instance) error { renderings++; return nil }
	s.pass()
	require.Empty(t, s.pods())
	s.requireCondition("InstancesReady", "False", instanceset.ReasonNameTaken)
	require.LessOrEqual(t, renderings/n, 20)
}

func TestANameThatOnlyACreateFindsTakenIsReportedAtOnce(t *testing.T) {
	stranger := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "db-1"}, Spec: newSet().Spec.Template.Spec}
	s := begin(t, newSet(parallel), stranger)
	made := s.pass().String()
	require.Contains(t, made, "create Pod shop/db-2")
	require.NotContains(t, made, "create Pod shop/db-1")
	s.requireCondition("InstancesReady", "False", instanceset.ReasonNameTaken)
	s.settle()
}

func TestTheLargestStatusFitsInTheServer(t *testing.T) {
	result, err := instanceset.Plan(newSet(flat, parallel, replicas(150_000), templates(named("small", 2, 5, 6)), func(s *spec) {
		s.Ordinals.Ranges = []instanceset.Range{{Start: 2_000_000_000, End: 2_000_200_000}}
	}), instanceset.Observed{}, instanceset.Options{})
	require.NoError(t, err)
	data, err := json.Marshal(result.Status)
	require.NoError(t, err)
	require.Less(t, len(data), 1<<20)
	require.Equal(t, []int32{5, 6}, result.Status.AssignedOrdinals["small"].Discrete)
}

func TestTooManyRenderingsAreRefused(t *testing.T) {
	large := env(strings.Repeat("x", 100<<10))
	many := func(s *spec) {
		for i := range 10_000 {
			s.Instances = append(s.Instances, named(fmt.Sprint("t", i), 1))
		}
	}
	_, err := instanceset.Plan(newSet(replicas(10_000), large, many), instanceset.Observed{}, instanceset.Options{})
	require.ErrorContains(t, err, "spec.instances: Invalid value: 10000")
	_, err = instanceset.Plan(newSet(replicas(10_000), large), instanceset.Observed{}, instanceset.Options{Customize: mountOwnSecret("tls")})
	require.ErrorContains(t, err, "spec.replicas: Invalid value: 10000")
	require.True(t, reconcilekit.IsTerminal(err))
}

func TestEventsAreForPeople(t *testing.T) {
	var events eventLog
	s := begin(t, newSet(parallel, replicas(10)))
	s.opts.Recorder = &events
	s.settle()
	require.Equal(t, eventLog{"Normal Create: create Pod shop/db-0: the instance has no pod (and 9 more)"}, events)

	events, s.opts.Hold = nil, func(instanceset.Disruption) string { return "it leads" }
	s.edit(image("db:bad"))
	s.pass()
	require.Equal(t, eventLog{"Warning Held: db-9 is held back: it leads"}, events)

	events, s.opts.Hold = nil, nil
	s.settle()
	require.Contains(t, events, "Warning NotReady: db-9 is not ready")
}

func TestAnImageForNoContainerIsReported(t *testing.T) {
	s := running(t)
	s.settle(templates(instanceset.InstanceTemplate{Name: "a", Images: map[string]string{"bd": "db:2"}}))
	s.requireCondition("InstancesUpdated", "False", instanceset.ReasonUnknownContainer)
	require.Contains(t, s.last.String(), "spec.instances[0].images[bd]")
}

func TestARefusalShowsNoValue(t *testing.T) {
	s := running(t)
	s.edit(replicas(4))
	var events eventLog
	client := s.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Create {
			return apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "db-3", field.ErrorList{
				field.Invalid(field.NewPath("spec", "hostAliases"), "hunter2", "is no address"),
				field.Forbidden(field.NewPath("spec"), "may not change\n- hunter2"),
			})
		}
		return do()
	})
	result, err := instanceset.Sync(t.Context(), client, s.set(), instanceset.Options{Recorder: &events})
	require.ErrorContains(t, err, "spec.hostAliases")
	require.True(t, apierrors.IsInvalid(err))
	require.NotContains(t, fmt.Sprint(err, events, result.Status), "hunter2")
}
