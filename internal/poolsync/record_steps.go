package poolsync

import (
	"slices"
	"time"

	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

func (s *spec) recordName(poolName string, r *record) string {
	return names.Hashed(s.Name, nameLimit, s.id, poolName, r.kind, r.revision, r.label, r.inputs.String()+flag(r.copied))
}

// recordPool keeps one record of what t has and, if that is not the last good version, one of that.
func (s *spec) recordPool(inv *inventory, g gate, t *target, turn turn, m *member, w *wanted, now time.Time) []intent {
	if s.Rollout == nil {
		return nil
	}
	next := s.nextRecord(t, turn, m, w, now)
	if len(t.records) == 1 && !t.records[0].noted && t.records[0].equals(&next) && len(t.records[0].obj.OwnerReferences) > 0 && (t.good == nil || len(t.good.obj.OwnerReferences) > 0) {
		return nil
	}
	name, all := s.recordName(t.Name, &next), slices.DeleteFunc(slices.Clone(t.records), (*record).isOnlyNoted)
	if t.good != nil {
		all = append(all, t.good)
	}
	var number int64 = 1
	if t.newest != nil {
		if number = t.newest.Revision; revision.Name(t.newest) != name {
			number++
		}
	}
	intents := make([]intent, 1)
	if i := slices.IndexFunc(all, func(r *record) bool { return revision.Name(r.obj) == name }); i >= 0 {
		annotations := map[string]string{stampKey: next.String(), judgementKey: next.judgement}
		intents[0] = s.annotateRevision(all[i].obj, number, annotations, "pool "+t.Name+" is "+string(next.state)+" on revision "+next.revision)
		intents[0].leads = true // the others tell what is good until this one does
	} else if intents[0] = s.createRecord(inv, t, w, name, number, &next); intents[0].Verb == "" {
		return intents
	}
	intents[0].note = note{recordNoteKey, noteText(s.basis(t.newest), next.String(), next.judgement)}
	var good *record
	if spare := parseVersion(next.spare()); spare != (version{}) && spare != next.version() {
		good = t.recordWith(spare)
	}
	for _, r := range all {
		if r == good {
			intents = append(intents, s.keepRevision(r.obj, r.obj.Revision, "", ""))
		} else if revision.Name(r.obj) != name {
			intents = append(intents, s.discardRevision(g, r.obj, "pool "+t.Name+" has moved on"))
		}
	}
	return intents
}

func (s *spec) createRecord(inv *inventory, t *target, w *wanted, name string, number int64, r *record) intent {
	if w == nil {
		again := *t
		if err := again.renderAnew(s, inv); err != nil {
			return intent{finding: failure(pool.ReasonInvalidSpec, err)}
		}
		w = again.want
	}
	workload := w.withReplicas(nil).object()
	data, err := revision.Canonical(&workload)
	if err != nil {
		return intent{finding: failure(pool.ReasonFailed, err)}
	}
	obj := s.newRevision(name, t.Name, number, data)
	if setAnnotation(obj, stampKey, r.String()); r.judgement != "" {
		setAnnotation(obj, judgementKey, r.judgement)
	}
	in := inv.createRevision(obj, "pool "+t.Name+" may come to be held on revision "+r.revision)
	in.Disruptive = r.copied // it would replace a true record that only the cache lacks
	return in
}
