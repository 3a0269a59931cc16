package revision_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/internal/revision/revisiontest"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestOnlyTheNameOfACopyIsSplit(t *testing.T) {
	for name, want := range map[string]struct {
		original string
		copies   int
	}{
		"web-kjc3emb7":              {"web-kjc3emb7", 0},
		"web-kjc3emb7-copy-12":      {"web-kjc3emb7", 12},
		"web-copy-1-kjc3emb7":       {"web-copy-1-kjc3emb7", 0},
		"web-copy-12345678":         {"web-copy-12345678", 0},
		"web-copy-12345678-copy-1":  {"web-copy-12345678", 1},
		"web-copy-0000000000000001": {"web-copy-0000000000000001", 0},
	} {
		original, copies := revision.SplitName(name)
		assert.Equal(t, want.original, original, name)
		assert.Equal(t, want.copies, copies, name)
	}
}

func TestAWriterLosesNoRevision(t *testing.T) {
	errOutage := errors.New("outage")
	isOutage := func(err error) bool { return errors.Is(err, errOutage) }
	for reason, c := range map[string]struct {
		fails  reconciletest.Verb
		copied bool
		isWant func(error) bool
		want   map[string]int64
	}{
		"the copy has the change":        {"", false, func(err error) bool { return err == nil }, map[string]int64{"r-copy-1": 2}},
		"another refusal makes no copy":  {reconciletest.Patch, false, isOutage, map[string]int64{"r": 1}},
		"the copy is refused":            {reconciletest.Create, false, isOutage, map[string]int64{"r": 1}},
		"the original cannot be deleted": {reconciletest.Delete, false, isOutage, map[string]int64{"r": 1, "r-copy-1": 2}},
		"a cache did not show the copy":  {"", true, apierrors.IsConflict, map[string]int64{"r": 1, "r-copy-1": 1}},
	} {
		t.Run(reason, func(t *testing.T) {
			ctx, key := context.Background(), types.NamespacedName{Namespace: "ns", Name: "r"}
			r := &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "r"}, Data: revision.Data([]byte("{}")), Revision: 1}
			cluster := reconciletest.NewCluster(r)
			require.NoError(t, revisiontest.Restore(ctx, cluster, cluster.AddWebhook, func(*appsv1.ControllerRevision) bool { return true }))
			require.NoError(t, cluster.Get(ctx, key, r))
			if c.copied {
				require.NoError(t, cluster.Create(ctx, revision.Copy(r)))
			}
			w := revision.Writer{Writer: cluster.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Verb == c.fails {
					return errOutage
				}
				return do()
			})}
			r.Revision = 2
			err := w.Patch(ctx, r, types.MergePatchType, []byte(`{"revision":2}`))
			assert.True(t, c.isWant(err), "%v", err)

			var list appsv1.ControllerRevisionList
			require.NoError(t, cluster.List(ctx, "ns", nil, &list))
			got := map[string]int64{}
			for _, r := range list.Items {
				got[r.Name] = r.Revision
			}
			assert.Equal(t, c.want, got)
		})
	}
}
