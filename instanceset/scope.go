package instanceset

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
)

// scope is whose children a pass deals with, and how it knows them.
type scope struct {
	set       *InstanceSet // a shallow copy, with its namespace filled in
	opts      Options
	keys      Keys
	owner     child.Owner
	ownerText string
	// subdomain is as revisions hold it; see [validServiceName].
	subdomain string
}

func newScope(set *InstanceSet, opts Options) (*scope, error) {
	if set == nil {
		return nil, errNoSet()
	}
	owner, err := child.OwnerOf(set, opts.Owner, opts.Scheme)
	if err != nil {
		return nil, err
	}
	s := &scope{set: ptr.To(*set), opts: opts, keys: opts.Keys.withDefaults(), owner: owner}
	s.set.Namespace = owner.Namespace
	s.ownerText = child.OwnerText(owner.Ref)
	s.subdomain = cmp.Or(opts.ServiceName, names.Fit(set.Name+"-headless", validation.DNS1123LabelMaxLength))

	errs := append(s.keys.validate(), validateLabelName(field.NewPath("metadata", "name"), set.Name)...)
	errs = append(errs, opts.Membership.validate()...)
	if problems := validation.IsDNS1035Label(cmp.Or(opts.ServiceName, "unset")); len(problems) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("options", "ServiceName"), opts.ServiceName, problems[0]))
	}
	if len(errs) > 0 {
		return nil, invalid(errs...)
	}
	return s, nil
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
		OwnerReferences: []metav1.OwnerReference{*s.owner.Ref.DeepCopy()},
	}
}
