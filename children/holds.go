package children

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A family is the kinds that can stand in for each other.
type family string

const (
	workloadFamily family = "workloads"
	routeFamily    family = "routes"
)

func familyOf(kind schema.GroupKind, content map[string]any) family {
	switch {
	case isWorkload(kind, content):
		return workloadFamily
	case kind.String() == "Ingress.networking.k8s.io", kind.Group == "route.openshift.io",
		kind.Group == "gateway.networking.k8s.io" && strings.HasSuffix(kind.Kind, "Route"):
		return routeFamily
	}
	return family(kind.String())
}

// holds says what keeps a child that has left the list: whatever may replace it and does
// not work yet and, unless it stands alone, whatever may still use it.
type holds struct {
	all         string               // why everything stays
	used        string               // why all that does not stand alone stays
	unready     map[family]successor // the youngest that does not work
	newestRoute int64
	leaving     []*member // the workloads that have left the list
	byID        map[id]*wanted
	previews    map[id]bool // the names that previews have
	crowding    map[id]bool // the Jobs whose room in a quota a new one needs
	writes      []write
	risked      []*wanted     // see atRisk
	accounts    map[id]string // why a ServiceAccount or its rights stay
	others      map[id]string // see view.used
}

// A successor is a wanted child. It replaces nothing that is younger than itself.
type successor struct {
	id   id
	born int64
}

const unborn = math.MaxInt64

const untilWritten = "it is pruned once the wanted children are written"

func bornAt(m *member) int64 {
	if m == nil {
		return unborn
	}
	return m.object.GetCreationTimestamp().Unix()
}

func holdsOf(list, risked []*wanted, inv inventory, proposed proposal, gone []*member) holds {
	h := holds{unready: map[family]successor{}, newestRoute: math.MinInt64, writes: proposed.writes, risked: risked, byID: index(list), previews: previewsOf(list), crowding: map[id]bool{}}
	completed := map[id]bool{}
	for _, w := range proposed.writes {
		completed[w.id] = w.complete
	}
	for _, w := range list {
		st, live, kin := proposed.states[w.index], inv[w.id], familyOf(w.id.kind, w.content)
		for _, old := range w.follows {
			h.crowding[old.id] = h.crowding[old.id] || w.crowdedOut
		}
		written := w.keeps == "" && (st.current != nil || completed[w.id])
		switch {
		case !written && (w.id.kind != kinds.PVC || st.reason == ReasonNameTaken || live == nil):
			h.used = untilWritten
		case kin == workloadFamily && live != nil && !isRolledOut(w, st):
			h.used = cmp.Or(h.used, fmt.Sprintf("it is kept for the old pods of %s, until that has rolled out", w.id))
		}
		born := bornAt(live)
		if kin == routeFamily {
			h.newestRoute = max(h.newestRoute, born)
		}
		if st.current == nil {
			born = unborn // its change may be what takes over
		}
		// An old Job that was kept would run beside the new one.
		works := written && (st.status == metav1.ConditionTrue || st.open || w.id.kind == kinds.Job)
		if other, known := h.unready[kin]; !works && (!known || born > other.born) {
			h.unready[kin] = successor{w.id, born}
		}
	}
	for _, m := range gone {
		if isWorkload(m.id.kind, m.content) && !m.terminating() && !m.retained() {
			if h.leaving = append(h.leaving, m); h.replaced(m) != "" || heldBy(m, risked) != nil {
				h.used = cmp.Or(h.used, fmt.Sprintf("it is kept for the pods of %s", m.id))
			}
		}
	}
	return h
}

func isRolledOut(w *wanted, st state) bool {
	if w.Health != nil || st.current == nil {
		return st.status == metav1.ConditionTrue
	}
	return health.RolledOut(w.id.kind, w.kind.BuiltIn, st.current)
}

// reason says why m stays, or is empty.
func (h holds) reason(m *member) string {
	if data := heldBy(m, h.risked); data != nil {
		return fmt.Sprintf("it is kept since its pods may be the last that hold %s", data.id)
	}
	if h.standsAlone(m) {
		return cmp.Or(h.all, h.replaced(m))
	}
	return cmp.Or(h.all, h.replaced(m), h.used, h.accounts[m.id], h.others[m.id])
}

func (h holds) replaced(m *member) string {
	if next, waits := h.unready[familyOf(m.id.kind, m.content)]; waits && next.born >= leftSince(m) && !h.hasNoSuccessor(m) {
		if m.id.kind == kinds.Job {
			return fmt.Sprintf("it is kept until %s is written", next.id)
		}
		return fmt.Sprintf("it is kept until %s is healthy: delete it if it holds a volume, a port or quota which that needs", next.id)
	}
	return ""
}

// standsAlone reports whether no pod or other child can need m. Any kind that is not known may be needed.
func (h holds) standsAlone(m *member) bool {
	switch m.id.kind.String() {
	case "Job.batch", "CronJob.batch", "ResourceQuota", "LimitRange":
		return true
	case kinds.Autoscaler.String():
		return len(h.leaving) == 0 || h.byID[scaledBy(m.id, m.content)] != nil
	case kinds.Budget.String():
		selector := selectorOf(m.id.kind, m.content)
		return !slices.ContainsFunc(h.leaving, func(old *member) bool { return selector == nil || maySelect(selector, old) })
	}
	// A newer route may lead to pods that do not serve yet.
	return h.previews[m.id] || familyOf(m.id.kind, m.content) == routeFamily && h.newestRoute <= leftSince(m)
}

// maySelect is true where the selector goes by a label that the pod template lacks, since a controller may add it.
func maySelect(selector labels.Selector, workload *member) bool {
	terms, _ := selector.Requirements()
	known := podLabels(workload.content)
	return !slices.ContainsFunc(terms, func(term labels.Requirement) bool { return known.Has(term.Key()) && !term.Matches(known) })
}

// hasNoSuccessor reports whether nothing can replace m, and it is in the way: an old Job, or a preview that no Job needs,
// takes room in a quota, and the autoscaler of a workload that is wanted without one would fight our count.
func (h holds) hasNoSuccessor(m *member) bool {
	if m.id.kind != kinds.Autoscaler {
		return h.previews[m.id] || h.crowding[m.id]
	}
	target := h.byID[scaledBy(m.id, m.content)]
	return target != nil && target.autoscaler == nil
}

func mayStandAlone(m *member) bool { return holds{newestRoute: math.MinInt64}.standsAlone(m) }

// isWritten reports whether the pass has another write for m, such as one that stops a Job.
func (h holds) isWritten(m *member) bool {
	return slices.ContainsFunc(h.writes, func(w write) bool { return w.id == m.id })
}

// needs returns the writes that have to succeed before m goes. A PVC's edit uses nothing.
func (h holds) needs(m *member) (needs []int) {
	if h.hasNoSuccessor(m) {
		return nil
	}
	kin, alone := familyOf(m.id.kind, m.content), h.standsAlone(m)
	for i, w := range h.writes {
		if !alone && (w.id.kind != kinds.PVC || w.live == nil) || w.wanted != nil && familyOf(w.id.kind, w.wanted.content) == kin {
			needs = append(needs, i)
		}
	}
	return needs
}
