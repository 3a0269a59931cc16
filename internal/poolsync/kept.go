package poolsync

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/drift"
	"github.com/reconcilekit/reconcilekit/pool"
)

// kept is the revision of a pod template that a workload had when its pool adopted it. While it
// stands, that template is what we want, so it is also what a record keeps and a rollback restores.
type kept struct {
	// spec is the revision that the spec asked for then.
	spec string
	// differences counts where the two differ, other than in labels and in the choice of nodes.
	differences int
	// lacks is a hash of all that the spec's has and this one lacks, which shows an edit by hand.
	lacks string
}

func (k kept) String() string { return k.spec + "-" + strconv.Itoa(k.differences) + "-" + k.lacks }

// parseKept takes any other revision for the spec's own.
func parseKept(revision string) (k kept, is bool) {
	var rest string
	if k.spec, rest, is = strings.Cut(revision, "-"); is {
		rest, k.lacks, _ = strings.Cut(rest, "-")
		k.differences, _ = strconv.Atoi(rest) // malformed, it is compared anew
	}
	return k, is
}

// keepsPods reports whether m is being adopted by name, or still has the pod template of that time.
func (m *member) keepsPods() bool {
	_, is := parseKept(m.stamp.revision)
	return m.adopted && (is || !m.rendered())
}

// differsFromSpec reports whether the pool keeps pods that run something other than the spec asks for.
func (t *target) differsFromSpec() bool {
	k, _ := parseKept(t.revision)
	return k.differences > 0
}

// keep returns the revision on which the pods of m stay, unless they are to be updated to r. An edit to
// the spec updates them, except one that brings it closer to what runs.
func keep(p *Pool, m *member, r *rendering) (_ kept, stays bool) {
	if m == nil || !m.keepsPods() {
		return kept{}, false
	}
	want, have := r.kind.Parts(r.obj).Template, m.kind.Parts(m.obj).Template
	lacks := newDigest.text(string(digestsOf(podChanges(*want, *have))))
	next := kept{r.revision, len(differencesOf(want, have)), fmt.Sprintf("%08x", uint32(lacks))}
	last, _ := parseKept(m.stamp.revision)
	named := p.Adopt == m.obj.GetName()
	switch {
	case !m.rendered(), next.differences < last.differences:
		return next, named || next.differences == 0
	case next.spec == last.spec && next.lacks == last.lacks:
		return last, named || last.differences == 0
	}
	return kept{}, false
}

// differencesOf leaves out labels and the choice of nodes, where a plain workload can hardly match a pool's.
func differencesOf(want, have *corev1.PodTemplateSpec) []drift.Difference {
	anywhere := func(given *corev1.PodTemplateSpec) corev1.PodTemplateSpec {
		pod := *given
		pod.Labels, pod.Spec.NodeSelector, pod.Spec.Tolerations = nil, nil, nil
		if a := pod.Spec.Affinity; a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
		} else {
			pod.Spec.Affinity = nil
		}
		return pod
	}
	a, b := anywhere(want), anywhere(have)
	added := slices.DeleteFunc(drift.Added("spec.template.spec", &a.Spec, &b.Spec), func(d drift.Difference) bool { return !isNoDefault(d) })
	return append(podChanges(a, b), added...)
}

// withPodOf returns a copy of w that has the pod template of m. Of its labels and annotations it takes
// only those that the spec sets too, so that the rest count as others' and outlast an update. So does
// what has been added to its spec since it was adopted.
func (w wanted) withPodOf(m *member) *wanted {
	pod := m.kind.Parts(m.obj).Template.DeepCopy()
	pod.Labels, pod.Annotations = child.KeysOf(w.pod.Labels).Only(pod.Labels), child.KeysOf(w.pod.Annotations).Only(pod.Annotations)
	m.stamp.podSpec.dropOthers(&pod.Spec)
	w.pod = *pod
	return &w
}

// keptFinding says what the pods of a pool lack, if it keeps those that it adopted.
func (s *spec) keptFinding(t *target) finding {
	k, is := parseKept(t.revision)
	switch {
	case !is || t.current == nil:
		return finding{}
	case k.differences == 0:
		return finding{state: pool.RolledOut, reason: pool.ReasonAdopted, message: "its pods get the pool's labels and nodes with the next update"}
	}
	var where string
	if r, err := s.renderPool(t.Pool, k.spec); err == nil {
		where = mention(differencesOf(r.kind.Parts(r.obj).Template, r.kind.Parts(t.current.obj).Template))
	}
	return finding{state: pool.Held, reason: pool.ReasonAdoptedDiffers,
		message: fmt.Sprintf("%s keeps pods that differ from the spec%s: make the spec match, or remove %s to update them", t.current, where, t.adoptPath())}
}
