package children

import (
	"maps"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// noTTL stands in for a Job's TTL. A Job that has expired cannot be told from one that has
// yet to run. Unlike no value, this one leaves a policy nothing to fill in.
const noTTL int64 = math.MaxInt32

// expires returns the TTL of a Job that would delete itself.
func expires(kind schema.GroupKind, content map[string]any) (ttl int64, _ bool) {
	ttl, found, _ := unstructured.NestedInt64(content, "spec", "ttlSecondsAfterFinished")
	return ttl, kind == kinds.Job && found && ttl != noTTL
}

// withoutExpiry lifts a TTL that someone else gave a Job. It tries each value once, since
// a webhook may put it back in every write.
func withoutExpiry(live *member, merged merge.Output, st stamp) (merge.Output, stamp) {
	st.TTL = live.stamp.TTL
	if ttl, ok := expires(live.id.kind, merged.Object); ok && !ptr.Equal(st.TTL, &ttl) {
		merged.Object, st.TTL = withSpec(merged.Object, "ttlSecondsAfterFinished", noTTL), &ttl
		merged.Changed = append(slices.Clone(merged.Changed), "spec.ttlSecondsAfterFinished")
	}
	return merged, st
}

// hasPods goes by a Job's status, so that no right on pods is needed.
func hasPods(live *member) bool {
	active, _, _ := unstructured.NestedInt64(live.content, "status", "active")
	terminating, _, _ := unstructured.NestedInt64(live.content, "status", "terminating")
	return live.id.kind == kinds.Job && active+terminating > 0
}

// isStoppedFor reports whether live is a Job that was suspended to be replaced by w.
func isStoppedFor(w *wanted, live *member) bool {
	return isSuspended(live.content) && live.stamp.StoppedFor != "" && live.stamp.StoppedFor == wantHash(w)
}

// suspension has a Job's controller stop its pods. Those of a deleted Job would run on
// beside its successor's. The field counts as ours, so undoing the change resumes the Job.
func (s *scope) suspension(w *wanted, live *member) *write {
	st := s.newStamp(w, live.stamp)
	st.StoppedFor, st.Fields = wantHash(w), w.schema().Fields(withSpec(map[string]any{}, "suspend", true))
	maps.Copy(st.Fields, live.stamp.Fields)
	next := s.patch(w, live, merge.Output{Object: withSpec(live.content, "suspend", true), Changed: []string{"spec.suspend"}}, st)
	next.Reason, next.Message = ReasonRecreate, "it is suspended, so that its pods stop before it is recreated"
	next.Disruptive, next.replaces = true, true
	return next
}

// withFormerJobs tells each missing Job of those in its namespace that are pruned once it exists.
func withFormerJobs(list []*wanted, inv inventory, gone []*member) []*wanted {
	former := map[string][]*member{}
	for _, m := range gone {
		if m.id.kind == kinds.Job && !m.retained() && m.disposal.Wait == "" {
			former[m.id.key.Namespace] = append(former[m.id.key.Namespace], m)
		}
	}
	list = slices.Clone(list)
	for i, w := range list {
		if jobs := former[w.id.key.Namespace]; w.id.kind == kinds.Job && inv[w.id] == nil && jobs != nil {
			next := *w
			next.follows, list[i] = jobs, &next
		}
	}
	return list
}

// anotherJob is the stamp's StoppedFor in a Job that had left the list, or was created suspended.
const anotherJob = "another"

// resumption undoes stopFormer or createSuspended for a Job that no update would change.
func (s *scope) resumption(w *wanted, live *member) *write {
	st := s.newStamp(w, live.stamp)
	st.StoppedFor = ""
	return s.patch(w, live, merge.Output{Object: withSpec(live.content, "suspend", false), Changed: []string{"spec.suspend"}}, st)
}

// stopFormer suspends the first of these Jobs that has pods, for the reasons of suspension.
func stopFormer(jobs []*member) (*write, state) {
	m := jobs[slices.IndexFunc(jobs, hasPods)]
	stopping := waiting(ReasonDependency, "it is created once the pods of %s have stopped", m.id)
	if isSuspended(m.content) || m.terminating() {
		return nil, stopping
	}
	obj := editable(withSpec(m.content, "suspend", true))
	if st := m.stamp; st.Self != "" {
		st.Fields = merge.Schema{Type: m.kind.Type, BuiltIn: true}.Fields(withSpec(map[string]any{}, "suspend", true))
		maps.Copy(st.Fields, m.stamp.Fields)
		st.StoppedFor = anotherJob
		child.Annotate(obj, stampAnnotation, st.String())
	}
	step := patchStep(m.kind, m.content, obj.Object)
	step.Reason, step.Message, step.Disruptive = ReasonPrune, "it is suspended, so that its pods stop before another Job starts", true
	return &write{Step: step, id: m.id, live: m}, stopping
}
