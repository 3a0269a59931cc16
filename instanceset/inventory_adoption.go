package instanceset

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/adopt"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// arrival is what was found of a pod that another controller made.
type arrival struct {
	// runs is the target, or else the template that would give this pod.
	runs *history.Blueprint
	// differs holds the paths in which it is not the target.
	differs []string
}

// rivalPod returns a pod that a StatefulSet of the set's name controls, and that is to be
// adopted or was handed back. Nothing is taken from that, or added beside it, until it has let go of all.
func (s *scope) rivalPod(p *policy, pods []corev1.Pod) (rival *corev1.Pod) {
	for i := range pods {
		pod := &pods[i]
		if c := metav1.GetControllerOfNoCopy(pod); c != nil && c.Kind == statefulSetKind && c.Name == s.set.Name && !s.owner.Is(c) &&
			(p.adopt != nil || pod.Labels[s.keys.Set] == s.set.Name) && pod.Namespace == s.set.Namespace && (rival == nil || pod.Name < rival.Name) {
			rival = pod
		}
	}
	return rival
}

// takeOffered gives each wanted instance the pod that spec.adopt offers under its name,
// and returns those that are offered under a name which the spec does not want.
func (inv *inventory) takeOffered(foreign []*corev1.Pod) (surplus []*corev1.Pod) {
	if inv.ownership.adopt == nil {
		return nil
	}
	taken, stems := sets.New[*corev1.Pod](), inv.stems()
	for _, m := range inv.wanted {
		if taken.Insert(m.foreignPod); m.foreignPod != nil && m.pod == nil && inv.ownership.offered(m.foreignPod) {
			m.pod, m.foreignPod = m.foreignPod, nil
		}
	}
	for _, pod := range foreign {
		if stem, _, ok := splitExactName(pod.Name); ok && stems.Has(stem) && !taken.Has(pod) && inv.ownership.offered(pod) {
			surplus = append(surplus, pod)
		}
	}
	slices.SortFunc(surplus, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return surplus
}

// othersHaveRun reports whether spec.adopt is after a pod or a PVC that no instance has.
func (inv *inventory) othersHaveRun() bool {
	return inv.rival != nil || len(inv.surplus) > 0 || len(inv.untakenPVCs()) > 0
}

// findUntakenPVCs lists the PVCs that spec.adopt offers and no instance has, by the instance that they are named after.
func (inv *inventory) findUntakenPVCs() map[string][]*corev1.PersistentVolumeClaim {
	if inv.ownership.adopt == nil {
		return nil
	}
	taken, stems := sets.New[*corev1.PersistentVolumeClaim](), inv.stems()
	for _, m := range inv.members {
		taken.Insert(m.pvcs...)
	}
	untaken, all := map[string][]*corev1.PersistentVolumeClaim{}, inv.ownership.pvcsByName()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		prefix, _, ok := splitExactName(name)
		if !ok || taken.Has(all[name]) || terminating(all[name]) || !inv.ownership.offered(all[name]) {
			continue
		}
		for stem := range stems {
			if strings.HasSuffix(prefix, "-"+stem) {
				instance := name[len(prefix)-len(stem):]
				untaken[instance] = append(untaken[instance], all[name])
			}
		}
	}
	return untaken
}

// leavesDataBehind is the obstacle to the first pod of an instance that would not mount a PVC
// which its former pod had. Such a pod is not adopted either: see [inventory.placeArrival].
func (inv *inventory) leavesDataBehind(m *member, next *history.Blueprint) note {
	if m.current != "" {
		return note{}
	}
	for _, pvc := range inv.untakenPVCs()[m.name] {
		if !slices.Contains(slices.Collect(maps.Values(claimsOf(&next.Template.Spec))), pvc.Name) {
			return note{about: aboutReady, reason: ReasonNameTaken, recheck: recheckTaken, warn: true, message: fmt.Sprintf(
				"%s would start without the PVC %s, which matches spec.adopt. List it in spec.volumeClaimTemplates, or take its labels off", m.name, pvc.Name)}
		}
	}
	return note{}
}

// placeArrival finds the revision of a pod that has none of ours, by what it runs.
func (inv *inventory) placeArrival(m *member, sources func() map[string]*corev1.PodTemplateSpec) {
	if m.pod == nil || m.applied != nil || m.pod.Annotations[stampAnnotation] != "" || m.current == m.target || inv.history.Stored(m.current) != nil {
		return
	}
	want := m.rendered.Blueprint
	pod, volumes, stray := inv.withoutOwnVolumes(m, want)
	missing := slices.IndexFunc(want.Volumes, func(v history.Volume) bool { return !slices.Contains(volumes, v) })
	if missing >= 0 && stray != "" {
		m.refuse(fmt.Sprintf("mounts the PVC %s, and would lose it for an empty %s. Name spec.volumeClaimTemplates after the PVCs that exist",
			stray, inv.pvcName(m, want.Volumes[missing])))
		return
	}
	if strings.HasSuffix(stray, "-"+m.name) {
		m.refuse("mounts the PVC " + stray + ", and would lose it. List it in spec.volumeClaimTemplates")
		return
	}
	if inv.losesManager(m.pod) {
		m.refuse("is selected by " + appManagedByKey + ", which the set would overwrite, so that Services might lose it. Set Options.Keys.ManagedBy")
		return
	}
	source := sources()[m.pod.Labels[revisionLabelKey]]
	if source != nil {
		// The StatefulSet of a hand-back lists the labels that the set gives by itself.
		source = ptr.To(*source)
		source.Labels = maps.Clone(source.Labels)
		for key := range inv.scope.keys.ofSet(inv.scope.set.Name) {
			if _, listed := want.Template.Labels[key]; !listed {
				delete(source.Labels, key)
			}
		}
	}
	template, differs := adopt.AsRunning(&want.Template, pod, source, inv.scope.firstBootNames(m))
	if missing >= 0 {
		differs = append(differs, "spec.volumes["+want.Volumes[missing].Name+"]")
	}
	m.arrival = &arrival{want, differs}
	if len(differs) > 0 {
		runs := &history.Blueprint{Template: *template, Volumes: volumes, Customized: want.Customized || source == nil}
		runs.Hash, _ = history.HashOf(runs) // the pod and the target have both been encoded
		m.arrival.runs = runs
	}
	m.current, m.podRevision = m.arrival.runs.Hash, m.arrival.runs.Hash
}

