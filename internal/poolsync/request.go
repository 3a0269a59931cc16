package poolsync

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/patching"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Options has fields of workload.Options, which documents them.
type Options struct {
	Owner           reconcilekit.Object
	Scheme          *runtime.Scheme
	Live            reconcilekit.Reader
	Clock           clock.PassiveClock
	Recorder        reconcilekit.EventRecorder
	Keys            pool.Keys
	Kinds           []pool.Kind
	Judge           rollout.Judge
	PruneEmptyPools bool
}

// Request is one call of a Plan or a Sync.
type Request struct {
	Options Options
	// Object is the set as the caller gave it, and not nil.
	Object       reconcilekit.Object
	Source       *pool.WorkloadTemplate
	SourcePath   *field.Path
	HistoryLimit *int32
	Spread       *pool.ReplicaSpread
	Rollout      *pool.Rollout
	Adopt        map[string]string // by pool, for an owner that does not list them
	Previous     *pool.Status
	Conditions   *Conditions

	// Describe gives set its selectors, and returns the pools that are wanted.
	// The rest of set is filled in.
	Describe func(set *Set) ([]Pool, error)
	// ListIsInDoubt says that a NodePool which Describe was not given may exist.
	ListIsInDoubt bool

	// [OverPools] sets one of these. They return the same request, with its pools
	// read past any cache, or with more of them.
	refresh func(context.Context) (*Request, error)
	extend  func(nodePools []any) (*Request, error)
}

// NilSet is the error for a call without a set.
func NilSet() error { return Invalid(field.Required(field.NewPath("set"), "got nil")) }

// CheckCount refuses too many pools. Call it before allocating for them.
func CheckCount(path *field.Path, n int) error {
	if n > limits.Pools {
		return Invalid(field.TooMany(path, n, limits.Pools))
	}
	return nil
}

// Select returns the NodePools that pick wants, as it describes them. Of the
// others it need give only the name.
func Select[N any](set *Set, nodePools []N, pick func(*N) (Pool, bool)) ([]Pool, error) {
	pools := make([]Pool, 0, min(len(nodePools), limits.Pools))
	set.unselected = map[string]bool{}
	for i := range nodePools {
		switch p, wanted := pick(&nodePools[i]); {
		case !wanted:
			set.unselected[p.Name] = true
		case len(pools) == limits.Pools:
			return nil, Invalid(field.TooMany(field.NewPath("nodePools"), -1, limits.Pools))
		default:
			pools = append(pools, p)
		}
	}
	return pools, nil
}

// spec is a request that was found valid as a whole. Single pools may not be.
type spec struct {
	Set
	*Request
	owner child.Owner
	pools []Pool         // by name, and without their shares of a spread
	index map[string]int // into pools
	kinds []*pool.Kind
	// adopters are the pools that name a workload, wanted or not, by its name.
	adopters map[string]string

	selector       labels.Selector
	selectorDigest digest
	// id names the set among those of all owners, and outlives the owner's UID.
	id string
	// template is the canonical JSON of the template, and shared is a hash of the
	// inputs that every pool is rendered from.
	template []byte
	shared   digest
	groups   []labels.Selector // of the rollout
	// omitted is a pool that the caller's list lacked and the cluster has, or "".
	omitted string
	round   round
	// config is set by [spec.withConfig].
	config config
	// onlyCounts says that its pod labels are not checked, and its selectors may be stand-ins: see [Request.withCounts].
	onlyCounts bool
}

