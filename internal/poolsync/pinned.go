package poolsync

import (
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/drift"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A canary is pinned if its patch or tweaks keep from it what the waiting pools
// would get: a new image, or the whole of a change to the pod template. The change
// is measured from the last complete template, which is stored. So an edit to one
// pool's own patch pins no canary.

// markPinned sets [rollout.Status.Pinned] on the canaries that are.
func (s *spec) markPinned(inv *inventory, targets []target, seen *rollout.Observed) {
	var waiting []*target
	for i, status := range seen.Statuses {
		if status.Revision != status.WantRevision {
			waiting = append(waiting, &targets[i])
		}
	}
	if len(waiting) == 0 || inv.isComplete(s.templateName()) && inv.earlier() == nil {
		return
	}
	gained := sync.OnceValue(func() sets.Set[Image] { return s.imagesGained(inv, waiting) })
	reachesOthers := sync.OnceValue(func() bool {
		return slices.ContainsFunc(waiting, func(t *target) bool { return !s.rendersAsBefore(inv, t) })
	})
	for _, name := range s.canaries(seen.Groups) {
		t := &targets[s.index[name]]
		if t.Patch == nil && len(t.Tweaks) == 0 || t.differsFromSpec() {
			continue
		}
		// The workload will not do, since a webhook may have rewritten its images.
		r, err := s.renderPool(t.Pool, t.revision)
		if err != nil {
			continue // it counts as failed
		}
		pod := r.kind.Parts(r.obj).Template
		overridden := s.imagesGiven(t.Tweaks).Difference(imagesOf(pod))
		if earlier := inv.earlier(); earlier != nil {
			overridden = overridden.Difference(earlier.imagesGiven(earlier.tweaksOf(t.Pool)))
		}
		seen.Statuses[s.index[name]].Pinned = len(overridden) > 0 && len(overridden.Intersection(gained())) > 0 ||
			s.rendersAsBefore(inv, t) && s.overridesChange(inv.earlier(), pod) && reachesOthers()
	}
}

// canaries returns the pools of the mandatory groups, or of the group that stands in for them.
func (s *spec) canaries(groups []rollout.Group) (pools []string) {
	var mandatory []rollout.GroupKey
	if settings := s.Rollout.Progressive; settings != nil && s.Rollout.Type == rollout.Progressive {
		mandatory = settings.MandatoryDecisionGroups
	}
	if s.Rollout.Type == rollout.ProgressivePerGroup {
		if settings := s.Rollout.ProgressivePerGroup; settings != nil {
			mandatory = settings.MandatoryDecisionGroups
		}
		if len(mandatory) == 0 && len(s.Rollout.Groups) > 0 {
			return groups[0].Targets
		}
	}
	isMandatory := rollout.Matcher(mandatory...)
	for _, g := range groups {
		if isMandatory(g.Key) {
			pools = append(pools, g.Targets...)
		}
	}
	return pools
}

func imagesOf(pod *corev1.PodTemplateSpec) sets.Set[Image] {
	images := sets.New[Image]()
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		images.Insert(Image{c.Name, c.Image})
	}
	return images
}

// imagesGiven returns the images of the template and the tweaks, even those that are overridden.
func (s *spec) imagesGiven(tweaks []*Tweak) sets.Set[Image] {
	images := imagesOf(s.Template.Parts.Template)
	for _, tweak := range tweaks {
		images.Insert(tweak.Images...)
	}
	return images
}

// imagesGained returns the images that some of the pools would get and do not have.
func (s *spec) imagesGained(inv *inventory, pools []*target) sets.Set[Image] {
	gained := sets.New[Image]()
	for _, t := range pools {
		w := s.wantOf(inv, t)
		if w == nil {
			continue
		}
		images := imagesOf(&w.pod)
		if m := t.serving(); m != nil {
			images = images.Difference(imagesOf(m.kind.Parts(m.obj).Template))
		}
		gained.Insert(images.UnsortedList()...)
	}
	return gained
}

// rendersAsBefore reports whether the last complete template would give t, with
// its present patch or tweaks, the same pods as the present one.
func (s *spec) rendersAsBefore(inv *inventory, t *target) bool {
	earlier := inv.earlier()
	if earlier == nil {
		return false
	}
	r, err := earlier.renderPool(t.Pool, "")
	return err == nil && r.kind == s.Template.Kind && r.revision == t.revision
}

// overridesChange reports whether pod departs from the template in a field that has
// changed. If not, its patch tried the change out before the template had it.
func (s *spec) overridesChange(earlier *spec, pod *corev1.PodTemplateSpec) bool {
	present := s.Template.Parts.Template
	departures := func(other *corev1.PodTemplateSpec) []drift.Difference {
		return append(drift.Changed("pod", present, other), drift.Changed("pod", other, present)...)
	}
	changed, own := sets.New[string](), sets.New[string]()
	for _, d := range departures(earlier.Template.Parts.Template) {
		changed.Insert(d.Path)
	}
	for _, d := range departures(pod) {
		own.Insert(d.Path)
	}
	return anyWithin(changed, own) || anyWithin(own, changed)
}

// anyWithin reports whether one of paths is one of fields, or is inside one.
func anyWithin(paths, fields sets.Set[string]) bool {
	for path := range paths {
		for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
			if fields.Has(path[:end]) {
				return true
			}
		}
	}
	return false
}
