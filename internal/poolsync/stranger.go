package poolsync

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/pool"
)

// A stranger is a workload of no set that has the labels and an image of a pool's pods. A new set waits until
// someone has decided about it. One that has run before only warns: it must be able to replace what it loses.
type stranger struct {
	*member
	nodes []nodeValues
}

// mostStrangers keeps the cost linear in the pools. The rest are reported once these are dealt with.
const mostStrangers = 100

// strangersAmong picks them out of all that were seen.
func (s *spec) strangersAmong(all []member) (found []stranger) {
	for i := range all {
		if m := &all[i]; m.pool == "" && s.isStranger(m) {
			found = append(found, stranger{m, nodesOf(&m.kind.Parts(m.obj).Template.Spec)})
		}
	}
	slices.SortFunc(found, func(a, b stranger) int { return byName(a.member, b.member) })
	return found[:min(len(found), mostStrangers)]
}

func (s *spec) isStranger(m *member) bool {
	theirs, ours := m.kind.Parts(m.obj), s.Template.Parts.Template
	if _, named := s.adopterOf(m); named || theirs.Template == nil || m.terminating() || s.owner.Controls(m.obj) ||
		ptr.Deref(replicasOf(theirs), 1) == 0 || m.obj.GetAnnotations()[pool.CoexistAnnotation] == "true" {
		return false
	}
	return (selects(s.PodSelector, theirs.Template) || selects(*theirs.Selector, ours)) &&
		slices.ContainsFunc(theirs.Template.Spec.Containers, func(a corev1.Container) bool {
			return slices.ContainsFunc(ours.Spec.Containers, func(b corev1.Container) bool { return programOf(a.Image) == programOf(b.Image) })
		})
}

func selects(selector *metav1.LabelSelector, pod *corev1.PodTemplateSpec) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && !parsed.Empty() && parsed.Matches(labels.Set(pod.Labels))
}

// programOf returns an image's name without its registry, folders, tag or digest.
func programOf(image string) string {
	image, _, _ = strings.Cut(image, "@")
	image, _, _ = strings.Cut(image[strings.LastIndexByte(image, '/')+1:], ":")
	return image
}

// nodeValues are those of which a pod's node must have one for a label.
type nodeValues struct {
	key    string
	values []string
}

// nodesOf leaves out a choice among terms, so it may allow more nodes than pod does.
func nodesOf(pod *corev1.PodSpec) (all []nodeValues) {
	for key, value := range pod.NodeSelector {
		all = append(all, nodeValues{key, []string{value}})
	}
	if a := pod.Affinity; a != nil && a.NodeAffinity != nil {
		if required := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil && len(required.NodeSelectorTerms) == 1 {
			all = append(all, nodesIn(&required.NodeSelectorTerms[0])...)
		}
	}
	return all
}

func nodesIn(term *corev1.NodeSelectorTerm) (all []nodeValues) {
	for _, r := range ptr.Deref(term, corev1.NodeSelectorTerm{}).MatchExpressions {
		if r.Operator == corev1.NodeSelectorOpIn {
			all = append(all, nodeValues{r.Key, r.Values})
		}
	}
	return all
}

// doubledBy returns a stranger that may run on the nodes of p, or nil.
func (inv *inventory) doubledBy(p *Pool) *member {
	if len(inv.strangers) == 0 {
		return nil
	}
	ours := nodesIn(p.Term)
	if p.NodeLabel != "" {
		ours = append(ours, nodeValues{p.NodeLabel, []string{p.Name}})
	}
	excludesPool := func(a nodeValues) bool {
		return slices.ContainsFunc(ours, func(b nodeValues) bool {
			return a.key == b.key && !slices.ContainsFunc(a.values, func(value string) bool { return slices.Contains(b.values, value) })
		})
	}
	for _, other := range inv.strangers {
		if !slices.ContainsFunc(other.nodes, excludesPool) {
			return other.member
		}
	}
	return nil
}

// awaitsStranger returns what keeps a pool of a new set from its first workload.
func (inv *inventory) awaitsStranger(t *target) finding {
	if len(inv.templates) > 0 || t.serving() != nil || t.Adopt != "" {
		return finding{}
	}
	if m := inv.doubledBy(t.Pool); m != nil {
		return stalled(pool.ReasonStranger, doubling(m, t.Pool)).recheckedAfter(recheckStranger)
	}
	return finding{}
}

// doubled describes the first pool whose workload runs beside a stranger, or returns "".
func (s *spec) doubled(inv *inventory) string {
	for i := 0; len(inv.strangers) > 0 && i < len(s.pools); i++ {
		if own := inv.pools[i].serving(); own != nil && !own.adopted {
			if m := inv.doubledBy(&s.pools[i]); m != nil {
				return fmt.Sprintf("%s runs the same pods as pool %s: delete it, or annotate it with %s=true", m, s.pools[i].Name, pool.CoexistAnnotation)
			}
		}
	}
	return ""
}

func doubling(m *member, p *Pool) string {
	return fmt.Sprintf("its pods would double those of %s: name that in %s, or annotate it with %s=true to run both", m, p.adoptPath(), pool.CoexistAnnotation)
}
