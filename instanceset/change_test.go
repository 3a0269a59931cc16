package instanceset_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestHowAChangeIsMade(t *testing.T) {
	const edited, restarted, recreated, stalled = "edited", "restarted", "recreated", "stalled"
	pod := func(edit func(*corev1.PodSpec)) tweak { return func(s *spec) { edit(&s.Template.Spec) } }
	annotate := func(key string) tweak { return func(s *spec) { s.Template.Annotations = map[string]string{key: "1"} } }
	policies := func(update, upgrade instanceset.PodUpdatePolicyType) tweak {
		return func(s *spec) { s.PodUpdatePolicy, s.PodUpgradePolicy = update, upgrade }
	}
	tolerate := pod(func(p *corev1.PodSpec) { p.Tolerations = []corev1.Toleration{{Key: "spot", Operator: "Exists"}} })
	deadline := func(n int64) tweak { return pod(func(p *corev1.PodSpec) { p.ActiveDeadlineSeconds = &n }) }
	initImage := func(name string) tweak {
		return pod(func(p *corev1.PodSpec) { p.InitContainers = []corev1.Container{{Name: "init", Image: name}} })
	}
	none := func(*spec) {}
	for name, c := range map[string]struct {
		from, to tweak
		want     string
	}{
		"image":                      {none, image("db:2"), recreated},
		"image, preferably in place": {inPlace, image("db:2"), restarted},
		"a checksum":                 {none, annotate("checksum/config"), recreated},
		"labels":                     {none, podLabels(map[string]string{"tier": "gold"}), edited},
		"annotation":                 {none, annotate("note"), edited},
		"annotation removed":         {annotate("note"), annotate("other"), edited},
		"toleration added":           {none, tolerate, edited},
		"deadline shortened":         {deadline(1e7), deadline(1e6), recreated},
		"init image":                 {func(s *spec) { inPlace(s); initImage("init:1")(s) }, initImage("init:2"), recreated},
		"deadline lengthened":        {deadline(1e6), deadline(1e7), recreated},
		"toleration removed":         {tolerate, pod(func(p *corev1.PodSpec) { p.Tolerations = nil }), recreated},
		"restart annotation":         {none, annotate("kubeblocks.io/restart"), recreated},
		"env":                        {none, env("fast"), recreated},
		"a new claim":                {none, storage("1Gi"), recreated},
		"image, never restarting":    {pod(func(p *corev1.PodSpec) { p.RestartPolicy = "Never" }), image("db:2"), recreated},
		"image under ReCreate":       {policies("", "ReCreate"), image("db:2"), recreated},
		"labels under ReCreate":      {policies("ReCreate", ""), podLabels(nil), recreated},
		"the other policy applies":   {policies("ReCreate", "PreferInPlace"), image("db:2"), restarted},
		"image under Strict":         {policies("", "StrictInPlace"), image("db:2"), restarted},
		"env under Strict":           {policies("", "StrictInPlace"), env("fast"), stalled},
		"memory": {none, pod(func(p *corev1.PodSpec) {
			p.Containers[0].Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("1Gi")}
		}), recreated},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, replicas(1), c.from)
			uid, process := s.pod("db-0").UID, s.processes()["db-0"]
			s.settle(c.to)
			got := edited
			switch {
			case meta.IsStatusConditionTrue(s.last.Status.Conditions, "Stalled"):
				got = stalled
			case s.pod("db-0").UID != uid:
				got = recreated
			case s.processes()["db-0"] != process:
				got = restarted
			}
			require.Equal(t, c.want, got)
			if got != stalled {
				// Editing one spec into another ends like creating the other.
				want, have := running(t, replicas(1), c.from, c.to).pod("db-0"), s.pod("db-0")
				require.ElementsMatch(t, want.Spec.Tolerations, have.Spec.Tolerations)
				want.Spec.Tolerations = have.Spec.Tolerations
				require.Equal(t, []any{want.Labels, want.Annotations, want.Spec}, []any{have.Labels, have.Annotations, have.Spec})
			}
		})
	}
}

func TestAnUpdateInPlaceIsUnavailableUntilTheRestart(t *testing.T) {
	type status = corev1.ContainerStatus
	for name, c := range map[string]struct {
		kubelet   func(*status)
		available bool
	}{
		"nothing has happened":          {func(*status) {}, false},
		"a new container":               {func(s *status) { s.ContainerID, s.Image = "new", "docker.io/library/db:2" }, true},
		"a restart under another name":  {func(s *status) { s.RestartCount, s.Image = 1, "sha256:0123" }, true},
		"only the image is reported":    {func(s *status) { s.Image = "db:2" }, false},
		"a crash, on the old image":     {func(s *status) { s.RestartCount++ }, false},
		"the container is not reported": {func(s *status) { s.Name = "other" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, inPlace)
			s.edit(image("db:2"))
			s.pass()
			s.editPodStatus("db-2", func(pod *corev1.PodStatus) {
				pod.ContainerStatuses[0].State.Running.StartedAt = metav1.NewTime(s.Clock().Now())
				c.kubelet(&pod.ContainerStatuses[0])
			})
			result, err := instanceset.Plan(s.set(), s.observed(), instanceset.Options{})
			require.NoError(t, err)
			require.Equal(t, c.available, slices.Contains(podSteps(result), "patch db-1"), "%v", result)
			require.EqualValues(t, 2+one(c.available), result.Status.AvailableReplicas)
		})
	}
}

func TestTwoNamesForOneImageDoNotStallAnUpdate(t *testing.T) {
	s := running(t, inPlace)
	s.edit(image("db:stable"))
	s.pass()
	s.editPodStatus("db-2", func(pod *corev1.PodStatus) { pod.ContainerStatuses[0].RestartCount++ })
	seen := s.observed()
	seen.Now = seen.Now.Add(time.Minute)
	result, err := instanceset.Plan(s.set(), seen, instanceset.Options{})
	require.NoError(t, err)
	require.Contains(t, podSteps(result), "patch db-1")
}

func TestARevertWaitsForTheRestartThatIsUnderWay(t *testing.T) {
	for steps := range 4 {
		s := running(t, inPlace)
		fewest, before := s.fewestServing(), s.processes()
		s.edit(image("db:2"))
		s.pass()
		for range steps {
			_, err := s.Step(t.Context())
			require.NoError(t, err)
		}
		s.settle(image("db:1"))
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		require.Equal(t, 2, *fewest)
		require.Equal(t, []string{before["db-0"], before["db-1"]}, []string{s.processes()["db-0"], s.processes()["db-1"]})
	}
}
