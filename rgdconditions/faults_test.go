package rgdconditions_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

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

// story plays steps on the definition "app", which must end with that revision serving.
func story(allowCRDDeletion bool, serving int64, steps ...reconciletest.Action) reconciletest.Scenario {
	var (
		current   cluster
		op        *operator
		violation error
	)
	return reconciletest.Scenario{
		Setup: func() cluster {
			current, violation = reconciletest.NewCluster(definition("app")), nil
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

var stories = map[string]reconciletest.Scenario{
	"edit":           story(false, 2, editing(addColour)),
	"cycle":          story(false, 1, editing(withNodes("cycle"))),
	"breaking":       story(false, 1, editing(removeSize), editing(withNodes("more"))),
	"revert":         story(false, 3, editing(removeSize), editing(restoreSize)),
	"allow":          story(false, 2, editing(removeSize), editing(allowBreaking)),
	"lose the CRD":   story(false, 1, deleting(crdKind, appsCRD)),
	"recreate":       story(false, 1, deleting(rgdKind, "app"), creating("app")),
	"rival, then go": story(true, 0, creating("rival"), deleting(rgdKind, "rival"), deleting(rgdKind, "app")),
}

func TestFaults(t *testing.T) {
	for name, scenario := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report, err := scenario.Explore(t.Context())
			require.NoError(t, err)
			t.Log(report.Histories, "histories")
			_, err = scenario.Soak(t.Context(), 1, 25)
			require.NoError(t, err)
		})
	}
}
