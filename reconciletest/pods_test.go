package reconciletest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// stage takes a step, and returns what the status of a pod says beside what is so.
func stage(t *testing.T, c *reconciletest.Cluster, p *corev1.Pod) string {
	t.Helper()
	if !step(t, c) {
		return "quiet"
	}
	return fmt.Sprintf("generation %d, %d restarts, ready %t; %v",
		reread(t, c, p).Status.ObservedGeneration, p.Status.ContainerStatuses[0].RestartCount, isReady(p), c.Containers(key(p.Name)))
}

func setImage(t *testing.T, c *reconciletest.Cluster, p *corev1.Pod, image string) {
	t.Helper()
	reread(t, c, p).Spec.Containers[0].Image = image
	require.NoError(t, c.Update(t.Context(), p))
}

func TestKubeletMovesOneStageAStep(t *testing.T) {
	p := pod("db", "db:1")
	c := reconciletest.NewCluster(p)
	for i, tt := range []struct{ edit, want string }{
		{"", "generation 1, 0 restarts, ready false; [{main db:1 false}]"},
		{"", "generation 1, 0 restarts, ready true; [{main db:1 true}]"},
		{"", "quiet"},
		{"db:2", "generation 2, 0 restarts, ready true; [{main db:1 true}]"},
		{"", "generation 2, 0 restarts, ready true; [{main db:1 false}]"},
		{"", "generation 2, 1 restarts, ready false; [{main db:2 false}]"},
		{"", "generation 2, 1 restarts, ready true; [{main db:2 true}]"},
		{"", "quiet"},
		// A revert that comes too late.
		{"db:3", "generation 3, 1 restarts, ready true; [{main db:2 true}]"},
		{"db:2", "generation 3, 1 restarts, ready true; [{main db:2 false}]"},
		{"", "generation 4, 2 restarts, ready false; [{main db:3 false}]"},
		{"", "generation 4, 2 restarts, ready true; [{main db:3 false}]"},
		{"", "generation 4, 3 restarts, ready false; [{main db:2 false}]"},
		{"", "generation 4, 3 restarts, ready true; [{main db:2 true}]"},
		{"", "quiet"},
	} {
		if tt.edit != "" {
			setImage(t, c, p, tt.edit)
		}
		require.Equal(t, tt.want, stage(t, c, p), "step %d", i+1)
	}

	require.NoError(t, c.Delete(t.Context(), p))
	assert.Equal(t, 30*time.Second, reread(t, c, p).DeletionTimestamp.Sub(c.Clock().Now()))
	assert.True(t, isReady(p), "a terminating pod is still ready")
	assert.False(t, c.Serves(key("db")))
	assert.True(t, step(t, c))
	assert.Empty(t, pods(t, c))
	assert.Empty(t, c.Containers(key("db")))
}

func TestKubeletTakesOverFromAStatus(t *testing.T) {
	for name, tt := range map[string]struct {
		reported, edit string
		restarts       int32
	}{
		"that is current":               {"docker.io/library/db:1", "", 0},
		"that has another tag":          {"docker.io/library/db:1.0", "", 0},
		"that is behind":                {"docker.io/library/db:0", "", 1},
		"of a pod that is then respelt": {"docker.io/library/db:1", "docker.io/library/db:1", 1},
	} {
		p := pod("db", "db:1")
		p.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", Image: tt.reported, Ready: true}}}
		c := reconciletest.NewCluster(p)
		c.TagImage("db:1.0", "db:1")
		assert.True(t, c.Serves(key("db")), name)
		if tt.edit != "" {
			setImage(t, c, p, tt.edit)
		}
		require.NoError(t, c.Advance(t.Context(), 0))
		status := reread(t, c, p).Status.ContainerStatuses[0]
		assert.Equal(t, []any{tt.restarts, "docker.io/library/db:1.0"}, []any{status.RestartCount, status.Image}, name)
	}
}

func TestABadImageStaysUnreadyUntilItIsReplaced(t *testing.T) {
	p := pod("db", "bad")
	c := running(t, p)
	setImage(t, c, p, "db:1")
	for range 3 {
		assert.Contains(t, stage(t, c, p), "ready false")
	}
	assert.Contains(t, stage(t, c, p), "ready true")
}

func TestRulesForPodsCanBeLifted(t *testing.T) {
	for name, tt := range map[string]struct {
		rule  func(*reconciletest.Cluster, func(*corev1.Pod) bool)
		heals bool
	}{
		"NeverReady":    {(*reconciletest.Cluster).NeverReady, true},
		"NeverSchedule": {(*reconciletest.Cluster).NeverSchedule, true},
		"LoseNode":      {(*reconciletest.Cluster).LoseNode, true},
		"FailAtOnce":    {(*reconciletest.Cluster).FailAtOnce, false},
	} {
		c := reconciletest.NewCluster(pod("hit", "db:1"), pod("spared", "db:1"))
		tt.rule(c, func(p *corev1.Pod) bool { return p.Name == "hit" })
		require.NoError(t, c.Advance(t.Context(), time.Minute))
		assert.Equal(t, []bool{false, true}, []bool{c.Serves(key("hit")), c.Serves(key("spared"))}, name)
		tt.rule(c, nil)
		require.NoError(t, c.Advance(t.Context(), 0))
		assert.Equal(t, tt.heals, c.Serves(key("hit")), name)
	}
}

func TestAPodOnALostNodeIsDeletedAfterFiveMinutes(t *testing.T) {
	c, p := running(t), pod("db", "db:1")
	require.NoError(t, c.Create(t.Context(), p))
	require.NoError(t, c.Advance(t.Context(), time.Hour))
	c.LoseNode(func(*corev1.Pod) bool { return true })
	require.NoError(t, c.Advance(t.Context(), 299*time.Second))
	assert.Nil(t, reread(t, c, p).DeletionTimestamp)
	require.NoError(t, c.Advance(t.Context(), time.Second))
	assert.NotNil(t, reread(t, c, p).DeletionTimestamp)
	require.NoError(t, c.Advance(t.Context(), 24*time.Hour))
	assert.Len(t, pods(t, c), 1)
}

func TestAClaimGetsItsAttributesClass(t *testing.T) {
	gold, claim := "gold", &corev1.PersistentVolumeClaim{ObjectMeta: named("data")}
	c := running(t, claim)
	apply(t, c, claim, func() { claim.Spec.VolumeAttributesClassName = &gold })
	assert.Equal(t, &gold, claim.Status.CurrentVolumeAttributesClassName)
}
