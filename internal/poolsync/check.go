package poolsync

import (
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/pool"
)

var selectorPath = field.NewPath("spec", "selector")

const labelValueRule = "must be a label value: at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"

// check finds what would make a rendering wrong, before any of it is done.
func (s *Set) check(p *Pool, revision string) *field.Error {
	if s.Selector == nil {
		return field.Required(selectorPath, "")
	}
	if fault := p.check(); fault != nil {
		return fault
	}
	return s.checkPodLabels(s.Template.Parts.Template.Labels, p.Name, revision)
}

func (p *Pool) check() *field.Error {
	switch {
	case !isLabelValue(p.Name):
		return field.Invalid(p.path().Child("name"), p.Name, labelValueRule)
	case ptr.Deref(p.Replicas, 0) < 0:
		return field.Invalid(p.path().Child("replicas"), *p.Replicas, "must not be negative")
	case p.Patch != nil && len(p.Patch.Raw) > limits.PatchBytes:
		return field.TooLong(p.path().Child("patch"), "", limits.PatchBytes)
	}
	return nil
}

// checkPodLabels refuses a workload that would not select its own pods.
func (s *Set) checkPodLabels(given map[string]string, poolName, revision string) *field.Error {
	// Parsing a selector costs several renderings.
	if len(s.PodSelector.MatchExpressions) == 0 && labels.ValidatedSetSelector(s.PodSelector.MatchLabels).Matches(labels.Set(given)) {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(s.selectorOf(poolName))
	if err != nil {
		return s.badPodSelector()
	}
	if !selector.Matches(labels.Merge(given, labels.Set{s.Keys.PoolLabel: poolName, s.Keys.RevisionLabel: revision})) {
		return field.Invalid(s.Template.path().Child("spec", "template", "metadata", "labels"), field.OmitValueType{}, "must match "+s.podSelectorPath().String())
	}
	return nil
}

// badPodSelector leaves out the parser's words, which quote the template.
func (s *Set) badPodSelector() *field.Error {
	return field.Invalid(s.podSelectorPath(), field.OmitValueType{}, "must be a label selector: check its keys, operators and values")
}

func (s *Set) podSelectorPath() *field.Path {
	if s.PodSelector == s.Selector {
		return selectorPath
	}
	return s.Template.path().Child("spec", "selector")
}

// OwnerSelector parses the selector by which an owner finds its workloads. An
// empty one would adopt every orphan.
func OwnerSelector(selector *metav1.LabelSelector) (labels.Selector, error) {
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return nil, Invalid(field.Required(selectorPath, "must select by at least one label"))
	}
	return ParseSelector(selector, selectorPath)
}

// ParseSelector parses the selector at path. Nil matches nothing.
func ParseSelector(selector *metav1.LabelSelector, path *field.Path) (labels.Selector, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, Invalid(field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
	return parsed, nil
}

const (
	// nameLimit lets users put any name of ours in a label.
	nameLimit = validation.LabelValueMaxLength
	// statefulNameLimit leaves room for what the StatefulSet controller adds to
	// the name to make a label value.
	statefulNameLimit = 52
)

// workloadName returns the name of a new workload, or "" if the set's name can
// begin none. Attempts after the first step around workloads that were released.
// The owner's UID is no part of it, so that a successor finds the same PVCs.
func (s *Set) workloadName(kind *pool.Kind, poolName string, attempt int) string {
	prefix, limit := s.Name+"-"+poolName, nameLimit
	if !isSubdomain(prefix) {
		if prefix = s.Name; !isSubdomain(prefix) {
			return ""
		}
	}
	if kind.Stateful {
		prefix, limit = strings.ReplaceAll(prefix, ".", "-"), statefulNameLimit
	}
	return names.Hashed(prefix, limit, s.Owner.Kind, s.Owner.Name, s.Name, poolName, strconv.Itoa(attempt))
}

func (s *Set) badName() *field.Error {
	return field.Invalid(field.NewPath("metadata", "name"), s.Name, "must be a DNS subdomain")
}

func isLabelValue(text string) bool {
	return isPlainName(text) || text != "" && len(validation.IsValidLabelValue(text)) == 0
}

func isSubdomain(text string) bool {
	return isPlainName(text) || len(validation.IsDNS1123Subdomain(text)) == 0
}

// isPlainName reports whether text is a DNS label. It spares most names a regular expression.
func isPlainName(text string) bool {
	for i, c := range []byte(text) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && (c != '-' || i == 0 || i == len(text)-1) {
			return false
		}
	}
	return text != "" && len(text) <= nameLimit
}
