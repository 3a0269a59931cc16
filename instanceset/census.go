package instanceset

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// instance is all that a pass knows and decides about one name.
type instance struct {
	name     string
	ordinal  int32
	template *group // nil if the spec does not want the instance
	pod      *corev1.Pod
	claims   []*corev1.PersistentVolumeClaim

	stamps
	health
	role     string
	priority int // set by updateOrder

	current  string     // the revision of its pod or, without one, of its last
	target   string     // the revision that the spec asks for
	rendered *rendering // nil if CustomizeVersion vouches for the pod
	admitted bool       // the update strategy lets it have its target
	moving   bool       // its ordinal passes to another template once its pod has gone
	blocked  bool       // a name that it needs is taken

	action    action
	reason    string
	next      *blueprint // what the action puts it on
	newClaims []*claimTemplate
}

// action is what a pass does to an instance's pod, beyond mending metadata.
type action int

const (
	noAction action = iota
	createPod
	deletePod
	editPod
)

// live reports whether the instance has a pod that is not on its way out.
func (in *instance) live() bool { return in.pod != nil && in.pod.DeletionTimestamp == nil }

// ended reports whether its pod has stopped for good, as after an eviction.
func (in *instance) ended() bool {
	return in.pod != nil && (in.pod.Status.Phase == corev1.PodFailed || in.pod.Status.Phase == corev1.PodSucceeded)
}

func (in *instance) outdated() bool { return in.current != "" && in.current != in.target }

func (in *instance) stem() string { return in.name[:max(0, strings.LastIndexByte(in.name, '-'))] }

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

func (c *census) act(in *instance, what action, reason string, next *blueprint) {
	in.action, in.reason, in.next = what, reason, next
	c.acting = append(c.acting, in)
}

func (p *planner) survey() error {
	list, err := listTemplates(p.set, &ObjectTree{ConfigMaps: p.seen.ConfigMaps, Decompress: p.opts.Decompress})
	if err != nil {
		return err
	}
	pods, claims := p.ownPods(), p.ownClaims()
	p.readHistory()
	if p.allocation, err = allocateValid(p.set, list, p.holdings(pods, claims)); err != nil {
		return err
	}
	if err := p.listWanted(); err != nil {
		return err
	}
	p.offline = sets.New(p.set.Spec.OfflineInstances...)
	p.match(pods, claims)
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

func (p *planner) ownPods() []*corev1.Pod {
	own := make([]*corev1.Pod, 0, len(p.seen.Pods))
	p.foreignPods = map[string]*corev1.Pod{}
	for i := range p.seen.Pods {
		switch pod := &p.seen.Pods[i]; {
		case pod.Namespace != p.set.Namespace:
		case p.controls(&pod.ObjectMeta):
			own = append(own, pod)
		default:
			p.foreignPods[pod.Name] = pod
		}
	}
	return own
}

func (p *planner) ownClaims() []*corev1.PersistentVolumeClaim {
	own := make([]*corev1.PersistentVolumeClaim, 0, len(p.seen.Claims))
	for i := range p.seen.Claims {
		if claim := &p.seen.Claims[i]; p.ownsClaim(claim) {
			own = append(own, claim)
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
	return nil
}

func (p *planner) match(pods []*corev1.Pod, claims []*corev1.PersistentVolumeClaim) {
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
	for _, pod := range pods {
		named(pod.Name).pod = pod
	}
	for _, claim := range claims {
		if name := claim.Labels[p.keys.Instance]; name != "" {
			in := named(name)
			in.claims = append(in.claims, claim)
		}
	}
	slices.SortFunc(p.unwanted, compareNames)
	for in := range p.all() {
		slices.SortFunc(in.claims, func(a, b *corev1.PersistentVolumeClaim) int { return strings.Compare(a.Name, b.Name) })
	}
}

func compareNames(a, b *instance) int {
	if order := cmp.Or(strings.Compare(a.stem(), b.stem()), cmp.Compare(a.ordinal, b.ordinal)); order != 0 {
		return order
	}
	return strings.Compare(a.name, b.name)
}

func (p *planner) examine(in *instance) {
	if in.pod == nil {
		return
	}
	in.stamps = p.readStamps(in.pod)
	in.current = in.stamps.revision
	in.health = p.healthOf(in.pod)
	if p.opts.Role != nil {
		in.role = p.opts.Role(in.pod)
	} else {
		in.role = in.pod.Labels[p.keys.Role]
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
