package children

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// One name cannot hold both the data that a migration needs and the data of the pods that wait for it. So while a
// ConfigMap or a Secret that they share has a change, a migration that starts reads a preview: a child that we add
// to the list, with the new data under another name. The change itself waits for the migration,
// unless that is running without a preview: then the change may be what it needs to pass.
// Nor does it wait where a quota has no room for the preview, since the migration could never start.

func previewOf(src id) id {
	const room = 253 - len("-next-12345678")
	name := strings.TrimRight(src.key.Name[:min(len(src.key.Name), room)], ".-") + "-next-" + shortHash(src.text())[:8]
	return id{src.kind, types.NamespacedName{Namespace: src.key.Namespace, Name: name}}
}

// previewsOf returns the names that the previews of a list have.
func previewsOf(list []*wanted) map[id]bool {
	names := map[id]bool{}
	for _, w := range list {
		if w.migrations != nil {
			names[previewOf(w.id)] = true
		}
	}
	return names
}

// onPreviews returns a Job's content with the names of previews in place of those of the sources that are picked.
func onPreviews(job id, content map[string]any, picked func(src id) bool) map[string]any {
	content = runtime.DeepCopyJSON(content)
	eachSource(job, content, func(src id, in map[string]any, key string) {
		if picked(src) {
			in[key] = previewOf(src).key.Name
		}
	})
	return content
}

// migrationsOf returns those of a source's users that are Jobs which read it before a workload restarts on it.
func migrationsOf(src *wanted, users []*wanted) (jobs []*wanted) {
	for _, w := range users {
		if w.id.kind == kinds.Job && !slices.Contains(jobs, w) && reads(w.id, w.content, src.id) &&
			comesAfter(src.restarts[0], w.id) && !comesAfter(src, w.id) {
			jobs = append(jobs, w)
		}
	}
	return jobs
}

// withPreviews adds those that a migration needs, and has their sources wait.
func (s *scope) withPreviews(list []*wanted, inv inventory) []*wanted {
	if !slices.ContainsFunc(list, func(w *wanted) bool { return w.migrations != nil }) {
		return list
	}
	next, at, byID := make([]*wanted, len(list)), map[id]int{}, index(list)
	for i, w := range list {
		own := *w // whose turn may change
		next[i], at[w.id] = &own, i
	}
	for i, src := range list {
		if src.migrations == nil {
			continue
		}
		gated, data := *src, src.content
		gated.gates = src.gatesApart
		var outdated bool
		if live := inv[src.id]; live != nil {
			data = merged(src, live).Object
			outdated = live.tie > unowned && partOf(src.kind, data) != partOf(src.kind, live.content)
		}
		changes := changeWaits(&gated, byID, inv)
		waits := changes && !src.previewOverQuota && !slices.ContainsFunc(src.migrations, func(job *wanted) bool { return job.dependsOnStored(src.id, inv) })
		preview := s.previewFor(src, data, len(next))
		if _, taken := at[previewOf(src.id)]; taken || preview == nil {
			continue
		}
		var needed bool
		for _, job := range src.migrations {
			live := inv[job.id]
			starts := waits && live == nil
			// One that exists may be suspended, and so have yet to start.
			needs := starts || live != nil && mayYetRead(live, preview.id)
			if w := next[at[job.id]]; waits {
				next[at[job.id]] = w.apartFrom(src, data)
			} else if changes || outdated && live == nil {
				w.after = append(slices.Clone(w.after), src) // it must not start on the old data
			}
			if w := next[at[job.id]]; needs {
				needed = true
				w.after, w.previewed = append(slices.Clone(w.after), preview), append(slices.Clone(w.previewed), src.id)
			}
		}
		if waits {
			next[i] = &gated
		}
		if needed {
			preview.after = slices.Concat(preview.after, missingBefore(src, list, inv))
			next = append(next, preview)
		}
	}
	return inTurn(next)
}

// missingBefore returns the children of src's kind that have to be created before its migrations. A preview must not take their room in a quota.
func missingBefore(src *wanted, list []*wanted, inv inventory) (missing []*wanted) {
	for _, w := range list {
		if w.id.kind == src.id.kind && inv[w.id] == nil && w.migrations == nil && len(w.gates) == 0 && !comesAfter(w, src.id) &&
			!slices.ContainsFunc(src.migrations, func(job *wanted) bool { return !comesAfter(job, w.id) }) {
			missing = append(missing, w)
		}
	}
	return missing
}

// mayYetRead reports whether a stored Job names src, and has not passed.
func mayYetRead(job *member, src id) bool {
	return reads(job.id, job.content, src) && health.Of(kinds.Job, true, job.content).Status != metav1.ConditionTrue
}

// dependsOnStored reports whether a Job reads src itself, has not ended, and is not going to be replaced by one that reads a preview.
func (w *wanted) dependsOnStored(src id, inv inventory) bool {
	live := inv[w.id]
	switch {
	case live == nil || live.terminating() || !reads(live.id, live.content, src) || health.Of(kinds.Job, true, live.content).Status != metav1.ConditionUnknown:
		return false
	case w.CreateOnce:
		return true
	case len(w.sources) > 0:
		parts, _ := w.partsFrom(func(src *wanted) map[string]any {
			switch stored := inv[src.id]; {
			case stored == nil:
				return nil
			case src.CreateOnce:
				return stored.content
			default:
				return merged(src, stored).Object
			}
		})
		w = w.withDigest(parts.digest())
	}
	// One that was created suspended is only resumed.
	return live.stamp.Want == wantHash(w) || live.stamp.Want == hashOf(withSpec(w.content, "suspend", true))
}

// changeWaits reports whether src has a change that its gates hold back, for a workload that has been made.
// The workloads are looked up in byID, since those that src points to have no notes.
func changeWaits(src *wanted, byID map[id]*wanted, inv inventory) bool {
	wasMade := func(workload *wanted) bool { return inv[workload.id] != nil || byID[workload.id].note.UID != "" }
	switch live := inv[src.id]; {
	case !src.restored && !slices.ContainsFunc(src.restarts, wasMade):
		return false
	case live == nil:
		return src.restored || src.note.Seal != "" // it comes back as it was
	default:
		return live.tie > unowned && gatesFor(src, inv) != nil
	}
}

// previewFor returns nil if the data has too many fields for a child.
func (s *scope) previewFor(src *wanted, data map[string]any, index int) *wanted {
	obj := &unstructured.Unstructured{Object: map[string]any{}}
	for _, key := range []string{"data", "binaryData", "type"} {
		if data[key] != nil {
			obj.Object[key] = data[key]
		}
	}
	obj.SetGroupVersionKind(src.kind.GroupVersionKind)
	obj.SetNamespace(src.id.key.Namespace)
	obj.SetName(previewOf(src.id).key.Name)
	w := &wanted{Child: Child{Object: obj, Recreate: true}, index: index, after: src.after, wave: src.wave}
	if s.describe(w) != nil {
		return nil
	}
	return w
}

// apartFrom returns a copy of a Job that does not wait for src, and has the digest that it will have once this data is stored there.
func (w *wanted) apartFrom(src *wanted, data map[string]any) *wanted {
	job, named := *w, editable(data)
	named.SetName(src.id.key.Name)
	job.after = slices.DeleteFunc(slices.Clone(w.after), func(earlier *wanted) bool { return earlier.id == src.id })
	job.sources = slices.Clone(w.sources)
	for i, one := range job.sources {
		if one.id == src.id {
			job.sources[i] = source{id: src.id, part: partOf(src.kind, named.Object)}
		}
	}
	return &job
}
