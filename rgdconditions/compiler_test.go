package rgdconditions_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func TestCompilerStates(t *testing.T) {
	for name, tc := range map[string]struct {
		first  error
		during []rgdconditions.RevisionState // as each build starts
		final  rgdconditions.RevisionState
	}{
		"compiled once":        {nil, []rgdconditions.RevisionState{"Pending"}, "Active"},
		"a fault is retried":   {errDown, []rgdconditions.RevisionState{"Pending", "Failed"}, "Active"},
		"an invalid spec: not": {&reconcilekit.InvalidSpecError{}, []rgdconditions.RevisionState{"Pending"}, "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{})
			r.restart()
			var during []rgdconditions.RevisionState
			r.build = func(d *unstructured.Unstructured, cfg rgdconditions.RGDConfig) (rgdconditions.Graph, error) {
				entry, _ := r.registry.Get("app", 1)
				if during = append(during, entry.State); len(during) == 1 && tc.first != nil {
					return nil, tc.first
				}
				return buildChain(d, cfg)
			}
			for range 3 {
				definition, err := r.compiler.Reconcile(t.Context(), "app-r00001")
				entry, _ := r.registry.Get("app", 1)
				assert.Equal(t, "app", definition)
				assert.Equal(t, entry.Err, err)
			}
			entry, _ := r.registry.Get("app", 1)
			assert.Equal(t, tc.during, during)
			assert.Equal(t, tc.final, entry.State)
		})
	}
}

func TestEviction(t *testing.T) {
	for name, tc := range map[string]struct {
		do   func(*rig)
		kept bool
	}{
		"gone": {func(r *rig) { r.delete(revisionKind, "app-r00001") }, false},
		"going": {func(r *rig) {
			r.patch(revisionKind, "app-r00001", `{metadata: {finalizers: [example.com/hold]}}`)
			r.delete(revisionKind, "app-r00001")
		}, false},
		"renumbered": {func(r *rig) { r.patch(revisionKind, "app-r00001", `{spec: {revision: 2}}`) }, false},
		"unreadable": {func(r *rig) { r.failing(reconciletest.Get, revisionKind, errDown) }, true},
	} {
		r := servingRig(t, config{})
		tc.do(r)
		_, err := r.compiler.Reconcile(t.Context(), "app-r00001")
		require.Equal(t, tc.kept, err != nil, name)
		_, kept := r.registry.Get("app", 1)
		assert.Equal(t, tc.kept, kept, name)
	}
}

func TestRegistryUnderConcurrentUse(t *testing.T) {
	var (
		registry rgdconditions.Registry
		wg       sync.WaitGroup
	)
	for revision := range int64(8) {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 200 {
				registry.Put(rgdconditions.Entry{Definition: "app", Revision: revision})
				registry.Put(rgdconditions.Entry{Definition: "other", Revision: revision})
				registry.DeleteAll("other")
				_, ok := registry.Get("app", revision)
				assert.True(t, ok)
				registry.Delete("app", revision)
				_, ok = registry.Get("app", revision)
				assert.False(t, ok)
			}
		}()
	}
	wg.Wait()
	_, ok := registry.Get("other", 0)
	assert.False(t, ok)
}
