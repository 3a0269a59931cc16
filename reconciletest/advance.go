package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/standin"
)

// maxSteps is far more than the stand-ins need for an ordered set of a thousand pods.
const maxSteps = 10_000

type standIn struct {
	client *Client
	step   func(context.Context, *Client) (time.Duration, error)
}

// AddStandIn adds a controller that the test does not run for real, such as that
// of a kind the reconciler creates. Step is called once in each [Cluster.Step],
// after the built-in stand-ins, and its writes carry the name. It should move each
// object one stage on, and return how long it is until time alone gives it more to
// do, or 0. An error from it fails the test's call, unless it is a Conflict.
func (c *Cluster) AddStandIn(name string, step func(ctx context.Context, c *Client) (time.Duration, error)) {
	if step == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.standIns = append(c.standIns, standIn{client: &Client{cluster: c, by: name}, step: step})
}

// Step gives each stand-in one turn, and reports whether anything changed. Each
// object moves one stage on: a new pod runs after one step and is ready after two.
// An edited image takes four: the edit is seen, the old container stops (which
// writes nothing), the new one starts, and it is ready. The clock stays where it is.
func (c *Cluster) Step(ctx context.Context) (moved bool, err error) {
	t, err := c.step(ctx)
	return t.moved, err
}

// A turn is what came of one step. A duration of 0 means never.
type turn struct {
	moved bool
	// deadline is the time until a built-in stand-in has something to do.
	deadline time.Duration
	// recheck is the same for the test's own, which may only be polling.
	recheck time.Duration
}

func (c *Cluster) step(ctx context.Context) (turn, error) {
	if err := c.usable(ctx); err != nil {
		return turn{}, err
	}
	c.mu.Lock()
	standIns, rules := c.standIns, c.rules
	c.mu.Unlock()

	before := c.server.Revision()
	var t turn
	t.deadline, t.moved = standin.Step(c.server, c.runtime, rules)
	for _, s := range standIns {
		after, err := s.step(ctx, s.client)
		if err != nil && !apierrors.IsConflict(err) {
			return turn{moved: t.moved || c.server.Revision() != before}, fmt.Errorf("stand-in %s: %w", s.client.by, err)
		}
		t.recheck = soonest(t.recheck, after)
	}
	t.moved = t.moved || c.server.Revision() != before
	return t, nil
}

// Advance lets d pass with no reconciler running. The stand-ins do all that they
// can, at the moments when they would. Advance(ctx, 0) finishes whatever needs no time.
func (c *Cluster) Advance(ctx context.Context, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("reconciletest: cannot advance by %v", d)
	}
	for steps := 0; steps < maxSteps; steps++ {
		t, err := c.step(ctx)
		if err != nil || !t.moved && d == 0 {
			return err
		}
		if !t.moved {
			wait := soonest(soonest(t.deadline, t.recheck), d)
			c.clock.Step(wait)
			d, steps = d-wait, 0
		}
	}
	return errors.New("reconciletest: the stand-ins never stop writing")
}

// soonest returns the shorter of two delays, of which 0 or less means never.
func soonest(a, b time.Duration) time.Duration {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}
