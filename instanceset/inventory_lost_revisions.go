package instanceset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/adopt"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// standsInKey is in the template of a stand-in, with the hash of the revision that was lost. A
// stand-in may lack what looked like a webhook's work, so its pods must never pass for up to date
// or be edited into that. An annotation whose key says hash sees to both.
const standsInKey = "reconcilekit.io/lost-revision-hash"

// recoverRevisions works out from the outdated pods what their deleted revisions held, and returns
// how many are to be stored. If the result has the hash that was lost, it is that revision. If not,
// it is a stand-in, which only serves to bring back the instances that lose their pods.
func (inv *inventory) recoverRevisions() (unstored int) {
	h := inv.history
	lost := filter(inv.wanted, func(m *member) bool {
		return m.pod != nil && m.outdated() && m.applied != nil && m.arrival == nil && h.Lost(m.current)
	})
	if len(lost) == 0 {
		return 0
	}
	inv.findStandIns()
	shareable := map[*group]string{}
	for _, m := range lost {
		// A pod that has never been ready is no better than the target.
		if m.standIn != "" || !h.Lost(m.current) || !m.Ready && podupdate.NeverReady(m.pod) {
			continue
		}
		b := inv.scope.recoverRevision(m)
		m.standIn = pick(b.Hash == m.current, "", b.Hash)
		if unstored += count(h.AddRecovered(b)); !b.Customized {
			shareable[m.template] = cmp.Or(shareable[m.template], b.Hash)
		}
	}
	// These were most likely on the lost revision's list.
	for _, m := range inv.wanted {
		if m.pod == nil && m.current == "" && len(m.pvcs) > 0 {
			m.current = shareable[m.template]
		}
	}
	return unstored
}

// recoverRevision returns the revision that an instance's pod is on, or a stand-in.
func (s *scope) recoverRevision(m *member) *history.Blueprint {
	b := s.asRunning(m)
	if b.Hash != m.current {
		b.Template.Annotations = overlay(b.Template.Annotations, map[string]string{standsInKey: m.current})
		b.Hash, _ = history.HashOf(b) // the pod and the target have both been encoded
		b.Customized = b.Customized || identifies(b, m)
	}
	return b
}

// identifies reports whether b has an instance's name or ordinal where its target has not, as
// from a webhook. No other instance must start on that.
func identifies(b *history.Blueprint, m *member) bool {
	have, _ := json.Marshal(b) // both have been encoded before
	want, _ := json.Marshal(m.rendered.Blueprint)
	return slices.ContainsFunc([]string{m.name, fmt.Sprintf(`"value":"%d"`, m.ordinal)}, func(text string) bool {
		return bytes.Count(have, []byte(text)) > bytes.Count(want, []byte(text))
	})
}

// findStandIns gives each instance the stand-in that an earlier pass has stored for its pod.
func (inv *inventory) findStandIns() {
	for _, r := range inv.history.OldestFirst() {
		b := inv.history.Load(r.Hash)
		if b == nil || b.Template.Annotations[standsInKey] == "" {
			continue
		}
		for _, entry := range r.AppendInstances(nil) {
			for _, m := range inv.wantedIn(entry) {
				if m.pod != nil && m.outdated() && m.current == b.Template.Annotations[standsInKey] && inv.history.Lost(m.current) {
					m.standIn = r.Hash
				}
			}
		}
	}
}

// asRunning returns the target, with what the instance's pod has otherwise.
func (s *scope) asRunning(m *member) *history.Blueprint {
	want := &history.Blueprint{Template: m.rendered.Template, Volumes: s.mountedVolumes(m)}
	pod := m.pod.DeepCopy()
	pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return slices.ContainsFunc(want.Volumes, func(own history.Volume) bool { return own.Name == v.Name })
	})
	for c := range podupdate.Containers(&pod.Spec) {
		c.Image = cmp.Or(m.applied.Images[c.Name], c.Image)
	}
	spec := &want.Template.Spec
	spec.InitContainers, spec.Containers = m.withOwn(spec.InitContainers, pod.Spec.InitContainers), m.withOwn(spec.Containers, pod.Spec.Containers)
	template, _ := adopt.AsRunning(&want.Template, pod, nil, s.firstBootNames(m))
	template.Labels = overlay(template.Labels, m.applied.Labels.Only(pod.Labels))
	template.Annotations = overlay(template.Annotations, m.applied.Annotations.Only(pod.Annotations))
	want.Template = *template
	want.Hash, _ = history.HashOf(want) // as above
	want.Customized = s.opts.Customize != nil
	return want
}

// withOwn adds the names of the containers that we gave the pod and no longer ask for. They would else pass for a webhook's.
func (m *member) withOwn(asked, running []corev1.Container) []corev1.Container {
	for _, c := range running {
		if _, ours := m.applied.Images[c.Name]; ours && !slices.ContainsFunc(asked, func(other corev1.Container) bool { return other.Name == c.Name }) {
			asked = append(slices.Clip(asked), corev1.Container{Name: c.Name})
		}
	}
	return asked
}