func (r *Request) validate() (*spec, error) {
	s := &spec{Request: r}
	if err := s.checkAll(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *spec) checkAll() error {
	for _, step := range []func() error{s.identify, s.checkHistoryLimit, s.findKinds, s.findTemplate, s.findPools, s.checkAdoptions, s.checkSpread, s.checkRollout, s.fingerprint, s.checkSize} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *spec) identify() (err error) {
	if s.owner, err = child.OwnerOf(s.Object, s.Options.Owner, s.Options.Scheme); err != nil {
		return err
	}
	s.Name, s.Namespace, s.Owner, s.Keys = s.Object.GetName(), s.owner.Namespace, s.owner.Ref, WithDefaults(s.Options.Keys)
	s.id = idOfSet(s.Owner, s.Name)
	switch {
	case !isSubdomain(s.Name):
		return Invalid(s.badName())
	case s.Namespace == "":
		return Invalid(field.Required(field.NewPath("metadata", "namespace"), ""))
	}
	k := s.Options.Keys
	for _, key := range []string{k.PoolLabel, k.RevisionLabel, k.NodeLabel, k.SetLabel, k.PatchAnnotation, k.PoolAnnotation} {
		if key != "" && len(validation.IsQualifiedName(key)) > 0 {
			return Invalid(field.Invalid(field.NewPath("options", "keys"), key, "must be a label key"))
		}
	}
	return nil
}

// idOfSet is [spec.id].
func idOfSet(owner metav1.OwnerReference, name string) string {
	return names.Hashed(name, nameLimit, owner.Kind, owner.Name, name)
}

func (s *spec) checkHistoryLimit() error {
	if ptr.Deref(s.HistoryLimit, 0) < 0 {
		return Invalid(field.Invalid(field.NewPath("spec", "revisionHistoryLimit"), *s.HistoryLimit, "must not be negative"))
	}
	return nil
}

func (s *spec) findKinds() error {
	s.kinds = []*pool.Kind{Deployment, StatefulSet}
	for i := range s.Options.Kinds {
		kind, path := &s.Options.Kinds[i], field.NewPath("options", "kinds").Index(i)
		if problem := kindProblem(kind); problem != "" {
			return Invalid(field.Invalid(path, kind.GroupVersionKind.Kind, problem))
		}
		if s.kindNamed(kind.GroupVersionKind.Kind) != nil || s.kindOf(kind.New()) != nil {
			return Invalid(field.Duplicate(path, kind.GroupVersionKind.Kind))
		}
		s.kinds = append(s.kinds, kind)
	}
	return nil
}

func kindProblem(kind *pool.Kind) string {
	if kind.GroupVersionKind.Kind == "" || kind.New == nil || kind.NewList == nil || kind.Parts == nil || kind.Health == nil {
		return "needs GroupVersionKind, New, NewList, Parts and Health"
	}
	empty := kind.New()
	if v := reflect.ValueOf(empty); v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct || specOf(empty).Kind() != reflect.Struct {
		return "New must return a pointer to a struct with a Spec"
	}
	if parts := kind.Parts(empty); parts.Template == nil || parts.Selector == nil {
		return "Parts must point to the pod template and the selector"
	}
	return ""
}

func (s *spec) kindNamed(name string) *pool.Kind {
	for _, kind := range s.kinds {
		if kind.GroupVersionKind.Kind == name {
			return kind
		}
	}
	return nil
}

func (s *spec) kindOf(workload reconcilekit.Object) *pool.Kind {
	for _, kind := range s.kinds {
		if reflect.TypeOf(kind.New()) == reflect.TypeOf(workload) {
			return kind
		}
	}
	return nil
}

func (s *spec) findTemplate() (err error) {
	source, root := s.Source, s.SourcePath
	switch d, ss, custom := source.DeploymentTemplate != nil, source.StatefulSetTemplate != nil, source.CustomTemplate != nil; {
	case d && !ss && !custom:
		s.Template, err = TemplateOf(Deployment, source, root)
	case ss && !d && !custom:
		s.Template, err = TemplateOf(StatefulSet, source, root)
	case custom && !d && !ss:
		s.Template, err = s.customTemplate(source, root)
	default:
		err = Invalid(field.Invalid(root, field.OmitValueType{}, "must have exactly one of deploymentTemplate, statefulSetTemplate and customTemplate"))
	}
	if t := &s.Template; err == nil && ptr.Deref(t.Replicas(), 0) < 0 {
		return Invalid(field.Invalid(t.path().Child("spec", "replicas"), field.OmitValueType{}, "must not be negative"))
	}
	return err
}

func (s *spec) customTemplate(source *pool.WorkloadTemplate, root *field.Path) (Template, error) {
	given := source.CustomTemplate
	t := Template{Kind: s.kindNamed(given.Kind), source: source, root: root, meta: &given.ObjectMeta}
	if t.Kind == nil || t.Kind == Deployment || t.Kind == StatefulSet {
		return t, Invalid(field.Invalid(root.Child("customTemplate", "kind"), field.OmitValueType{}, "must be a kind that the operator added"))
	}
	t.custom = t.Kind.New()
	if fault := patching.Decode(specOf(t.custom).Addr().Interface(), given.Spec.Raw, t.path().Child("spec")); fault != nil {
		return t, Invalid(fault)
	}
	t.Parts = t.Kind.Parts(t.custom)
	return t, nil
}

func (s *spec) findPools() error {
	pools, err := s.Describe(&s.Set)
	if err != nil {
		return err
	}
	if err := s.checkSelectors(); err != nil {
		if !s.onlyCounts {
			return err
		}
		s.selector, s.PodSelector = having(setIDKey, selection.Equals, s.id), &metav1.LabelSelector{}
	}
	s.pools, s.index = pools, make(map[string]int, len(pools))
	slices.SortFunc(s.pools, func(a, b Pool) int { return cmp.Or(strings.Compare(a.Name, b.Name), a.Index-b.Index) })
	for i := range s.pools {
		p := &s.pools[i]
		switch s.index[p.Name] = i; {
		case p.Name == "":
			return Invalid(field.Required(p.path().Child("name"), ""))
		case i > 0 && p.Name == s.pools[i-1].Name:
			return Invalid(field.Duplicate(p.path().Child("name"), p.Name))
		}
	}
	return nil
}

func (s *spec) checkSelectors() (err error) {
	if s.selector, err = OwnerSelector(s.Selector); err != nil {
		return err
	}
	if _, err := metav1.LabelSelectorAsSelector(s.PodSelector); err != nil {
		return Invalid(s.badPodSelector())
	}
	// A selector with an expression on the pool label has to be checked for each pool.
	if s.onlyCounts || s.selectsByPool(s.PodSelector) {
		return nil
	}
	return Invalid(s.checkPodLabels(s.Template.Parts.Template.Labels, "any", "any"))
}

func (s *Set) selectsByPool(selector *metav1.LabelSelector) bool {
	return slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return r.Key == s.Keys.PoolLabel })
}

// describe names a workload in a message.
func describe(kind *pool.Kind, name string) string {
	return fmt.Sprintf("%s %s", kind.GroupVersionKind.Kind, name)
}
