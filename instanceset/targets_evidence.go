package instanceset

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// trial is how the instances that have reached their target are doing.
type trial struct{ up, down, pods int }

func (t trial) with(m *member, up bool) trial {
	return trial{t.up + count(up), t.down + count(!up), t.pods + count(m.live())}
}

// evidence is what the pods say about the edits that they are on. It goes by the
// number of a revision and not its hash, since one edit brings a revision for
// each template, or with Options.Customize for each instance.
type evidence struct {
	byEdit     map[int64]trial
	byTemplate map[*group]trial
	works      sets.Set[int64]
	midUpdate  bool
}

func weighEvidence(p *policy, inv *inventory) evidence {
	e := evidence{byEdit: map[int64]trial{}, byTemplate: map[*group]trial{}, works: sets.New[int64]()}
	needRole := len(p.roles) > 0 && slices.ContainsFunc(inv.wanted, func(m *member) bool { return m.role != "" })
	for _, m := range inv.wanted {
		number := inv.history.Number(m.current)
		up := m.Available && (m.role != "" || !needRole)
		if m.current == m.target {
			e.byEdit[number], e.byTemplate[m.template] = e.byEdit[number].with(m, up), e.byTemplate[m.template].with(m, up)
		}
		if up || wentDownAfterEdit(inv, m) {
			e.works.Insert(number)
			e.midUpdate = e.midUpdate || m.outdated()
		}
	}
	return e
}

// wentDownAfterEdit reports whether an outdated pod went down only after its target
// was stored. The edit was then no fix for it, and may well be the cause: members
// that lose their quorum all stop being ready.
func wentDownAfterEdit(inv *inventory, m *member) bool {
	target := inv.history.Stored(m.target)
	if target == nil || m.pod == nil || !m.outdated() || inv.rollsBack(m) {
		return false
	}
	since, _ := podupdate.ReadySince(m.pod)
	began := target.Object.CreationTimestamp.Time
	return since.After(began) || m.pod.CreationTimestamp.After(began)
}

// suspect reports whether an outdated instance's target is failing where its own
// revision works. A revision's last pods take that evidence with them, but one that
// was down when the target's first pod was made would have been updated then.
func (e evidence) suspect(inv *inventory, m *member) bool {
	t := cmp.Or(e.byTemplate[m.template], e.byEdit[inv.history.Number(m.target)])
	wasKeptBack := !m.live() && t.pods > 0 && !inv.rollsBack(m)
	return t.down > 0 && t.up == 0 && (e.works.Has(inv.history.Number(m.current)) || wasKeptBack)
}
