package placement_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
)

// observed is all that the hub holds of the delivery.
func (h *hub) observed() placement.Observed {
	decisions, err := placement.GetterFromReader(h).List(nil, web.Namespace)
	require.NoError(h.t, err)
	seen := placement.Observed{Decisions: decisions, Now: h.Clock().Now(), Objects: []reconcilekit.Object{h.record()}}
	var revisions appsv1.ControllerRevisionList
	require.NoError(h.t, h.List(h.t.Context(), "", nil, &revisions))
	for i := range revisions.Items {
		seen.Objects = append(seen.Objects, &revisions.Items[i])
	}
	for _, w := range h.list(workVersion, "ManifestWork") {
		seen.Objects = append(seen.Objects, &w)
	}
	return seen
}

func TestPlanIsWhatSyncDoes(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2 breaks stage"
	shared := work("shared")
	render := h.render
	h.render = func(cluster, image string) ([]children.Child, error) {
		if want, _ := render(cluster, image); image == "v1" {
			return want, nil
		}
		shared.Object["spec"] = map[string]any{"image": image}
		return children.Of(shared), nil
	}
	for range 8 {
		seen, owner := h.observed(), h.owner()
		planned, err := placement.Plan(owner, h.delivery(), seen, placement.Options{})
		require.NoError(t, err)
		assert.Equal(t, h.observed(), seen, "the input changed")
		assert.Equal(t, h.owner(), owner)
		require.NoError(t, h.syncOver(h.Cluster))
		require.Len(t, h.last.Steps, len(planned.Steps))
		for i, step := range planned.Steps {
			assert.Equal(t, step.String(), h.last.Steps[i].String())
		}
		assert.Equal(t, planned.Rollout, h.last.Rollout)
		require.NoError(t, h.Advance(t.Context(), 5*time.Minute))
	}
	assert.Equal(t, "False RolledBack", h.ready())
	assert.Empty(t, shared.GetNamespace(), "what the function returns is only read")

	owner := h.owner()
	owner.SetDeletionTimestamp(&metav1.Time{Time: h.Clock().Now()})
	last, err := placement.Plan(owner, placement.Delivery{}, h.observed(), placement.Options{})
	require.NoError(t, err)
	assert.Equal(t, 6, strings.Count(last.String(), "delete ManifestWork"))
}

func TestAnInvalidDeliveryWritesNothing(t *testing.T) {
	type hidden struct{ image string }
	type cycle struct{ Next *cycle }
	loop := &cycle{}
	loop.Next = loop
	h := servingHub(t, staged)
	for i, c := range []struct {
		want  string
		spoil func(d *placement.Delivery, opts *placement.Options)
	}{
		{"name", func(d *placement.Delivery, _ *placement.Options) { d.Name = "Web" }},
		{"placement.name", func(d *placement.Delivery, _ *placement.Options) { d.Placement.Name = "" }},
		{"placement.name", func(d *placement.Delivery, _ *placement.Options) { d.Placement.Name = "a,b" }},
		{"placement.namespace", func(d *placement.Delivery, _ *placement.Options) { d.Placement.Namespace = "a/b" }},
		{"rolloutStrategy.type", func(d *placement.Delivery, _ *placement.Options) { d.Strategy.Type = "" }},
		{"options.settleTime", func(_ *placement.Delivery, opts *placement.Options) { opts.SettleTime = -1 }},
		{"template: Required", func(d *placement.Delivery, _ *placement.Options) { d.Template = placement.Render("v2", nil) }},
		{"template: Too long", func(d *placement.Delivery, _ *placement.Options) { d.Template = nothingFor(strings.Repeat("x", 1<<20)) }},
		{"hidden.image", func(d *placement.Delivery, _ *placement.Options) { d.Template = nothingFor([]hidden{{"v2"}}) }},
		{"cycle", func(d *placement.Delivery, _ *placement.Options) { d.Template = nothingFor(loop) }},
		{"Duplicate", func(d *placement.Delivery, _ *placement.Options) {
			d.Template = placement.Render("v2", func(string, string) ([]children.Child, error) {
				return children.Of(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "one", Name: "for-all"}}), nil
			})
		}},
	} {
		d, opts, writes := h.delivery(), h.opts, len(h.Writes())
		c.spoil(&d, &opts)
		var err error
		h.last, err = placement.Sync(t.Context(), h.Cluster, h.owner(), d, opts)
		require.ErrorContains(t, err, c.want, i)
		assert.True(t, reconcilekit.IsTerminal(err), c.want)
		assert.Equal(t, "False InvalidSpec", h.ready())
		assert.Len(t, h.Writes(), writes, c.want)
	}

	_, err := placement.Sync(t.Context(), nil, h.owner(), h.delivery(), h.opts)
	require.ErrorContains(t, err, "client")
	_, err = placement.Sync(t.Context(), h.Cluster, nil, h.delivery(), h.opts)
	require.ErrorContains(t, err, "owner")
	_, err = placement.Sync(t.Context(), h.Cluster, h.emptyOwner(), h.delivery(), h.opts)
	require.ErrorContains(t, err, "owner.metadata.uid")
	_, err = placement.Plan(h.owner(), h.delivery(), placement.Observed{Objects: []reconcilekit.Object{nil}}, h.opts)
	require.ErrorContains(t, err, "seen.objects[0]")
}

func nothingFor[T any](value T) placement.Template {
	return placement.Render(value, func(string, T) ([]children.Child, error) { return nil, nil })
}

func TestATrackerRefusesWhatItCouldNotRemember(t *testing.T) {
	strategy := perGroup
	strategy.RollbackOnFailure, strategy.Abort = true, true
	_, err := upstreamRig(placement.ClusterGroupsMap{}).Rollout(strategy, "v2", nil)
	require.ErrorContains(t, err, "rolloutStrategy.rollbackOnFailure")
	require.ErrorContains(t, err, "rolloutStrategy.abort")
}
