package instanceset

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// claimPrefixAnnotation on a claim template stands for "<template>-<set>" in the
// names of its claims.
const claimPrefixAnnotation = "apps.kubeblocks.io/pvc-name-prefix"

// blueprint is a revision: all of a pod but its identity. Its canonical JSON is
// stored in a ControllerRevision, and the hash of that on pods, so neither its
// fields nor what goes into them may ever change.
type blueprint struct {
	Template corev1.PodTemplateSpec `json:"template"`
	Claims   []claimVolume          `json:"claims"`

	hash string
	// customized says that Options.Customize made it, for one instance.
	customized bool
}

// claimVolume is as much of a claim template as shows in the pod.
type claimVolume struct {
	Name   string `json:"name"`
	Prefix string `json:"prefix"`
}

// nameParts returns the name of an instance's claim, which is head-tail.
func (v claimVolume) nameParts(set, instance string) (head, tail string) {
	if v.Prefix == "" {
		return v.Name, instance
	}
	return v.Prefix, instance[len(set)+1:]
}

func (v claimVolume) claimName(set, instance string) string {
	head, tail := v.nameParts(set, instance)
	return head + "-" + tail
}

// names is claimName(set, instance) == claim, without building the name.
func (v claimVolume) names(claim, set, instance string) bool {
	head, tail := v.nameParts(set, instance)
	return len(claim) == len(head)+1+len(tail) && claim[len(head)] == '-' && strings.HasPrefix(claim, head) && strings.HasSuffix(claim, tail)
}

// claimTemplate is what an instance's claim should be, but for its identity.
type claimTemplate struct {
	claimVolume
	labels, annotations map[string]string
	finalizers          []string
	spec                *corev1.PersistentVolumeClaimSpec
	applied             string
}

// rendering is what the spec asks of an instance.
type rendering struct {
	*blueprint
	claims []claimTemplate // in the order of blueprint.Claims
}

// group is what the instances of one template share.
type group struct {
	name                   string
	merged                 *InstanceTemplateExt
	plain                  *rendering // before Options.Customize
	podLabels, claimLabels []label
	// inputs stands for all that Customize is given and depends on. It is empty
	// without a CustomizeVersion.
	inputs string

	progress
}

func (p *planner) newGroup(t template) (*group, error) {
	g := &group{name: t.Name, merged: t.merge(&p.set.Spec)}
	g.podLabels, g.claimLabels = p.keys.identity(p.set.Name, t.Name)
	// With a hook, only its result has to make a valid pod.
	if p.opts.Customize == nil {
		if errs := validateRendering(p.set, t.Name, &g.merged.PodTemplateSpec, g.merged.VolumeClaimTemplates); len(errs) > 0 {
			return nil, invalid(errs...)
		}
	}
	var err error
	if g.plain, err = p.render(&g.merged.PodTemplateSpec, g.merged.VolumeClaimTemplates); err != nil {
		return nil, err
	}
	if p.opts.Customize != nil && p.opts.CustomizeVersion != "" {
		g.inputs, err = hashOf(&struct {
			Version, Template, Revision string
			Claims                      []corev1.PersistentVolumeClaim
		}{p.opts.CustomizeVersion, t.Name, g.plain.hash, g.merged.VolumeClaimTemplates})
	}
	return g, err
}

func hashOf[T any](v *T) (string, error) {
	data, err := revision.Canonical(v)
	return revision.Hash(data), err
}

// findTarget works out the revision that an instance should be on.
func (p *planner) findTarget(in *instance) (err error) {
	switch {
	case p.opts.Customize == nil:
		in.rendered = in.template.plain
	case p.vouchedFor(in):
		in.target = in.current
		return nil
	default:
		if in.rendered, err = p.customize(in); err != nil {
			return err
		}
	}
	in.target = in.rendered.hash
	return nil
}

// vouchedFor reports whether an earlier pass found the instance as it should be,
// from the same inputs, and nothing about it calls for its rendering.
func (p *planner) vouchedFor(in *instance) bool {
	return in.template.inputs != "" && in.live() && !in.ended() && in.applied != nil && in.intact && !in.drifted &&
		in.hasInputs() && p.history.stored(in.current) != nil
}

// The inputs annotation also counts the claims, so that the loss of one shows.
func (in *instance) inputsText() string {
	return in.template.inputs + "/" + strconv.Itoa(len(in.claims))
}

func (in *instance) hasInputs() bool {
	hash, claims, _ := strings.Cut(in.inputs, "/")
	return hash == in.template.inputs && claims == strconv.Itoa(len(in.claims))
}

func (p *planner) customize(in *instance) (*rendering, error) {
	g := in.template
	edited := Instance{Name: in.name, TemplateName: g.name, Ordinal: in.ordinal, Pod: *g.merged.DeepCopy()}
	for i := range g.merged.VolumeClaimTemplates {
		edited.Claims = append(edited.Claims, *g.merged.VolumeClaimTemplates[i].DeepCopy())
	}
	if err := p.opts.Customize(&edited); err != nil {
		return nil, fmt.Errorf("customizing %s: %w", in.name, err)
	}
	if errs := validateRendering(p.set, g.name, &edited.Pod, edited.Claims); len(errs) > 0 {
		return nil, fmt.Errorf("after customizing %s: %w", in.name, invalid(errs...))
	}
	r, err := p.render(&edited.Pod, edited.Claims)
	if err != nil {
		return nil, err
	}
	r.customized = r.hash != g.plain.hash
	return r, nil
}

// render shares memory with its arguments, and leaves them as they are.
func (p *planner) render(pod *corev1.PodTemplateSpec, claims []corev1.PersistentVolumeClaim) (r *rendering, err error) {
	r = &rendering{blueprint: &blueprint{Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: withoutStamps(pod.Annotations), Finalizers: pod.Finalizers},
		Spec:       pod.Spec,
	}}}
	r.Template.Spec.Hostname, r.Template.Spec.Subdomain = "", p.serviceName
	for i := range claims {
		t, err := p.renderClaim(&claims[i], pod.Labels)
		if err != nil {
			return nil, err
		}
		r.Claims, r.claims = append(r.Claims, t.claimVolume), append(r.claims, t)
	}
	r.hash, err = hashOf(r.blueprint)
	return r, err
}

func (p *planner) renderClaim(claim *corev1.PersistentVolumeClaim, podLabels map[string]string) (claimTemplate, error) {
	t := claimTemplate{
		claimVolume: claimVolume{Name: claim.Name, Prefix: claim.Annotations[claimPrefixAnnotation]},
		labels:      map[string]string{},
		annotations: withoutStamps(claim.Annotations),
		finalizers:  claim.Finalizers,
		spec:        &claim.Spec,
	}
	if p.keys.ManagedBy == ManagedByLabelKey {
		t.labels[appManagedByKey] = appManagedByValue
	}
	maps.Copy(t.labels, podLabels)
	maps.Copy(t.labels, claim.Labels)
	t.labels[p.keys.Claim] = claim.Name
	hash, err := hashOf(&metav1.ObjectMeta{Labels: t.labels, Annotations: t.annotations})
	t.applied = (&applied{Labels: sortedKeys(t.labels), Annotations: sortedKeys(t.annotations), Hash: hash}).text()
	return t, err
}
