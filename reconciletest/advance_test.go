package reconciletest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func step(t *testing.T, c *reconciletest.Cluster) bool {
	t.Helper()
	moved, err := c.Step(t.Context())
	require.NoError(t, err)
	return moved
}

func TestKubeletSpellsImagesInFull(t *testing.T) {
	for image, want := range map[string]string{
		"db": "docker.io/library/db:latest", "acme/db:1": "docker.io/acme/db:1", "localhost/db:1": "localhost/db:1",
		"example.com:5000/db": "example.com:5000/db:latest", "example.com/db@sha256:01": "example.com/db@sha256:01",
	} {
		assert.Equal(t, want, pods(t, running(t, pod("db", image)))[0].Status.ContainerStatuses[0].Image)
	}
}

func TestWhatKeepsAPodUnready(t *testing.T) {
	for name, tt := range map[string]struct {
		spoil func(*corev1.PodSpec)
		phase corev1.PodPhase
	}{
		"a bad image":      {func(spec *corev1.PodSpec) { spec.Containers[0].Image = "bad" }, corev1.PodRunning},
		"a readiness gate": {func(spec *corev1.PodSpec) { spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "Open"}} }, corev1.PodRunning},
		"a missing claim": {func(spec *corev1.PodSpec) {
			spec.Volumes = []corev1.Volume{{Name: "a", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "none"}}}}
		}, corev1.PodPending},
	} {
		c, p := running(t), pod("db", "db:1")
		tt.spoil(&p.Spec)
		require.NoError(t, c.Create(t.Context(), p))
		require.NoError(t, c.Advance(t.Context(), time.Hour))
		assert.False(t, isReady(reread(t, c, p)), name)
		assert.Equal(t, tt.phase, p.Status.Phase, name)
	}
}

func TestOnlyASidecarInitContainerRestarts(t *testing.T) {
	p := pod("db", "db:1")
	p.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "a:1"}, {Name: "sidecar", Image: "a:1", RestartPolicy: ptr.To(corev1.ContainerRestartPolicyAlways)}}
	c := running(t, p)
	apply(t, c, p, func() { p.Spec.InitContainers[0].Image, p.Spec.InitContainers[1].Image = "a:2", "a:2" })
	statuses := p.Status.InitContainerStatuses
	assert.Equal(t, []int32{0, 1}, []int32{statuses[0].RestartCount, statuses[1].RestartCount})
	assert.NotNil(t, statuses[0].State.Terminated)
	assert.True(t, isReady(p))
}

func TestAPodSeededAsReadyStaysReady(t *testing.T) {
	p := pod("db", "db:1")
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	c := reconciletest.NewCluster(p)
	step(t, c)
	assert.True(t, isReady(reread(t, c, p)))
}

func TestPodsThatEnd(t *testing.T) {
	evicted, held := pod("evicted", "db:1"), pod("held", "db:1")
	held.Finalizers = []string{"example.com/hold"}
	c := running(t, evicted, held)
	require.NoError(t, errors.Join(c.Evict(t.Context(), key("evicted")), c.Delete(t.Context(), held), c.Advance(t.Context(), time.Hour)))

	assert.False(t, isReady(reread(t, c, evicted)))
	assert.Equal(t, []any{corev1.PodFailed, "Evicted"}, []any{evicted.Status.Phase, evicted.Status.Reason})
	assert.False(t, isReady(reread(t, c, held)))

	held.Finalizers = nil
	require.NoError(t, c.Update(t.Context(), held))
	require.NoError(t, c.Delete(t.Context(), evicted))
	assert.Empty(t, pods(t, c), "neither has a grace period left")
}

