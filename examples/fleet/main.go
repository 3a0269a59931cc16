// Fleet plays a canary-first rollout over 200 simulated clusters as a timeline.
// Image v2 passes the canaries, fails in one region and is rolled back. The fix,
// v3, goes to all, with a stop for approval.
//
//	go run ./examples/fleet
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func main() {
	pause := flag.Duration("pause", 100*time.Millisecond, "real time between two lines of the timeline")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *pause); err != nil {
		fmt.Fprintln(os.Stderr, "fleet:", err)
		os.Exit(1)
	}
}

// checkout names the owner and its Placement.
var checkout = types.NamespacedName{Namespace: "shop", Name: "checkout"}

// controller is the part that a real operator would have too.
type controller struct {
	hub   *fleet
	owner reconcilekit.Object

	// The owner's spec.
	strategy rollout.Strategy
	image    string
}

// reconcile is one pass. It keeps nothing for the next.
func (c *controller) reconcile(ctx context.Context) (placement.Result, error) {
	delivery := placement.Delivery{Placement: checkout, Strategy: c.strategy, Template: placement.Render(c.image, render)}
	return placement.Sync(ctx, c.hub, c.owner, delivery, placement.Options{Clock: c.hub.Clock()})
}

func render(_, image string) ([]children.Child, error) {
	work := object(workVersion, "ManifestWork", "", checkout.Name)
	work.Object["spec"] = workSpec(image)
	return children.Of(work), nil
}

func workSpec(image string) map[string]any {
	pod := object("v1", "Pod", checkout.Namespace, checkout.Name)
	pod.Object["spec"] = map[string]any{"containers": []any{map[string]any{"name": "main", "image": image}}}
	return map[string]any{"workload": map[string]any{"manifests": []any{pod.Object}}}
}

// settle makes passes, and lets time pass, until only a person could change anything.
func (c *controller) settle(ctx context.Context, show func(placement.Result)) (placement.Result, error) {
	for {
		result, err := c.reconcile(ctx)
		if err != nil {
			return result, err
		}
		show(result)
		if p := result.Rollout.Progress; p.Progressing+p.Soaking == 0 {
			return result, nil
		}
		if err := c.hub.wait(ctx); err != nil {
			return result, err
		}
	}
}

func run(ctx context.Context, out io.Writer, pause time.Duration) error {
	f, err := newFleet(ctx)
	if err != nil {
		return err
	}
	c := &controller{hub: f, owner: object("example.com/v1", "App", checkout.Namespace, checkout.Name), image: "checkout:v1", strategy: rollout.Strategy{Type: rollout.All}}
	show := newTimeline(out, f, pause)
	if err := errors.Join(show.err, f.Create(ctx, c.owner)); err != nil {
		return err
	}
	last, err := c.settle(ctx, func(placement.Result) {})

	c.strategy = rollout.Strategy{
		Type: rollout.ProgressivePerGroup, RollbackOnFailure: true,
		ProgressivePerGroup: &rollout.PerGroupSettings{
			MaxConcurrency: ptr.To(intstr.FromInt32(45)),
			Health: rollout.Health{
				MandatoryDecisionGroups: []rollout.GroupKey{{GroupName: "canary"}},
				MinSuccessTime:          "6m",
				MaxFailures:             ptr.To(intstr.FromString("5%")),
			},
		},
		Gates: []rollout.Gate{{GroupName: "americas"}},
	}
	for _, person := range []struct {
		does string
		edit func()
	}{
		{"v2 is published", func() { c.image = badImage }},
		{"v3, the fix, is published", func() { c.image = "checkout:v3" }},
		{"v3 is approved for americas", func() { c.strategy.Gates[0].ApprovedRevision = last.Status.Rollout.Revision }},
	} {
		if err := errors.Join(err, f.Advance(ctx, 20*time.Minute)); err != nil {
			return err
		}
		person.edit()
		show.note(person.does)
		last, err = c.settle(ctx, show.pass)
	}
	return errors.Join(err, show.err)
}
