package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// A Secret that is not as it is wanted has either been edited or has a change of ours to come, and no hash of its
// values says which. The pods do: if it was edited, they have the digest of the data that is wanted. If it has
// both, nothing says what they run on, and there is no digest until it is written.
//
// The same goes for a ConfigMap that is too large for its stamp to have what was last written.

// maxCandidates bounds the digests that are tried, which double with each such Secret.
const maxCandidates = 1 << 10

// A mismatch is what [Result.Digest] knows of such a Secret.
type mismatch struct {
	wanted string          // the part that it would have
	edited bool            // as far as the object shows
	onPods map[string]bool // the digests in its namespace
	err    error           // of reading those, or the Secret
}

// mismatchesOf leaves out a Secret that waits only with its workloads and shows no edit: their digest would tell one, which is put back.
func (s *scope) mismatchesOf(ctx context.Context, live reconcilekit.Reader, d grounded) (all map[id]mismatch) {
	byNamespace := map[string]mismatch{}
	for _, w := range d.list {
		st, namespace := d.states[w.index], w.id.key.Namespace
		if !isSource(w.id.kind) || w.CreateOnce || st.current != nil || st.inForce == nil || w.last != nil {
			continue
		}
		part := partOf(w.kind, merged(w, d.inventory[w.id]).Object)
		if part == partOf(w.kind, st.inForce) {
			continue
		}
		withWorkloads := st.held && len(w.after) == 0
		edited, err := s.isEdited(ctx, live, w, d, withWorkloads)
		if withWorkloads && !edited && err == nil {
			continue
		}
		m, read := byNamespace[namespace]
		if !read {
			m.onPods, m.err = s.digestsIn(ctx, live, namespace)
			byNamespace[namespace] = m
		}
		if all == nil {
			all = map[id]mismatch{}
		}
		m.wanted, m.edited, m.err = part, edited, cmp.Or(m.err, err)
		all[w.id] = m
	}
	return all
}

// isEdited asks the server if the cache has no managedFields, since many strip them. It spares
// that read for a source that waits with its workloads, and holds the very data that one was written for.
func (s *scope) isEdited(ctx context.Context, live reconcilekit.Reader, w *wanted, d grounded, withWorkloads bool) (bool, error) {
	stored := d.inventory[w.id]
	isRunOn := func(workload *wanted) bool { return runsOn(workload, w.id, stored.content, d.inventory) }
	if edited := showsEdit(w, stored); edited || d.seen.fresh[w.id] || len(stored.object.GetManagedFields()) > 0 ||
		withWorkloads && slices.ContainsFunc(w.restarts, isRunOn) {
		return edited, nil
	}
	v := view{inventory: inventory{}, fresh: map[id]bool{}, denied: map[id]bool{}}
	if _, err := s.refresh(ctx, live, &v, []*wanted{w}); err != nil || v.unread != nil {
		return false, cmp.Or(err, v.unread)
	}
	// If the data has changed since, managedFields no longer says who wrote what the cache has.
	current := v.inventory[w.id]
	return current == nil || partOf(w.kind, current.content) != partOf(w.kind, stored.content) || showsEdit(w, current), nil
}

// digestsIn returns those on the pods of a namespace. Without the right to list pods, only the owner's workloads can tell.
func (s *scope) digestsIn(ctx context.Context, live reconcilekit.Reader, namespace string) (map[string]bool, error) {
	pods, err := listAll(ctx, live, podKind, namespace)
	if apierrors.IsForbidden(err) {
		pods, _ = s.podsOfPools(ctx, live, namespace) // if that fails too, the missing right is the error
	}
	digests := map[string]bool{}
	for _, pod := range pods {
		if digest := pod.GetAnnotations()[DigestAnnotation]; digest != "" {
			digests[unnumbered(digest)] = true
		}
	}
	if len(digests) == 0 {
		return nil, err
	}
	return digests, nil
}

// inForce leaves out an edit that is known to be one, for which no pod should restart.
// A Secret that has lost a value has no data for pods to restart on.
func inForce(w *wanted, live *member, next *write, st state) map[string]any {
	switch {
	case live == nil || st.reason == ReasonNameTaken || lostKeys(w, live) != nil:
		return nil
	case next != nil && next.repairs:
		return next.sent
	case st.current == nil && isSource(w.id.kind):
		if was := w.asItWas(live); was != nil {
			return merged(was, live).Object
		}
	}
	return live.content
}

// showsEdit reports whether a key that we set is gone, or managedFields has someone else set a wanted one since we last wrote the data.
func showsEdit(w *wanted, live *member) bool {
	if live.stamp.Edited {
		return true
	}
	dataOf := func(content map[string]any) merge.Set {
		return w.schema().Fields(map[string]any{"data": content["data"], "binaryData": content["binaryData"]})
	}
	if lacking := dataOf(w.content).Without(dataOf(live.content)); len(lacking.Without(live.stamp.Fields)) < len(lacking) {
		return true
	}
	var ours, theirs *metav1.Time
	for _, entry := range live.object.GetManagedFields() {
		managed := fieldsOf(entry)
		if _, stamps, _ := unstructured.NestedFieldNoCopy(managed, "f:metadata", "f:annotations", "f:"+stampAnnotation); stamps {
			ours = entry.Time
		} else if setsWantedKey(w, managed) && !entry.Time.Before(theirs) {
			theirs = entry.Time
		}
	}
	return ours != nil && theirs != nil && !theirs.Before(ours)
}

func setsWantedKey(w *wanted, managed map[string]any) bool {
	for _, name := range []string{"data", "binaryData"} {
		values, _ := w.content[name].(map[string]any)
		for key := range values {
			if _, sets, _ := unstructured.NestedFieldNoCopy(managed, "f:"+name, "f:"+key); sets {
				return true
			}
		}
	}
	return false
}

// digestOnPods returns the digest of parts, unless no pod has that and one has it with some Secrets as they are wanted.
// The keys of mismatches are indexes of parts.
func digestOnPods(parts []string, mismatches map[int]mismatch, digestOf func(parts []string) string) (string, error) {
	candidates, onPods := [][]string{parts}, []map[string]bool(nil)
	var edited bool
	for i := range parts {
		m, differs := mismatches[i]
		if !differs {
			continue
		}
		if m.err != nil {
			return "", fmt.Errorf("a Secret may have been edited: %w: %w", m.err, reconcilekit.ErrNotYet)
		}
		onPods, edited = append(onPods, m.onPods), edited || m.edited && len(m.onPods) > 0
		for _, stored := range candidates[:min(len(candidates), maxCandidates-len(candidates))] {
			repaired := slices.Clone(stored)
			repaired[i] = m.wanted
			candidates = append(candidates, repaired)
		}
	}
	for _, candidate := range candidates {
		if digest := digestOf(candidate); slices.ContainsFunc(onPods, func(has map[string]bool) bool { return has[digest] }) {
			return digest, nil
		}
	}
	if edited {
		return "", fmt.Errorf("someone has edited a source whose change is not written yet: %w", reconcilekit.ErrNotYet)
	}
	return digestOf(parts), nil
}
