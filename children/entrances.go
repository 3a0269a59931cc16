package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// A Service follows its pods to a new port or new labels only once they serve. If that change were then
// refused, requests would lead nowhere. So it is tried before the pods, or their configuration, are changed.

// tryEntrances notes in list the workloads that have to wait for such a change, and their sources.
func (s *scope) tryEntrances(ctx context.Context, c reconcilekit.Client, list []*wanted, d decision) (errs []error) {
	byID, due := index(list), map[id]bool{}
	for _, next := range d.writes {
		if next == nil || next.wanted == nil || next.repairs || next.cosmetic || !next.complete && !next.replaces {
			continue
		}
		if isWorkload(next.id.kind, next.wanted.content) {
			due[next.id] = true
		}
		for _, user := range next.wanted.restarts {
			due[user.id] = true
		}
	}
	if len(due) == 0 {
		return nil
	}
	t, tried := newTargets(d.list, view{inventory: withoutEdits(d.list, d.inventory)}), map[id]error{}
	services := t.storedServices(list)
	for _, w := range d.list {
		if !due[w.id] {
			continue
		}
		// A wait outlasts an eviction of the old pods. An edit that is made while none serves may be the fix.
		one, mark := workload{wanted: w, live: t.stored(w.id)}, hashOf("entrance", s.owner.Object.GetGeneration(), wantHash(w))
		if one.live == nil || !one.serves() && !slices.Contains(w.note.Kept, mark) {
			continue
		}
		for _, entrance := range t.entrancesToMove(one, services[w.id.key.Namespace], list) {
			if _, known := tried[entrance.id]; !known {
				tried[entrance.id] = s.tryEntrance(ctx, c, entrance, d.inventory[entrance.id])
			}
			if tried[entrance.id] == nil {
				continue
			}
			err := fmt.Errorf("%s is not changed, since no request would reach its new pods: a dry run of %s failed: %w", w.id, entrance.id, tried[entrance.id])
			st, user := notWritten(err), byID[w.id]
			user.changeRefusal, user.waitsForRefused, user.kept, errs = &st, entrance, []string{mark}, append(errs, err)
			for _, src := range user.sources {
				if src.child != nil && changesData(src.child, d.inventory) && !comesAfter(entrance, src.id) {
					byID[src.id].waitsForRefused = user
				}
			}
			break
		}
	}
	return errs
}

// tryEntrance returns why a Service or a route could not be written as it is wanted in the end.
func (s *scope) tryEntrance(ctx context.Context, c reconcilekit.Client, w *wanted, live *member) error {
	switch {
	case live == nil:
		next := s.create(w)
		if err := dryRunCreate(ctx, c, next, next.sent); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return redact.Refusal(err)
		}
		return nil
	case live.tie == taken || live.tie == unowned && !w.Adopt:
		return errors.New("its name is taken")
	}
	fields, err := s.tryWrite(ctx, c, w, live)
	if fields != "" {
		return errors.New(cannotChange(fields))
	}
	return err
}

// storedServices sorts them by namespace, those that have left the list included.
func (t targets) storedServices(list []*wanted) map[string][]*member {
	all, stored := map[string][]*member{}, unwanted(t.seen.inventory, t.wanted)
	for _, w := range list {
		if w.id.kind == kinds.Service {
			stored = append(stored, t.stored(w.id))
		}
	}
	for _, m := range stored {
		if m != nil && m.id.kind == kinds.Service && !m.terminating() {
			all[m.id.key.Namespace] = append(all[m.id.key.Namespace], m)
		}
	}
	return all
}

// entrancesToMove returns the Services and routes that have to be written for requests to go on reaching a workload.
func (t targets) entrancesToMove(one workload, services []*member, list []*wanted) (moving []*wanted) {
	for _, old := range services {
		if from := selectorOf(kinds.Service, old.content); from == nil || !selecting(from)(one.live.content) {
			continue
		}
		var successors, routes []*wanted
		leaves := t.wanted[old.id] == nil
		for _, next := range list {
			switch {
			case next.id == old.id, leaves && next.id.kind == kinds.Service && next.id.key.Namespace == old.id.key.Namespace:
				if isLeftBehind(old, next, one) {
					successors = append(successors, next)
				}
			case leaves && familyOf(next.id.kind, next.content) == routeFamily && leadsTo(t.stored(next.id), old.id):
				routes = append(routes, next)
			}
		}
		if successors != nil {
			moving = slices.Concat(moving, successors, routes)
		}
	}
	if moving == nil || !t.restarts(one) {
		return nil
	}
	return moving
}

func leadsTo(route *member, service id) bool {
	return route != nil && slices.ContainsFunc(destinationsOf(route.id, route.content), func(to destination) bool { return to.service == service })
}

// isLeftBehind reports whether a stored Service that selects a workload's pods has to become next to reach its new ones.
func isLeftBehind(old *member, next *wanted, one workload) bool {
	if to := selectorOf(kinds.Service, next.content); to == nil || !selecting(to)(one.wanted.content) {
		return false
	}
	if !selecting(selectorOf(kinds.Service, old.content))(one.wanted.content) {
		return true
	}
	only := func(service, other map[string]any) (targets []string) {
		for _, port := range portsOf(service) {
			if !slices.ContainsFunc(portsOf(other), func(rival map[string]any) bool { return targetOf(rival) == targetOf(port) }) {
				targets = append(targets, targetOf(port))
			}
		}
		return targets
	}
	// Pods need not declare a port to serve it, and old ones may have other ports than the stored template.
	declared := declaredBy(one.live.content)
	unknown := declared == nil || one.live.stamp.NewPorts != nil
	return only(next.content, old.content) != nil && slices.ContainsFunc(only(old.content, next.content), func(target string) bool {
		return (unknown || slices.Contains(declared, target)) && !slices.Contains(declaredBy(one.wanted.content), target)
	})
}
