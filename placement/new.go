package placement

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
)

// Options tunes [NewTracker]. The zero value works.
type Options struct {
	// Existing are the clusters that you already serve, against which the first
	// changes are measured.
	Existing ClusterGroupsMap

	// SettleTime is how long the decisions must stay the same to be believed, by
	// default a minute. A scheduler rewrites them one at a time, so a cluster that
	// moves between two may briefly be in neither, or under another group's labels.
	// A missing cluster stays in its last group until a refresh finds that the
	// decisions have not changed for SettleTime. If it returns before then, nothing
	// is reported. Additions are reported at once.
	//
	// Choose more than the longest gap between two writes of one rewrite, a
	// restart of the scheduler included, and refresh again after
	// [PlacementDecisionClustersTracker.RequeueAfter].
	SettleTime time.Duration

	// MaxHold releases a cluster that went missing or changed groups so long ago,
	// even though the decisions keep changing. It must be at least SettleTime. Zero
	// means ten minutes if SettleTime is zero too, and otherwise no limit.
	MaxHold time.Duration

	// Clock measures SettleTime, soaks and deadlines. Nil is real time.
	Clock clock.PassiveClock
}

const (
	defaultSettleTime = time.Minute
	defaultMaxHold    = 10 * time.Minute
)

// NewTracker returns a tracker of the placement with the given namespace and
// name. It does not call the getter. A missing argument, a name that is no valid
// label value, or a bad option is a [*reconcilekit.InvalidSpecError].
//
// The tracker holds removals back for [Options.SettleTime], so keep it between
// passes: one that is made anew each time never reports a removal. A Placement
// without decisions is [ErrNoDecisions], and removes nothing.
func NewTracker(placement types.NamespacedName, getter PlacementDecisionGetter, opts Options) (*PlacementDecisionClustersTracker, error) {
	errs := append(checkName(placement.Name), opts.check()...)
	if placement.Name == "" {
		errs = append(errs, field.Required(field.NewPath("placement", "name"), ""))
	}
	if placement.Namespace == "" {
		errs = append(errs, field.Required(field.NewPath("placement", "namespace"), "a Placement is namespaced"))
	}
	if getter == nil {
		errs = append(errs, field.Required(field.NewPath("getter"), ""))
	}
	if len(errs) > 0 {
		return nil, &reconcilekit.InvalidSpecError{Errs: errs}
	}
	if opts.SettleTime == 0 {
		opts.SettleTime, opts.MaxHold = defaultSettleTime, cmp.Or(opts.MaxHold, defaultMaxHold)
	}
	t := newTracker(opts, false)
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

func (o Options) check() (errs field.ErrorList) {
	path := field.NewPath("options")
	if o.SettleTime < 0 {
		errs = append(errs, field.Invalid(path.Child("settleTime"), o.SettleTime.String(), "must not be negative"))
	}
	if o.MaxHold != 0 && o.MaxHold < max(o.SettleTime, 0) {
		errs = append(errs, field.Invalid(path.Child("maxHold"), o.MaxHold.String(), "must be zero, or at least settleTime"))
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
