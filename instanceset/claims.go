package instanceset

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

func (r *rendering) claimTemplate(v claimVolume) *claimTemplate {
	if i := slices.Index(r.Claims, v); i >= 0 {
		return &r.claims[i]
	}
	return nil
}

// claimOf returns the instance's own claim for a volume, if it exists.
func (p *planner) claimOf(in *instance, v claimVolume) *corev1.PersistentVolumeClaim {
	for _, claim := range in.claims {
		if v.names(claim.Name, p.set.Name, in.name) {
			return claim
		}
	}
	// The set's label is enough to hand it a claim, such as one restored from a
	// snapshot. The name says whose it is.
	claim := p.claimNamed(v.claimName(p.set.Name, in.name))
	if claim == nil || !p.ownsClaim(claim) || claim.Labels[p.keys.Instance] != "" {
		return nil
	}
	in.claims = append(in.claims, claim)
	return claim
}

// claimNamed returns the claim of that name, whoever it belongs to.
func (p *planner) claimNamed(name string) *corev1.PersistentVolumeClaim {
	if p.claimsByName == nil {
		p.claimsByName = make(map[string]*corev1.PersistentVolumeClaim, len(p.seen.Claims))
		for i := range p.seen.Claims {
			if claim := &p.seen.Claims[i]; claim.Namespace == p.set.Namespace {
				p.claimsByName[claim.Name] = claim
			}
		}
	}
	return p.claimsByName[name]
}

// provideClaims decides to create the claims that a pod on b lacks, and reserves
// that many creates and extra more. It reports whether the pod can have them all.
func (p *planner) provideClaims(in *instance, b *blueprint, extra int) bool {
	var missing []*claimTemplate
	for _, v := range b.Claims {
		if p.claimOf(in, v) != nil {
			continue
		}
		if taken := p.claimNamed(v.claimName(p.set.Name, in.name)); taken != nil {
			p.block(in, "claim", &taken.ObjectMeta)
			return false
		}
		missing = append(missing, in.rendered.claimTemplate(v))
	}
	if !p.reserve(len(missing) + extra) {
		return false
	}
	in.newClaims = missing
	return true
}

// claimWork is what a pass does about one instance's claims.
type claimWork struct {
	steps   []int // what its pod's step must come after
	settled bool  // they are as their templates ask
}

func (p *planner) writeClaims(in *instance) (claimWork, error) {
	work := claimWork{settled: true}
	if in.action == noAction && in.live() && in.rendered != nil {
		work.settled = p.replaceLostClaims(in)
	}
	for _, t := range in.newClaims {
		step := reconcilekit.Step{Verb: reconcilekit.Create, Object: p.newClaim(in, t), Disruptive: true}
		work.steps = append(work.steps, p.add(step, ReasonCreate, fmt.Sprintf("%s needs it for the volume %s", in.name, t.Name)))
	}
	for _, claim := range in.claims {
		if claim.DeletionTimestamp != nil || p.discard(in, claim) {
			continue
		}
		t := p.templateOfClaim(in, claim)
		step, err := p.mendClaim(in, claim, t)
		if err != nil {
			return work, err
		}
		if step.Object != nil {
			work.steps = append(work.steps, p.result.Add(step))
		}
		sized, err := p.resize(claim, t, step.Object != nil)
		if err != nil {
			return work, err
		}
		work.settled = work.settled && sized && (t == nil || claim.Annotations[appliedAnnotation] == t.applied)
	}
	return work, nil
}

// replaceLostClaims decides to create the claims that an existing pod mounts and
// that are gone, without which it would be pending for ever. It reports whether
// none is missing.
func (p *planner) replaceLostClaims(in *instance) (complete bool) {
	complete = true
	for i := range in.rendered.claims {
		t := &in.rendered.claims[i]
		if p.claimOf(in, t.claimVolume) != nil {
			continue
		}
		complete = false
		name := t.claimName(p.set.Name, in.name)
		mounted := slices.ContainsFunc(in.pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == name
		})
		if mounted && p.claimNamed(name) == nil && p.reserve(1) {
			in.newClaims = append(in.newClaims, t)
		}
	}
	return complete
}

// serves reports whether the set has a claim in service. An instance without a
// pod does not take it from another owner before it creates one.
func (p *planner) serves(in *instance, claim *corev1.PersistentVolumeClaim) bool {
	switch {
	case p.offline.Has(in.name):
		return false
	case in.pod != nil || in.action == createPod:
		return true
	}
	return in.template != nil && !in.blocked && claim.Annotations[ownerAnnotation] == p.ownerText
}

// templateOfClaim returns nil if the claim's template was removed or is not at hand.
func (p *planner) templateOfClaim(in *instance, claim *corev1.PersistentVolumeClaim) *claimTemplate {
	if in.rendered == nil || !p.serves(in, claim) {
		return nil
	}
	for i := range in.rendered.claims {
		if t := &in.rendered.claims[i]; t.names(claim.Name, p.set.Name, in.name) {
			return t
		}
	}
	return nil
}

func (p *planner) newClaim(in *instance, t *claimTemplate) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: t.claimName(p.set.Name, in.name), Namespace: p.set.Namespace, Finalizers: slices.Clone(t.finalizers)},
		Spec:       *t.spec.DeepCopy(),
	}
	p.dressClaim(claim, in, t)
	p.setRetention(claim, retention{owned: p.policy.deleteWhenDeleted, disposable: p.policy.deleteWhenScaled})
	return claim
}

func (p *planner) dressClaim(claim *corev1.PersistentVolumeClaim, in *instance, t *claimTemplate) {
	if t != nil && claim.Annotations[appliedAnnotation] != t.applied {
		parseApplied(claim.Annotations[appliedAnnotation]).dropKeys(&claim.ObjectMeta)
		claim.Labels = overlay(claim.Labels, t.labels)
		claim.Annotations = overlay(claim.Annotations, t.annotations)
		setOrDelete(&claim.ObjectMeta, appliedAnnotation, t.applied)
	}
	if p.keys.Template == TemplateNameLabelKey {
		delete(claim.Labels, instanceTemplateLabelKey)
	}
	claim.Labels = withLabels(withLabels(claim.Labels, in.template.claimLabels...), label{p.keys.Instance, in.name})
	setOrDelete(&claim.ObjectMeta, ownerAnnotation, p.ownerText)
}

func (p *planner) claimDressed(claim *corev1.PersistentVolumeClaim, in *instance, t *claimTemplate) bool {
	template, _ := p.keys.templateOf(claim.Labels)
	return (t == nil || claim.Annotations[appliedAnnotation] == t.applied) && claim.Annotations[ownerAnnotation] == p.ownerText &&
		template == in.template.name && claim.Labels[p.keys.Instance] == in.name && hasLabels(claim.Labels, in.template.claimLabels)
}

// mendClaim returns the step that brings a claim's metadata in line, or a zero
// step. The template's labels and annotations are applied once for each change,
// since storage controllers edit them too.
func (p *planner) mendClaim(in *instance, seen *corev1.PersistentVolumeClaim, t *claimTemplate) (reconcilekit.Step, error) {
	serves := p.serves(in, seen)
	have := p.retentionOf(seen)
	want := p.wantedRetention(in, have, serves)
	dress := serves && in.template != nil && !p.claimDressed(seen, in, t)
	if !dress && have == want {
		return reconcilekit.Step{}, nil
	}
	claim := seen.DeepCopy()
	if dress {
		p.dressClaim(claim, in, t)
	}
	return p.retentionStep(seen, claim, want)
}
