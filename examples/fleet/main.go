// Fleet plays a canary-first rollout over 200 simulated clusters as a timeline.
// Revision v2 passes the canaries, fails in one region and halts. The fix, v3,
// goes to the canaries, then at once to the failed clusters, and then to all,
// with a stop for approval.
//
//	go run ./examples/fleet
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func main() {
	pause := flag.Duration("pause", 150*time.Millisecond, "real time between two lines of the timeline")
	flag.Parse()
	if err := run(os.Stdout, *pause); err != nil {
		fmt.Fprintln(os.Stderr, "fleet:", err)
		os.Exit(1)
	}
}

// controller is the part that a real operator would have too.
type controller struct {
	fleet   *fleet
	tracker *placement.PlacementDecisionClustersTracker

	// The owner's spec.
	strategy rollout.Strategy
	revision string
}

func newController(f *fleet) (*controller, error) {
	tracker, err := placement.NewTracker(types.NamespacedName{Namespace: "shop", Name: "checkout"}, f, placement.Options{Clock: f.clock})
	if err != nil {
		return nil, err
	}
	return &controller{fleet: f, tracker: tracker, revision: badRevision, strategy: rollout.Strategy{
		Type: rollout.ProgressivePerGroup,
		ProgressivePerGroup: &rollout.PerGroupSettings{Health: rollout.Health{
			MandatoryDecisionGroups: []rollout.GroupKey{{GroupName: "canary"}},
			MinSuccessTime:          "10m",
			MaxFailures:             ptr.To(intstr.FromString("5%")),
		}},
		Gates: []rollout.Gate{{GroupName: "americas"}},
	}}, nil
}

// reconcile is one pass.
func (c *controller) reconcile() (rollout.Result, error) {
	if err := c.tracker.Refresh(); err != nil {
		return rollout.Result{}, err
	}
	result, err := c.tracker.Rollout(c.strategy, c.revision, c.fleet.statuses())
	for _, target := range result.Start {
		c.fleet.deploy(target.Name, c.revision)
	}
	return result, err
}

func run(out io.Writer, pause time.Duration) error {
	f := newFleet()
	c, err := newController(f)
	if err != nil {
		return err
	}
	show := newTimeline(out, f, pause)
	show.note("v2 is published")
	for {
		result, err := c.reconcile()
		if err != nil {
			return err
		}
		show.pass(result)
		if result.Done {
			return show.err
		}
		if f.wait(result.RequeueAfter) {
			continue
		}
		// No event or recheck will come, so it is the turn of whoever is on call.
		f.clock.Step(20 * time.Minute)
		switch {
		case result.Breached && c.revision == badRevision:
			c.revision = "v3"
			show.note("v3, the fix, is published")
		case result.Reason == rollout.ReasonAwaitingApproval:
			c.strategy.Gates[0].ApprovedRevision = c.revision
			show.note(c.revision + " is approved for " + c.strategy.Gates[0].GroupName)
		default:
			return fmt.Errorf("the rollout is stuck: %s", result.Message)
		}
	}
}
