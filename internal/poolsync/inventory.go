package poolsync

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/pool"
)

// inventory is what exists of a set's children.
type inventory struct {
	pools      []poolMembers // in the order of [spec.pools]
	unwanted   []*member     // ours, in no wanted pool
	relabelled []*member     // ours, and to be released
	// named has the namespace's workloads of the template's kind, whoever owns them.
	named func() map[string]*member
	pods  map[types.UID][]*corev1.Pod // by controller
	// podsByPool goes by their label.
	podsByPool map[string][]*corev1.Pod
	// pvcs are by name, and pvcsErr says why they could not be read.
	pvcs    map[string]*corev1.PersistentVolumeClaim
	pvcsErr error
	// smallestPVC has the lowest request among the PVCs whose names differ only in their ordinal.
	smallestPVC map[string]resource.Quantity
	// strangers are in order of name.
	strangers []stranger
	history
	// usesSetID and leaving are for new workloads: see [inventory.labelsBySet] and [stamp.replaces].
	usesSetID bool
	leaving   child.Keys
	// vacant is for every workload that is written: see [stamp.without].
	vacant child.Keys
	// leavingCounts are those of the workloads that are being removed.
	leavingCounts leavingCounts
	// unlabelled and labelFirst are from [spec.unlabelled] and [spec.hardToFind].
	unlabelled, labelFirst []*member
}

// poolMembers is what exists for one wanted pool.
type poolMembers struct {
	current  *member                    // of the template's kind, and not terminating
	others   []*member                  // duplicates, other kinds and terminating ones, best first
	named    *member                    // the one that the pool names, if it is not the pool's
	released []*member                  // earlier, or by this pass
	records  []*record                  // newest first
	newest   *appsv1.ControllerRevision // the first of those that is stored: see [note]
	good     *record                    // of the last good version, while the pool is on another
	spare    *record                    // see spare.go; usually nil
	denial   denial                     // that of the memo, or a noted one
	memo     *appsv1.ControllerRevision // see [memo]; usually nil
}

// member is a workload that the set has, or may adopt.
type member struct {
	obj    reconcilekit.Object
	kind   *pool.Kind
	pool   string
	stamp  stamp
	values digest // as they are now; the stamp has those of our last write
	health pool.Health
	orphan bool
	// adopted says that a pool named it, so that it has a selector of its own.
	adopted bool
	// inherited says that it was orphaned by a set of another name. A set that is its
	// own owner may have replaced that one, so it adopts it if the pool has no other workload.
	inherited bool
	// nodeLabel is [spec.nodeLabelOf], if its pool is not wanted.
	nodeLabel string
	// vacant says that its pool was made from Nodes, and has lost them all.
	vacant bool
	// strays says that it is vacant, and has pods that serve though the set has gone on without them.
	strays bool
	// unlisted says that its pool is not among the NodePools that we were given.
	unlisted bool
	// partition is as much of a StatefulSet's partition as the spec asks for.
	partition int32
	// podsRefused says that its failure does not count in a rollout yet: see [spec.podsRefusedFor].
	podsRefused bool
	// recheck is how soon its health may change without a watch event.
	recheck time.Duration
}

func (m *member) String() string { return describe(m.kind, m.obj.GetName()) }

func (m *member) terminating() bool { return m.obj.GetDeletionTimestamp() != nil }

// rendered reports whether the stamp's revision is one that we hashed.
func (m *member) rendered() bool { return m.stamp.inputs != 0 }

// revision names the pod template that m has, even if we did not render it.
func (m *member) revision() string { return cmp.Or(m.stamp.revision, "unknown") }

