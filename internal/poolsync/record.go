package poolsync

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// record is the ControllerRevision that a rollout keeps for a pool. Its data is
// the workload as we last set it, without its count, so that a held pool can be
// repaired and rebuilt. Its stamp has the pool's rollout state. Storing that on the
// workload would raise a Deployment's generation, and a status can be lost.
//
// A record is written after its workload. So after a crash it can only be out of
// date, which makes a rollout wait longer and never lets it skip a step.
type record struct {
	obj *appsv1.ControllerRevision
	progress
	kind, revision, label string
	inputs                digest
	// copied says that its data is a [snapshot]. That may have others' edits, so a record of
	// another name replaces it once the spec asks for this version again.
	copied bool
	// good is the [version] that the pool had when a rollout last succeeded on every
	// pool. It is "" if that is this one, or there is none.
	good string
	// passed is the newest [version] since that one which the pool has passed, or "": see passed.go.
	passed string
	// former is the [version] that was the last good one before the present such, or "": see former.go.
	former string
	// ailing says that the pool was down before it got this version, and has not succeeded since.
	ailing bool
	// harmed is [target.isHarmed].
	harmed bool
	// returning is [target.isReturning].
	returning bool
	// halts says that the pool's failure on this version holds others back: see emptied.go.
	halts bool
	// vacated is when the pool lost its Nodes in flight, and returned when it had them again: see absence.go.
	vacated, returned time.Time
	absence
	doubt
	// judgement is the annotation [judgementKey].
	judgement string
	// noted says that all this is from a [note], and is newer than what obj has.
	noted bool
}

func (r *record) version() version { return version{r.kind, r.revision} }

func parseRecord(obj *appsv1.ControllerRevision) record {
	r := record{obj: obj, judgement: obj.Annotations[judgementKey]}
	for name, value := range entries(obj.Annotations[stampKey]) {
		switch name {
		case "kind":
			r.kind = value
		case "revision":
			r.revision = value
		case "label":
			r.label = value
		case "inputs":
			r.inputs = parseDigest(value)
		case "copied":
			r.copied = value == "true"
		case "good":
			r.good = value
		case "passed":
			r.passed = value
		case "former":
			r.former = value
		case "ailing":
			r.ailing = value == "true"
		case "harmed":
			r.harmed = value == "true"
		case "returning":
			r.returning = value == "true"
		case "halts":
			r.halts = value == "true"
		case "left-on":
			r.leftOn = value
		case "refused":
			r.refused = value
		case "doubted":
			r.doubted = value
		case "acquitted":
			r.acquitted = value == "true"
		case "was-down":
			r.wasDown = value == "true"
		case "old-down":
			r.oldDown = value == "true"
		case "state":
			r.state = rollout.State(value)
		case "since":
			r.since, _ = time.Parse(time.RFC3339Nano, value) // zero counts as now
		case "replicas":
			_, r.replicas = parseCount(value)
		case "soak-began":
			r.soakBegan, _ = time.Parse(time.RFC3339Nano, value) // zero begins it again
		case "relapsed":
			r.relapsed, _ = time.ParseDuration(value) // zero begins the deadline again
		case "vacated":
			r.vacated, _ = time.Parse(time.RFC3339Nano, value) // zero is noted anew
		case "returned":
			r.returned, _ = time.Parse(time.RFC3339Nano, value) // zero excuses nothing
		case "proven":
			r.proven = value == "true"
		}
	}
	return r
}

func (r *record) String() string {
	var relapsed string
	if r.relapsed > 0 {
		relapsed = r.relapsed.String()
	}
	return joinEntries("kind", r.kind, "revision", r.revision, "label", r.label, "inputs", r.inputs.String(),
		"state", string(r.state), "since", r.since.UTC().Format(time.RFC3339Nano), "proven", flag(r.proven), "good", r.good,
		"replicas", formatCount(r.replicas > 0, r.replicas), "soak-began", formatTime(r.soakBegan), "relapsed", relapsed, "passed", r.passed, "ailing", flag(r.ailing),
		"vacated", formatTime(r.vacated), "returned", formatTime(r.returned), "halts", flag(r.halts), "former", r.former, "copied", flag(r.copied),
		"left-on", r.leftOn, "refused", r.refused, "doubted", r.doubted, "acquitted", flag(r.acquitted), "was-down", flag(r.wasDown), "old-down", flag(r.oldDown),
		"harmed", flag(r.harmed), "returning", flag(r.returning))
}

func formatTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano)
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

// nextRecord returns what is to be recorded of t. m is its workload, and w is what this
// pass writes to that. Either may be nil, but not both.
func (s *spec) nextRecord(t *target, turn turn, m *member, w *wanted, now time.Time) record {
	next := record{progress: progress{state: rollout.Progressing, since: t.reading(now)}}
	if w != nil {
		next.kind, next.revision, next.label, next.inputs, next.copied = w.kind.GroupVersionKind.Kind, w.revision, w.label, w.inputs, w.copied
	} else {
		next.kind, next.revision, next.inputs = m.kind.GroupVersionKind.Kind, m.stamp.revision, m.stamp.inputs
		next.label = cmp.Or(m.stamp.label, m.stamp.revision)
	}
	if m != nil && m.revision() == next.revision {
		if next.progress = t.progressOf(m, s.soak(), now); m == t.serving() {
			next.judgement = turn.judgement
		}
		if r := t.recordOf(m); r != nil && next.unfinished() {
			next.returned = r.returned
		}
	} else if r := t.recordOf(nil); m == nil && r != nil && r.version() == next.version() {
		if next.judgement = turn.judgement; r.unfinished() {
			next.progress = r.progress
			next.since = t.checkedSince(r.since, now)
		}
	}
	if r := t.recordOf(t.serving()); r != nil && r.version() == next.version() {
		next.halts = turn.halts
	}
	next.returning = (turn.rolledBack || turn.held && turn.doubted != "") && t.isReturning(next.version())
	next.former = formerOf(t, turn, next.version())
	if !s.soaks() { // following the count costs a write for each change
		next.replicas, next.soakBegan = 0, time.Time{}
	}
	switch good := turn.lastGood; {
	// Its failure was tolerated, and a later rollback must not leave it out.
	case turn.goodEverywhere && !next.hasSucceeded() && s.Rollout.RollbackOnFailure:
		next.good = next.version().String()
	case !turn.goodEverywhere && (good != next.version() || !next.hasSucceeded()):
		next.good = good.String()
	}
	if !turn.goodEverywhere && turn.lastGood != next.version() {
		next.passed, next.ailing = turn.passed.String(), turn.ailing && !turn.servedWell(next.version())
	}
	if !turn.goodEverywhere {
		next.absence = turn.absence
		next.harmed = t.isHarmed(turn, next.version()) && (next.state != rollout.Succeeded || !next.proven)
	}
	if turn.doubted != "" || !turn.goodEverywhere && !turn.servedWell(next.version()) {
		next.doubt = turn.doubt
	}
	return next
}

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

// equals reports whether r, which is stored, can stand for other. A count that it lacks is not worth a write.
func (r *record) equals(other *record) bool {
	return r.kind == other.kind && r.revision == other.revision && r.label == other.label && r.inputs == other.inputs &&
		r.state == other.state && r.since.Equal(other.since) && r.proven == other.proven && r.good == other.good && r.judgement == other.judgement &&
		(r.replicas == other.replicas || r.replicas == 0) && r.soakBegan.Equal(other.soakBegan) && r.relapsed == other.relapsed && r.passed == other.passed && r.ailing == other.ailing &&
		r.vacated.Equal(other.vacated) && r.returned.Equal(other.returned) && r.halts == other.halts && r.former == other.former && r.copied == other.copied &&
		r.absence == other.absence && r.doubt == other.doubt && r.harmed == other.harmed && r.returning == other.returning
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
