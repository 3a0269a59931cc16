package children

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A set that is given a new digest looks after the pods that read the new data under the old one. But the operator may
// stop between storing the data and telling the set. So the write that replaces data notes the digests of the pods
// that have read it without their set's knowing, and [Result.Digest] does not return to those.

// A dataMark is written together with the data of a ConfigMap. A Secret has none: it could be tried against guesses.
type dataMark struct {
	// Since is the Unix time of that write.
	Since int64 `json:"since"`
	// Version tells this data from other.
	Version string `json:"version"`
	// Read has "<hash of a digest>:<version>" for the pods with that digest that have read that version.
	Read []string `json:"read,omitempty"`
}

// markData returns the mark for a write that makes content of live. Putting back someone's edit leaves it as it is.
func (s *scope) markData(w *wanted, live *member, content map[string]any) *dataMark {
	last := live.stamp.Data
	if w.id.kind != kinds.ConfigMap {
		return nil
	}
	part := partOf(w.kind, content)
	next := &dataMark{Since: s.now.Unix(), Version: shortHash(part)}
	switch {
	case part == partOf(w.kind, live.content), last != nil && last.Version == next.Version:
		return last
	case last == nil:
		return next
	}
	next.Read = slices.Clone(last.Read)
	for _, digest := range live.misread {
		if entry := shortHash(digest) + ":" + last.Version; !slices.Contains(next.Read, entry) {
			next.Read = append(next.Read, entry)
		}
	}
	next.Read = next.Read[max(0, len(next.Read)-maxSpent):]
	return next
}

// noteWithdrawn leaves out the pods that have read the very data that is stored.
func (r *Result) noteWithdrawn(w *wanted, st state) {
	if w.id.kind != kinds.ConfigMap {
		return
	}
	text := textAt(st.data(), "metadata", "annotations", stampAnnotation)
	if !strings.Contains(text, `"read":`) { // which saves a settled pass the parsing
		return
	}
	mark := cmp.Or(stampOf(map[string]string{stampAnnotation: text}).Data, &dataMark{})
	for _, entry := range mark.Read {
		if digest, version, _ := strings.Cut(entry, ":"); version != mark.Version {
			if r.withdrawn == nil {
				r.withdrawn = map[id][]string{}
			}
			r.withdrawn[w.id] = append(r.withdrawn[w.id], digest)
		}
	}
}

// findReaders tells each source whose data d replaces the digests of those pods, and reports whether d has to be made again.
func (s *scope) findReaders(ctx context.Context, live reconcilekit.Reader, inv inventory, d decision) (found bool, err error) {
	byNamespace := map[string][]reader{}
	for _, w := range d.writes {
		if w == nil || w.stamp.Data == nil || !s.canReference(w.id.key.Namespace) {
			continue
		}
		m, namespace := inv[w.id], w.id.key.Namespace
		if m == nil || m.misread != nil || m.stamp.Data == nil || m.stamp.Data.Version == w.stamp.Data.Version {
			continue
		}
		if _, read := byNamespace[namespace]; !read {
			if byNamespace[namespace], err = s.untoldReaders(ctx, live, namespace); err != nil {
				return false, err
			}
		}
		m.misread = []string{}
		for _, r := range byNamespace[namespace] {
			if r.started.Unix() >= m.stamp.Data.Since && namesIt(r.spec, m.id) {
				m.misread, found = append(m.misread, r.digest), true
			}
		}
	}
	return found, nil
}

// A reader is a pod with a digest.
type reader struct {
	digest  string
	started time.Time
	spec    any
}

// untoldReaders leaves out the pods that their set would restart by itself.
func (s *scope) untoldReaders(ctx context.Context, live reconcilekit.Reader, namespace string) (readers []reader, _ error) {
	pods, err := s.podsIn(ctx, live, namespace)
	pods = slices.DeleteFunc(pods, func(pod *unstructured.Unstructured) bool {
		return pod.GetAnnotations()[DigestAnnotation] == "" || pod.GetAnnotations()[child.OtherConfigKey] != "" || pod.GetDeletionTimestamp() != nil
	})
	if err != nil || len(pods) == 0 {
		return nil, err
	}
	revisions, err := listAll(ctx, live, revisionKind, namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	for _, obj := range pods {
		var pod corev1.Pod
		if err := kinds.Decode(obj.Object, &pod); err != nil {
			return nil, err
		}
		if started := child.LastStart(&pod); s.owner.Controls(&pod) || !s.poolsLookAt(started, revisions) {
			readers = append(readers, reader{unnumbered(pod.Annotations[DigestAnnotation]), started, obj.Object["spec"]})
		}
	}
	return readers, nil
}

func (s *scope) podsIn(ctx context.Context, live reconcilekit.Reader, namespace string) ([]*unstructured.Unstructured, error) {
	pods, err := listAll(ctx, live, podKind, namespace)
	if apierrors.IsForbidden(err) {
		return s.podsOfPools(ctx, live, namespace)
	}
	return pods, err
}

// podsOfPools is for an operator that may not list pods. Each workload may have one that has just started.
func (s *scope) podsOfPools(ctx context.Context, live reconcilekit.Reader, namespace string) (pods []*unstructured.Unstructured, _ error) {
	for _, kind := range []schema.GroupVersionKind{deploymentKind, statefulSetKind} {
		all, err := listAll(ctx, live, kind, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		for _, obj := range all {
			if template := templateOf(idOf(obj), obj.Object); template != nil && s.owner.Controls(obj) {
				pod := editable(template)
				pod.SetCreationTimestamp(metav1.NewTime(s.now))
				pods = append(pods, pod)
			}
		}
	}
	return pods, nil
}

// poolsLookAt reports whether the owner has sets of pools, and each knows of a change that began before a pod started.
func (s *scope) poolsLookAt(started time.Time, revisions []*unstructured.Unstructured) bool {
	told := map[string]bool{}
	for _, r := range revisions {
		if set := r.GetLabels()[child.HistoryKey]; set != "" && s.owner.Controls(r) {
			since, has := child.ConfigChangeOf(r)
			told[set] = told[set] || has && started.After(since)
		}
	}
	return len(told) > 0 && !slices.Contains(slices.Collect(maps.Values(told)), false)
}
