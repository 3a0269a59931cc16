package poolsync

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"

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
	// unplaced says that none of its pods had a node then: see unplaced.go.
	unplaced bool
	// newcomer is [spec.isNewcomer].
	newcomer bool
	// harmed is [target.isHarmed].
	harmed bool
	// returning is [target.isReturning].
	returning bool
	// withdrawn says that a rollback or a revert was to take the pool off this version: see resume.go.
	withdrawn bool
	// halts says that the pool's failure on this version holds others back: see emptied.go.
	halts bool
	// vacated is when the pool lost its Nodes in flight, and returned when it had them again: see absence.go.
	vacated, returned time.Time
	absence
	before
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
		case "unplaced":
			r.unplaced = value == "true"
		case "newcomer":
			r.newcomer = value == "true"
		case "harmed":
			r.harmed = value == "true"
		case "returning":
			r.returning = value == "true"
		case "withdrawn":
			r.withdrawn = value == "true"
		case "had":
			_, r.had = parseCount(value)
		case "short":
			r.short = value == "true"
		case "sick":
			r.sick = value == "true"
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
		"harmed", flag(r.harmed), "returning", flag(r.returning), "had", formatCount(r.had > 0, r.had), "short", flag(r.short), "sick", flag(r.sick),
		"unplaced", flag(r.unplaced), "newcomer", flag(r.newcomer), "withdrawn", flag(r.withdrawn))
}

func formatTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format(time.RFC3339Nano)
}

// equals reports whether r, which is stored, can stand for other. A count that it lacks is not worth a write.
func (r *record) equals(other *record) bool {
	return r.kind == other.kind && r.revision == other.revision && r.label == other.label && r.inputs == other.inputs &&
		r.state == other.state && r.since.Equal(other.since) && r.proven == other.proven && r.good == other.good && r.judgement == other.judgement &&
		(r.replicas == other.replicas || r.replicas == 0) && r.soakBegan.Equal(other.soakBegan) && r.relapsed == other.relapsed && r.passed == other.passed && r.ailing == other.ailing &&
		r.vacated.Equal(other.vacated) && r.returned.Equal(other.returned) && r.halts == other.halts && r.former == other.former && r.copied == other.copied &&
		r.absence == other.absence && r.doubt == other.doubt && r.harmed == other.harmed && r.returning == other.returning && r.before == other.before &&
		r.unplaced == other.unplaced && r.newcomer == other.newcomer && r.withdrawn == other.withdrawn
}
