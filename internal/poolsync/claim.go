package poolsync

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	owner "github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/pool"
)

// child is a workload that the set has, or may adopt.
type child struct {
	obj    reconcilekit.Object
	kind   *pool.Kind
	pool   string
	stamp  stamp
	values digest // as they are now; the stamp has those of our last write
	health pool.Health
	orphan bool
	// inherited says that it is the orphan of a set of another name. A set that is
	// its own owner may be that one's successor, and takes it for want of another.
	inherited bool
}

func (c *child) String() string { return describe(c.kind, c.obj.GetName()) }

func (c *child) terminating() bool { return c.obj.GetDeletionTimestamp() != nil }

// rendered reports whether the stamp's revision is one that we hashed.
func (c *child) rendered() bool { return c.stamp.inputs != 0 }

// claimAll sorts the workloads that were seen into their pools.
func (p *planner) claimAll() error {
	p.children = make([]child, 0, len(p.seen.Deployments)+len(p.seen.StatefulSets)+len(p.seen.Others)) // never grows
	for kind, obj := range p.workloads(p.seen) {
		if kind == nil || nilcheck.IsNil(obj) {
			return Invalid(field.TypeInvalid(field.NewPath("others"), fmt.Sprintf("%T", obj), "must be of a kind in the options, and not nil"))
		}
		if err := p.claimOne(kind, obj); err != nil {
			return err
		}
	}
	slices.SortFunc(p.surplus, byName)
	slices.SortFunc(p.strays, byName)
	for i := range p.slots {
		p.slots[i].choose(p.Template.Kind)
	}
	return nil
}

func byName(a, b *child) int {
	return cmp.Or(strings.Compare(a.obj.GetName(), b.obj.GetName()), strings.Compare(a.kind.GroupVersionKind.Kind, b.kind.GroupVersionKind.Kind))
}

func (p *planner) claimOne(kind *pool.Kind, obj reconcilekit.Object) error {
	if obj.GetNamespace() != p.Namespace {
		return nil
	}
	p.children = append(p.children, child{obj: obj, kind: kind, pool: p.poolOf(kind, obj)})
	c := &p.children[len(p.children)-1]
	controller := metav1.GetControllerOfNoCopy(obj)
	if c.orphan = controller == nil; c.pool == "" || !c.orphan && !p.isOwner(controller) {
		return nil
	}
	// Any owner may have other sets, and one of the user's own workloads of no set.
	// Where the annotation was edited, the name still tells.
	set, named := obj.GetAnnotations()[setKey]
	sole := p.Options.Owner == nil
	c.inherited = named && set != p.Name && obj.GetName() != p.workloadName(kind, c.pool, 0)
	if c.inherited && (!sole || !c.orphan) {
		return nil
	}
	// A custom kind may hold its pod template by a pointer.
	if kind.Parts(obj).Template == nil {
		if c.orphan {
			return nil
		}
		return fmt.Errorf("%s has no pod template", c)
	}
	c.stamp, c.values, c.health = parseStamp(obj), valuesOf(kind, obj), kind.Health(obj)
	s := p.byName[c.pool]
	switch matches := p.claim.Matches(labels.Set(obj.GetLabels())); {
	case c.orphan && s != nil && !matches && obj.GetAnnotations()[releasedKey] == p.id:
		s.released = append(s.released, c)
	case c.orphan && (s == nil || !matches || c.terminating()):
	case !matches && p.wasRelabelled(c) && !c.terminating():
		p.strays = append(p.strays, c)
		if s != nil {
			s.released = append(s.released, c)
		}
	case !matches && !named && !sole:
	case s == nil:
		p.surplus = append(p.surplus, c)
	default:
		s.add(c)
	}
	return nil
}

func (s *spec) isOwner(ref *metav1.OwnerReference) bool {
	// A manifest that is only previewed has no UID.
	return ref.UID == s.Owner.UID && (ref.UID != "" || s.hasOwnersName(ref))
}

func (s *spec) hasOwnersName(ref *metav1.OwnerReference) bool {
	return ref.Kind == s.Owner.Kind && ref.Name == s.Owner.Name
}