// inventory sorts what was seen into the set's pools.
func (s *spec) inventory(seen *Observed) (*inventory, error) {
	inv := &inventory{pools: make([]poolMembers, len(s.pools))}
	all := make([]member, 0, len(seen.Deployments)+len(seen.StatefulSets)+len(seen.Others)) // never grows
	for kind, obj := range s.workloads(seen) {
		if kind == nil || nilcheck.IsNil(obj) {
			return nil, Invalid(field.TypeInvalid(field.NewPath("others"), fmt.Sprintf("%T", obj), "must be of a kind in the options, and not nil"))
		}
		if obj.GetNamespace() != s.Namespace {
			continue
		}
		m, candidate, err := s.inspect(kind, obj, seen.Now)
		if err != nil {
			return nil, err
		}
		all = append(all, m)
		if i, named := s.adopterOf(&m); named && (m.orphan || !candidate || m.pool != s.pools[i].Name) {
			inv.pools[i].named, candidate = &all[len(all)-1], candidate && !m.orphan
		}
		if candidate {
			inv.place(s, &all[len(all)-1])
		}
	}
	slices.SortFunc(inv.unwanted, byName)
	slices.SortFunc(inv.relabelled, byName)
	for i := range inv.pools {
		inv.pools[i].chooseCurrent(s.Template.Kind)
	}
	inv.adoptNamed(s, seen.Now)
	inv.strangers = s.strangersAmong(all)
	inv.named = sync.OnceValue(func() map[string]*member {
		named := map[string]*member{}
		for i := range all {
			if all[i].kind == s.Template.Kind {
				named[all[i].obj.GetName()] = &all[i]
			}
		}
		return named
	})
	inv.addPods(s, seen.Pods)
	inv.addPVCs(s, seen)
	inv.addRevisions(s, seen.Revisions)
	inv.countOutdated(s)
	inv.resumeReturned(seen.Now)
	inv.usesSetID, inv.leaving = inv.labelsBySet(), inv.leavingPools()
	inv.leavingCounts, inv.vacant = countsOf(inv.unwanted), inv.vacantPools()
	inv.markStrays()
	inv.unlabelled = s.unlabelled(inv)
	inv.labelFirst = s.hardToFind(inv)
	return inv, nil
}

// members yields the workloads that the set has or adopts, and does not release.
func (inv *inventory) members(yield func(*member) bool) {
	ends := func(m *member) bool { return m != nil && !yield(m) }
	if slices.ContainsFunc(inv.unwanted, ends) {
		return
	}
	for i := range inv.pools {
		if p := &inv.pools[i]; ends(p.current) || slices.ContainsFunc(p.others, ends) {
			return
		}
	}
}

func byName(a, b *member) int {
	return cmp.Or(strings.Compare(a.obj.GetName(), b.obj.GetName()), strings.Compare(a.kind.GroupVersionKind.Kind, b.kind.GroupVersionKind.Kind))
}

// inspect reads a workload, and reports whether it may be this set's.
func (s *spec) inspect(kind *pool.Kind, obj reconcilekit.Object, now time.Time) (m member, candidate bool, err error) {
	controller := metav1.GetControllerOfNoCopy(obj)
	m = member{obj: obj, kind: kind, pool: s.poolOf(kind, obj), orphan: controller == nil}
	if m.pool == "" || !m.orphan && !s.owner.Is(controller) {
		return m, false, nil
	}
	// An owner may have other sets, and workloads that belong to no set. If the
	// annotation was edited, the workload's name still identifies its set.
	set, named := obj.GetAnnotations()[setKey]
	m.inherited = named && set != s.Name && obj.GetName() != s.workloadName(kind, m.pool, 0)
	if m.inherited && (s.Options.Owner != nil || !m.orphan) {
		return m, false, nil
	}
	// A custom kind may have a pointer for its pod template.
	if kind.Parts(obj).Template == nil {
		if !m.orphan {
			err = fmt.Errorf("%s has no pod template", describe(kind, obj.GetName()))
		}
		return m, false, err
	}
	if selector := *kind.Parts(obj).Selector; selector != nil {
		m.adopted = obj.GetAnnotations()[adoptedKey] != "" || s.adopters[obj.GetName()] == m.pool && selector.MatchLabels[s.Keys.PoolLabel] == ""
	}
	m.read(now)
	if left := s.podsRefusedFor(&m, now); left > 0 {
		m.podsRefused, m.recheck = true, left
	}
	// kubectl rollout undo brings back a template of ours that the stamp does not describe.
	if label := cmp.Or(m.stamp.label, m.stamp.revision); label != noLabel && label != kind.Parts(obj).Template.Labels[s.Keys.RevisionLabel] {
		m.stamp.podSpec = ""
	}
	return m, true, nil
}

