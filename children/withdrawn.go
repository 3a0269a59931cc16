package children

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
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

// A dataMark is written together with the data of a ConfigMap or a Secret. For the latter, see [dataNote].
type dataMark struct {
	// Since is the Unix time of that write.
	Since int64 `json:"since"`
	// Version tells this data from other.
	Version string `json:"version"`
	// Read has "<hash of a digest>:<version>" for the pods with that digest that have read that version.
	Read []string `json:"read,omitempty"`
}

// A dataNote is the rest of a Secret's mark. Beside the Secret's UID its hashes could be tried against guesses, so the owner
// has them. It is written first, and has two versions. The Secret's own mark says which is stored, as 0 or 1.
// Only a Secret that is named by a pod with a digest gets one: that digest is such a hash already.
type dataNote struct {
	Versions [2]string `json:"versions"`
	Read     []string  `json:"read,omitempty"`
}

func (n *dataNote) equal(other *dataNote) bool {
	return n == other || n != nil && other != nil && n.Versions == other.Versions && slices.Equal(n.Read, other.Read)
}

// whole returns the mark that w has stored as m, or nil if there is none.
func (m *dataMark) whole(w *wanted, n *dataNote) *dataMark {
	if m == nil || w.id.kind != kinds.Secret {
		return m
	}
	if n == nil || n.Versions[m.slot()] == "" {
		return nil
	}
	return &dataMark{m.Since, n.Versions[m.slot()], n.Read}
}

func (m *dataMark) slot() int {
	if m != nil && m.Version == "1" {
		return 1
	}
	return 0
}

// markData returns the mark for a write that makes content of live, and a Secret's note if that changes.
// Putting back someone's edit leaves both as they are.
func (s *scope) markData(w *wanted, live *member, content map[string]any) (*dataMark, *dataNote) {
	if !isSource(w.id.kind) {
		return nil, nil
	}
	stored, part := live.stamp.Data, partOf(w.kind, content)
	last, next := stored.whole(w, w.note.of(w, live).Data), &dataMark{Since: s.now.Unix(), Version: shortHash(part)}
	if part == partOf(w.kind, live.content) || last != nil && last.Version == next.Version {
		return stored, nil
	}
	noted := &dataNote{}
	if last != nil {
		noted.Versions[stored.slot()], next.Read = last.Version, slices.Clone(last.Read)
		for _, digest := range live.misread {
			if entry := shortHash(digest) + ":" + last.Version; !slices.Contains(next.Read, entry) {
				next.Read = append(next.Read, entry)
			}
		}
		next.Read = next.Read[max(0, len(next.Read)-maxSpent):]
	}
	if w.id.kind != kinds.Secret {
		return next, nil
	}
	other := 1 - stored.slot()
	if noted.Versions[other], noted.Read = next.Version, next.Read; w.note.Data == nil && !live.digested {
		noted = nil
	}
	return &dataMark{Since: next.Since, Version: strconv.Itoa(other)}, noted
}

// noteData gives all the notes of the Secrets that are written. Those share the room of maxNotes entries.
func (all notes) noteData(writes []write) {
	for _, next := range writes {
		if next.data != nil && next.wanted.key != "" {
			n, data := all[next.wanted.key], *next.data
			data.Read = data.Read[max(0, len(data.Read)-max(1, maxNotes/max(1, len(all)))):]
			n.Data = &data
			all[next.wanted.key] = n
		}
	}
}

// noteWithdrawn leaves out the pods that have read the very data that is stored.
func (r *Result) noteWithdrawn(w *wanted, st state, noted *dataNote) {
	if !isSource(w.id.kind) {
		return
	}
	text := textAt(st.data(), "metadata", "annotations", stampAnnotation)
	if !strings.Contains(text, `"read":`) && (noted == nil || len(noted.Read) == 0) { // which saves a settled pass the parsing
		return
	}
	mark := cmp.Or(stampOf(map[string]string{stampAnnotation: text}).Data.whole(w, noted), &dataMark{})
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
		if m == nil || m.misread != nil {
			continue
		}
		last := m.stamp.Data
		if last == nil && w.id.kind != kinds.Secret || last != nil && last.Version == w.stamp.Data.Version {
			continue
		}
		if _, read := byNamespace[namespace]; !read {
			if byNamespace[namespace], err = s.readersIn(ctx, live, namespace); err != nil {
				return false, err
			}
		}
		m.misread = []string{}
		for _, r := range byNamespace[namespace] {
			if !namesIt(r.spec, m.id) {
				continue
			}
			if m.digested, found = true, true; !r.told && last != nil && r.started.Unix() >= last.Since {
				m.misread = append(m.misread, r.digest)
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
	told    bool // its set would restart it by itself
}

func (s *scope) readersIn(ctx context.Context, live reconcilekit.Reader, namespace string) (readers []reader, _ error) {
	pods, err := s.podsIn(ctx, live, namespace)
	pods = slices.DeleteFunc(pods, func(pod *unstructured.Unstructured) bool {
		return pod.GetAnnotations()[DigestAnnotation] == "" || pod.GetDeletionTimestamp() != nil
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
		started := child.LastStart(&pod)
		told := pod.Annotations[child.OtherConfigKey] != "" || !s.owner.Controls(&pod) && s.poolsLookAt(started, revisions)
		readers = append(readers, reader{unnumbered(pod.Annotations[DigestAnnotation]), started, obj.Object["spec"], told})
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
