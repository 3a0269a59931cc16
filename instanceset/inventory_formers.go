package instanceset

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// former is an instance that a revision says has left, or is yet to be let go.
type former struct {
	name, template string
	revision       *history.Revision
	departed, kept bool
	// alias is the name that it had if the set's way of naming has just changed.
	alias string
}

// maxFormers bounds the cost of a mangled list, which may have any length.
const maxFormers = 2 * limits.Instances

// formers reads them from the revisions that the set has, or is taking back. Of several entries
// for one instance, the last counts: it is on the newest revision that has worked.
func (inv *inventory) formers(own []history.Revision) (list []former) {
	var entries ordinals.List
	for i := range own {
		r := &own[i]
		if r.Object == nil {
			continue
		}
		list = appendFormers(appendFormers(list, r.Departed(), former{revision: r, departed: true}), r.Leaving(), former{revision: r, kept: true})
		entries = r.AppendInstances(entries[:0])
		for _, e := range entries {
			list = inv.appendNoLongerWanted(list, e, r)
		}
	}
	served := func(f former) int { return count(inv.history.Proof(f.revision.Hash) == history.Served) }
	slices.SortStableFunc(list, func(a, b former) int {
		return cmp.Or(served(a)-served(b), cmp.Compare(a.revision.Number, b.revision.Number), strings.Compare(a.revision.Hash, b.revision.Hash))
	})
	return list
}

func appendFormers(list []former, entries ordinals.List, f former) []former {
	for _, e := range entries {
		template, stem := history.SplitFormerKey(e.Template)
		for n := int64(e.Lo); n <= int64(e.Hi) && len(list) < maxFormers; n++ {
			f.name, f.template = stem+"-"+strconv.FormatInt(n, 10), template
			list = append(list, f)
		}
	}
	return list
}

// appendNoLongerWanted appends the instances of e that were wanted in the last pass
// and are not now.
func (inv *inventory) appendNoLongerWanted(list []former, e ordinals.Entry, r *history.Revision) []former {
	wanted := inv.wantedIn(e)
	for n := int64(e.Lo); n+int64(len(wanted)) <= int64(e.Hi) && len(list) < maxFormers; n++ {
		if len(wanted) > 0 && int64(wanted[0].ordinal) == n {
			wanted = wanted[1:]
			continue
		}
		list = append(list, inv.scope.listed(r, e.Template, n))
	}
	return list
}

// listed names an instance that a revision has among its instances.
func (s *scope) listed(r *history.Revision, template string, ordinal int64) former {
	f := former{name: fmt.Sprint(s.set.Name, "-", ordinal), template: template, revision: r}
	if template != DefaultTemplateName {
		if f.alias = fmt.Sprint(s.set.Name, "-", template, "-", ordinal); !s.set.Spec.FlatInstanceOrdinal {
			f.name, f.alias = f.alias, f.name
		}
	}
	return f
}

// mayBeOf is false for an instance that is known to be of another template, and only shares a former's alias.
func (s *scope) mayBeOf(m *member, template string) bool {
	own, known := m.templateName, m.current != ""
	if m.pod != nil {
		own, known = s.keys.templateOf(m.pod.Labels)
	} else if len(m.pvcs) > 0 {
		own, known = s.keys.templateOf(m.pvcs[0].Labels)
	}
	return !known || own == template
}
