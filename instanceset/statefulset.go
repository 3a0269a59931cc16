package instanceset

import (
	"cmp"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// ownManagedByKey is Keys.ManagedBy for pods whose app.kubernetes.io/managed-by has to stay.
const ownManagedByKey = "reconcilekit.io/managed-by"

// FromStatefulSet returns the spec and options with which a set of the StatefulSet's name
// takes over its pods and PVCs, and restarts none that is up to date. They share no memory
// with it. Whatever cannot carry over is an error, with the path of the StatefulSet's field.
//
//   - The selector becomes spec.adopt, and serviceName becomes [Options.ServiceName].
//   - A partition becomes a canary limit: the number of pods at or above it.
//   - PodUpdatePolicy is ReCreate, since a StatefulSet recreates a pod for any change. Clear
//     it to have pods edited in place.
//   - If the template has an app.kubernetes.io/managed-by of its own, as Helm's charts do,
//     [Keys.ManagedBy] is reconcilekit.io/managed-by, which leaves that label alone.
//
// Adoption begins once the StatefulSet has been deleted with --cascade=orphan.
// [HandBack] is the way back.
func FromStatefulSet(sts *appsv1.StatefulSet) (InstanceSetSpec, Options, error) {
	if sts == nil {
		return InstanceSetSpec{}, Options{}, invalid(field.Required(specPath, "the StatefulSet is nil"))
	}
	from := sts.Spec.DeepCopy()
	set := &InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: sts.Name}, Spec: InstanceSetSpec{
		Replicas: from.Replicas, Template: from.Template, VolumeClaimTemplates: bareClaims(from.VolumeClaimTemplates),
		MinReadySeconds: from.MinReadySeconds, PodManagementPolicy: from.PodManagementPolicy, RevisionHistoryLimit: from.RevisionHistoryLimit,
		PodUpdatePolicy: ReCreatePodUpdatePolicyType,
	}}
	spec, opts := &set.Spec, Options{ServiceName: from.ServiceName}
	// A StatefulSet overwrites these in each pod.
	spec.Template.Spec.Hostname, spec.Template.Spec.Subdomain = "", ""
	for _, key := range []string{revisionLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel} {
		delete(spec.Template.Labels, key)
	}
	if manager, ok := spec.Template.Labels[appManagedByKey]; ok && manager != appManagedByValue {
		opts.Keys.ManagedBy = ownManagedByKey
	}
	if p := from.PersistentVolumeClaimRetentionPolicy; p != nil {
		spec.PersistentVolumeClaimRetentionPolicy = &PersistentVolumeClaimRetentionPolicy{
			WhenDeleted: PersistentVolumeClaimRetentionPolicyType(p.WhenDeleted), WhenScaled: PersistentVolumeClaimRetentionPolicyType(p.WhenScaled)}
	}
	var ordinalErrs, strategyErrs, selectorErrs field.ErrorList
	spec.Ordinals, ordinalErrs = ordinalsOf(from)
	spec.InstanceUpdateStrategy, strategyErrs = strategyOf(from)
	spec.Adopt, selectorErrs = adoptionSelector(from)
	errs := slices.Concat(validateLabelName(field.NewPath("metadata", "name"), sts.Name), validateServiceName(from.ServiceName),
		ordinalErrs, strategyErrs, selectorErrs, keepsIdentity(set, opts.Keys.withDefaults()),
		validateRendering(set, DefaultTemplateName, &spec.Template, spec.VolumeClaimTemplates))
	if len(errs) > 0 {
		return InstanceSetSpec{}, Options{}, invalid(errs...)
	}
	// What is left to go wrong has the same path in both kinds.
	_, err := newPolicy(spec)
	if err = cmp.Or(err, ValidateInstanceTemplates(set, nil)); err != nil {
		return InstanceSetSpec{}, Options{}, err
	}
	return *spec, opts, nil
}

// bareClaims clears the kind and status that the server writes into PVC templates.
func bareClaims(claims []corev1.PersistentVolumeClaim) []corev1.PersistentVolumeClaim {
	for i := range claims {
		claims[i].TypeMeta, claims[i].Status = metav1.TypeMeta{}, corev1.PersistentVolumeClaimStatus{}
	}
	return claims
}

func validateServiceName(name string) field.ErrorList {
	path := specPath.Child("serviceName")
	if name == "" {
		return field.ErrorList{field.Required(path, "an instance has a subdomain, which a running pod cannot be given")}
	}
	if problems := validation.IsDNS1035Label(name); len(problems) > 0 {
		return field.ErrorList{field.Invalid(path, name, problems[0])}
	}
	return nil
}

