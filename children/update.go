package children

import (
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// update returns nil for a child that needs no write.
func (s *scope) update(w *wanted, live *member) *write {
	in := mergeInput(w, live.content, live.memory())
	st := s.newStamp(w, stamp{Want: wantHash(w), Applied: appliedOf(w), Kept: w.kept})
	repairs := st.Want != "" && st.Want == live.stamp.Want
	out := merge.Merge(in)
	if len(out.Changed) > 0 && repairs && w.raisedTo == 0 && isUntouched(live) {
		// We were stopped before we could record what a webhook had done to the new object.
		body := in
		body.Want = maps.Clone(in.Want)
		delete(body.Want, "metadata")
		in.Last.Rewrites = merge.Learn(body, nil).Rewrites
		maps.Copy(in.Last.Rewrites, live.stamp.Rewrites)
		out = merge.Merge(in)
	}
	resends := len(out.Changed) == 0 && s.isResendDue(w, live)
	if len(out.Changed) == 0 && !resends {
		st.Dropped = live.stamp.Dropped
	}
	if in.Resend = (len(out.Changed) > 0 || resends) && !w.kind.BuiltIn; in.Resend {
		out = merge.Merge(in)
	}
	st.Memory = merge.Memory{Fields: w.fields, Rewrites: out.Rewrites, Defaults: live.stamp.Defaults}
	st.NewPorts, st.Earlier, st.Outgoing = newPorts(live, out.Object), earlierTemplates(w, live, out), outgoingAfter(w, live, st.Want)
	next := s.patch(w, live, out, st)
	if next != nil {
		next.complete, next.repairs = true, repairs
		if resends && repairs && !next.cosmetic {
			next.cosmetic, next.Bookkeeping, next.Disruptive = true, true, next.Disruptive || w.Recreate
			next.Message = "sends again what the server dropped: " + listed(out.Changed)
		}
		// The server would keep a Service headless without a word.
		if w.id.kind == kinds.Service && textAt(live.content, "spec", "clusterIP") == "None" &&
			textAt(out.Object, "spec", "clusterIP") == "" && textAt(out.Object, "spec", "type") != "ExternalName" {
			next.immutable = "spec.clusterIP"
		}
		if isStoppedFor(w, live) {
			next.immutable = "spec"
		}
	}
	return next
}

// isUntouched reports whether nobody has edited the spec since it was created. It is for
// workloads, whose generation counts every edit: that of some other kinds does not.
func isUntouched(live *member) bool {
	kind := live.id.kind
	return live.object.GetGeneration() == 1 && (kind.Group == "apps" || kind.Group == "batch" || kind == kinds.Pod)
}

// merged returns what a write of w would make of live.
func merged(w *wanted, live *member) merge.Output {
	return merge.Merge(mergeInput(w, live.content, live.memory()))
}

// mergeInput has the exceptions to what is wanted.
func mergeInput(w *wanted, live map[string]any, last merge.Memory) merge.Input {
	in := merge.Input{Schema: w.schema(), Want: w.content, Live: live, Last: last, Empty: w.empty}
	replicas, scaled := othersCount(w, live)
	switch {
	case w.id.kind == kinds.Secret:
		// To confirm a guess at one rewritten value, one has to guess them all, before and after.
		in.Salt = hashOf(textAt(live, "metadata", "uid"), w.content["data"], live["data"])
	case w.id.kind == kinds.Job:
		// A suspended one must not start on a preview that is no longer kept up to date.
		in.Want = onPreviews(w.id, w.content, func(src id) bool {
			return reads(w.id, live, previewOf(src)) && (slices.Contains(w.previewed, src) || !isSuspended(live))
		})
	case w.id.kind == kinds.PVC:
		in.Want = withOrigin(withSize(w, live), live)
	case w.id.kind == kinds.Service && textAt(live, "spec", "type") == "ExternalName" &&
		textAt(w.content, "spec", "type") == "" && selectorOf(kinds.Service, w.content) != nil:
		// That type has the selector ignored.
		in.Want = withSpec(w.content, "type", "ClusterIP")
	case scaled && !isStopped(w, live):
		// A count that is handed to an autoscaler stays. Removing it would scale the workload to one.
		// Zero is merged like any field, since an autoscaler does not act on it.
		in.Want = withSpec(w.content, "replicas", max(replicas, w.raisedTo))
	}
	return in
}
