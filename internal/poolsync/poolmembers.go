package poolsync

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/pool"
)

// poolMembers is what exists for one wanted pool.
type poolMembers struct {
	current  *member                    // of the template's kind, and not terminating
	others   []*member                  // duplicates, other kinds and terminating ones, best first
	named    *member                    // the one that the pool names, if it is not the pool's
	released []*member                  // earlier, or by this pass
	records  []*record                  // newest first
	newest   *appsv1.ControllerRevision // the first of those that is stored: see [note]
	good     *record                    // of the last good version, while the pool is on another
	spare    *record                    // see spare.go; usually nil
	denied   *denial                    // that of the memo, or a noted one; usually nil
	memo     *appsv1.ControllerRevision // see [memo]; usually nil
}

// chooseCurrent makes the best workload of the given kind the current one.
func (p *poolMembers) chooseCurrent(kind *pool.Kind) {
	slices.SortFunc(p.released, byName)
	if p.current == nil || len(p.others) == 0 && p.current.kind == kind && !p.current.terminating() {
		return
	}
	all := append(p.others, p.current)
	if slices.ContainsFunc(all, func(m *member) bool { return !m.inherited }) {
		all = slices.DeleteFunc(all, func(m *member) bool { return m.inherited })
	}
	slices.SortFunc(all, func(a, b *member) int {
		order := cmp.Or(first(!a.terminating(), !b.terminating()), first(a.kind == kind, b.kind == kind))
		if order != 0 || a.kind != b.kind {
			return cmp.Or(order, strings.Compare(a.kind.GroupVersionKind.Kind, b.kind.GroupVersionKind.Kind))
		}
		// Which stateful workload is kept must not depend on health, which changes.
		if !a.kind.Stateful {
			order = cmp.Or(first(a.health.Available, b.health.Available), cmp.Compare(b.health.ReadyReplicas, a.health.ReadyReplicas))
		}
		return cmp.Or(order, first(!a.orphan, !b.orphan), first(a.rendered(), b.rendered()),
			a.obj.GetCreationTimestamp().Compare(b.obj.GetCreationTimestamp().Time), byName(a, b))
	})
	if p.current, p.others = nil, all; all[0].kind == kind && !all[0].terminating() {
		p.current, p.others = all[0], all[1:]
	}
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// serving returns the current workload, or else the one of another kind that it
// is to replace, or nil.
func (p *poolMembers) serving() *member {
	if p.current == nil && len(p.others) > 0 && !p.others[0].terminating() {
		return p.others[0]
	}
	return p.current
}

// recordOf returns the newest record of m's revision or, if m is nil, of any.
func (p *poolMembers) recordOf(m *member) *record {
	for _, r := range p.records {
		if m == nil || r.revision == m.revision() && r.kind == m.kind.GroupVersionKind.Kind {
			return r
		}
	}
	return nil
}

// setGoodApart takes the record of the last good version out of the others. It is kept
// for its data, and what it says of the pool's state is out of date.
func (p *poolMembers) setGoodApart() {
	for i := 1; i < len(p.records) && p.good == nil; i++ {
		if v := p.records[i].version(); v != p.records[0].version() && v.String() == p.records[0].spare() {
			p.good = p.records[i]
			p.records = slices.Delete(p.records, i, i+1)
		}
	}
}

// recordWith returns the newest record that has the data of v, or nil.
func (p *poolMembers) recordWith(v version) *record {
	if i := slices.IndexFunc(p.records, func(r *record) bool { return r.version() == v && !r.isOnlyNoted() }); i >= 0 {
		return p.records[i]
	}
	if p.good != nil && p.good.version() == v {
		return p.good
	}
	return nil
}
