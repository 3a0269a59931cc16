package poolsync

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// A mistake in the template must not stop an autoscaler. So a pool that cannot be rendered still
// gets more replicas, on what it runs. It gets no fewer, since an invalid spec deletes nothing.

// grow proposes that for p, whose workload is m or nil.
func (s *spec) grow(p *Pool, m *member) intent {
	// A patch or a tweak may set the count, and cannot be applied.
	if m == nil || m.orphan || m.kind.Parts(m.obj).Replicas == nil || ptr.Deref(p.Replicas, 0) <= m.health.Replicas || p.mentions("replicas") {
		return intent{}
	}
	return s.scaleAlone(m, *p.Replicas, intent{}, "has an invalid spec")
}

// withCounts returns the spec of an invalid request whose only fault is in its pod labels, or nil.
func (r *Request) withCounts(fault error) *spec {
	s := &spec{Request: r, onlyCounts: true}
	if !isInPodLabels(fault) || s.checkAll() != nil || s.isTerminating() || s.checkPodLabels(s.Template.Parts.Template.Labels, "any", "any") == nil {
		return nil
	}
	return s
}

// isInPodLabels saves a second look at the pools of a spec that is past a limit.
func isInPodLabels(fault error) bool {
	var invalid *reconcilekit.InvalidSpecError
	return errors.As(fault, &invalid) && slices.ContainsFunc(invalid.Errs, func(e *field.Error) bool { return strings.HasSuffix(e.Field, "template.metadata.labels") })
}

// growAll is the plan of such a spec. Its other faults are reported once that one is mended.
func (s *spec) growAll(seen *Observed) pass.Decision {
	inv, err := s.inventory(seen)
	if err != nil {
		return pass.Decision{}
	}
	divided, err := s.spread(inv, seen.Now)
	if err != nil {
		return pass.Decision{}
	}
	out := schedule{budget: s.newBudget()}
	for i := range divided.pools {
		out.add(noPool, nil, nil, s.grow(&divided.pools[i], inv.pools[i].serving()))
	}
	return out.Decision
}

func (s *spec) syncGrowth(ctx context.Context, c reconcilekit.Client, now time.Time) (reconcilekit.Plan, error) {
	run := pass.Pass{Client: c, Writer: writer{c}, Live: s.Options.Live, Recorder: s.Options.Recorder, Owner: s.owner.Object, Scheme: s.Options.Scheme, Now: now}
	plan, _, err := run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (pass.Decision, error) {
		seen := Observed{Now: now}
		if err := s.observe(ctx, reader, pass.Live(c, s.Options.Live), sets.New[string](), &seen); err != nil {
			return pass.Decision{}, err
		}
		return s.growAll(&seen), nil
	})
	return plan, err
}
