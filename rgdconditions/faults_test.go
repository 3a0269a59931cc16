package rgdconditions_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

type cluster = *reconciletest.Cluster

func patching(kind, name, patch string) reconciletest.Action {
	return reconciletest.Action{Name: "patch " + name + " with " + patch, Do: func(ctx context.Context, c cluster) error {
		return mergePatch(ctx, c, ref(kind, name), patch)
	}}
}

func editing(patch string) reconciletest.Action { return patching(rgdKind, "app", patch) }

func deleting(kind, name string) reconciletest.Action {
	return reconciletest.Action{Name: "delete " + name, Do: func(ctx context.Context, c cluster) error { return c.Delete(ctx, ref(kind, name)) }}
}

func creating(name string) reconciletest.Action {
	return reconciletest.Action{Name: "create " + name, Do: func(ctx context.Context, c cluster) error { return c.Create(ctx, definition(name)) }}
}

// story plays steps on a cluster of seed, and must end with that revision serving.
func story(seed []reconcilekit.Object, allowCRDDeletion bool, serving int64, steps ...reconciletest.Action) reconciletest.Scenario {
	var (
		current   cluster
		op        *operator
		violation error
	)
	return reconciletest.Scenario{
		Setup: func() cluster {
			current, violation = reconciletest.NewCluster(seed...), nil
			return current
		},
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			op = newOperator(env, builderFunc(buildChain), config{MaxGraphRevisions: 1, AllowCRDDeletion: allowCRDDeletion})
			op.instances.onRegister = func(with rgdconditions.Registration) {
				crd := ref(crdKind, appsCRD)
				err := current.Get(context.Background(), types.NamespacedName{Name: appsCRD}, crd)
				if err != nil || with.Definition != "app" || crd.GetAnnotations()["reconcilekit.io/accepted-spec"] != with.Serving.Hash {
					violation = fmt.Errorf("served revision %d of %s, which the CRD has not accepted", with.Serving.Revision, with.Definition)
				}
			}
			return op.reconcileAll
		},
		Steps: steps,
		Edits: []reconciletest.Action{
			patching(rgdKind, "app", `{metadata: {labels: {theirs: x}}}`),
			patching(crdKind, appsCRD, `{metadata: {annotations: {theirs: x}}}`),
		},
		Invariant: func(ctx context.Context, c cluster, w reconciletest.Write) error {
			if w.By != reconciletest.Reconciler || w.Verb != reconciletest.Delete {
				return nil
			}
			if w.Kind == crdKind && !allowCRDDeletion {
				return errors.New("deleted the CRD")
			}
			crd := ref(crdKind, appsCRD)
			if w.Kind == revisionKind && c.Get(ctx, types.NamespacedName{Name: appsCRD}, crd) == nil && w.Key.Name == fmt.Sprintf("app-r%05d", op.instances.serving()) {
				return errors.New("pruned the revision being served")
			}
			return nil
		},
		Check: func(context.Context, cluster) error {
			if got := op.instances.serving(); got != serving {
				return errors.Join(violation, fmt.Errorf("serving revision %d, want %d", got, serving))
			}
			return violation
		},
	}
}

func stories(t *testing.T) map[string]reconciletest.Scenario {
	r := servingRig(t, config{})
	served := []reconcilekit.Object{r.get(rgdKind, "app"), r.get(revisionKind, "app-r00001"), r.get(crdKind, appsCRD)}
	return map[string]reconciletest.Scenario{
		"create":       story([]reconcilekit.Object{definition("app")}, false, 1),
		"edit":         story(served, false, 2, editing(addColour)),
		"break":        story(served, false, 1, editing(removeSize)),
		"delete":       story(served, true, 0, deleting(rgdKind, "app")),
		"cycle":        story(served, false, 1, editing(withNodes("cycle"))),
		"break twice":  story(served, false, 1, editing(removeSize), editing(withNodes("more"))),
		"revert":       story(served, false, 3, editing(removeSize), editing(restoreSize)),
		"allow":        story(served, false, 2, editing(removeSize), editing(allowBreaking)),
		"lose the CRD": story(served, false, 1, deleting(crdKind, appsCRD)),
		"recreate":     story(served, false, 1, deleting(rgdKind, "app"), creating("app")),
		"rival":        story(served, true, 1, creating("rival"), deleting(rgdKind, "rival")),
	}
}

var soakHistories = flag.Int("soak", 0, "try every fault at every call of every story, and play this many random histories of each")

func TestFaults(t *testing.T) {
	quick := []string{"create", "edit", "break", "delete"}
	for name, scenario := range stories(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var explored reconciletest.Report
			if *soakHistories > 0 || slices.Contains(quick, name) {
				var err error
				explored, err = scenario.Explore(t.Context())
				require.NoError(t, err)
			}
			soaked, err := scenario.Soak(t.Context(), 1, max(*soakHistories, 8))
			require.NoError(t, err)
			t.Log(explored.Histories+soaked.Histories, "histories")
		})
	}
}
