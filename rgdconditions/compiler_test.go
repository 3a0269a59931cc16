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
		do          func(*rig)
		kept, fails bool
	}{
		"gone": {func(r *rig) { r.delete(revisionKind, "app-r00001") }, false, false},
		"going": {func(r *rig) {
			r.patch(revisionKind, "app-r00001", `{metadata: {finalizers: [example.com/hold]}}`)
			r.delete(revisionKind, "app-r00001")
		}, false, false},
		"renumbered": {func(r *rig) { r.patch(revisionKind, "app-r00001", `{spec: {revision: 2}}`) }, false, true},
		"unreadable": {func(r *rig) { r.failing(reconciletest.Get, revisionKind, errDown) }, true, true},
	} {
		r := servingRig(t, config{})
		tc.do(r)
		_, err := r.compiler.Reconcile(t.Context(), "app-r00001")
		require.Equal(t, tc.fails, err != nil, name)
		_, kept := r.registry.Get("app", 1)
		assert.Equal(t, tc.kept, kept, name)
	}
}

func TestACopyOfARevisionDoesNotTakeItsPlace(t *testing.T) {
	for _, name := range []string{"a-backup", "app-r00001-backup"} { // sorted before the original, and after
		r := servingRig(t, config{})
		served, _ := r.registry.Get("app", 1)
		backup := r.get(revisionKind, "app-r00001")
		backup.SetName(name)
		backup.SetResourceVersion("")
		require.NoError(t, r.cluster.Create(t.Context(), backup))
		unmoved := func() {
			assert.Empty(t, r.writesDuring(func() {
				_, err := r.pass(t.Context(), "app")
				require.NoError(t, err)
			}), name)
			entry, _ := r.registry.Get("app", 1)
			assert.Equal(t, served, entry, name)
		}

		_, err := r.compiler.Reconcile(t.Context(), name)
		assert.ErrorContains(t, err, "metadata.name", name)
		assert.True(t, reconcilekit.IsTerminal(err), name)
		unmoved()

		r.delete(revisionKind, name)
		_, err = r.compiler.Reconcile(t.Context(), name)
		require.NoError(t, err)
		unmoved()
	}
}

func TestACopyUnderTheNextNameIsSteppedOver(t *testing.T) {
	r := servingRig(t, config{})
	backup := r.get(revisionKind, "app-r00001")
	backup.SetName("app-r00002")
	backup.SetResourceVersion("")
	require.NoError(t, r.cluster.Create(t.Context(), backup))
	require.ErrorContains(t, r.edit(withNodes("web", "db")), "metadata.name") // of the copy
	assert.EqualValues(t, 3, r.instances.serving())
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