func TestStandInOfOnesOwn(t *testing.T) {
	c := reconciletest.NewCluster(widget("a"))
	due := c.Clock().Now().Add(time.Minute)
	c.AddStandIn("widget controller", func(ctx context.Context, client *reconciletest.Client) (time.Duration, error) {
		if left := due.Sub(c.Clock().Now()); left > 0 {
			return left, nil
		}
		w := reread(t, client, widget("a"))
		w.Status.Seen = w.Generation
		return 0, client.UpdateStatus(ctx, w)
	})
	var writes []reconciletest.Write
	c.Watch(func(w reconciletest.Write) { writes = append(writes, w) })

	require.NoError(t, c.Advance(t.Context(), time.Hour))
	require.Len(t, writes, 1)
	assert.Equal(t, []any{"widget controller", due}, []any{writes[0].By, writes[0].Time})
	assert.Empty(t, c.Writes())
}

func TestStandInsThatGoWrong(t *testing.T) {
	for want, run := range map[string]func(context.Context, *reconciletest.Client) (time.Duration, error){
		"stand-in mine: broken": func(context.Context, *reconciletest.Client) (time.Duration, error) { return 0, errors.New("broken") },
		"never stop writing": func(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
			return 0, errors.Join(c.Create(ctx, configMap("a")), c.Delete(ctx, configMap("a")))
		},
	} {
		c := reconciletest.NewCluster()
		c.AddStandIn("mine", run)
		assert.ErrorContains(t, c.Advance(t.Context(), 0), want)
	}
}

func TestSettleWakesOnlyForAReason(t *testing.T) {
	terminal := &reconcilekit.InvalidSpecError{Errs: field.ErrorList{field.Required(field.NewPath("spec"), "")}}
	passing := errors.New("passing")
	for name, tt := range map[string]struct {
		requeue time.Duration
		err     error
		passes  int
	}{
		"nothing to do":      {0, nil, 1},
		"a terminal error":   {0, terminal, 1},
		"a lasting error":    {0, passing, 8},
		"polling":            {time.Minute, nil, 6},
		"polling once a day": {24 * time.Hour, nil, 4},
	} {
		passes := 0
		err := reconciletest.NewCluster().Settle(t.Context(), func(context.Context) (time.Duration, error) {
			passes++
			return tt.requeue, tt.err
		})
		assert.Equal(t, tt.err, err, name)
		assert.Equal(t, tt.passes, passes, name)
	}
}

func TestSettleKeepsAppointments(t *testing.T) {
	d := deployment("web", 1)
	d.Spec.MinReadySeconds = 3600
	c := reconciletest.NewCluster(d)
	due := c.Clock().Now().Add(48 * time.Hour)
	require.NoError(t, c.Settle(t.Context(), func(ctx context.Context) (time.Duration, error) {
		if left := due.Sub(c.Clock().Now()); left > 0 {
			return left, nil
		}
		if err := c.Create(ctx, configMap("alarm")); !apierrors.IsAlreadyExists(err) {
			return 0, err
		}
		return 0, nil
	}))
	assert.Equal(t, due, c.Writes()[0].Time)
	assert.EqualValues(t, 1, reread(t, c, d).Status.AvailableReplicas)
}

func TestPollingDoesNotHideAStandInsDeadline(t *testing.T) {
	d := deployment("web", 1)
	d.Spec.MinReadySeconds, d.Spec.ProgressDeadlineSeconds = 36_000, ptr.To[int32](72_000)
	c := reconciletest.NewCluster(d)
	require.NoError(t, c.Settle(t.Context(), func(context.Context) (time.Duration, error) { return time.Second, nil }))
	assert.EqualValues(t, 1, reread(t, c, d).Status.AvailableReplicas)
}

func TestSettleGivesUp(t *testing.T) {
	c := reconciletest.NewCluster()
	err := c.Settle(t.Context(), func(ctx context.Context) (time.Duration, error) {
		return 0, errors.Join(c.Create(ctx, configMap("a")), c.Delete(ctx, configMap("a")))
	})
	assert.ErrorContains(t, err, "not quiet after 5000 passes\n\tdelete ConfigMap shop/a\n\tcreate ConfigMap shop/a")
}
