package poolsync

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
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
