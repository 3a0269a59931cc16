package children

import (
	"context"
	"fmt"
	"slices"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A Secret that is not as it is wanted has either been edited or has a change of ours to come, and no hash of its
// values says which. The pods do: if it was edited, they have the digest of the data that is wanted.

// maxCandidates bounds the digests that are tried, which double with each such Secret.
const maxCandidates = 1 << 10

// A mismatch is what [Result.Digest] knows of such a Secret.
type mismatch struct {
	wanted string          // the part that it would have
	onPods map[string]bool // the digests in its namespace
	err    error           // of reading those
}

// mismatchesOf leaves out a Secret that waits only with its workloads: an edit to that is known by their digest, and put back.
func (s *scope) mismatchesOf(ctx context.Context, live reconcilekit.Reader, d decision) (all map[id]mismatch) {
	byNamespace := map[string]mismatch{}
	for _, w := range d.list {
		st, namespace := d.states[w.index], w.id.key.Namespace
		if w.id.kind != kinds.Secret || w.CreateOnce || st.current != nil || st.inForce == nil || st.held && len(w.after) == 0 {
			continue
		}
		part := partOf(w.kind, merged(w, d.inventory[w.id]).Object)
		if part == partOf(w.kind, st.inForce) {
			continue
		}
		m, read := byNamespace[namespace]
		if !read {
			pods, err := s.podsIn(ctx, live, namespace)
			m = mismatch{onPods: map[string]bool{}, err: err}
			for _, pod := range pods {
				m.onPods[unnumbered(pod.GetAnnotations()[DigestAnnotation])] = true
			}
			byNamespace[namespace] = m
		}
		if all == nil {
			all = map[id]mismatch{}
		}
		m.wanted = part
		all[w.id] = m
	}
	return all
}

// digestOnPods returns the digest of parts, unless no pod has that and one has it with some Secrets as they are wanted.
// The keys of mismatches are indexes of parts.
func digestOnPods(parts []string, mismatches map[int]mismatch, digestOf func(parts []string) string) (string, error) {
	candidates, onPods := [][]string{parts}, []map[string]bool(nil)
	for i := range parts {
		m, differs := mismatches[i]
		if !differs {
			continue
		}
		if m.err != nil {
			return "", fmt.Errorf("a Secret may have been edited: %w: %w", m.err, reconcilekit.ErrNotYet)
		}
		onPods = append(onPods, m.onPods)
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
	return digestOf(parts), nil
}
