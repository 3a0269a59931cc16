package instanceset

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// What a set stores in its children's annotations. Every later release must
// read these as they are.
const (
	// On pods and PVCs: the JSON of applied.
	appliedAnnotation = "reconcilekit.io/applied"
	// On pods: "<revision>/<checksum>", of the values of the applied keys.
	stampAnnotation = "reconcilekit.io/stamp"
	// On pods, with a CustomizeVersion: "<hash of the inputs>/<number of PVCs>".
	inputsAnnotation = "reconcilekit.io/inputs"

	// On a pod that was made in place of one that the server refused: that one's revision.
	refusedAnnotation = "reconcilekit.io/refused"

	// On pods and PVCs: "<kind>.<group>/<name>" of the owner, and its apiVersion. A
	// retained PVC and an orphaned pod have no reference to it.
	ownerVersionAnnotation = "reconcilekit.io/owner-version"
	ownerAnnotation        = child.OwnerAnnotation
	// On PVCs: the UID of the owner that had the PVC in service under
	// whenScaled: Delete. No other deletes it.
	disposableAnnotation = "reconcilekit.io/delete-when-scaled"
	// On pods and PVCs: "true" from before a Leave is due for their instance.
	leftAnnotation = "reconcilekit.io/left"
)

// withoutStamps drops our annotations from a template that was copied from a live child.
func withoutStamps(annotations map[string]string) map[string]string {
	annotations = maps.Clone(annotations)
	for key := range history.SpareKeys.All {
		delete(annotations, key)
	}
	for _, key := range []string{appliedAnnotation, stampAnnotation, podupdate.RestartsKey, inputsAnnotation, refusedAnnotation, ownerAnnotation, ownerVersionAnnotation, disposableAnnotation,
		leftAnnotation, mountedAtKey, otherConfigKey, podupdate.ResizingKey, RestartAnnotationKey, RebuildAnnotationKey} {
		delete(annotations, key)
	}
	return annotations
}

// applied records which parts of a child came from its template. All else was
// added by others, and is left alone.
type applied struct {
	Labels      child.Keys `json:"labels,omitempty"`
	Annotations child.Keys `json:"annotations,omitempty"`

	// Hash stands for the values that a PVC was given.
	Hash string `json:"hash,omitempty"`

	// Images holds, by container, what the server made of the image we sent. A
	// webhook may have rewritten it, so the template is no measure of drift.
	Images map[string]string `json:"images,omitempty"`
	// Unconfirmed lists the containers for which Images holds what we sent, and
	// Generation is the pod's after that write. They stay if the server took those
	// images as they were, since a later edit then shows in the generation.
	Unconfirmed []string `json:"unconfirmed,omitempty"`
	Generation  int64    `json:"generation,omitempty"`
}

func (a *applied) text() string {
	data, _ := json.Marshal(a) // strings and integers always encode
	return string(data)
}

// parseApplied returns nil for a missing or mangled annotation.
func parseApplied(text string) *applied {
	var a *applied
	if json.Unmarshal([]byte(text), &a) != nil {
		return nil
	}
	return a
}

// checksum covers the values of the applied keys. It returns scratch for reuse.
func (a *applied) checksum(scratch []byte, meta *metav1.ObjectMeta) (uint32, []byte) {
	scratch = appendValues(appendValues(scratch[:0], a.Labels, meta.Labels), a.Annotations, meta.Annotations)
	return crc32.ChecksumIEEE(scratch), scratch
}

func appendValues(buf []byte, keys child.Keys, from map[string]string) []byte {
	for key := range keys.All {
		if value, ok := from[key]; ok {
			buf = append(append(buf, '='), value...)
		}
		buf = append(buf, 0)
	}
	return buf
}

// stamp records a, and the revision, on a pod whose metadata is as it should be.
func (a *applied) stamp(pod *corev1.Pod, revision string) {
	sum, _ := a.checksum(nil, &pod.ObjectMeta)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, appliedAnnotation, a.text())
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, stampAnnotation, revision+"/"+strconv.FormatUint(uint64(sum), 16))
}

// confirmed returns a copy of a that accepts the pod's images as the server's
// answer, where that was still open. If the pod's generation shows a later edit,
// they are not that answer, and what we sent remains the measure. Where pods
// have no generation, an edit in that moment cannot be told from a webhook's.
func (a *applied) confirmed(pod *corev1.Pod) *applied {
	out := &applied{Labels: a.Labels, Annotations: a.Annotations, Images: maps.Clone(a.Images)}
	for c := range podupdate.Containers(&pod.Spec) {
		if _, ours := out.Images[c.Name]; ours && pod.Generation <= a.Generation && slices.Contains(a.Unconfirmed, c.Name) {
			out.Images[c.Name] = c.Image
		}
	}
	return out
}

// lacksAnswer reports whether the record must yet be replaced by its confirmed copy.
func (a *applied) lacksAnswer(pod *corev1.Pod) bool {
	if len(a.Unconfirmed) == 0 || pod.Generation == 0 {
		return len(a.Unconfirmed) > 0
	}
	for c := range podupdate.Containers(&pod.Spec) {
		if sent, ours := a.Images[c.Name]; ours && sent != c.Image && pod.Generation <= a.Generation && slices.Contains(a.Unconfirmed, c.Name) {
			return true
		}
	}
	return false
}

// confirm stamps a pod that is the server's answer to our write.
func confirm(answer *corev1.Pod) {
	if a := parseApplied(answer.Annotations[appliedAnnotation]); a != nil {
		revision, _, _ := strings.Cut(answer.Annotations[stampAnnotation], "/")
		if a.lacksAnswer(answer) {
			a = a.confirmed(answer)
		}
		a.stamp(answer, revision)
	}
}

// stamps is what a pod's annotations say, held against the pod.
type stamps struct {
	podRevision string
	applied     *applied // with the server's answer, and shared between pods; nil if the annotation is gone
	unconfirmed bool
	intact      bool   // the applied labels and annotations are as the server returned them
	drifted     bool   // an image is not
	inputs      string // the annotation
}

// unknownRevision is that of a pod that names none. It is outdated.
const unknownRevision = "unknown"

// stampReader decodes an annotation once, since most pods share it.
type stampReader struct {
	decoded map[string]*applied
	scratch []byte
}

func (r *stampReader) read(pod *corev1.Pod) stamps {
	revision, checksum, _ := strings.Cut(pod.Annotations[stampAnnotation], "/")
	if revision == "" {
		revision = cmp.Or(pod.Labels[revisionLabelKey], unknownRevision)
	}
	text := pod.Annotations[appliedAnnotation]
	a, known := r.decoded[text]
	if !known {
		a = parseApplied(text)
		r.decoded[text] = a
	}
	s := stamps{podRevision: revision, applied: a, inputs: pod.Annotations[inputsAnnotation]}
	if a == nil {
		return s
	}
	if s.unconfirmed = a.lacksAnswer(pod); s.unconfirmed {
		s.applied = a.confirmed(pod)
	}
	var have uint32
	have, r.scratch = a.checksum(r.scratch, &pod.ObjectMeta)
	want, err := strconv.ParseUint(checksum, 16, 32)
	s.intact = err == nil && uint32(want) == have
	for c := range podupdate.Containers(&pod.Spec) {
		if image, ours := s.applied.Images[c.Name]; ours && image != c.Image {
			s.drifted = true
		}
	}
	return s
}