// read fills in what the workload says of itself.
func (m *member) read(now time.Time) {
	m.stamp, m.values, m.health = parseStamp(m.obj), valuesOf(m.kind, m.obj), m.kind.Health(m.obj)
	h := &m.health
	h.ObservedReplicas = cmp.Or(h.ObservedReplicas, max(h.ReadyReplicas, h.AvailableReplicas, h.UpdatedReplicas))
	m.excuseWaitingPods()
	if m.recheck = m.timeLeft(now); m.recheck > 0 {
		h.FailureReason, h.FailureMessage = "", ""
	}
}

// place adds m where it belongs, and so decides which orphans are adopted.
func (inv *inventory) place(s *spec, m *member) {
	i, wanted := s.index[m.pool]
	_, named := m.obj.GetAnnotations()[setKey]
	isNamed := wanted && s.pools[i].Adopt == m.obj.GetName() // so it is the pool's, whatever its labels
	switch matches := s.selector.Matches(labels.Set(m.obj.GetLabels())); {
	case m.orphan && wanted && !matches && m.obj.GetAnnotations()[releasedKey] == s.id:
		inv.pools[i].released = append(inv.pools[i].released, m)
	case m.orphan && (!wanted || !matches || m.terminating()):
	case !matches && !isNamed && s.wasRelabelled(m) && !m.terminating():
		inv.relabelled = append(inv.relabelled, m)
		if wanted {
			inv.pools[i].released = append(inv.pools[i].released, m)
		}
	case !matches && !isNamed && !named && s.Options.Owner != nil:
	case !wanted:
		m.unlisted = s.unselected != nil && !s.unselected[m.pool]
		m.nodeLabel = s.nodeLabelOf(m)
		m.vacant = !s.Options.PruneEmptyPools && m.nodeLabel != "" && !m.terminating() && !s.unselected[m.pool] && !s.WantsNone
		inv.unwanted = append(inv.unwanted, m)
	case inv.pools[i].current == nil:
		inv.pools[i].current = m // a pool's only workload needs no list
	default:
		inv.pools[i].others = append(inv.pools[i].others, m)
	}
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

// wasRelabelled reports whether m stopped matching because its labels were edited,
// and not the owner's selector. If a typo in the selector released every workload,
// each would be created a second time.
func (s *spec) wasRelabelled(m *member) bool {
	if m.stamp.revision != "" {
		return m.stamp.selector == s.selectorDigest
	}
	selector := s.selectorOf(m.pool)
	if id := m.setID(); id != "" {
		selector.MatchLabels[setIDKey] = id
	}
	return equality.Semantic.DeepEqual(selector, *m.kind.Parts(m.obj).Selector)
}

// chooseCurrent makes the best workload of the given kind the current one.
func (p *poolMembers) chooseCurrent(kind *pool.Kind) {
	slices.SortFunc(p.released, byName)
	if p.current == nil || len(p.others) == 0 && p.current.kind == kind && !p.current.terminating() {
		return
	}
	all := append(p.others, p.current)
	if slices.ContainsFunc(all, func(m *member) bool { return !m.inherited }) {
		all = slices.DeleteFunc(all, func(m *member) bool { return m.inherited })
	}
	slices.SortFunc(all, func(a, b *member) int {
		order := cmp.Or(first(!a.terminating(), !b.terminating()), first(a.kind == kind, b.kind == kind))
		if order != 0 || a.kind != b.kind {
			return cmp.Or(order, strings.Compare(a.kind.GroupVersionKind.Kind, b.kind.GroupVersionKind.Kind))
		}
		// Which stateful workload is kept must not depend on health, which changes.
		if !a.kind.Stateful {
			order = cmp.Or(first(a.health.Available, b.health.Available), cmp.Compare(b.health.ReadyReplicas, a.health.ReadyReplicas))
		}
		return cmp.Or(order, first(!a.orphan, !b.orphan), first(a.rendered(), b.rendered()),
			a.obj.GetCreationTimestamp().Compare(b.obj.GetCreationTimestamp().Time), byName(a, b))
	})
	if p.current, p.others = nil, all; all[0].kind == kind && !all[0].terminating() {
		p.current, p.others = all[0], all[1:]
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
func (p *poolMembers) serving() *member {
	if p.current == nil && len(p.others) > 0 && !p.others[0].terminating() {
		return p.others[0]
	}
	return p.current
}
