package instanceset

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// UnmountAnnotationKey on a PVC template, or on each of its PVCs, lists the paths at which
// containers may stop finding that volume, with commas between them. Without it, an edit that
// removes or moves a mount is refused, since the instances would start without their data.
const UnmountAnnotationKey = "reconcilekit.io/may-unmount"

// mount is where a container finds a PVC template's volume, or a folder of it.
type mount struct {
	container, path, subPath string
	volume                   history.Volume
}

// mountsOf leaves out the init containers that end, since they hold no member's state.
func mountsOf(b *history.Blueprint) (mounts []mount) {
	volumes := make(map[string]history.Volume, len(b.Volumes))
	for _, v := range b.Volumes {
		volumes[v.Name] = v
	}
	for c := range podupdate.Containers(&b.Template.Spec) {
		add := func(volume, path, subPath string) {
			if v, ok := volumes[volume]; ok && podupdate.KeepsRunning(&b.Template.Spec, c) {
				mounts = append(mounts, mount{c.Name, cleanPath(path), cleanPath(subPath), v})
			}
		}
		for _, m := range c.VolumeMounts {
			add(m.Name, m.MountPath, m.SubPath+m.SubPathExpr)
		}
		for _, d := range c.VolumeDevices {
			add(d.Name, d.DevicePath, "")
		}
	}
	return mounts
}

func cleanPath(p string) string { return path.Clean("/" + strings.TrimSpace(p)) }

// lostMounts returns the mounts of ran that next lacks. Nothing says which container is the
// service, so each must keep its own, also under a new name. One that is removed loses nothing
// while another finds the volume where one did before.
func lostMounts(ran, next *history.Blueprint) []mount {
	before, after, containers := mountsOf(ran), sets.New(mountsOf(next)...), podupdate.Images(&next.Template.Spec)
	places, found := sets.New[mount](), sets.New[history.Volume]()
	for m := range after {
		m.container = ""
		places.Insert(m)
	}
	for _, m := range before {
		if m.container = ""; places.Has(m) {
			found.Insert(m.volume)
		}
	}
	renamed := newNames(ran, next, before, after)
	return slices.DeleteFunc(before, func(m mount) bool {
		m.container = cmp.Or(renamed[m.container], m.container)
		_, stays := containers[m.container]
		return after.Has(m) || !stays && found.Has(m.volume)
	})
}

// newNames takes each container that an edit adds for one with mounts that it removes, as long
// as there are any. Those that have the most mounts in common are paired first.
func newNames(ran, next *history.Blueprint, before []mount, after sets.Set[mount]) map[string]string {
	type pair struct{ from, to string }
	var pairs []pair
	had, has, common := podupdate.Images(&ran.Template.Spec), podupdate.Images(&next.Template.Spec), map[pair]int{}
	for c := range podupdate.Containers(&next.Template.Spec) {
		if _, old := had[c.Name]; old || !podupdate.KeepsRunning(&next.Template.Spec, c) {
			continue
		}
		for _, m := range before {
			if _, stays := has[m.container]; stays {
				continue
			}
			p := pair{m.container, c.Name}
			if _, listed := common[p]; !listed {
				pairs = append(pairs, p)
			}
			m.container = c.Name
			common[p] += count(after.Has(m))
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(common[b], common[a]) })
	names, taken := map[string]string{}, sets.New[string]()
	for _, p := range pairs {
		if names[p.from] == "" && !taken.Has(p.to) {
			names[p.from] = p.to
			taken.Insert(p.to)
		}
	}
	return names
}

// unmountedPVC looks for a PVC that a container of the instance would no longer find where it has it.
func (c volumeCheck) unmountedPVC(m *member, ran *history.Blueprint) note {
	var lost []mount
	switch {
	case m.failed != "", ran != nil && c.rollsBack(m) && c.history.Proof(ran.Hash) != history.Served:
		return note{} // it returns to what has worked
	case ran != nil:
		key := [2]string{ran.Hash, m.target}
		if _, known := c.lost[key]; !known {
			c.lost[key] = lostMounts(ran, m.rendered.Blueprint)
		}
		lost = c.lost[key]
	case m.pod != nil:
		ran = &history.Blueprint{Template: corev1.PodTemplateSpec{Spec: m.pod.Spec}, Volumes: c.scope.mountedVolumes(m)}
		lost = lostMounts(ran, m.rendered.Blueprint)
	default:
		return c.misplacedPVC(m)
	}
	for _, at := range lost {
		if pvc, _ := c.pvcOf(m, at.volume); pvc != nil && !c.mayUnmount(m, pvc, at) && !c.isReplaced(m, ran, at) {
			return at.refusal("the container "+at.container+" of "+m.name, pvc)
		}
	}
	return note{}
}

