package reconciletest_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func refuseHostNetwork(obj, _ reconcilekit.Object) error {
	if pod, ok := obj.(*corev1.Pod); ok && pod.Spec.HostNetwork {
		return errors.New("no host network")
	}
	return nil
}

func TestDryRunAnswersAsCreateAndWritesNothing(t *testing.T) {
	for name, tt := range map[string]struct {
		edit    func(*corev1.Pod)
		refused bool
	}{
		"a good pod":           {func(*corev1.Pod) {}, false},
		"mended by a webhook":  {func(p *corev1.Pod) { p.Spec.Containers[0].Image = "" }, false},
		"refused by a webhook": {func(p *corev1.Pod) { p.Spec.HostNetwork = true }, true},
		"invalid":              {func(p *corev1.Pod) { p.Spec.Hostname = "a.b" }, true},
		"a taken name":         {func(p *corev1.Pod) { p.Name = "taken" }, true},
		"no name":              {func(p *corev1.Pod) { p.Name = "" }, true},
		"no namespace":         {func(p *corev1.Pod) { p.Namespace = "" }, true},
		"a resourceVersion":    {func(p *corev1.Pod) { p.ResourceVersion = "1" }, true},
	} {
		t.Run(name, func(t *testing.T) {
			c, tried := reconciletest.NewCluster(pod("taken", "db:1")), pod("db", "db:1")
			c.AddWebhook(refuseHostNetwork)
			c.AddWebhook(func(obj, _ reconcilekit.Object) error {
				obj.(*corev1.Pod).Spec.Containers[0].Image = "mirror/db:1"
				return nil
			})
			tt.edit(tried)
			given, before := tried.DeepCopy(), pods(t, c)

			err := c.DryRunCreate(t.Context(), tried)
			assert.Equal(t, tt.refused, err != nil, "%v", err)
			assert.Equal(t, given, tried)
			assert.Equal(t, before, pods(t, c))
			assert.Empty(t, c.Writes())
			assert.Equal(t, c.Create(t.Context(), tried), err)
		})
	}
}

func TestDryRunUsesUpNoGeneratedName(t *testing.T) {
	nameAfter := func(dryRuns int) string {
		c, obj := reconciletest.NewCluster(configMap("db-xxxxx")), configMap("")
		obj.GenerateName = "db-"
		for range dryRuns {
			require.NoError(t, c.DryRunCreate(t.Context(), obj))
		}
		require.NoError(t, c.Create(t.Context(), obj))
		return obj.Name
	}
	assert.Equal(t, nameAfter(0), nameAfter(2))
}

func TestDryRunGoesPastACacheAndThroughAnInterceptor(t *testing.T) {
	c := reconciletest.NewCluster()
	var calls []string
	stale := c.Lagging().Intercept(func(call reconciletest.Call, do func() error) error {
		calls = append(calls, call.String())
		return do()
	})
	require.NoError(t, c.Create(t.Context(), pod("db", "db:1")))
	require.Empty(t, pods(t, stale))
	assert.True(t, apierrors.IsAlreadyExists(stale.DryRunCreate(t.Context(), pod("db", "db:2"))))
	assert.Equal(t, []string{"list Pod", "dry-run create Pod shop/db"}, calls)
}
