package children

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// A source is written before the workloads that restart on it. If the change to one of those were then
// refused, its pods would be replaced with the old code on the new data. So that change is tried first.

// tryRestarts notes in byID the workloads whose change would be refused, and the sources that wait for them.
func (s *scope) tryRestarts(ctx context.Context, c reconcilekit.Client, byID map[id]*wanted, d decision) (errs []error) {
	dry, ok := c.(dryRunner)
	if !ok {
		return nil
	}
	staged, tried := index(d.list), map[id]bool{}
	for _, next := range d.writes {
		if next == nil || next.wanted == nil || len(next.wanted.restarts) == 0 || next.repairs || next.cosmetic ||
			!next.complete && !next.replaces || !changesData(next.wanted, d.inventory) {
			continue
		}
		// The server may accept the workload only once such a child is written.
		needsSource := func(w *wanted) bool { return d.states[w.index].current == nil && comesAfter(w, next.id) }
		for _, user := range next.wanted.restarts {
			if user = byID[user.id]; comesAfterAny(user, needsSource, map[id]bool{}) {
				continue
			}
			if !tried[user.id] {
				user.changeRefusal = s.tryChange(ctx, dry, staged[user.id], d.inventory[user.id])
				tried[user.id], errs = true, append(errs, user.changeRefusal)
			}
			if user.changeRefusal != nil {
				byID[next.id].refusedUser = user
			}
		}
	}
	return errs
}

// tryChange returns why a workload could not be written. A client can try only a create, and some rules are for
// creates alone. So a refusal says nothing of the change if the workload is refused as it is stored too.
func (s *scope) tryChange(ctx context.Context, dry dryRunner, w *wanted, live *member) error {
	try := func(content map[string]any) error {
		obj := editable(runtime.DeepCopyJSON(content))
		delete(obj.Object, "status")
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetManagedFields(nil)
		err := dry.DryRunCreate(ctx, w.kind.Object(obj.Object))
		// The name and the quota are checked after all else.
		if err == nil || apierrors.IsAlreadyExists(err) || errors.Is(err, errors.ErrUnsupported) || strings.Contains(err.Error(), "exceeded quota") {
			return nil
		}
		return fmt.Errorf("the configuration of %s is not changed, since a dry run of its own change failed: %w", w.id, redact.Refusal(err))
	}
	if live == nil {
		return try(s.createCounted(w).sent)
	}
	if live.tie <= unowned || live.terminating() || w.CreateOnce {
		return nil
	}
	if digest := w.lastDigest(live); digest != "" {
		w = w.withDigest(digest)
	}
	next := merged(w, live)
	if len(next.Changed) == 0 {
		return nil
	}
	if err := try(next.Object); err != nil && !isRefusal(try(live.content)) {
		return err
	}
	return nil
}
