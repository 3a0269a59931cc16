package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/endstate"
)

// Scenario is a story that a reconciler must get through, however it is disturbed.
// One playing of it is a history: the reconciler runs until the cluster is quiet,
// as in [Cluster.Settle], then each step is taken and it runs until quiet again.
//
// A history fails if
//   - the reconciler panics, or the cluster does not become quiet;
//   - Invariant, Check or a step returns an error;
//   - the cluster is quiet, yet one more pass a minute later writes;
//   - it ends with the reconciler returning an error that is neither terminal nor
//     [reconcilekit.ErrNotYet];
//   - at any quiet point the cluster differs, by [Diff], from the undisturbed history's.
//
// The functions are called anew for each history, one history at a time. They must
// keep nothing from one to the next, and take the time from the cluster's clock.
// A seed replays only if the reconciler makes its calls in the same order each time,
// so not in the order of a map or from several goroutines.
// Only Setup and Start are required.
type Scenario struct {
	// Setup returns a new cluster.
	Setup func() *Cluster
	// Start makes a reconciler, at the beginning and again after each crash.
	// Whatever the reconciler keeps in memory belongs inside it.
	Start func(env Env) ReconcileFunc
	// Steps are what the user does, such as editing a spec, in order.
	Steps []Action
	// Edits are what a third party might do at any moment. A history has at most
	// one, made just before a call of the reconciler's. It must end like one where
	// the edit waits for the next quiet point. It may instead leave no trace, but only
	// if the same edit, made before the reconciler sets to work, leaves none either.
	// A NotFound error from an edit means that there was nothing to edit.
	Edits []Action

	// Invariant is called after every write that changes an object, whoever made it.
	Invariant func(ctx context.Context, c *Cluster, w Write) error
	// Check is called at the end. Without it, a reconciler that does nothing passes.
	Check func(ctx context.Context, c *Cluster) error
	// Normalize is passed to [Diff], to remove what may rightly depend on the history.
	Normalize func(obj *unstructured.Unstructured) (keep bool)

	// Faults are the faults to inject, besides Edits. Empty means all of them,
	// those that later releases add included.
	Faults []Fault
	// MaxPasses is how many passes it may take to become quiet. 0 means 500.
	MaxPasses int
	// AllowIdleWrites lets a settled pass send writes that change nothing, such as a
	// Create that meets AlreadyExists. An idle status write or [Apply] is always allowed,
	// and so is a refused write in a pass that returns an error.
	AllowIdleWrites bool
}

// Env is what a reconciler in a [Scenario] works with. Faults reach it only
// through these clients.
type Env struct {
	// Client reads from a cache, which a [Lag] holds back.
	Client *Client
	// Live reads from the API server, as Client.Live() does.
	Live reconcilekit.Reader
	// Clock is the cluster's.
	Clock clock.PassiveClock
}

// Action is something that is done to the cluster from outside the reconciler.
type Action struct {
	// Name stands for it in the story of a failure.
	Name string
	// Do acts on the cluster.
	Do func(ctx context.Context, c *Cluster) error
	// AfterPasses, if positive, takes a step after that many passes, in the middle
	// of the reconciler's work, instead of when it is quiet. Edits do not use it.
	AfterPasses int
}

// Report says how much was tried.
type Report struct {
	// Histories is how many disturbed histories were played.
	Histories int
	// Faults is how many faults and edits were injected in all.
	Faults int
}

// HistoryError is a history that failed.
type HistoryError struct {
	// Seed makes [Scenario.Replay] play the history again. It lists the faults with
	// the numbers of their calls, as in "lag@4,crash@12", or is "undisturbed".
	Seed string
	// Err is what went wrong.
	Err error
	// Story has a line for each step, each fault and each of the last writes.
	Story []string
}

// Error returns the cause, the seed and the story.
func (e *HistoryError) Error() string {
	return fmt.Sprintf("%v\nseed %q:\n\t%s", e.Err, e.Seed, strings.Join(e.Story, "\n\t"))
}

// Unwrap returns Err.
func (e *HistoryError) Unwrap() error {
	return e.Err
}