// addArrival reports whether what an adopted pod runs is yet to be stored. Its past is unknown,
// so an outdated one counts as having worked unless it has plainly never started.
func (inv *inventory) addArrival(m *member) bool {
	if m.outdated() && (!podupdate.NeverReady(m.pod) || !m.failedToStart(inv.now)) {
		return inv.history.AddRecovered(m.arrival.runs)
	}
	return inv.history.AddFound(m.arrival.runs)
}

// refuse leaves the member's pod to whoever made it.
func (m *member) refuse(why string) {
	*m = member{index: m.index, name: m.name, ordinal: m.ordinal, template: m.template, templateName: m.templateName,
		pvcs: m.pvcs, target: m.target, rendered: m.rendered, foreignPod: m.pod, misfit: why}
}

// losesManager reports whether spec.adopt selects a pod by the label that the default keys overwrite.
func (inv *inventory) losesManager(pod *corev1.Pod) bool {
	selector := inv.ownership.adopt
	return selector != nil && inv.scope.keys.ManagedBy == ManagedByLabelKey && selector.Matches(labels.Set(pod.Labels)) &&
		!selector.Matches(labels.Merge(pod.Labels, labels.Set{appManagedByKey: appManagedByValue}))
}

func (s *scope) firstBootNames(m *member) (names []string) {
	for _, v := range s.firstBoot(m) {
		names = append(names, v.Name)
	}
	return names
}

// withoutOwnVolumes returns the pod without the volumes that PVC templates give it, those
// volumes, and any PVC that it mounts and want does not, by preference one that is named after it.
func (inv *inventory) withoutOwnVolumes(m *member, want *history.Blueprint) (pod *corev1.Pod, own []history.Volume, stray string) {
	pod = ptr.To(*m.pod)
	pod.Spec.Volumes = nil
	claims, listed := sets.New[string](), map[string]corev1.Volume{}
	for _, v := range want.Template.Spec.Volumes {
		if listed[v.Name] = v; v.PersistentVolumeClaim != nil {
			claims.Insert(v.PersistentVolumeClaim.ClaimName)
		}
	}
	mounted := map[string]string{}
	for _, v := range m.pod.Spec.Volumes {
		mounted[v.Name] = ptr.Deref(v.PersistentVolumeClaim, corev1.PersistentVolumeClaimVolumeSource{}).ClaimName
	}
	own = filter(want.Volumes, func(v history.Volume) bool { return mounted[v.Name] == inv.pvcName(m, v) })
	for _, v := range m.pod.Spec.Volumes {
		if slices.ContainsFunc(own, func(o history.Volume) bool { return o.Name == v.Name }) {
			// A PVC template takes the place of the pod template's volume of its name.
			if replaced, ok := listed[v.Name]; ok {
				pod.Spec.Volumes = append(pod.Spec.Volumes, replaced)
			}
			continue
		}
		if pod.Spec.Volumes = append(pod.Spec.Volumes, v); mounted[v.Name] != "" && !claims.Has(mounted[v.Name]) && !strings.HasSuffix(stray, "-"+m.name) {
			stray = mounted[v.Name]
		}
	}
	return pod, own, stray
}

// indexSources decodes a StatefulSet's templates on first use, by the label that their pods have.
func indexSources(lists ...[]appsv1.ControllerRevision) func() map[string]*corev1.PodTemplateSpec {
	return sync.OnceValue(func() map[string]*corev1.PodTemplateSpec {
		byName := map[string]*corev1.PodTemplateSpec{}
		for _, revision := range slices.Concat(lists...) {
			byName[revision.Name] = adopt.SourceOf(&revision)
		}
		return byName
	})
}

func (m *member) arriving() bool { return m.arrival != nil && m.live() }

// describeAdoption reports the pods that spec.adopt is after, and does not have yet.
func describeAdoption(inv *inventory) (n notes) {
	if inv.rival != nil {
		n.add(aboutReady, ReasonNameTaken, "nothing is adopted, added or updated while the StatefulSet %s controls %s: delete it with --cascade=orphan",
			inv.scope.set.Name, inv.rival.Name).recheck = recheckTaken
	}
	for _, pod := range inv.surplus[:min(len(inv.surplus), named)] {
		said := n.add(aboutReady, ReasonNotAdopted, "%s matches spec.adopt, but is not an instance that the spec wants, so none is updated or removed: raise spec.replicas, or delete the pod", pod.Name)
		said.warn, said.recheck = true, recheckTaken
	}
	if at := slices.IndexFunc(inv.wanted, (*member).arriving); at >= 0 {
		n.add(aboutReady, ReasonAdopt, "%s is %s", inv.wanted[at].name, pick(inv.scope.set.Spec.Paused, "adopted once spec.paused is unset", "being adopted")).progress = true
	}
	return n
}
