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
)

// ownManagedByKey is Keys.ManagedBy for pods whose app.kubernetes.io/managed-by has to stay.
const ownManagedByKey = "reconcilekit.io/managed-by"

// FromStatefulSet returns the spec and options with which a set of the StatefulSet's name
// takes over its pods and PVCs, and restarts none that is up to date. They share no memory
// with it. Whatever cannot carry over is an error, with the path of the StatefulSet's field.
//
//   - The selector becomes spec.adopt, and serviceName becomes [Options.ServiceName].
//   - A partition becomes a canary limit: the number of pods at or above it.
//   - PodUpdatePolicy is ReCreate, since a StatefulSet recreates a pod for new metadata. Clear
//     it to have that edited in place. PodUpgradePolicy is empty, so pods can be resized.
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
