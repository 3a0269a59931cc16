package instanceset

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
)

// scope is whose children a pass deals with, and how it knows them.
type scope struct {
	set         *InstanceSet // a shallow copy, with its namespace filled in
	opts        Options
	keys        Keys
	owner       reconcilekit.Object
	ref         metav1.OwnerReference
	ownerText   string
	serviceName string
}

func newScope(set *InstanceSet, opts Options) (*scope, error) {
	if set == nil {
		return nil, errNoSet()
	}
	s := &scope{opts: opts, keys: opts.Keys.withDefaults(), owner: set}
	if opts.Owner != nil {
		s.owner = opts.Owner
	}
	var err error
	if s.ref, err = child.OwnerRef(s.owner, opts.Scheme); err != nil {
		return nil, err
	}
	s.ownerText = ownerText(schema.FromAPIVersionAndKind(s.ref.APIVersion, s.ref.Kind).GroupKind(), s.ref.Name)
	s.serviceName = cmp.Or(opts.ServiceName, names.Fit(set.Name+"-headless", validation.DNS1123LabelMaxLength))
	copied := *set
	copied.Namespace = cmp.Or(set.Namespace, s.owner.GetNamespace())
	s.set = &copied
	if errs := s.validate(); len(errs) > 0 {
		return nil, invalid(errs...)
	}
	return s, nil
}

func (s *scope) validate() field.ErrorList {
	errs := s.keys.validate()
	errs = append(errs, validateLabelName(field.NewPath("metadata", "name"), s.set.Name)...)
	if s.opts.ServiceName != "" {
		errs = append(errs, validateLabelName(field.NewPath("options", "ServiceName"), s.opts.ServiceName)...)
	}
	if namespace := s.owner.GetNamespace(); namespace != "" && namespace != s.set.Namespace {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "namespace"), s.set.Namespace, "must be the owner's namespace, "+namespace))
	}
	return errs
}

// validateLabelName checks a name that must be a DNS label.
func validateLabelName(path *field.Path, name string) field.ErrorList {
	if problems := validation.IsDNS1123Label(name); len(problems) > 0 {
		return field.ErrorList{field.Invalid(path, name, problems[0])}
	}
	return nil
}

// childMeta is the metadata that every child starts from.
func (s *scope) childMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: name, Namespace: s.set.Namespace, Labels: s.keys.ofSet(s.set.Name),
		OwnerReferences: []metav1.OwnerReference{*s.ref.DeepCopy()},
	}
}

// controls reports whether a child is this set's. The label tells the sets of
// one owner apart; a child that has lost it is still ours to mend.
func (s *scope) controls(obj *metav1.ObjectMeta) bool {
	if !child.ControlledBy(s.ref.UID, obj) {
		return false
	}
	name, labelled := obj.Labels[s.keys.Set]
	return !labelled || name == s.set.Name
}

// inherits reports whether a child is labelled for this set and has no
// controller, as a retained claim is.
func (s *scope) inherits(obj *metav1.ObjectMeta) bool {
	return metav1.GetControllerOfNoCopy(obj) == nil && obj.Labels[s.keys.Set] == s.set.Name
}

// describeForeign says whose a child is, given that it is not this set's.
func (s *scope) describeForeign(obj *metav1.ObjectMeta) string {
	if name, ok := obj.Labels[s.keys.Set]; ok && name != s.set.Name {
		return "belongs to the set " + name
	}
	if controller := metav1.GetControllerOfNoCopy(obj); controller != nil && controller.UID != s.ref.UID {
		return "is controlled by " + controller.Kind + " " + controller.Name + " with uid " + string(controller.UID)
	}
	return "exists and was not made for this instance"
}
