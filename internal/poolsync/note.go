package poolsync

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

// A quota or an admission policy may refuse ControllerRevisions, and without them no deadline
// runs out and no rollback begins. So what the server refuses of a [record], a rollback or a [denial],
// apart from the data, is noted in an annotation of a workload until the ControllerRevision can be written.

// note is such an annotation. The zero value is none.
type note struct{ key, text string }

// sharedNotes is how many workloads have a note that is about the whole set, since one may be deleted.
const sharedNotes = 2

// noteText puts basis, the stamp and a text of any form on a line each.
func noteText(basis digest, stamp, text string) string {
	return basis.String() + "\n" + stamp + "\n" + text
}

// basis digests what a note follows: the set, and the newest stored record if there is one.
// Storing another therefore voids the note.
func (s *spec) basis(newest *appsv1.ControllerRevision) digest {
	d := newDigest.text(s.id)
	if newest == nil {
		return d
	}
	return d.text(newest.Name).text(strconv.FormatInt(newest.Revision, 10)).text(newest.Annotations[stampKey]).text(newest.Annotations[judgementKey])
}

// readNote returns m's note as a ControllerRevision with no data, or nil. Its last line goes to textKey.
func readNote(m *member, key, textKey string, basis func() digest) *appsv1.ControllerRevision {
	text := m.obj.GetAnnotations()[key]
	if text == "" {
		return nil
	}
	lines := strings.SplitN(text, "\n", 3)
	if len(lines) < 3 || lines[0] != basis().String() {
		return nil
	}
	return &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{stampKey: lines[1], textKey: lines[2]}}}
}

// addNotes makes a noted record the pool's newest, and collects the noted rollbacks.
func (inv *inventory) addNotes(s *spec, p *poolMembers) {
	if len(p.records) > 0 {
		p.newest = p.records[0].obj
	}
	m := p.serving()
	if m == nil || s.Rollout == nil {
		return
	}
	if obj := readNote(m, rollbackNoteKey, causeKey, func() digest { return s.basis(nil) }); obj != nil {
		inv.notedRollbacks = append(inv.notedRollbacks, obj)
	}
	obj := readNote(m, recordNoteKey, judgementKey, func() digest { return s.basis(p.newest) })
	if obj == nil {
		return
	}
	r := parseRecord(obj)
	r.noted, obj.OwnerReferences = true, []metav1.OwnerReference{s.Owner}
	name := s.recordName(m.pool, &r)
	if i := slices.IndexFunc(p.records, func(stored *record) bool { return revision.Name(stored.obj) == name }); i >= 0 {
		r.obj = p.records[i].obj
		p.records = slices.Delete(p.records, i, i+1)
	}
	p.records = slices.Insert(p.records, 0, &r)
}

// isOnlyNoted reports whether no ControllerRevision has r's data.
func (r *record) isOnlyNoted() bool { return r.obj.Name == "" }

// writeNotes notes what the server refused of the plan, or was spared because it had refused the like.
func (d *decision) writeNotes(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, outcomes []reconcilekit.Outcome) (errs []error) {
	refused, written := sets.New[string](), map[int]reconcilekit.Object{}
	for i, outcome := range outcomes {
		if outcome.Err != nil && !isOverloaded(outcome.Err) && ctx.Err() == nil {
			refused.Insert(d.Steps[i].Batch)
		} else if w := d.writes[i]; outcome.Object != nil && w.want != nil {
			written[w.pool] = outcome.Object
		}
	}
	notMade := func(i int) bool { return outcomes[i].Object == nil }
	done := sets.New[note]()
	for i := range outcomes {
		w := d.writes[i]
		if w.note == (note{}) || done.Has(w.note) || !notMade(i) || !refused.Has(d.Steps[i].Batch) || slices.ContainsFunc(d.Steps[i].Needs, notMade) {
			continue
		}
		hosts, missing := []int{w.pool}, 1
		if w.pool == noPool {
			done.Insert(w.note)
			hosts, missing = slices.Collect(d.round.order(len(d.targets))), sharedNotes
			isWritable := func(at int) bool {
				return d.round.denied[d.targets[at].Name] == nil && d.targets[at].denial() == denial{}
			}
			slices.SortStableFunc(hosts, func(a, b int) int { return first(isWritable(a), isWritable(b)) })
		}
		failures := 0
		for _, at := range hosts {
			host := written[at]
			if m := d.targets[at].serving(); host == nil && m != nil && !m.orphan {
				host = m.obj
			}
			if host == nil || missing == 0 || failures == maxRounds {
				continue
			}
			if err := d.spec.writeNote(ctx, c, live, host, w.note); err != nil {
				errs, failures = append(errs, fmt.Errorf("noting the rollout on %s: %w", host.GetName(), err)), failures+1
			} else {
				missing--
			}
		}
	}
	return errs
}

func (s *spec) writeNote(ctx context.Context, c reconcilekit.Writer, live reconcilekit.Reader, host reconcilekit.Object, n note) error {
	before := host.GetAnnotations()[n.key]
	if before == n.text {
		return nil
	}
	annotations := map[string]string{n.key: n.text}
	if text, changes := stampAfterNote(s.kindOf(host), host); changes {
		annotations[stampKey] = text
	}
	return child.RecordAnswer(ctx, c, live, host, annotations, func(again reconcilekit.Object) bool {
		return again.GetGeneration() == host.GetGeneration() && parseStamp(again) == parseStamp(host) && again.GetAnnotations()[n.key] == before
	})
}

// stampAfterNote returns the stamp that keeps a Deployment's next generation from being taken for others' edit.
func stampAfterNote(kind *pool.Kind, workload reconcilekit.Object) (text string, changes bool) {
	st := parseStamp(workload)
	if kind != Deployment || st.generation == 0 || st.generation != workload.GetGeneration() {
		return "", false
	}
	st.generation++
	return st.String(), true
}

// dropNotes takes the notes that are spent off the workloads that no other step writes to.
func (s *spec) dropNotes(targets []target, out *schedule, isSpent func(pool int, key string) bool) {
	written := sync.OnceValue(out.objects)
	for i := range targets {
		m := targets[i].serving()
		if m == nil || m.orphan || m.obj.GetLabels()[setIDKey] != s.id {
			continue
		}
		var spent []string
		for _, key := range [...]string{recordNoteKey, rollbackNoteKey, denialsNoteKey} {
			if m.obj.GetAnnotations()[key] != "" && isSpent(i, key) {
				spent = append(spent, key)
			}
		}
		if spent == nil || written().Has(idOf(m.obj)) {
			continue
		}
		changed := child.Copy(m.obj)
		annotations := changed.GetAnnotations()
		for _, key := range spent {
			delete(annotations, key)
		}
		if text, changes := stampAfterNote(m.kind, m.obj); changes {
			annotations[stampKey] = text
		}
		changed.SetAnnotations(annotations)
		// A cache that lags could hide the need for a note.
		step := reconcilekit.Step{Reason: pool.ReasonRecord, Message: "the ControllerRevisions are up to date again", Disruptive: true}
		out.add(noPool, nil, nil, s.patch(m.obj, changed, intent{Step: step}))
	}
}
