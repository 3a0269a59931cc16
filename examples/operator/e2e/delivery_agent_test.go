//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	workv1 "open-cluster-management.io/api/work/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// workAgent stands in for the agents of all clusters. A cluster is its own namespace on
// the hub, where the real controllers run a work's Deployment. The agent reports by
// evaluating the work's conditionRules on that.
type workAgent struct {
	client.Client
	rules *cel.Env
}

func startWorkAgent(t *testing.T) {
	mgr := newManager(t, adminConfig, ctrl.Options{Scheme: newScheme(workv1.Install)})
	rules, err := cel.NewEnv(cel.Variable("object", cel.DynType))
	require.NoError(t, err)
	require.NoError(t, ctrl.NewControllerManagedBy(mgr).For(&workv1.ManifestWork{}).
		Watches(&appsv1.Deployment{}, &handler.EnqueueRequestForObject{}).Complete(workAgent{mgr.GetClient(), rules}))
	startManager(t, mgr)
}

func deploymentIn(work *workv1.ManifestWork) (*appsv1.Deployment, error) {
	deployment := &appsv1.Deployment{}
	if len(work.Spec.Workload.Manifests) != 1 {
		return nil, errors.New("it does not have one manifest")
	}
	return deployment, json.Unmarshal(work.Spec.Workload.Manifests[0].Raw, deployment)
}

func (a workAgent) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	work := &workv1.ManifestWork{}
	if err := a.Get(ctx, req.NamespacedName, work); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	running := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: work.Namespace, Name: work.Name}}
	if work.DeletionTimestamp != nil {
		if err := client.IgnoreNotFound(a.Delete(ctx, running)); err != nil {
			return ctrl.Result{}, err
		}
		controllerutil.RemoveFinalizer(work, workv1.ManifestWorkFinalizer)
		return ctrl.Result{}, a.Update(ctx, work)
	}
	if controllerutil.AddFinalizer(work, workv1.ManifestWorkFinalizer) {
		return ctrl.Result{}, a.Update(ctx, work)
	}
	if err := a.apply(ctx, work, running); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, a.report(ctx, work, running)
}

func (a workAgent) apply(ctx context.Context, work *workv1.ManifestWork, running *appsv1.Deployment) error {
	const appliedKey = "e2e.reconcilekit.io/applied"
	wanted, err := deploymentIn(work)
	if err != nil {
		return err
	}
	switch image := &wanted.Spec.Template.Spec.Containers[0].Image; {
	case !strings.HasSuffix(*image, ":bad"):
	case groupOf(work.Namespace) == "dev":
		*image += "-but-not-in-dev"
	default:
		wanted.Spec.ProgressDeadlineSeconds = new(int32(1)) // and not ten minutes
	}
	_, err = controllerutil.CreateOrUpdate(ctx, a, running, func() error {
		if applied := fmt.Sprint(work.UID, work.Generation); running.Annotations[appliedKey] != applied {
			metav1.SetMetaDataAnnotation(&running.ObjectMeta, appliedKey, applied)
			running.Spec = wanted.Spec
		}
		return nil
	})
	return err
}

func (a workAgent) report(ctx context.Context, work *workv1.ManifestWork, running *appsv1.Deployment) error {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(running)
	if err != nil {
		return err
	}
	holds := map[string]bool{workv1.WorkApplied: true, workv1.WorkAvailable: true}
	for _, rule := range work.Spec.ManifestConfigs[0].ConditionRules {
		if holds[rule.Condition], err = a.evaluate(rule.CelExpressions[0], object); err != nil {
			return err
		}
	}
	changed := false
	for name, isTrue := range holds {
		status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[isTrue]
		changed = meta.SetStatusCondition(&work.Status.Conditions, metav1.Condition{Type: name, Status: status, Reason: "Evaluated", ObservedGeneration: work.Generation}) || changed
	}
	if !changed {
		return nil
	}
	return a.Status().Update(ctx, work)
}

func (a workAgent) evaluate(expression string, object map[string]any) (bool, error) {
	parsed, issues := a.rules.Compile(expression)
	if issues.Err() != nil {
		return false, issues.Err()
	}
	program, err := a.rules.Program(parsed)
	if err != nil {
		return false, err
	}
	value, _, err := program.Eval(map[string]any{"object": object})
	return err == nil && value.Value() == true, err
}
