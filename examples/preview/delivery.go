package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

var fleetAppKind = schema.GroupVersionKind{Group: "delivery.reconcilekit.io", Version: "v1", Kind: "FleetApp"}

// fleetApp is the kind of the example operator "delivery".
type fleetApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Placement       string           `json:"placement"`
		RolloutStrategy rollout.Strategy `json:"rolloutStrategy"`
		Release         map[string]any   `json:"release"`
	} `json:"spec"`
}

func (a *fleetApp) DeepCopyObject() runtime.Object {
	own := *a
	a.DeepCopyInto(&own.ObjectMeta)
	own.Spec.RolloutStrategy, own.Spec.Release = *a.Spec.RolloutStrategy.DeepCopy(), runtime.DeepCopyJSON(a.Spec.Release)
	return &own
}

// maxStages keeps a window of one over thousands of clusters quick.
const maxStages = 100

// delivery shows the stages in which the next release would go out, if all went well.
func (p *previewer) delivery(m *manifest) (view, error) {
	app, err := decodeOwner[fleetApp](p.input, m)
	if err != nil {
		return view{}, err
	}
	strategy := app.Spec.RolloutStrategy
	if errs := strategy.Validate(field.NewPath("spec", "rolloutStrategy")); len(errs) > 0 {
		return view{}, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	tracker, err := placement.NewTracker(types.NamespacedName{Namespace: app.Namespace, Name: app.Spec.Placement}, p.input, placement.Options{})
	if err == nil {
		err = tracker.Refresh()
	}
	if err != nil {
		return view{}, err
	}
	stages, last, err := playRollout(*strategy.DeepCopy(), tracker.ExistingClusterGroupsBesides(), p.now)
	if err != nil {
		return view{}, err
	}
	v, listed := view{header: []string{"STAGE", "APPROVAL", "CLUSTERS"}}, []any{}
	for i, s := range stages {
		v.rows = append(v.rows, []string{strconv.Itoa(i + 1), strings.Join(s.gates, ", "), strings.Join(s.clusters, ", ")})
		listed = append(listed, map[string]any{"gates": s.gates, "clusters": s.clusters})
	}
	switch {
	case len(last.Start) > 0:
		v.remarks = append(v.remarks, fmt.Sprintf("More stages follow the first %d.", maxStages))
	case strategy.Abort:
		v.remarks = append(v.remarks, "It is aborted: every cluster returns to the last good revision, and none is updated.")
	case !last.Done:
		v.remarks = append(v.remarks, "It goes no further: "+last.Message+".")
	}
	if strategy.RollbackOnFailure {
		v.remarks = append(v.remarks, "A breach returns every updated cluster to the last good revision.")
	}
	v.objects = append(v.objects, statusOnly(m, "stages", listed))
	return v, nil
}

// A stage is the clusters that start together, and the gates that must be opened for them.
type stage struct{ clusters, gates []string }

// playRollout has every cluster succeed, and approves each gate that the rollout comes to.
func playRollout(strategy rollout.Strategy, groups placement.ClusterGroupsMap, now time.Time) (stages []stage, last rollout.Result, err error) {
	seen := rollout.Observed{Revision: "next", LastGood: "present", Now: now}
	for _, key := range groups.GetOrderedGroupKeys() {
		seen.Groups = append(seen.Groups, rollout.Group{Key: key, Targets: sets.List(groups[key])})
	}
	for next := (stage{}); ; {
		if last, err = rollout.Decide(strategy, seen); err != nil || len(stages) == maxStages {
			return stages, last, err
		}
		for _, target := range last.Start {
			next.clusters = append(next.clusters, target.Name)
			seen.Statuses = append(seen.Statuses, rollout.Status{Name: target.Name, Revision: seen.Revision, State: rollout.Succeeded, Since: time.Unix(1, 0)})
		}
		if len(last.Start) > 0 {
			stages, next = append(stages, next), stage{}
			continue
		}
		gate := closedGate(strategy, seen, last)
		if gate < 0 {
			return stages, last, nil
		}
		strategy.Gates[gate].ApprovedRevision, next.gates = seen.Revision, append(next.gates, strategy.Gates[gate].GroupName)
	}
}

// closedGate returns the index of the gate that last waits at, or -1 if none does or its group is unknown.
func closedGate(strategy rollout.Strategy, seen rollout.Observed, last rollout.Result) int {
	for i, gate := range strategy.Gates {
		opened := strategy.DeepCopy()
		opened.Gates[i].ApprovedRevision = seen.Revision
		isKnown := slices.ContainsFunc(seen.Groups, func(g rollout.Group) bool { return g.Key.GroupName == gate.GroupName })
		if then, _ := rollout.Decide(*opened, seen); isKnown && then.Message != last.Message { // the strategy is valid
			return i
		}
	}
	return -1
}
