package children

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// A source is written before the workloads that restart on it. If the change to one of those were then
// refused, its pods would be replaced with the old code on the new data. So that change is tried first.

// tryRestarts notes in byID the workloads whose change would be refused, and the sources that wait for them.
func (s *scope) tryRestarts(ctx context.Context, c reconcilekit.Client, byID map[id]*wanted, d decision) (errs []error) {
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
				st, err := s.tryChange(ctx, c, staged[user.id], d.inventory[user.id])
				if tried[user.id] = true; err != nil {
					user.changeRefusal, errs = &st, append(errs, err)
				}
			}
			if user.changeRefusal != nil {
				byID[next.id].waitsForRefused = user
			}
		}
	}
	return errs
}

// tryChange returns why a workload could not be written, and how it would then stand.
func (s *scope) tryChange(ctx context.Context, c reconcilekit.Client, w *wanted, live *member) (state, error) {
	switch fields, err := s.tryWrite(ctx, c, w, live); {
	case fields != "":
		return w.immutable(fields)
	case err != nil:
		err = fmt.Errorf("the configuration of %s is not changed, since a dry run of its own change failed: %w", w.id, err)
		return notWritten(err), err
	}
	return state{}, nil
}

// tryWrite returns the fields of a child that cannot change, or else any other reason why it could not be written.
func (s *scope) tryWrite(ctx context.Context, c reconcilekit.Client, w *wanted, live *member) (immutable string, _ error) {
	if live != nil && (live.tie == taken || live.tie == unowned && !w.Adopt || live.terminating() || w.CreateOnce) {
		return "", nil
	}
	err := s.tryPatch(ctx, c, w, live)
	switch fields := immutableFields(err); {
	case errors.Is(err, errors.ErrUnsupported):
		err = s.tryAsCreate(ctx, c, w, live)
	case apierrors.IsNotFound(err):
		err = s.tryAsCreate(ctx, c, w, nil)
	case fields != "" && w.Recreate:
		err = s.trySuccessor(ctx, c, &write{id: w.id, wanted: w, live: live})
	case fields != "":
		return fields, nil
	}
	if err == nil {
		return "", nil
	}
	return "", redact.Refusal(err)
}

// tryPatch has a digest that stands for the new one, which is not known until the sources are stored.
func (s *scope) tryPatch(ctx context.Context, c reconcilekit.Client, w *wanted, live *member) error {
	dry, ok := c.(reconcilekit.PatchDryRunner)
	if !ok || live == nil {
		return errors.ErrUnsupported
	}
	if len(w.sources) > 0 {
		w = w.withDigest(hashOf("a dry run"))
	}
	next := s.update(w, live)
	if next == nil {
		return nil
	}
	// It has no precondition, since the workload's controller may write its status at any time.
	patch, _ := json.Marshal(merge.Patch(live.content, next.sent)) // decoded JSON encodes
	return dry.DryRunPatch(ctx, next.Object, next.PatchType, patch)
}

// tryAsCreate is for a workload that is missing, and for a client that cannot try a patch. Some rules are for
// creates alone. So a refusal says nothing of the change if the workload is refused as it is stored too.
func (s *scope) tryAsCreate(ctx context.Context, c reconcilekit.Client, w *wanted, live *member) error {
	dry, ok := c.(reconcilekit.DryRunner)
	if !ok {
		return nil
	}
	try := func(content map[string]any) error {
		obj := editable(runtime.DeepCopyJSON(content))
		delete(obj.Object, "status")
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetManagedFields(nil)
		err := dry.DryRunCreate(ctx, w.kind.Object(obj.Object))
		// The name and the quota are checked after all else.
		if err == nil || apierrors.IsAlreadyExists(err) || errors.Is(err, errors.ErrUnsupported) || isOverQuota(err) {
			return nil
		}
		return err
	}
	if live == nil {
		return try(s.createCounted(w).sent)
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
