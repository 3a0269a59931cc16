package placement

import (
	"encoding/json"
	"slices"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// outcomeKey is on a template's ControllerRevision. It repeats what the record says of
// that revision, and is read only if the record is lost.
const outcomeKey = "reconcilekit.io/outcome"

// These keep an outcome's two lists and its groups within the 256 KiB that annotations may have.
const (
	maxNameBytes  = 100 << 10
	maxGroupBytes = 40 << 10
)

type outcome struct {
	Good     bool              `json:"good,omitempty"`
	Rollback *rollout.Rollback `json:"rollback,omitempty"`
	// Former was the last good revision before this one.
	Former string `json:"former,omitempty"`
	// Refused says that a cluster which is behind has failed on the revision.
	Refused bool `json:"refused,omitempty"`
	// Behind and Passed are the clusters whose entries name the revision in those fields.
	Behind []string `json:"behind,omitempty"`
	Passed []string `json:"passed,omitempty"`
	// Departed are the groups of the clusters that have failed on it and left.
	Departed map[string]GroupKey `json:"departed,omitempty"`
}

// salvaged is the revisions that a lost entry had as its Behind, Passed and Refused.
type salvaged struct{ behind, passed, refused string }

// salvage returns what the ControllerRevisions know of a lost record.
func (st *store) salvage(present string) (r record, waysBack map[string]salvaged) {
	waysBack, refused := map[string]salvaged{}, map[string]bool{}
	for _, rev := range sortedKeys(st.revisions) {
		var o outcome
		_ = json.Unmarshal([]byte(st.revisions[rev].Annotations[outcomeKey]), &o) // what cannot be read is lost too
		if o.Good && (r.Good == "" || st.revisions[rev].Revision > st.revisions[r.Good].Revision) {
			r.Good, r.Former = rev, o.Former
		}
		if rev == present {
			r.Rollback = o.Rollback
			r.Departed = departuresOf(rev, o.Departed)
		}
		for _, name := range o.Behind {
			waysBack[name] = salvaged{behind: rev, passed: waysBack[name].passed}
		}
		for _, name := range o.Passed {
			waysBack[name] = salvaged{behind: waysBack[name].behind, passed: rev}
		}
		refused[rev] = o.Refused
	}
	for name, back := range waysBack {
		if back.behind != "" && refused[r.Good] {
			waysBack[name] = salvaged{back.behind, back.passed, r.Good}
		}
	}
	return r, waysBack
}

func (r record) outcomeOf(rev string) string {
	o := outcome{Good: r.Good == rev, Departed: groupsThatFit(departedOn(rev, r.Departed))}
	if o.Good {
		o.Former = r.Former
	}
	if r.Rollback != nil && r.Rollback.Revision == rev {
		o.Rollback = r.Rollback
	}
	for name, e := range r.Clusters {
		if o.Refused = o.Refused || e.Refused == rev; e.Behind == rev {
			o.Behind = append(o.Behind, name)
		}
		if e.Passed.Revision == rev {
			o.Passed = append(o.Passed, name)
		}
	}
	o.Behind, o.Passed = namesThatFit(o.Behind), namesThatFit(o.Passed)
	if text, _ := json.Marshal(o); string(text) != "{}" { // plain data
		return string(text)
	}
	return ""
}

// groupsThatFit returns those of the first clusters by name.
func groupsThatFit(groups map[string]GroupKey) map[string]GroupKey {
	fit, size := map[string]GroupKey{}, 0
	for _, name := range sortedKeys(groups) {
		text, _ := json.Marshal(map[string]GroupKey{name: groups[name]}) // plain data
		if size += len(text); size > maxGroupBytes {
			break
		}
		fit[name] = groups[name]
	}
	return fit
}

// namesThatFit sorts names, and returns the first of them.
func namesThatFit(names []string) []string {
	slices.Sort(names)
	size := 0
	for i, name := range names {
		if size += len(name) + len(`"",`); size > maxNameBytes {
			return names[:i]
		}
	}
	return names
}