// poolOf trusts the selector first, since nobody can edit that.
func (s *spec) poolOf(kind *pool.Kind, obj reconcilekit.Object) string {
	if selector := *kind.Parts(obj).Selector; selector != nil {
		if name := selector.MatchLabels[s.Keys.PoolLabel]; name != "" {
			return name
		}
	}
	return cmp.Or(obj.GetLabels()[s.Keys.PoolLabel], obj.GetAnnotations()[s.Keys.PoolAnnotation])
}

// wasRelabelled tells a workload that left the owner's selector from one that
// the selector left. Releasing those would turn a typo into a second fleet.
func (s *spec) wasRelabelled(c *child) bool {
	if c.stamp.revision != "" {
		return c.stamp.claim == s.claimDigest
	}
	selector := s.PodSelector.DeepCopy()
	put(&selector.MatchLabels, s.Keys.PoolLabel, c.pool)
	return equality.Semantic.DeepEqual(selector, *c.kind.Parts(c.obj).Selector)
}

// add keeps a pool's only workload without allocating.
func (s *slot) add(c *child) {
	if s.current == nil {
		s.current = c
	} else {
		s.others = append(s.others, c)
	}
}

// choose makes the best workload of the wanted kind the current one.
func (s *slot) choose(kind *pool.Kind) {
	slices.SortFunc(s.released, byName)
	if s.current == nil || len(s.others) == 0 && s.current.kind == kind && !s.current.terminating() {
		return
	}
	all := append(s.others, s.current)
	if slices.ContainsFunc(all, func(c *child) bool { return !c.inherited }) {
		all = slices.DeleteFunc(all, func(c *child) bool { return c.inherited })
	}
	slices.SortFunc(all, func(a, b *child) int {
		order := cmp.Or(first(!a.terminating(), !b.terminating()), first(a.kind == kind, b.kind == kind))
		if order != 0 || a.kind != b.kind {
			return cmp.Or(order, strings.Compare(a.kind.GroupVersionKind.Kind, b.kind.GroupVersionKind.Kind))
		}
		// The choice among stateful ones must not move with their health.
		if !a.kind.Stateful {
			order = cmp.Or(first(a.health.Available, b.health.Available), cmp.Compare(b.health.ReadyReplicas, a.health.ReadyReplicas))
		}
		return cmp.Or(order, first(!a.orphan, !b.orphan), first(a.rendered(), b.rendered()),
			a.obj.GetCreationTimestamp().Compare(b.obj.GetCreationTimestamp().Time), byName(a, b))
	})
	if s.current, s.others = nil, all; all[0].kind == kind && !all[0].terminating() {
		s.current, s.others = all[0], all[1:]
	}
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// serving returns the current workload, or else the one of another kind that it
// is to replace, or nil.
func (s *slot) serving() *child {
	if s.current == nil && len(s.others) > 0 && !s.others[0].terminating() {
		return s.others[0]
	}
	return s.current
}

// release lets go of the workloads that were relabelled.
func (p *planner) release() {
	for _, c := range p.strays {
		target := clone(c.obj)
		target.SetOwnerReferences(owner.WithoutOwner(c.obj.GetOwnerReferences(), p.Owner.UID))
		setAnnotation(target, releasedKey, p.id)
		at, ok := p.patch(nil, c.obj, target, reconcilekit.Step{Reason: pool.ReasonRelease, Message: "its labels no longer match the owner's selector"})
		if s := p.byName[c.pool]; ok && s != nil {
			s.after = append(s.after, at)
		}
	}
}

// adopt makes obj, a copy, the owner's.
func (s *spec) adopt(obj metav1.Object) error {
	refs, err := owner.WithOwner(obj.GetOwnerReferences(), s.Owner)
	if err != nil {
		return fmt.Errorf("adopting %s: %w", obj.GetName(), err)
	}
	obj.SetOwnerReferences(refs)
	delete(obj.GetAnnotations(), releasedKey)
	return nil
}
