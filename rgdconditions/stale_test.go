package rgdconditions_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// compileEdit edits the spec, and stops once revision 2 is compiled.
func (r *rig) compileEdit(patch string) {
	r.patch(rgdKind, "app", patch)
	_, err := r.pass(r.t.Context(), "app")
	require.NoError(r.t, err)
	_, err = r.compiler.Reconcile(r.t.Context(), "app-r00002")
	require.NoError(r.t, err)
}

func TestAPassThatWasPausedWritesNothingFromItsOldView(t *testing.T) {
	edit := func(patch string) func(*rig) { return func(r *rig) { r.patch(rgdKind, "app", patch) } }
	for name, tc := range map[string]struct{ prepare, meanwhile func(*rig) }{
		"issuing a revision": {edit(addColour), edit(withNodes("newer"))},
		"patching the CRD":   {func(r *rig) { r.compileEdit(addColour) }, edit(withNodes("newer"))},
		"a breaking change that is no longer allowed": {
			func(r *rig) { r.patch(rgdKind, "app", allowBreaking); r.compileEdit(removeSize) }, edit(`{metadata: {annotations: null}}`)},
		"creating the CRD": {
			func(r *rig) { r.delete(crdKind, appsCRD); require.NoError(r.t, r.cluster.Advance(r.t.Context(), 0)) }, edit(addColour)},
		"pruning": {func(r *rig) {
			r.failing(reconciletest.Delete, revisionKind, errDown)
			require.NoError(r.t, r.edit(addColour))
		}, edit(withNodes("newer"))},
		"deleting the CRD of a definition that is back": {func(r *rig) { r.delete(rgdKind, "app") }, func(r *rig) {
			r.patch(rgdKind, "app", `{metadata: {finalizers: null}}`)
			require.NoError(r.t, r.cluster.Create(r.t.Context(), definition("app")))
		}},
	} {
		for _, paused := range []bool{false, true} {
			r := servingRig(t, config{MaxGraphRevisions: 1, AllowCRDDeletion: true})
			tc.prepare(r)
			var writes []string
			r.fail = func(call reconciletest.Call) error {
				switch {
				case call.Verb == reconciletest.List && call.Kind == revisionKind && paused:
					tc.meanwhile(r)
				case call.Verb != reconciletest.Get && call.Verb != reconciletest.List && call.Kind != rgdKind:
					writes = append(writes, call.String())
				}
				return nil
			}
			before := r.status("app")
			_, _ = r.pass(t.Context(), "app")
			assert.Equal(t, paused, len(writes) == 0, "%s, paused=%t: %v", name, paused, writes)
			if paused && !strings.HasPrefix(name, "deleting") {
				assert.Equal(t, before, r.status("app"), name)
			}
		}
	}
}

// cachedClient reads from a cache, and can read past it.
type cachedClient struct {
	*reconciletest.Client
	live reconcilekit.Reader
}

func (c cachedClient) Live() reconcilekit.Reader { return c.live }

func TestTheClientsOwnLiveReaderIsTheDefault(t *testing.T) {
	r := servingRig(t, config{})
	noReads := r.cluster.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Get || call.Verb == reconciletest.List {
			return errDown
		}
		return do()
	})
	for name, api := range map[string]rgdconditions.APIClient{
		"the client's":         {Client: cachedClient{noReads, r.cluster}},
		"a given one is first": {Client: cachedClient{noReads, noReads}, Live: r.cluster},
		"the client has none":  {Client: cachedClient{&r.cluster.Client, nil}},
	} {
		r.ResourceGraphDefinitionReconciler = rgdconditions.NewResourceGraphDefinitionReconciler(api, r.instances, r.build, r.registry, config{})
		_, err := r.pass(t.Context(), "app")
		assert.NoError(t, err, name)
	}
}

var errConflict = apierrors.NewConflict(schema.GroupResource{}, "app", errDown)

func TestAConflictLeavesAReadyDefinitionReady(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"repairing the CRD": func(r *rig) {
			r.patch(crdKind, appsCRD, `{metadata: {labels: {kro.run/kro-version: edited}}}`)
			r.failing(reconciletest.Patch, crdKind, errConflict)
		},
		"adopting": func(r *rig) {
			r.patch(revisionKind, "app-r00001", `{metadata: {ownerReferences: null}}`)
			r.failing(reconciletest.Patch, revisionKind, errConflict)
		},
		"registering": func(r *rig) { r.instances.refuse = errConflict },
	} {
		r := servingRig(t, config{})
		before := r.status("app")
		prepare(r)
		_, err := r.pass(t.Context(), "app")
		assert.True(t, apierrors.IsConflict(err), name)
		assert.Equal(t, before, r.status("app"), name)
	}
}

func TestAConflictNeitherFailsAnEditNorCallsItDone(t *testing.T) {
	for verb, kind := range map[reconciletest.Verb]string{reconciletest.Create: revisionKind, reconciletest.Patch: crdKind} {
		r := servingRig(t, config{})
		r.failing(verb, kind, errConflict)
		assert.True(t, apierrors.IsConflict(r.edit(addColour)), kind)
		assert.Contains(t, r.condition("Ready"), "Unknown/Retrying", kind)
	}
}
