package instanceset

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/interval"
)

const maxTemplateName = 54

// ValidateInstanceTemplates returns an error, with the path of the field at
// fault, unless every instance of the set can be given a template and a name
// that is fit to be a hostname. A flat set that is only waiting for ordinals is
// valid. The tree may be nil unless the set refers to compressed templates.
//
// One set cannot see that the set db with a template a, and the set db-a, both
// want the name db-a-0. [Sync] reports such a clash when it meets it.
func ValidateInstanceTemplates(its *InstanceSet, tree *ObjectTree) error {
	_, err := allocateFromStatus(its, tree)
	return err
}

func allocateFromStatus(set *InstanceSet, tree *ObjectTree) (*allocation, error) {
	list, err := listTemplates(set, tree)
	if err != nil {
		return nil, err
	}
	return allocateValid(set, list, pastInStatus(set))
}

// allocateValid is allocate with every check of ValidateInstanceTemplates.
func allocateValid(set *InstanceSet, list []template, past ordinals.Past) (*allocation, error) {
	var sum int64
	for _, t := range list {
		sum += int64(t.replicas)
		if t.Name != DefaultTemplateName && (len(t.Name) > maxTemplateName || len(validation.IsDNS1123Subdomain(t.Name)) > 0) {
			return nil, invalid(field.Invalid(templatePath(set, t.Name).Child("name"), t.Name, fmt.Sprintf(
				"must be at most %d lower-case letters, digits, dashes and dots, and begin and end with a letter or digit", maxTemplateName)))
		}
	}
	if total := set.Spec.replicas(); sum > int64(total) {
		return nil, invalid(field.Invalid(specPath.Child("replicas"), total,
			fmt.Sprintf("must be at least %d, the sum of the templates' replicas", sum)))
	}
	a, err := allocate(set, list, past)
	if err != nil {
		return nil, err
	}
	return a, a.validateNames()
}

// validateNames checks the last name of each run, which is its longest.
func (a *allocation) validateNames() error {
	if a.set.Name == "" {
		return nil
	}
	// A dash follows the set's name, so that may end in one.
	setIsValid := len(validation.IsDNS1123Label(a.set.Name+"-0")) == 0
	for _, r := range a.runs {
		infix := a.infix(r.Template)
		if setIsValid && (infix == "" || !strings.Contains(infix, ".")) &&
			a.prefixLen(r.Template)+digits(r.Hi) <= validation.DNS1123LabelMaxLength {
			continue
		}
		path, value := field.NewPath("metadata", "name"), a.set.Name
		if setIsValid && infix != "" {
			path, value = templatePath(a.set, infix).Child("name"), infix
		}
		name := string(a.appendPrefix(nil, r.Template)) + strconv.Itoa(int(r.Hi))
		return invalid(field.Invalid(path, value, fmt.Sprintf(
			"gives the instance name %q, which cannot be a hostname: %s", name, validation.IsDNS1123Label(name)[0])))
	}
	return nil
}

// validateOrdinals is PodNameBuilder.Validate.
func validateOrdinals(set *InstanceSet, list []template) error {
	for _, t := range list {
		for i, r := range t.Ordinals.Ranges {
			if r.Start < 0 || r.Start > r.End {
				return invalid(field.Invalid(templatePath(set, t.Name).Child("ordinals", "ranges").Index(i), r,
					"start must be between 0 and end"))
			}
		}
		for i, n := range t.Ordinals.Discrete {
			if n < 0 {
				return invalid(field.Invalid(templatePath(set, t.Name).Child("ordinals", "discrete").Index(i), n,
					"must not be negative"))
			}
		}
	}
	if set.Spec.FlatInstanceOrdinal {
		return validateFlatOrdinals(set, list)
	}
	return nil
}

func validateFlatOrdinals(set *InstanceSet, list []template) error {
	for i, name := range set.Spec.OfflineInstances {
		if _, _, ok := splitName(name); !ok {
			return invalid(field.Invalid(specPath.Child("offlineInstances").Index(i), name, "must end in a dash and an ordinal"))
		}
	}
	offline := offlineOrdinals(set)[DefaultTemplateName]
	var runs []ordinals.Run
	for i, t := range list {
		if t.Ordinals.empty() {
			continue
		}
		own := t.Ordinals.set()
		if err := checkPool(set, t, own.Without(offline)); err != nil {
			return err
		}
		runs = ordinals.AppendRuns(runs, i, own)
	}
	if first, second, found := ordinals.Sort(runs); found {
		return invalid(field.Invalid(templatePath(set, list[second.Template].Name).Child("ordinals"), second.Lo,
			fmt.Sprintf("is also an ordinal of template %q", list[first.Template].Name)))
	}
	return nil
}

func checkPool(set *InstanceSet, t template, online interval.Set) error {
	if have := online.Len(); have < int64(t.replicas) {
		return invalid(field.Invalid(templatePath(set, t.Name).Child("ordinals"), field.OmitValueType{},
			fmt.Sprintf("%d replicas need as many ordinals that are not offline, and there are %d", t.replicas, have)))
	}
	return nil
}
