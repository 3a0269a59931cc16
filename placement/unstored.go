package placement

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

// No cluster may get a revision whose template is not stored. While the server refuses that, a pass
// goes by the revision before it, and starts no cluster on that. So repairs, rollbacks, and clusters
// that come and go do not wait. That revision is wanted no more, so it does not become the last good
// one, and the judge, who may go by the spec, is not asked about it. The same goes for a revision that can
// be rendered for no cluster, while the rollout of an earlier one is unfinished.
//
// The previous good revision is how a person ends an outage, so it goes out with only its spare in the ConfigMap.

// unstored is the wanted revision, and why its template could not be stored.
type unstored struct {
	revision string
	template []byte
	err      error
	// isUnrendered says that err is the render function's.
	isUnrendered bool
	// goesOut says that it is the previous good revision, and the pass goes by it.
	goesOut bool
}

// holds reports whether no cluster may start. u may be nil.
func (u *unstored) holds() bool { return u != nil && !u.goesOut }

// unrendered returns the render function's error if such a pass has to take the place of d.
func (s *scope) unrendered(d decision) error {
	i := slices.IndexFunc(d.clusters, func(c cluster) bool { return c.want.err != nil })
	if i < 0 || slices.ContainsFunc(d.clusters, func(c cluster) bool { return c.want.digest != "" }) {
		return nil
	}
	if rev := d.store.underWay(s.revision); rev == s.revision || rev == d.store.record.Good || d.store.record.Good == "" || d.store.templates[rev] == nil {
		return nil
	}
	return d.clusters[i].want.err
}

// syncWithoutTemplate makes such a pass. refused and u.err are the result of the one that failed.
func (s *scope) syncWithoutTemplate(ctx context.Context, c reconcilekit.Client, st store, refused Result, u unstored) (Result, error) {
	u.revision, u.template, u.goesOut = s.revision, s.Template.data, s.revision == st.record.Former && !u.isUnrendered
	rev, cause := st.underWay(s.revision), u.err
	if u.goesOut {
		rev = s.revision
	}
	if st.templates[rev] == nil || ctx.Err() != nil {
		return refused, cause
	}
	earlier := *s
	earlier.revision, earlier.Template.data, earlier.unstored = rev, st.templates[rev], &u
	d, err := earlier.observeAndPlan(ctx, c)
	if err != nil || d.restoring != nil || d.store.taken != "" || !bytes.Equal(d.store.text, st.text) {
		return refused, errors.Join(cause, err)
	}
	result, err := earlier.apply(ctx, c, d)
	result.RecheckAfter(recheck)
	if !errors.Is(err, cause) { // it has stopped at the record
		refused.Steps = append(refused.Steps, result.Steps...)
		return refused, errors.Join(cause, err)
	}
	return result, err
}

// underWay returns the revision that is rolled back, or else the newest that a cluster has
// yet to count as good, or else the last good one. Wanted is the newest, if a cluster runs it.
func (st *store) underWay(wanted string) string {
	if r := st.record.Rollback; r != nil && st.templates[r.Revision] != nil {
		return r.Revision
	}
	if st.text == nil {
		return st.lastWanted()
	}
	rev, newest := st.record.Good, int64(-1)
	for _, name := range sortedKeys(st.record.Clusters) {
		switch e := st.record.Clusters[name]; {
		case e.Digest == e.Good:
		case e.Revision == wanted:
			return wanted
		case st.revisions[e.Revision] != nil && st.revisions[e.Revision].Revision > newest:
			rev, newest = e.Revision, st.revisions[e.Revision].Revision
		}
	}
	return rev
}

// lastWanted is for a lost record. It returns the revision that is rolled back, or else the newest.
func (st *store) lastWanted() (newest string) {
	for _, rev := range sortedKeys(st.revisions) {
		if r, _ := st.salvage(rev); r.Rollback != nil {
			return rev
		}
		if newest == "" || st.revisions[rev].Revision > st.revisions[newest].Revision {
			newest = rev
		}
	}
	return newest
}

// explain puts the refusal before all else that d waits for.
func (u *unstored) explain(d *decision) {
	reason, what := children.ReasonWriteFailed, "waits until its ControllerRevision can be stored"
	if u.isUnrendered {
		reason, what = ReasonRenderFailed, "cannot be rendered"
	} else if u.goesOut {
		what = "goes out, but its ControllerRevision cannot be stored"
	}
	message := fmt.Sprintf("revision %s %s: %.2000s", u.revision, what, u.err)
	if d.result.Breached || d.result.Rollback != nil {
		message += "; " + d.result.Message
	}
	d.unstored = true
	prependWait(&d.result, reconcilekit.Wait{Reason: reason, Message: message, Warning: true})
}
