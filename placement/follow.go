package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// following is a tracker's memory, as the record keeps it between passes.
type following struct {
	Pages     []storedPage          `json:"pages,omitempty"`
	Unsettled map[string]storedHold `json:"unsettled,omitempty"`
	// Dropped are the served clusters that are in no decision and not available.
	Dropped map[string]storedHold `json:"dropped,omitempty"`
	// The times are kept only while something is held.
	LastChange  time.Time `json:"lastChange,omitzero"`
	UnsureSince time.Time `json:"unsureSince,omitzero"`
	// Unwritten says that a decision was missing, or had no list of clusters.
	Unwritten bool `json:"unwritten,omitempty"`
}

type storedPage struct {
	GroupKey `json:",inline"`
	Decision string   `json:"decision,omitempty"`
	Clusters []string `json:"clusters,omitempty"`
}

type storedHold struct {
	Groups  []GroupKey `json:"groups,omitempty"`
	Since   time.Time  `json:"since,omitzero"`
	Missing bool       `json:"missing,omitempty"`
	// Decision is the last that listed a missing cluster.
	Decision string `json:"decision,omitempty"`
}

// membership is which clusters a pass goes by.
type membership struct {
	*view
	next *following
	// noDecisions says that the view is the last that any decision gave.
	noDecisions bool
	// listsNone says that no decision, if there is any, lists a cluster.
	listsNone bool
	// absent are in no decision, and were not dropped before this pass.
	absent  absences
	dropped map[string]storedHold
	// doubt says why the absent clusters are held however long it takes, or is "".
	doubt string
}

// follow refreshes a tracker that begins where the last pass's ended. last is nil if
// there is no record, and served are the clusters that have been given anything.
func (s *scope) follow(last *following, seen Observed, served []string, awaited sets.Set[string]) (membership, error) {
	decisions, isNew := seen.Decisions, last == nil && len(served) == 0
	listed, unreachable := listedBy(decisions), sets.New(seen.Unreachable...)
	last = s.recall(last, listed, unreachable)
	t := s.resume(last)
	before := t.current()
	unwritten, err := checkWritten(decisions)
	pages, changed, noDecisions := t.pages, false, errors.Is(err, ErrNoDecisions)
	m := membership{next: last, noDecisions: noDecisions, listsNone: len(listed) == 0, absent: findAbsences(last, served, listed), dropped: map[string]storedHold{}}
	if last != nil {
		maps.Copy(m.dropped, last.Dropped)
	}
	if !noDecisions {
		m.doubt = m.absent.doubt(seen, len(listed))
		// A scheduler also chooses nothing while it lacks the clusters, their sets or the bindings of those.
		if m.doubt == "" && m.listsNone && awaited.HasAny(sortedKeys(m.absent)...) {
			m.doubt = "no decision has listed a cluster since this owner took over, and a restore may be unfinished: to empty the fleet, delete the owner"
		}
		if pages, changed, err = readPages(decisions, t.pages); err != nil {
			return membership{}, err
		}
	}
	// A hold runs from the pass that first finds every decision written again.
	incomplete, wasIncomplete := noDecisions || unwritten != "" || m.doubt != "", last != nil && last.Unwritten
	t.replace(pages, refresh{changed: changed, incomplete: incomplete || wasIncomplete, at: s.now}, unwritten)
	if len(t.index.byName) > maxClusters {
		return membership{}, invalid(field.TooMany(field.NewPath("placement"), len(t.index.byName), maxClusters))
	}
	if isNew && !incomplete && t.settling.unsure { // no cluster can have gone missing
		t.settling.unsure = false
		t.view.Store(newView(pages, &t.settling, true))
	}
	if !incomplete { // or every absent cluster is held anyway
		m.drop(t, before, served, unreachable)
	}
	m.view = t.current()
	if !incomplete || !wasIncomplete || changed { // or its times would be news to every pass
		m.next = suspend(t, incomplete, m.absent, namesOfPages(last, decisions, noDecisions))
		m.next.Dropped = m.dropped
	}
	return m, nil
}

func (s *scope) resume(last *following) *PlacementDecisionClustersTracker {
	t := newTracker(Options{SettleTime: s.opts.SettleTime, MaxHold: s.opts.MaxHold}, true)
	if last == nil {
		return t
	}
	// A time that a wrong clock gave must not put the end of a hold out of reach.
	past := func(at time.Time) time.Time {
		if at.After(s.now) {
			return s.now
		}
		return at
	}
	for _, p := range last.Pages {
		t.pages = append(t.pages, page{Key: p.GroupKey, Targets: p.Clusters})
	}
	t.index.update(t.pages)
	for cluster, hold := range last.Unsettled {
		if listed := t.index.byName[cluster] != nil; listed != hold.Missing && (listed || len(hold.Groups) > 0) {
			t.settling.clusters[cluster] = unsettled{hold.Groups, past(hold.Since), hold.Missing}
		}
	}
	t.settling.refreshed, t.settling.lastChange = true, past(last.LastChange)
	t.settling.unsure, t.settling.unsureSince = !last.UnsureSince.IsZero(), past(last.UnsureSince)
	t.view.Store(newView(t.pages, &t.settling, true))
	return t
}

// namesOfPages returns the name of the decision behind each of the tracker's pages.
func namesOfPages(last *following, decisions []*PlacementDecision, noDecisions bool) (names []string) {
	if !noDecisions {
		keyed, _ := inPageOrder(decisions) // they have been read
		for _, d := range keyed {
			names = append(names, d.Name)
		}
	} else if last != nil {
		for _, p := range last.Pages {
			names = append(names, p.Decision)
		}
	}
	return names
}

func suspend(t *PlacementDecisionClustersTracker, incomplete bool, absent absences, names []string) *following {
	next := &following{Unwritten: incomplete, Unsettled: map[string]storedHold{}}
	for i, p := range t.pages {
		next.Pages = append(next.Pages, storedPage{p.Key, names[i], p.Targets})
	}
	for cluster, u := range t.settling.clusters {
		next.Unsettled[cluster] = storedHold{u.groups, u.since, u.missing, absent[cluster]}
	}
	if t.current().holding {
		next.LastChange = t.settling.lastChange
	}
	if t.settling.unsure {
		next.UnsureSince = t.settling.unsureSince
	}
	return next
}

// clusters returns, sorted, those that are in the decisions or may only be moving.
func (m membership) clusters() []string { return slices.Sorted(maps.Keys(m.groups().GetClusters())) }

func (m membership) anyMissing() bool {
	for _, u := range m.unsettled {
		if u.missing {
			return true
		}
	}
	return false
}

func (s *scope) noDecisionsMessage() string {
	return fmt.Sprintf("no PlacementDecision lists the clusters of Placement %s, so none is updated or removed", s.Placement)
}