// Run plays the undisturbed history, and returns the cluster as it ended. Here as
// in the other methods, a failed history is a [*HistoryError].
func (s Scenario) Run(ctx context.Context) (*Cluster, error) {
	return s.Replay(ctx, undisturbed)
}

// Replay plays the history that a [HistoryError] names, and returns the cluster
// as it ended, even if it failed.
func (s Scenario) Replay(ctx context.Context, seed string) (*Cluster, error) {
	faults, err := parseSeed(seed, len(s.Edits))
	if err != nil {
		return nil, err
	}
	j, err := newJudge(ctx, &s)
	if j == nil {
		return nil, err
	}
	h := j.baseline
	if err == nil && len(faults) > 0 {
		h, err = j.try(ctx, faults)
	}
	return h.cluster, err
}

// Explore plays one history for each fault and each edit at each call of the
// undisturbed history where it can matter, and stops at the first that fails.
func (s Scenario) Explore(ctx context.Context) (Report, error) {
	j, err := newDisturbingJudge(ctx, &s)
	if err != nil {
		return Report{}, err
	}
	var report Report
	kinds := s.disturbances()
	for i, call := range j.baseline.trace {
		for _, d := range kinds {
			if d.at = i + 1; !d.appliesTo(call) {
				continue
			}
			h, err := j.try(ctx, []disturbance{d})
			if report.add(h); err != nil {
				return report, err
			}
		}
	}
	return report, nil
}

// Soak plays the given number of histories, each with two to six faults and edits
// drawn from seed. It stops at the first that fails, and drops from that one the
// faults without which it still fails.
func (s Scenario) Soak(ctx context.Context, seed uint64, histories int) (Report, error) {
	j, err := newDisturbingJudge(ctx, &s)
	if err != nil {
		return Report{}, err
	}
	var report Report
	random, kinds := rand.New(rand.NewPCG(seed, 0)), s.disturbances()
	for range histories {
		faults := draw(random, kinds, len(j.baseline.trace))
		h, err := j.try(ctx, faults)
		if report.add(h); err != nil {
			return report, j.shrink(ctx, faults, err)
		}
	}
	return report, nil
}

func (r *Report) add(h *history) {
	r.Histories++
	r.Faults += h.injected
}

func (s *Scenario) validate() error {
	if s.Setup == nil || s.Start == nil {
		return errors.New("reconciletest: a Scenario needs Setup and Start")
	}
	lacksDo := func(a Action) bool { return a.Do == nil }
	if i := slices.IndexFunc(s.Steps, lacksDo); i >= 0 {
		return fmt.Errorf("reconciletest: Steps[%d].Do is nil", i)
	}
	if i := slices.IndexFunc(s.Edits, lacksDo); i >= 0 {
		return fmt.Errorf("reconciletest: Edits[%d].Do is nil", i)
	}
	if i := slices.IndexFunc(s.Faults, func(f Fault) bool { return !f.known() }); i >= 0 {
		return fmt.Errorf("reconciletest: Faults[%d]: there is no fault %q", i, s.Faults[i])
	}
	if s.MaxPasses < 0 {
		return errors.New("reconciletest: MaxPasses is negative")
	}
	return nil
}

// Diff returns a line for each object or field in which got differs from want, and
// none if they hold the same. It ignores what only tells how a cluster came to its
// state: UIDs, resourceVersions, generations (but not whether an observedGeneration
// is current), timestamps, managedFields, generated names, the order of conditions and
// finalizers, container restarts, Events, the children of Deployments and StatefulSets,
// the annotations deployment.kubernetes.io/revision and reconcilekit.io/stamp, and the
// notes that package children keeps on an owner and package placement on its own objects.
//
// Normalize, unless nil, then gets a copy of each object, to edit or to leave out.
func Diff(want, got *Cluster, normalize func(obj *unstructured.Unstructured) (keep bool)) []string {
	var states [2]endstate.State
	for i, c := range []*Cluster{want, got} {
		err := errors.New("a cluster is nil")
		if c != nil && c.server != nil {
			states[i], err = endstate.Of(c.server, normalize)
			err = errors.Join(err, c.seedErr)
		}
		if err != nil {
			return []string{err.Error()}
		}
	}
	return endstate.Diff(states[0], states[1])
}
