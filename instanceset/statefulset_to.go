package instanceset

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// ToStatefulSet returns the StatefulSet that would run the set's instances under their
// names and on their PVCs, for [HandBack]. It shares no memory with the set. What no
// StatefulSet can do is an error with the field's path: named templates, a gap in the
// ordinals, a prefix for PVCs, or [Options.Customize].
//
// Its selector is spec.adopt if that matches the template, and otherwise the set's two
// labels. The template has those either way, so that Services and disruption budgets
// go on selecting new pods. It knows nothing of roles, [Options.Membership] or [Options.FirstBoot].
func ToStatefulSet(set *InstanceSet, opts Options) (*appsv1.StatefulSet, error) {
	s, err := newScope(set, opts)
	if err != nil {
		return nil, err
	}
	from := s.set.Spec.DeepCopy()
	p, err := newPolicy(from)
	if err != nil {
		return nil, err
	}
	if errs := s.fitsStatefulSet(); len(errs) > 0 {
		return nil, invalid(errs...)
	}
	start, err := firstOrdinal(s.set)
	if err != nil {
		return nil, err
	}
	to := appsv1.StatefulSetSpec{
		Replicas: ptr.To(from.replicas()), ServiceName: validServiceName(s.subdomain), Selector: from.Adopt,
		Template: from.Template, VolumeClaimTemplates: bareClaims(from.VolumeClaimTemplates), UpdateStrategy: statefulStrategy(p, from),
		MinReadySeconds: from.MinReadySeconds, PodManagementPolicy: from.PodManagementPolicy, RevisionHistoryLimit: from.RevisionHistoryLimit,
	}
	to.Template.Labels, to.Template.Annotations = labels.Merge(to.Template.Labels, s.keys.ofSet(set.Name)), withoutStamps(to.Template.Annotations)
	to.Template.Labels = child.KeyList([]string{s.keys.Instance, revisionLabelKey}).Strip(to.Template.Labels)
	if _, errs := podSelector(&to); errs != nil {
		to.Selector = &metav1.LabelSelector{MatchLabels: s.keys.ofSet(set.Name)}
	}
	if p.stop {
		*to.Replicas = 0
	}
	if start > 0 {
		to.Ordinals = &appsv1.StatefulSetOrdinals{Start: start}
	}
	if r := from.PersistentVolumeClaimRetentionPolicy; r != nil {
		to.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
			WhenDeleted: appsv1.PersistentVolumeClaimRetentionPolicyType(r.WhenDeleted), WhenScaled: appsv1.PersistentVolumeClaimRetentionPolicyType(r.WhenScaled)}
	}
	return &appsv1.StatefulSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: statefulSetKind},
		ObjectMeta: metav1.ObjectMeta{Name: set.Name, Namespace: s.set.Namespace}, Spec: to,
	}, nil
}

const statefulSetKind = "StatefulSet"

func (s *scope) fitsStatefulSet() (errs field.ErrorList) {
	const oneTemplate = "a StatefulSet has one template for all its pods"
	spec := &s.set.Spec
	if len(spec.Instances) > 0 {
		errs = append(errs, field.Forbidden(specPath.Child("instances"), oneTemplate))
	}
	if _, found, err := templateRef(s.set); found || err != nil {
		errs = append(errs, field.Forbidden(field.NewPath("metadata", "annotations").Key(TemplateRefAnnotationKey), oneTemplate))
	}
	if s.opts.Customize != nil {
		errs = append(errs, field.Forbidden(field.NewPath("options", "Customize"), oneTemplate))
	}
	return slices.Concat(errs, unprefixed(spec.VolumeClaimTemplates), validateRendering(s.set, DefaultTemplateName, &spec.Template, spec.VolumeClaimTemplates))
}

// firstOrdinal returns where the set's ordinals begin, if they have no gap.
func firstOrdinal(set *InstanceSet) (int32, error) {
	a, err := allocateFromStatus(set, nil)
	if err != nil {
		return 0, err
	}
	if len(a.runs) == 0 { // scaled to zero, it would still begin somewhere
		one := ptr.To(*set)
		if one.Spec.Replicas = nil; set.Spec.replicas() == 0 {
			return firstOrdinal(one)
		}
		return 0, nil
	}
	for i, r := range a.runs[1:] {
		if int64(r.Lo) != int64(a.runs[i].Hi)+1 {
			return 0, invalid(field.Forbidden(specPath.Child(pick(len(set.Spec.OfflineInstances) > 0, "offlineInstances", "ordinals")),
				"a StatefulSet cannot skip an ordinal"))
		}
	}
	return a.runs[0].Lo, nil
}

func statefulStrategy(p *policy, from *InstanceSetSpec) appsv1.StatefulSetUpdateStrategy {
	if p.onDelete {
		return appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	}
	rolling := &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr.To[int32](0)}
	if p.canary != unlimited {
		*rolling.Partition = from.replicas() - int32(p.canary)
	}
	// Where roles paced an update, maxUnavailable alone could cost the quorum.
	if p.maxUnavailable > 1 && p.members == ParallelUpdateStrategy {
		rolling.MaxUnavailable = from.InstanceUpdateStrategy.RollingUpdate.MaxUnavailable
	}
	return appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType, RollingUpdate: rolling}
}
