package reconcilekit_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A planner of your own can return a Plan too, and have it printed and applied.
func ExamplePlan() {
	meta := metav1.ObjectMeta{Namespace: "shop", Name: "db"}
	var plan reconcilekit.Plan
	secret := plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: &corev1.Secret{ObjectMeta: meta},
		Reason: "Provision", Message: "the database has no password"})
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: &corev1.ConfigMap{ObjectMeta: meta},
		Reason: "Provision", Message: "the database has no settings", Needs: []int{secret}})
	plan.Waitf("Backup", "the backup of %s is still running", meta.Name)
	plan.RecheckAfter(time.Minute)
	fmt.Println(plan)

	cluster := reconciletest.NewCluster()
	_, err := plan.Apply(context.Background(), cluster, reconcilekit.ApplyOptions{})
	fmt.Println(len(cluster.Writes()), "writes, error:", err)
	// Output:
	// create Secret shop/db: the database has no password
	// create ConfigMap shop/db: the database has no settings
	// wait: the backup of db is still running
	// look again in 1m0s
	// 2 writes, error: <nil>
}

func ExampleIsTerminal() {
	invalid := &reconcilekit.InvalidSpecError{Errs: field.ErrorList{field.Required(field.NewPath("spec", "selector"), "")}}
	fmt.Println(reconcilekit.IsTerminal(invalid))
	fmt.Println(reconcilekit.IsTerminal(errors.Join(invalid, context.DeadlineExceeded)))
	// Output:
	// true
	// false
}

func ExampleConvert() {
	manifest := map[string]any{"spec": map[string]any{"ports": []any{map[string]any{"port": "5432"}}}}
	_, err := reconcilekit.Convert[corev1.Service](manifest)
	fmt.Println(err)
	// Output:
	// invalid spec: spec.ports[0].port: Invalid value: got a JSON string, want int32
}
