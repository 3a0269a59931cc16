package poolsync

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/pool"
)

// memo is a ControllerRevision with what a pool's workload must have again if it
// is deleted and made anew, and the spec does not say. It also has the pool's [denial]. Most pools need none.
type memo struct {
	// name is that of a stateful workload which we did not name, since its PVCs are named
	// after it, or of one that the pool named. kind and setID are that workload's: see [setIDKey].
	name, kind, setID string
	// selector is the [ownSelector] of one that the pool named. labelled says that all its pods
	// have come to have the pool label.
	selector string
	labelled bool
	// adopt is [Pool.Adopt] once that has been done, so that its absence is no longer a slip.
	adopt string
	// replicas is the count, if that is left to others and counted is true.
	replicas int32
	counted  bool
	denial
}

// memoPrefix begins the stamp of a memo, and of no other ControllerRevision.
const memoPrefix = "memo=true"

// parseMemo returns the zero memo for nil.
func parseMemo(r *appsv1.ControllerRevision) (m memo) {
	if r == nil {
		return m
	}
	m = parseMemoStamp(r.Annotations[stampKey])
	m.selector, m.answer = r.Annotations[selectorKey], r.Annotations[causeKey]
	return m
}

func parseMemoStamp(text string) (m memo) {
	for name, value := range entries(text) {
		switch name {
		case "adopt":
			m.adopt = value
		case "labelled":
			m.labelled = value == "true"
		case "name":
			m.name = value
		case "kind":
			m.kind = value
		case "set-id":
			m.setID = value
		case "replicas":
			if n, err := strconv.ParseInt(value, 10, 32); err == nil && n > 0 {
				m.replicas, m.counted = int32(n), true
			}
		case "capped":
			m.capped = value == "true"
		case "denied":
			m.version = value
		case "denied-since":
			m.since = value
		case "lasting":
			m.lasting = value == "true"
		case "unmade-since":
			m.unmade = value
		case "stopped":
			m.counted = m.counted || value == "true"
		}
	}
	return m
}

func (m memo) String() string {
	return memoPrefix + " " + joinEntries("name", m.name, "kind", m.kind, "set-id", m.setID, "replicas", strconv.Itoa(int(m.replicas)),
		"adopt", m.adopt, "labelled", flag(m.labelled), "stopped", flag(m.counted && m.replicas == 0),
		"capped", flag(m.capped), "denied", m.version, "denied-since", m.since, "lasting", flag(m.lasting), "unmade-since", m.unmade)
}

// outlivesPool reports whether the memo is about PVCs, which are to be found if their pool comes back.
func (s *spec) outlivesPool(m memo) bool {
	kind := s.kindNamed(m.kind)
	return m.name != "" && (kind == nil || kind.Stateful)
}

// isAbout reports whether the memo names a workload of the kind.
func (m memo) isAbout(kind *pool.Kind) bool {
	return m.name != "" && m.kind == kind.GroupVersionKind.Kind
}

// memoOf returns what there is to remember of t's current workload.
func (s *spec) memoOf(t *target) memo {
	m, last := t.current, parseMemo(t.memo)
	next := last
	switch own := (memo{name: m.obj.GetName(), kind: m.kind.GroupVersionKind.Kind, setID: m.setID()}); {
	case m.adopted && m.orphan:
		return last // it may yet be refused
	case m.adopted:
		next = own
		next.selector = m.ownSelector().String()
		next.labelled = m.kind.Parts(m.obj).Template.Labels[s.Keys.PoolLabel] == t.Name && (m.health.RolledOut || last.labelled)
	case !m.kind.Stateful:
	case own.name != s.workloadName(m.kind, t.Name, 0):
		next = own
	default:
		next = memo{}
	}
	if slices.ContainsFunc(t.others, func(m *member) bool { return m.adopted }) { // during a change of kind
		next.labelled = last.labelled
	}
	if next.adopt = ""; t.Adopt == last.adopt || t.Adopt == m.obj.GetName() {
		next.adopt = t.Adopt
	}
	// Once noted, the count is followed even to that of the template: an invalid spec deletes no memo.
	next.replicas, next.counted = 0, false
	if count := replicasOf(m.kind.Parts(m.obj)); t.Replicas == nil && count != nil && (last.counted || *count != ptr.Deref(s.startingCount(t.Pool), 1)) {
		next.replicas, next.counted = *count, true
	}
	return next
}

// remember keeps the memo of a pool up to date.
func (s *spec) remember(h *history, g gate, t *target, d denial) intent {
	next := parseMemo(t.memo)
	// A restored memo stays as it is until the workload has its count.
	if t.current == nil && next.denial == d || t.interim && t.memo != nil && isOrphan(t.memo) {
		return intent{}
	}
	if t.current != nil {
		next = s.memoOf(t)
	}
	message := "its workload may have to be made anew"
	if next.denial = d; d != (denial{}) {
		message = "its workload or its pods are refused"
	}
	switch {
	case next == memo{} && t.memo == nil:
		return intent{}
	case next == memo{}:
		return s.discardRevision(g, t.memo, "the spec says all about the workload of pool "+t.Name)
	case t.memo != nil:
		return s.annotateRevision(t.memo, t.memo.Revision, map[string]string{stampKey: next.String(), selectorKey: next.selector, causeKey: next.answer}, "pool "+t.Name+": "+message)
	default:
		r := s.newRevision(names.Hashed(s.Name, nameLimit, s.id, t.Name, memoPrefix), t.Name, 1, []byte("{}"))
		if setAnnotation(r, stampKey, next.String()); next.selector != "" {
			setAnnotation(r, selectorKey, next.selector)
		}
		if next.answer != "" { // it was only noted so far
			setAnnotation(r, causeKey, next.answer)
		}
		return h.createRevision(r, "pool "+t.Name+": "+message)
	}
}
