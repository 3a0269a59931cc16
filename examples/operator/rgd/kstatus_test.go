package rgd_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

func TestKstatusReadsOurStatuses(t *testing.T) {
	set := conditions.Set{Dependents: []string{"Synced"}}
	type pass func(*conditions.Marker) error
	synced := func(err error) pass {
		return func(m *conditions.Marker) error { m.MarkTrue("Synced", "Done", ""); return err }
	}
	unsynced := func(m *conditions.Marker) error { m.MarkFalse("Synced", "Creating", "db-1 is not ready"); return nil }
	halted := func(m *conditions.Marker) error { m.MarkStalled("Halted", "the canary failed"); return nil }
	invalid := synced(&reconcilekit.InvalidSpecError{})

	for name, tc := range map[string]struct {
		passes     []pass // all at generation 1
		generation int64
		want       kstatus.Status
	}{
		"healthy":                   {[]pass{synced(nil)}, 1, kstatus.CurrentStatus},
		"edited since":              {[]pass{synced(nil)}, 2, kstatus.InProgressStatus},
		"a dependent is False":      {[]pass{unsynced}, 1, kstatus.InProgressStatus},
		"waiting":                   {[]pass{synced(fmt.Errorf("ordinals: %w", reconcilekit.ErrNotYet))}, 1, kstatus.InProgressStatus},
		"an error worth retrying":   {[]pass{synced(nil), synced(errors.New("timeout"))}, 1, kstatus.InProgressStatus},
		"an invalid spec":           {[]pass{unsynced, invalid}, 1, kstatus.FailedStatus},
		"an invalid spec, edited":   {[]pass{invalid}, 2, kstatus.InProgressStatus},
		"stalled by the controller": {[]pass{unsynced, halted}, 1, kstatus.FailedStatus},
		"a conflict":                {[]pass{synced(nil), synced(apierrors.NewConflict(schema.GroupResource{}, "db", errors.New("modified")))}, 1, kstatus.CurrentStatus},
		"a TerminalError":           {[]pass{synced(reconcile.TerminalError(errors.New("no such tier")))}, 1, kstatus.FailedStatus},
		"a wrapped TerminalError":   {[]pass{synced(fmt.Errorf("tier: %w", reconcile.TerminalError(reconcilekit.ErrNotYet)))}, 1, kstatus.FailedStatus},
		"an empty TerminalError":    {[]pass{synced(reconcile.TerminalError(nil))}, 1, kstatus.FailedStatus},
		"recovered":                 {[]pass{invalid, synced(nil)}, 1, kstatus.CurrentStatus},
	} {
		t.Run(name, func(t *testing.T) {
			var status conditions.Status
			for _, run := range tc.passes {
				m := set.ForStatus(&status, 1, time.Now())
				m.Conclude(run(m))
			}
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
			require.NoError(t, err)
			obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Database", "status": content}}
			obj.SetGeneration(tc.generation)

			got, err := kstatus.Compute(obj)
			require.NoError(t, err)
			assert.Equal(t, tc.want, got.Status, got.Message)
		})
	}
}
