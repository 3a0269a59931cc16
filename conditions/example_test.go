package conditions_test

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

func Example() {
	database := conditions.Set{Dependents: []string{"StorageReady", "MembersReady"}, Negative: []string{"Degraded"}}
	var status conditions.Status // embedded in the resource's status
	const generation = 1

	reconcile := func(membersUp bool) {
		m := database.ForStatus(&status, generation, time.Now())
		m.MarkTrue("StorageReady", "Bound", "all PVCs are bound")
		m.MarkFalse("Degraded", "InSync", "no replica lags")
		if membersUp {
			m.MarkTrue("MembersReady", "Up", "all members are ready")
		} else {
			m.MarkFalse("MembersReady", "Starting", "db-1 is not ready")
		}
		m.Conclude(nil)
		fmt.Printf("Ready=%s (%s), write: %t\n", m.Root().Status, m.Root().Reason, m.Changed())
	}
	reconcile(false)
	reconcile(false)
	reconcile(true)
	// Output:
	// Ready=False (Starting), write: true
	// Ready=False (Starting), write: false
	// Ready=True (Ready), write: true
}

func ExampleMarker_Conclude() {
	var (
		plain conditions.Set // no dependents: the error decides
		list  []metav1.Condition
	)
	err := &reconcilekit.InvalidSpecError{Errs: field.ErrorList{field.Required(field.NewPath("spec", "image"), "")}}
	plain.For(&list, 1, time.Now()).Conclude(err)
	for _, c := range list {
		fmt.Printf("%s=%s %s\n", c.Type, c.Status, c.Message)
	}
	// Output:
	// Ready=False invalid spec: spec.image: Required value
	// Stalled=True invalid spec: spec.image: Required value
}

func ExampleMarker_Transitions() {
	database := conditions.Set{Dependents: []string{"MembersReady"}}
	var list []metav1.Condition
	database.For(&list, 1, time.Now()).MarkTrue("MembersReady", "Up", "")

	m := database.For(&list, 1, time.Now())
	m.MarkFalse("MembersReady", "Evicted", "db-2 was evicted")
	for _, t := range m.Transitions() {
		fmt.Printf("%s went from %s to %s: %s\n", t.Type, t.From, t.To, t.Message)
	}
	// Output:
	// Ready went from True to False: db-2 was evicted
	// MembersReady went from True to False: db-2 was evicted
}

func ExampleMirror() {
	certificate := conditions.Child{Name: "db-tls", Generation: 2, Conditions: []metav1.Condition{
		{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Issuing", Message: "waiting for the issuer", ObservedGeneration: 2},
	}}
	database := conditions.Set{Dependents: []string{"CertificateReady"}}
	var list []metav1.Condition

	m := database.For(&list, 1, time.Now())
	m.Mark(conditions.Mirror("CertificateReady", certificate, "Ready"))
	fmt.Println(m.Root().Status, m.Root().Message)
	// Output: False db-tls: waiting for the issuer
}

// An owner with a condition of its own, beside the status that a Sync returned.
func ExampleMirror_besideSync() {
	shop := conditions.Set{Dependents: []string{"DatabaseReady", "Licensed"}}
	var status conditions.Status // embedded in the owner's status
	const generation = 1         // the owner's, which a Sync's conditions carry too

	database := conditions.Child{Name: "database", Generation: generation, Conditions: []metav1.Condition{ // result.Status.Conditions
		{Type: conditions.Ready, Status: metav1.ConditionFalse, Reason: "StrictInPlace", Message: "db-0 needs a new pod"},
		{Type: conditions.Stalled, Status: metav1.ConditionTrue, Reason: "StrictInPlace", Message: "db-0 needs a new pod"},
	}}

	m := shop.ForStatus(&status, generation, time.Now())
	m.Mark(conditions.Mirror("DatabaseReady", database, conditions.Ready))
	if stalled := database.Condition(conditions.Stalled); stalled.Status == metav1.ConditionTrue {
		m.MarkStalled(stalled.Reason, stalled.Message)
	}
	m.MarkTrue("Licensed", "Found", "the licence is valid")
	m.Conclude(nil) // the errors of the Syncs, joined
	for _, c := range status.Conditions {
		fmt.Printf("%s=%s %s\n", c.Type, c.Status, c.Reason)
	}
	// Unordered output:
	// Ready=False StrictInPlace
	// DatabaseReady=False StrictInPlace
	// Licensed=True Found
	// Stalled=True StrictInPlace
}

func ExampleSummary() {
	members := conditions.Summary{Noun: "members"}
	members.Add("db-0", metav1.ConditionTrue, "", "")
	members.AddChild(conditions.Child{Name: "db-1"}, "Ready")
	for i := 2; i < 7; i++ {
		members.Add(fmt.Sprint("db-", i), metav1.ConditionFalse, "Unschedulable", "no node has room")
	}
	c := members.Condition("MembersReady")
	fmt.Println(c.Status, c.Reason)
	fmt.Println(c.Message)
	// Output:
	// False Unschedulable
	// 1 of 7 members are healthy; db-2, db-3, db-4 and 2 more: no node has room; db-1: not reported yet
}
