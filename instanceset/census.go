package instanceset

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// census matches the children that exist to the instances that are wanted.
type census struct {
	allocation *allocation
	wanted     []instance  // in the order of GenerateAllInstanceNames
	unwanted   []*instance // what still has a pod or a claim, in the same order
	acting     []*instance // those with an action, in the order decided
	offline    sets.Set[string]

	foreignPods  map[string]*corev1.Pod
	claimsByName map[string]*corev1.PersistentVolumeClaim // made on first use
}

func (c *census) all() iter.Seq[*instance] {
	return func(yield func(*instance) bool) {
		for i := range c.wanted {
			if !yield(&c.wanted[i]) {
				return
			}
		}
		slices.Values(c.unwanted)(yield)
	}
}

func (c *census) anyWanted(test func(*instance) bool) bool {
	for i := range c.wanted {
		if test(&c.wanted[i]) {
			return true
		}
	}
	return false
}

func (c *census) act(in *instance, what action, reason string, next *blueprint) {
	in.action, in.reason, in.next = what, reason, next
	c.acting = append(c.acting, in)
}

func (p *planner) survey() error {
	list, err := listTemplates(p.set, &ObjectTree{ConfigMaps: p.seen.ConfigMaps, Decompress: p.opts.Decompress})
	if err != nil {
		return err
	}
	own := p.ownChildren()
	p.readHistory()
	if p.allocation, err = allocateValid(p.set, list, p.holdings(own)); err != nil {
		return err
	}
	if err := p.listWanted(); err != nil {
		return err
	}
	p.offline = sets.New(p.set.Spec.OfflineInstances...)
	p.match(own)
	for in := range p.all() {
		p.examine(in)
		if in.template != nil {
			if err := p.findTarget(in); err != nil {
				return err
			}
		}
	}
	p.recallRevisions()
	return nil
}

// children are the pods and claims that are the set's.
type children struct {
	pods   []*corev1.Pod
	claims []ownClaim
	// For a flat set, the ordinals that they give each template.
	onPods, onClaims roll
}

type ownClaim struct {
	*corev1.PersistentVolumeClaim
	instance string
}

// ownChildren reads all that naming needs from a child in one go. In a large set,
// most of a pass is spent fetching the children's labels from memory.
func (p *planner) ownChildren() children {
	own := children{pods: make([]*corev1.Pod, 0, len(p.seen.Pods)), claims: make([]ownClaim, 0, len(p.seen.Claims))}
	p.foreignPods = map[string]*corev1.Pod{}
	for i := range p.seen.Pods {
		switch pod := &p.seen.Pods[i]; {
		case pod.Namespace != p.set.Namespace:
		case p.controls(&pod.ObjectMeta):
			own.pods, own.onPods = append(own.pods, pod), p.enrol(own.onPods, pod.Name, pod.Labels)
		default:
			p.foreignPods[pod.Name] = pod
		}
	}
	for i := range p.seen.Claims {
		claim := &p.seen.Claims[i]
		if name := claim.Labels[p.keys.Instance]; name != "" && p.ownsClaim(claim) {
			own.claims = append(own.claims, ownClaim{claim, name})
			if claim.DeletionTimestamp == nil {
				own.onClaims = p.enrol(own.onClaims, name, claim.Labels)
			}
		}
	}
	return own
}

func (s *scope) ownsClaim(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Namespace == s.set.Namespace && (s.inherits(&claim.ObjectMeta) || s.controls(&claim.ObjectMeta))
}

func (p *planner) listWanted() error {
	groups := make([]*group, len(p.allocation.templates))
	slots := 0
	for _, r := range p.allocation.runs {
		if groups[r.template] == nil {
			g, err := p.newGroup(p.allocation.templates[r.template])
			if err != nil {
				return err
			}
			groups[r.template] = g
		}
		slots += int(r.Len()) * len(groups[r.template].merged.VolumeClaimTemplates)
	}
	// One array holds the instances' lists of claims, unless one outgrows its share.
	shared := make([]*corev1.PersistentVolumeClaim, min(slots, len(p.seen.Claims)))
	p.wanted = make([]instance, 0, p.allocation.count)
	p.allocation.eachName(func(name string, m member) {
		g := groups[m.template]
		n := min(len(g.merged.VolumeClaimTemplates), len(shared))
		p.wanted = append(p.wanted, instance{name: name, ordinal: m.ordinal, template: g, claims: shared[:0:n]})
		shared = shared[n:]
	})
	for i := 1; i < len(p.wanted); i++ {
		p.wanted[i].previous = &p.wanted[i-1]
	}
	return nil
}

func (p *planner) match(own children) {
	byName := make(map[string]*instance, len(p.wanted))
	for i := range p.wanted {
		byName[p.wanted[i].name] = &p.wanted[i]
	}
	named := func(name string) *instance {
		in := byName[name]
		if in == nil {
			in = &instance{name: name}
			_, in.ordinal, _ = splitName(name)
			byName[name], p.unwanted = in, append(p.unwanted, in)
		}
		return in
	}
	for _, pod := range own.pods {
		named(pod.Name).pod = pod
	}
	for _, claim := range own.claims {
		in := named(claim.instance)
		in.claims = append(in.claims, claim.PersistentVolumeClaim)
	}
	slices.SortFunc(p.unwanted, compareNames)
	for in := range p.all() {
		slices.SortFunc(in.claims, func(a, b *corev1.PersistentVolumeClaim) int { return strings.Compare(a.Name, b.Name) })
	}
}
