package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

var errStale = errors.New("the owner, or what its list was built from, changed since it was read")

// grounded is a decision, and the view that it was made from.
type grounded struct {
	decision
	seen view
	// refusals are those of dry runs, which kept a recreation or new configuration out of the plan.
	refusals error
}

// observeAndDecide plans from the cache and, if that calls for a write, again from the
// server. It then also returns the owner as the server has it.
func (s *scope) observeAndDecide(ctx context.Context, cache reconcilekit.Client, live reconcilekit.Reader, list []*wanted) (grounded, metav1.Object, error) {
	owner, err := s.latestRecorded(ctx, cache, list)
	if err != nil {
		return grounded{}, nil, err
	}
	var found places     // nil until a lost record has been made up for
	var inherited places // empty unless an earlier owner's marker has led to more children
	var unread, refusals error
	// One more round is for a caller whose copy of the owner lacks our last patch, one for a lost record,
	// one for a Job or a preview that has no room, one for a refused dry run and one for an earlier owner's marker.
	for range 6 {
		elsewhere := places{}
		elsewhere.addAll(found)
		elsewhere.addAll(inherited)
		d, err := s.decideAfresh(ctx, cache, live, list, owner, elsewhere, unread)
		if d.refusals = refusals; err != nil || len(d.plan.Steps) == 0 {
			return d, nil, err
		}
		// The owner is read last, so that it is at least as new as any child that was seen.
		current, err := s.readOwner(ctx, live, d.decision)
		if err != nil {
			return grounded{}, nil, err
		}
		switch stored := s.recordOf(current); {
		case found == nil && s.isLost(current, d.seen.inventory):
			if found, err = s.rediscover(ctx, live, d.seen.inventory); err != nil {
				return grounded{}, nil, err
			}
		case stored.equal(s.recordOf(owner)):
			if current.GetResourceVersion() != owner.GetResourceVersion() && slices.Contains(d.writes, nil) {
				d.decision = s.decide(list, d.seen, current)
			}
			if s.tryJobs(ctx, cache, list, d.decision) || s.tryPreviews(ctx, cache, list, d.decision) {
				break
			}
			// What is written in place of a refused change may so far be known only from the cache.
			if d = s.tryFirst(ctx, cache, list, d, current); refusals == nil && d.refusals != nil && len(d.writes) > 0 {
				refusals = d.refusals
				break
			}
			d.refusals = errors.Join(refusals, d.refusals)
			if err := s.confirmPruning(ctx, d.decision); err != nil {
				return grounded{}, nil, err
			}
			marker, err := s.markerFor(ctx, live, d.decision)
			if len(inherited) == 0 {
				if inherited = s.overlooked(ctx, live, marker, d.seen.inventory); len(inherited) > 0 {
					if refusals = d.refusals; found == nil && len(marker.object.GetOwnerReferences()) > 0 {
						found = places{} // nothing was orphaned, so the marker leads to all that is left
					}
					break
				}
			}
			if err == nil {
				d.decision, err = s.withMarker(ctx, live, d.decision, stored, marker)
			}
			return d, current, err
		}
		owner, unread = current, d.seen.unread
	}
	return grounded{}, nil, errStale
}

// confirmPruning asks the caller, if it wants to be asked.
func (s *scope) confirmPruning(ctx context.Context, d decision) error {
	prunes := slices.ContainsFunc(d.writes, func(w *write) bool { return w != nil && w.wanted == nil })
	if !prunes || s.opts.ConfirmPruning == nil || s.terminating() {
		return nil
	}
	switch confirmed, err := s.opts.ConfirmPruning(ctx); {
	case err != nil:
		return fmt.Errorf("confirming what to prune: %w", err)
	case !confirmed:
		return errStale
	}
	return nil
}

// latestRecorded returns the owner whose record the pass starts from. With no record and
// nothing wanted, no write would lead to a second look at a copy that is too old to have one.
func (s *scope) latestRecorded(ctx context.Context, cache reconcilekit.Reader, list []*wanted) (metav1.Object, error) {
	given := s.owner.Object
	if len(list) > 0 || s.terminating() || given.GetAnnotations()[recordAnnotation(s.opts)] != "" {
		return given, nil
	}
	current := child.EmptyLike(given)
	if err := cache.Get(ctx, s.ownerID.key, current); child.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading %s again: %w", s.ownerID, err)
	}
	if current.GetUID() != given.GetUID() {
		return given, nil
	}
	return current, nil
}

// decideAfresh plans until nothing that it would write, or prune for, is known only from the cache.
// A read that has failed in this pass, as unread says, stops all deleting even if it succeeds when it is made again.
func (s *scope) decideAfresh(ctx context.Context, cache, live reconcilekit.Reader, list []*wanted, owner metav1.Object, found places, unread error) (grounded, error) {
	stored := s.recordOf(owner)
	if s.terminating() {
		cache = nil
	}
	v, err := s.observe(ctx, cache, live, list, stored.places, found)
	if err == nil && s.terminating() {
		err = s.findMarker(ctx, live, owner, v.inventory)
	}
	// Each child that is gone costs a read, which can wait while there is a full pass of deleting to do.
	if err == nil && s.terminating() && stored.finalizer && !s.decide(list, v, owner).capped {
		err = s.findUnlabelled(ctx, live, v, list, stored.places)
	}
	if err == nil && !s.terminating() {
		err = s.findInUse(ctx, live, &v, list, stored.places)
	}
	for inUse, denied := v.inUse, v.denied; err == nil; v.inUse = inUse {
		v.unread = cmp.Or(v.unread, unread)
		maps.Copy(v.denied, denied)
		d := s.decide(list, v, owner)
		if d.disrupts() && cache != nil {
			cache, unread = nil, v.unread
			v, err = s.observe(ctx, nil, live, list, stored.places, found)
			continue
		}
		var changed bool
		if changed, err = s.refresh(ctx, live, &v, append(toRead(list, v, d.writes), d.doubted...)); err == nil && !changed {
			if changed, err = s.findReaders(ctx, live, v.inventory, d); err != nil || changed || s.findUsers(ctx, live, &v, d) {
				continue
			}
			return grounded{decision: d, seen: v}, nil
		}
		if err == nil {
			err = s.findMoved(ctx, live, v.inventory, stored.places)
		}
	}
	return grounded{}, err
}

// readOwner returns errStale if the owner was edited, replaced or deleted since the
// caller read it. One that a test built by hand, and never stored, stands for itself.
func (s *scope) readOwner(ctx context.Context, live reconcilekit.Reader, d decision) (metav1.Object, error) {
	given := s.owner.Object
	current, err := child.ReadOwner(ctx, live, s.owner.Namespace, s.owner.Ref)
	adopts := slices.ContainsFunc(d.writes, func(w *write) bool { return w != nil && w.live != nil && (w.live.tie < unlisted || w.live.former) })
	switch generation := given.GetGeneration(); {
	case apierrors.IsNotFound(err) && (given.GetResourceVersion() == "" && !adopts || s.terminating()):
		return given, nil
	case apierrors.IsNotFound(err):
		return nil, errStale
	case err != nil:
		return nil, fmt.Errorf("reading %s again before acting for it: %w", s.ownerID, err)
	case current.GetUID() != given.GetUID(), (current.GetDeletionTimestamp() != nil) != s.terminating(),
		generation > 0 && current.GetGeneration() > generation && !s.terminating():
		return nil, errStale
	}
	return current, nil
}
