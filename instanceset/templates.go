package instanceset

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// DefaultTemplateName names the template of the instances that no entry of
// spec.instances accounts for.
const DefaultTemplateName = ""

// InstanceSetExt is a set together with all of its templates.
type InstanceSetExt struct {
	// InstanceSet is the set itself, and not a copy.
	InstanceSet *InstanceSet

	// InstanceTemplates holds, by name, the inline and the compressed templates
	// and, if they leave replicas over, the default one.
	InstanceTemplates map[string]*InstanceTemplate
}

// BuildInstanceSetExt gathers the templates of a set, each with its Replicas
// filled in. The result shares memory with its, so treat it as read-only. The
// tree may be nil unless the set refers to compressed templates.
//
// It refuses only what leaves no list to build, such as a repeated name or a
// negative count. [ValidateInstanceTemplates] checks the rest.
func BuildInstanceSetExt(its *InstanceSet, tree *ObjectTree) (*InstanceSetExt, error) {
	list, err := listTemplates(its, tree)
	if err != nil {
		return nil, err
	}
	ext := &InstanceSetExt{InstanceSet: its, InstanceTemplates: make(map[string]*InstanceTemplate, len(list))}
	copies := make([]InstanceTemplate, len(list))
	for i, t := range list {
		copies[i] = *t.InstanceTemplate
		copies[i].Replicas = &list[i].replicas
		ext.InstanceTemplates[t.Name] = &copies[i]
	}
	return ext, nil
}

// template is an entry of a set's template list, which is sorted by name.
type template struct {
	*InstanceTemplate
	replicas int32
}

func newTemplate(t *InstanceTemplate) template { return template{t, ptr.Deref(t.Replicas, 1)} }

func sortTemplates(list []template) {
	slices.SortFunc(list, func(a, b template) int { return strings.Compare(a.Name, b.Name) })
}

func (s *InstanceSetSpec) replicas() int32 { return ptr.Deref(s.Replicas, 1) }

func listTemplates(set *InstanceSet, tree *ObjectTree) ([]template, error) {
	if set == nil {
		return nil, errNoSet()
	}
	total := set.Spec.replicas()
	if err := checkCount(int64(total)); err != "" {
		return nil, invalid(field.Invalid(specPath.Child("replicas"), total, err))
	}
	compressed, err := tree.templatesOf(set)
	if err != nil {
		return nil, err
	}
	list := make([]template, 0, len(set.Spec.Instances)+len(compressed)+1)
	for _, source := range [][]InstanceTemplate{set.Spec.Instances, compressed} {
		for i := range source {
			if source[i].Name == "" {
				return nil, invalid(field.Required(namedTemplatePath(set, "").Child("name"), ""))
			}
			list = append(list, newTemplate(&source[i]))
		}
	}
	sum, err := sumReplicas(set, list)
	if err != nil {
		return nil, err
	}
	if sum < total {
		list = append(list, template{&InstanceTemplate{Ordinals: set.Spec.Ordinals}, total - sum})
	}
	sortTemplates(list)
	for i := 1; i < len(list); i++ {
		if name := list[i].Name; name == list[i-1].Name {
			return nil, invalid(field.Duplicate(templatePath(set, name).Child("name"), name))
		}
	}
	return list, nil
}

// templates turns the map back into a list. A caller may have built or edited
// it, so nothing about it is taken on trust.
func (e *InstanceSetExt) templates() ([]template, error) {
	if e == nil || e.InstanceSet == nil {
		return nil, errNoSet()
	}
	list := make([]template, 0, len(e.InstanceTemplates))
	for name, t := range e.InstanceTemplates {
		if t == nil || t.Name != name {
			return nil, invalid(field.Required(field.NewPath("InstanceTemplates"), "each key must hold the template of that name"))
		}
		list = append(list, newTemplate(t))
	}
	sortTemplates(list)
	return list, nil
}

func sumReplicas(set *InstanceSet, list []template) (int32, error) {
	var sum int64
	for _, t := range list {
		sum += int64(t.replicas)
		problem := checkCount(int64(t.replicas))
		if problem == "" {
			problem = checkCount(sum)
		}
		if problem != "" {
			return 0, invalid(field.Invalid(templatePath(set, t.Name).Child("replicas"), t.replicas, problem))
		}
	}
	return int32(sum), nil
}

// checkCount says what is wrong with a number of instances, if anything.
func checkCount(n int64) string {
	switch {
	case n < 0:
		return "must not be negative"
	case n > limits.Instances:
		return fmt.Sprintf("a set may have at most %d instances", limits.Instances)
	}
	return ""
}

// templatePath is where a template's fields are written. It is looked up only
// for an error, so that a valid set pays nothing for paths.
func templatePath(set *InstanceSet, name string) *field.Path {
	if name == DefaultTemplateName {
		return specPath
	}
	return namedTemplatePath(set, name)
}

func namedTemplatePath(set *InstanceSet, name string) *field.Path {
	for i := len(set.Spec.Instances) - 1; i >= 0; i-- {
		if set.Spec.Instances[i].Name == name {
			return specPath.Child("instances").Index(i)
		}
	}
	return templateRefPath.Child(compressedKey).Key(name)
}
