package placement

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
)

// NewTracker returns a tracker of the placement with the given namespace and
// name. It does not call the getter. A missing argument, a name that is no valid
// label value, or a bad option is a [*reconcilekit.InvalidSpecError].
//
// The tracker holds removals back for [Options.SettleTime], so keep it between
// passes: one that is made anew each time never reports a removal. A Placement
// without decisions is [ErrNoDecisions], and removes nothing.
func NewTracker(placement types.NamespacedName, getter PlacementDecisionGetter, opts Options) (*PlacementDecisionClustersTracker, error) {
	errs := append(checkPlacement(placement), opts.check()...)
	if getter == nil {
		errs = append(errs, field.Required(field.NewPath("getter"), ""))
	}
	if opts.Judge != nil {
		errs = append(errs, field.Forbidden(field.NewPath("options", "judge"), "a tracker asks no judge: use Sync"))
	}
	if len(errs) > 0 {
		return nil, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	t := newTracker(opts.withDefaults(), false)
	t.placement, t.getter = placement, getter
	return t, nil
}

// NewPlacementDecisionClustersTracker returns a tracker that begins with the
// existing clusters in the group of the zero key, which is there even if they
// are nil. It does not call the getter. With a nil placement or getter the
// tracker never changes.
//
// Like Open Cluster Management's, this tracker reports a cluster as deleted as
// soon as no decision lists it, even if there is no decision at all. Prefer
// [NewTracker], which waits.
func NewPlacementDecisionClustersTracker(placement *Placement, pdl PlacementDecisionGetter, existing sets.Set[string]) *PlacementDecisionClustersTracker {
	return newTracker(Options{Existing: ClusterGroupsMap{{}: existing}}, false).following(placement, pdl)
}

// NewPlacementDecisionClustersTrackerWithGroups is like
// [NewPlacementDecisionClustersTracker], but begins with the given groups. Nil
// means none.
func NewPlacementDecisionClustersTrackerWithGroups(placement *Placement, pdl PlacementDecisionGetter, existing ClusterGroupsMap) *PlacementDecisionClustersTracker {
	return newTracker(Options{Existing: existing}, existing != nil).following(placement, pdl)
}

// newTracker returns a tracker with no source yet. grouped says whether
// opts.Existing are fit to roll out over.
func newTracker(opts Options, grouped bool) *PlacementDecisionClustersTracker {
	t := &PlacementDecisionClustersTracker{
		clock:    opts.Clock,
		pages:    opts.Existing.pages(),
		index:    clusterIndex{byName: map[string]*listing{}},
		settling: settling{settleTime: opts.SettleTime, maxHold: opts.MaxHold, clusters: map[string]unsettled{}},
		history:  history{firstSeen: map[futureStatus]time.Time{}},
	}
	if t.clock == nil {
		t.clock = clock.RealClock{}
	}
	t.index.update(t.pages)
	t.view.Store(newView(t.pages, &t.settling, grouped))
	return t
}

func (t *PlacementDecisionClustersTracker) following(placement *Placement, getter PlacementDecisionGetter) *PlacementDecisionClustersTracker {
	if placement != nil {
		t.placement, t.getter = types.NamespacedName{Namespace: placement.Namespace, Name: placement.Name}, getter
	}
	return t
}

func checkPlacement(placement types.NamespacedName) field.ErrorList {
	errs := checkName(placement.Name)
	if placement.Name == "" {
		errs = append(errs, field.Required(field.NewPath("placement", "name"), ""))
	}
	if placement.Namespace == "" {
		errs = append(errs, field.Required(field.NewPath("placement", "namespace"), "a Placement is namespaced"))
	}
	return errs
}

// checkName keeps a placement's name from changing the meaning of the selector
// that it is written into.
func checkName(name string) (errs field.ErrorList) {
	for _, problem := range validation.IsValidLabelValue(name) {
		errs = append(errs, field.Invalid(field.NewPath("placement", "name"), name, "decisions carry it in a label: "+problem))
	}
	return errs
}
