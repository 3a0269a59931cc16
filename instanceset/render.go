package instanceset

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// pvcPrefixAnnotation on a PVC template stands for "<template>-<set>" in the
// names of its PVCs.
const pvcPrefixAnnotation = "apps.kubeblocks.io/pvc-name-prefix"

// pvcTemplate is what an instance's PVC should be, but for its identity.
type pvcTemplate struct {
	history.Volume
	labels, annotations map[string]string
	finalizers          []string
	spec                *corev1.PersistentVolumeClaimSpec
	applied             string
}

// rendering is what the spec asks of an instance.
type rendering struct {
	*history.Blueprint
	pvcs []pvcTemplate // in the order of Volumes
}

// pvcTemplate returns nil for a volume of another revision.
func (r *rendering) pvcTemplate(v history.Volume) *pvcTemplate {
	if i := slices.Index(r.Volumes, v); i >= 0 {
		return &r.pvcs[i]
	}
	return nil
}

// group is what the instances of one template share.
type group struct {
	name                       string
	merged                     *InstanceTemplateExt
	plain                      *rendering // before Options.Customize
	pvcLabels                  labels.Set
	hasPodLabels, hasPVCLabels labels.Selector
	// inputs stands for all that Customize is given and depends on. It is empty
	// without a CustomizeVersion.
	inputs string
}

// checkRenderedSize refuses a set whose pod would be rendered too often for its size.
func (s *scope) checkRenderedSize(a *allocation) error {
	copies, of, path := len(a.templates), "templates", specPath.Child("instances")
	if s.opts.Customize != nil {
		copies, of, path = a.count, "customized instances", specPath.Child("replicas")
	}
	if copies <= 1 {
		return nil
	}
	size := s.set.Spec.Template.Size()
	for i := range s.set.Spec.VolumeClaimTemplates {
		size += s.set.Spec.VolumeClaimTemplates[i].Size()
	}
	if int64(size)*int64(copies) > limits.RenderedBytes {
		return invalid(field.Invalid(path, copies, fmt.Sprintf("this many %s of a pod of %d bytes come to more than %d bytes", of, size, limits.RenderedBytes)))
	}
	return nil
}

func (s *scope) newGroup(t template) (*group, error) {
	g := &group{name: t.Name, merged: t.merge(&s.set.Spec)}
	podLabels, pvcLabels := s.keys.identity(s.set.Name, t.Name)
	g.pvcLabels = pvcLabels
	g.hasPodLabels, g.hasPVCLabels = labels.SelectorFromValidatedSet(podLabels), labels.SelectorFromValidatedSet(g.pvcLabels)
	// With a hook, only its result has to make a valid pod.
	if s.opts.Customize == nil {
		if errs := validateRendering(s.set, t.Name, &g.merged.PodTemplateSpec, g.merged.VolumeClaimTemplates); len(errs) > 0 {
			return nil, invalid(errs...)
		}
	}
	var err error
	if g.plain, err = s.render(&g.merged.PodTemplateSpec, g.merged.VolumeClaimTemplates); err != nil {
		return nil, err
	}
	if s.opts.Customize != nil && s.opts.CustomizeVersion != "" {
		g.inputs, err = history.HashOf(&struct {
			Version, Template, Revision string
			Claims                      []corev1.PersistentVolumeClaim
		}{s.opts.CustomizeVersion, t.Name, g.plain.Hash, g.merged.VolumeClaimTemplates})
	}
	return g, err
}

// targetOf returns the revision that an instance should be on, and its rendering.
// That is nil if an earlier pass found the instance as it should be, from the same
// inputs, and nothing about it calls for another look.
func (s *scope) targetOf(m *member, h *history.History) (string, *rendering, error) {
	switch {
	case s.opts.Customize == nil:
		return m.template.plain.Hash, m.template.plain, nil
	case m.template.inputs != "" && m.live() && !m.ended() && m.intact && !m.drifted && m.hasInputs() && h.Stored(m.current) != nil:
		return m.current, nil, nil
	}
	r, err := s.customize(m)
	if err != nil {
		return "", nil, err
	}
	return r.Hash, r, nil
}

// The inputs annotation also counts the PVCs, so that the loss of one shows.
func (m *member) inputsText(newPVCs int) string {
	return m.template.inputs + "/" + strconv.Itoa(len(m.pvcs)+newPVCs)
}

func (m *member) hasInputs() bool {
	hash, pvcs, _ := strings.Cut(m.inputs, "/")
	return hash == m.template.inputs && pvcs == strconv.Itoa(len(m.pvcs))
}

func (s *scope) customize(m *member) (*rendering, error) {
	g := m.template
	own := g.merged.clone()
	edited := Instance{Name: m.name, TemplateName: g.name, Ordinal: m.ordinal, Pod: own.PodTemplateSpec, Claims: own.VolumeClaimTemplates}
	if err := s.opts.Customize(&edited); err != nil {
		return nil, fmt.Errorf("customizing %s: %w", m.name, err)
	}
	if errs := validateRendering(s.set, g.name, &edited.Pod, edited.Claims); len(errs) > 0 {
		return nil, fmt.Errorf("after customizing %s: %w", m.name, invalid(errs...))
	}
	r, err := s.render(&edited.Pod, edited.Claims)
	if err != nil {
		return nil, err
	}
	r.Customized = r.Hash != g.plain.Hash
	return r, nil
}

// render shares memory with its arguments, and leaves them as they are.
func (s *scope) render(pod *corev1.PodTemplateSpec, pvcs []corev1.PersistentVolumeClaim) (r *rendering, err error) {
	r = &rendering{Blueprint: &history.Blueprint{Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: withoutStamps(pod.Annotations), Finalizers: pod.Finalizers},
		Spec:       pod.Spec,
	}}}
	r.Template.Spec.Hostname, r.Template.Spec.Subdomain = "", s.subdomain
	for i := range pvcs {
		t, err := s.renderPVC(&pvcs[i], pod.Labels)
		if err != nil {
			return nil, err
		}
		r.Volumes, r.pvcs = append(r.Volumes, t.Volume), append(r.pvcs, t)
	}
	r.Hash, err = history.HashOf(r.Blueprint)
	return r, err
}

func (s *scope) renderPVC(pvc *corev1.PersistentVolumeClaim, podLabels map[string]string) (pvcTemplate, error) {
	t := pvcTemplate{
		Volume:      history.Volume{Name: pvc.Name, Prefix: pvc.Annotations[pvcPrefixAnnotation]},
		labels:      map[string]string{},
		annotations: withoutStamps(pvc.Annotations),
		finalizers:  pvc.Finalizers,
		spec:        &pvc.Spec,
	}
	if s.keys.ManagedBy == ManagedByLabelKey {
		t.labels[appManagedByKey] = appManagedByValue
	}
	maps.Copy(t.labels, podLabels)
	maps.Copy(t.labels, pvc.Labels)
	t.labels[s.keys.Claim] = pvc.Name
	hash, err := history.HashOf(&metav1.ObjectMeta{Labels: t.labels, Annotations: t.annotations})
	t.applied = (&applied{Labels: child.KeysOf(t.labels), Annotations: child.KeysOf(t.annotations), Hash: hash}).text()
	return t, err
}