func ordinalsOf(from *appsv1.StatefulSetSpec) (Ordinals, field.ErrorList) {
	switch start := ptr.Deref(from.Ordinals, appsv1.StatefulSetOrdinals{}).Start; {
	case start == 0:
		return Ordinals{}, nil
	case start < 0 || int64(start)+int64(ptr.Deref(from.Replicas, 1))-1 > math.MaxInt32:
		return Ordinals{}, field.ErrorList{field.Invalid(specPath.Child("ordinals", "start"), start, "must keep every ordinal between 0 and 2147483647")}
	default:
		return Ordinals{Ranges: []Range{{Start: start, End: math.MaxInt32}}}, nil
	}
}

func strategyOf(from *appsv1.StatefulSetSpec) (*InstanceUpdateStrategy, field.ErrorList) {
	path, rolling := specPath.Child("updateStrategy"), ptr.Deref(from.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	if from.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return &InstanceUpdateStrategy{Type: OnDeleteStrategyType}, nil
	}
	c := checker{errs: oneOf(path.Child("type"), from.UpdateStrategy.Type, appsv1.RollingUpdateStatefulSetStrategyType, appsv1.OnDeleteStatefulSetStrategyType)}
	c.amount(path.Child("rollingUpdate", "maxUnavailable"), rolling.MaxUnavailable, false, 1)
	ours := RollingUpdate{MaxUnavailable: rolling.MaxUnavailable}
	if partition := ptr.Deref(rolling.Partition, 0); partition < 0 {
		c.errs = append(c.errs, field.Invalid(path.Child("rollingUpdate", "partition"), partition, "must not be negative"))
	} else if partition > 0 {
		ours.Replicas = ptr.To(intstr.FromInt32(max(partition, ptr.Deref(from.Replicas, 1)) - partition))
	}
	if ours == (RollingUpdate{}) {
		return nil, c.errs
	}
	return &InstanceUpdateStrategy{RollingUpdate: &ours}, c.errs
}

// adoptionSelector returns a selector of the StatefulSet's pods and PVCs. Those get only
// its matchLabels, and so may not meet its expressions.
func adoptionSelector(from *appsv1.StatefulSetSpec) (*metav1.LabelSelector, field.ErrorList) {
	selector, errs := podSelector(from)
	missed := func(pvc corev1.PersistentVolumeClaim) bool {
		return !selector.Matches(labels.Merge(pvc.Labels, from.Selector.MatchLabels))
	}
	switch {
	case errs != nil:
		return nil, errs
	case !slices.ContainsFunc(from.VolumeClaimTemplates, missed):
		return from.Selector, nil
	case len(from.Selector.MatchLabels) > 0:
		return &metav1.LabelSelector{MatchLabels: from.Selector.MatchLabels}, nil
	}
	return nil, field.ErrorList{field.Required(specPath.Child("selector", "matchLabels"),
		"the PVCs have no label to adopt them by: give them one that the pods have, and convert with that as the selector")}
}

func podSelector(of *appsv1.StatefulSetSpec) (labels.Selector, field.ErrorList) {
	path := specPath.Child("selector")
	switch selector, err := metav1.LabelSelectorAsSelector(of.Selector); {
	case err != nil:
		return nil, field.ErrorList{field.Invalid(path, field.OmitValueType{}, "must be a valid label selector")}
	case of.Selector == nil || selector.Empty():
		return nil, field.ErrorList{field.Required(path, "must select by some label")}
	case !selector.Matches(labels.Set(of.Template.Labels)):
		return nil, field.ErrorList{field.Invalid(path, selector.String(), "must match spec.template.metadata.labels")}
	default:
		return selector, nil
	}
}

// keepsIdentity refuses what a StatefulSet passes on as it is, and a set reads or overwrites.
func keepsIdentity(set *InstanceSet, keys Keys) (errs field.ErrorList) {
	ours, _ := keys.identity(set.Name, DefaultTemplateName)
	for key, value := range set.Spec.Template.Labels {
		if want, ok := ours[key]; ok && value != want || key == keys.Instance {
			errs = append(errs, field.Forbidden(specPath.Child("template", "metadata", "labels").Key(key), "a set gives this label a value of its own"))
		}
	}
	return append(inOrder(errs), unprefixed(set.Spec.VolumeClaimTemplates)...)
}

func unprefixed(claims []corev1.PersistentVolumeClaim) (errs field.ErrorList) {
	for i := range claims {
		if claims[i].Annotations[pvcPrefixAnnotation] != "" {
			errs = append(errs, field.Forbidden(specPath.Child("volumeClaimTemplates").Index(i).Child("metadata", "annotations").Key(pvcPrefixAnnotation),
				"a set and a StatefulSet would give the PVCs different names"))
		}
	}
	return errs
}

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
