package poolsync_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/workload"
)

// syncInvalid runs while the spec has the fault, which writes at most one ControllerRevision.
func (c *configured) syncInvalid(fault func(*adapter.YurtAppSetSpec)) {
	valid, writes := c.set.Spec.DeepCopy(), len(c.Writes())
	fault(&c.set.Spec)
	seen := observe(c.t, c)
	seen.Now = c.Clock().Now()
	planned, _ := adapter.Plan(c.set, seen, c.opts)
	for range 3 {
		require.True(c.t, reconcilekit.IsTerminal(c.syncWith(c.Cluster)))
	}
	require.Len(c.t, c.Writes(), writes+len(planned.Steps))
	require.Subset(c.t, []string{"create ControllerRevision Record", "patch ControllerRevision Record"}, stepsOf(planned.Plan))
	c.set.Spec = *valid
}

// loseAllPods replaces a pool's pods with no Sync, and lets an hour pass.
func (c *configured) loseAllPods(poolName string) {
	require.NoError(c.t, c.deletePods(poolName))
	require.NoError(c.t, c.Advance(ctx, 0))
	require.NoError(c.t, c.Advance(ctx, time.Hour))
}

func TestAConfigurationThatCameWithAnInvalidSpecIsWithdrawnToo(t *testing.T) {
	type spec = adapter.YurtAppSetSpec
	for how, fault := range map[string]func(*spec){
		"history limit": func(s *spec) { s.RevisionHistoryLimit = ptr.To[int32](-1) },
		"template":      func(s *spec) { s.WorkloadTemplate.DeploymentTemplate.Spec.Replicas = ptr.To[int32](-1) },
		"selector":      func(s *spec) { s.Selector = nil },
		"list of pools": func(s *spec) { s.Topology.Pools[1].Name = "a" },
		"strategy":      func(s *spec) { s.RolloutStrategy = canaryFirst("soon") },
		"total":         func(s *spec) { s.Spread = &pool.ReplicaSpread{Replicas: 1} },
	} {
		for name, test := range map[string]struct {
			during []string // the data while the spec is invalid; a loses its pods on the first
			then   string
			want   string
		}{
			"reverted with the fault": {[]string{"new"}, "old", "old-2 old old"},
			"reverted before it":      {[]string{"new", "old"}, "old", "old-2 old old"},
			"kept":                    {[]string{"new"}, "new", "new new new"},
			"never changed":           {[]string{"old"}, "old", "old old old"},
		} {
			t.Run(how+"/"+name, func(t *testing.T) {
				c := newConfigured(t, poolsync.Deployment, nil)
				for i, data := range test.during {
					c.store(data)
					if c.syncInvalid(fault); i == 0 {
						c.loseAllPods("a")
					}
				}
				c.store(test.then)
				c.settle()
				c.requireDigests(test.want)
			})
		}
	}
}

func TestAnInvalidSpecKeepsNumbersAndOwnDigests(t *testing.T) {
	c := newConfigured(t, poolsync.StatefulSet, nil)
	own := func(digest string) {
		c.pool(1).Patch = rawPatch(`{"spec":{"template":{"metadata":{"annotations":{"` + children.DigestAnnotation + `":"` + digest + `"}}}}}`)
	}
	fault := func(s *adapter.YurtAppSetSpec) { s.RolloutStrategy = canaryFirst("soon") }
	own("own")
	c.settle()
	require.NoError(t, c.Advance(ctx, time.Hour))

	c.store("new")
	c.syncInvalid(fault)
	c.loseAllPods("a")
	c.store("old")
	c.loseAllPods("b")
	c.settle()
	c.requireDigests("old-2 own old")

	require.NoError(t, c.Advance(ctx, time.Hour))
	before := c.pods("a")
	own("other")
	c.syncInvalid(fault)
	c.loseAllPods("b")
	own("own")
	c.settle()
	c.requireDigests("old-2 own-3 old")
	assert.Equal(t, before, c.pods("a"))
}

func TestADigestInAnInvalidPatchIsWithdrawnToo(t *testing.T) {
	for during, want := range map[string]string{"other": "old own-2 old", "own": "old own old"} {
		for how, strategy := range map[string]*pool.Rollout{"alone": nil, "in an invalid set": canaryFirst("soon")} {
			t.Run(during+"/"+how, func(t *testing.T) {
				c := newConfigured(t, poolsync.Deployment, nil)
				own := func(digest, replicas string) {
					c.pool(1).Patch = rawPatch(`{"spec":{"replicas":` + replicas + `,"template":{"metadata":{"annotations":{"` + children.DigestAnnotation + `":"` + digest + `"}}}}}`)
				}
				own("own", "2")
				c.settle()
				require.NoError(t, c.Advance(ctx, time.Hour))

				own(during, `"two"`)
				c.set.Spec.RolloutStrategy = strategy
				require.Error(t, c.syncWith(c.Cluster))
				c.loseAllPods("b")
				own("own", "2")
				c.set.Spec.RolloutStrategy = nil
				c.settle()
				c.requireDigests(want)
			})
		}
	}
}

func TestAConfigurationThatNoSyncSawIsWithdrawnToo(t *testing.T) {
	for name, test := range map[string]struct {
		synced     []string
		then, want string
	}{
		"reverted":             {nil, "old", "old-2 old old"},
		"kept":                 {nil, "new", "new new new"},
		"beside another's set": {[]string{"other"}, "old", "old-2 old old"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newConfigured(t, poolsync.Deployment, nil)
			note := func(synced ...string) int {
				before := len(c.Writes())
				require.NoError(t, workload.NoteConfigChange(ctx, c.Cluster, c.set, synced, workload.Options{Clock: c.Clock()}))
				return len(c.Writes()) - before
			}
			c.store("new")
			assert.Equal(t, []int{0, 1, 0}, []int{note(c.set.Name), note(test.synced...), note()})
			c.loseAllPods("a")
			c.store(test.then)
			c.settle()
			c.requireDigests(test.want)
		})
	}
}
