package placement

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Options tunes [Sync], [Plan] and [NewTracker]. The zero value works.
type Options struct {
	// Existing are the clusters that you already serve, against which the first
	// changes are measured. Only a tracker reads it.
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

	// Judge, if set, has a say in every cluster's soak. A tracker refuses one, and reads none of the fields below.
	Judge rollout.Judge

	// Getter says what kind of decisions to read. Nil is [GetterFromReader], for Open
	// Cluster Management's. For SIG-Multicluster's, use [MulticlusterGetter].
	Getter func(reconcilekit.Reader) *ReaderGetter

	// Scheme gives the kind of an owner or an object whose TypeMeta is empty. Decisions
	// and delivered objects that it knows are read typed, and others unstructured.
	Scheme *runtime.Scheme

	// Mapper gives the scope of custom kinds. Without it they count as namespaced, as ManifestWorks are.
	Mapper meta.RESTMapper

	// Live reads from the API server. Sync plans again from it before it changes what a
	// cluster runs. Nil means the client's own way past its cache, which the clients of
	// bridge and reconciletest have. Set it for any other client that has a cache.
	Live reconcilekit.Reader

	// Recorder, if set, gets an event on the owner for each change, and each warning.
	Recorder reconcilekit.EventRecorder
}

func (o Options) withDefaults() Options {
	if o.SettleTime == 0 {
		o.SettleTime, o.MaxHold = defaultSettleTime, cmp.Or(o.MaxHold, defaultMaxHold)
	}
	return o
}

const (
	defaultSettleTime = time.Minute
	defaultMaxHold    = 10 * time.Minute
)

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