func (at mount) refusal(who string, pvc *corev1.PersistentVolumeClaim) note {
	return note{about: aboutUpdates, reason: ReasonClaimRenamed, stalls: true, recheck: recheckTaken, message: fmt.Sprintf(
		"spec.template: %s would start without its data from the PVC %s at %s. To do that on purpose, "+
			"give the PVC template %s, or each of its PVCs, the annotation %s=%s",
		who, pvc.Name, at.path, at.volume.Name, UnmountAnnotationKey, at.path)}
}

// mountedAtKey on a PVC lists the paths at which it was mounted when it was made or taken over.
const mountedAtKey = "reconcilekit.io/mounted-at"

func pathsOf(b *history.Blueprint, v history.Volume) []string {
	paths := sets.New[string]()
	for _, m := range mountsOf(b) {
		if m.volume == v {
			paths.Insert(m.path)
		}
	}
	return sets.List(paths)
}

// unnotedPaths returns the value of mountedAtKey for a PVC that lacks it, as one does that another
// controller or release made. A pod that is ready shows where the data is.
func (s *scope) unnotedPaths(m *member, pvc *corev1.PersistentVolumeClaim) string {
	if !m.Ready || pvc.Annotations[mountedAtKey] != "" || !m.mounts(pvc.Name) {
		return ""
	}
	v := s.volumeOf(pvc)
	if !hasMount(&m.pod.Spec, v.Name) {
		return ""
	}
	return strings.Join(pathsOf(&history.Blueprint{Template: corev1.PodTemplateSpec{Spec: m.pod.Spec}, Volumes: []history.Volume{v}}, v), "\n")
}

// hasMount keeps a settled pass from allocating for each PVC that no container uses.
func hasMount(pod *corev1.PodSpec, volume string) bool {
	for c := range podupdate.Containers(pod) {
		if slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) ||
			slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume }) {
			return true
		}
	}
	return false
}

// misplacedPVC is for an instance of which only PVCs are left, as when its owner is made anew.
func (c volumeCheck) misplacedPVC(m *member) note {
	for _, v := range m.rendered.Volumes {
		pvc, _ := c.pvcOf(m, v)
		if pvc == nil || terminating(pvc) || pvc.Annotations[mountedAtKey] == "" {
			continue
		}
		had, has := strings.Split(pvc.Annotations[mountedAtKey], "\n"), pathsOf(m.rendered.Blueprint, v)
		if !slices.ContainsFunc(had, func(path string) bool {
			return slices.Contains(has, path) || c.mayUnmount(m, pvc, mount{path: path, volume: v})
		}) {
			return mount{path: had[0], volume: v}.refusal(m.name, pvc)
		}
	}
	return note{}
}

func (c volumeCheck) mayUnmount(m *member, pvc *corev1.PersistentVolumeClaim, at mount) bool {
	paths := pvc.Annotations[UnmountAnnotationKey]
	if t := m.rendered.pvcTemplate(at.volume); t != nil {
		paths += "," + t.annotations[UnmountAnnotationKey]
	}
	return slices.ContainsFunc(strings.Split(paths, ","), func(p string) bool { return p != "" && cleanPath(p) == at.path })
}

// isReplaced reports whether a PVC that was made for the purpose takes a mount's place, as in a rename.
func (c volumeCheck) isReplaced(m *member, ran *history.Blueprint, at mount) bool {
	return m.rendered.pvcTemplate(at.volume) == nil && slices.ContainsFunc(mountsOf(m.rendered.Blueprint), func(next mount) bool {
		pvc, _ := c.pvcOf(m, next.volume)
		return next.container == at.container && next.path == at.path && !slices.Contains(ran.Volumes, next.volume) &&
			pvc != nil && !c.mayUnmount(m, pvc, next)
	})
}

// mountedVolumes returns the volumes that PVC templates gave an instance's pod.
func (s *scope) mountedVolumes(m *member) (volumes []history.Volume) {
	for _, v := range m.pod.Spec.Volumes {
		for _, pvc := range m.pvcs {
			if own := s.volumeOf(pvc); own.Name == v.Name && v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == pvc.Name {
				volumes = append(volumes, own)
			}
		}
	}
	return volumes
}
