package instanceset

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
)

// inventory matches the children that exist to the instances that are wanted.
// Later stages only read it.
type inventory struct {
	scope      *scope
	now        time.Time
	allocation *allocation
	// members are the wanted instances, in the order of GenerateAllInstanceNames,
	// and then whatever still has a pod, a PVC or a place on a revision, by name.
	members, wanted []*member
	history         *history.History
	unstored        int // targets
	refused         int // members
	ownership       ownership
	answers         answers
	roster          roster
	rollback        rollback
	selection       podSelection
	rolesOptional   bool
	restoreIsOver   bool             // though no revision says so yet
	toRestore       ordinals.List    // see history.Usage.Restoring
	cordoned        sets.Set[string] // nodes
	orphans         []string         // revisions, by hash
	// rival and surplus are pods that spec.adopt cannot have.
	rival   *corev1.Pod
	surplus []*corev1.Pod
	// These are worked out on first use.
	refusedEdits   func() map[int64]*member
	halfAreMissing func() bool
	untakenPVCs    func() map[string][]*corev1.PersistentVolumeClaim
}

func (s *scope) takeInventory(p *policy, seen *Observed, known answers) (*inventory, error) {
	list, err := listTemplates(s.set, &ObjectTree{ConfigMaps: seen.ConfigMaps, Decompress: s.opts.Decompress})
	if err != nil {
		return nil, err
	}
	judge := ownership{s, known.goneOwners, indexPVCs(seen.Claims, s.set.Namespace), p.adopt}
	rival := s.rivalPod(p, seen.Pods)
	if rival != nil {
		judge.adopt = nil
	}
	own := judge.children(seen)
	inv := &inventory{scope: s, now: seen.Now, history: history.New(own.revisions), ownership: judge, answers: known, rival: rival, cordoned: cordonedNodes(seen.Nodes)}
	inv.orphans = judge.orphans(own.revisions)
	inv.refusedEdits, inv.untakenPVCs = sync.OnceValue(inv.findRefusedEdits), sync.OnceValue(inv.findUntakenPVCs)
	inv.halfAreMissing = sync.OnceValue(inv.findHalfMissing)
	if inv.allocation, err = allocateValid(s.set, list, s.pastOrdinals(own)); err != nil {
		return nil, err
	}
	if inv.wanted, err = s.wantedMembers(inv.allocation, len(own.pvcs)); err != nil {
		return nil, err
	}
	inv.members = s.match(inv.wanted, own, inv.formers(own.revisions), inv.listedByService(p))
	inv.surplus = inv.takeOffered(own.foreign)
	if err := inv.examineMembers(p, indexSources(known.sources, seen.Revisions)); err != nil {
		return nil, err
	}
	inv.selection = s.selectPods(seen.Pods)
	if err := inv.markMoves(p); err != nil {
		return nil, err
	}
	for _, m := range inv.members {
		m.leaving = (m.leaving || m.live()) && !m.moving() && (!m.wanted() || p.stop)
	}
	inv.unstored = inv.useSparesOfLeavers()
	recalled, err := inv.recallUntold(p)
	if err != nil {
		return nil, err
	}
	inv.unstored += recalled
	inv.roster, inv.rollback = inv.takeRoll(p), inv.rollBack(p)
	inv.rolesOptional = inv.someLackRoles(p)
	inv.recallRevisions()
	spared, named := inv.useSpares()
	inv.unstored += spared + inv.recoverRevisions()
	inv.recallKept(p, named)
	inv.placeAbsent(p)
	inv.awaitRestore(own)
	inv.markUnstarted()
	inv.unstored += inv.history.AddTargets(inv.revisionsInUse)
	inv.recallReverts(p)
	inv.unstored += inv.renderForLeavers(p)
	for _, m := range inv.wanted {
		inv.unstored += count(m.arrival != nil && inv.addArrival(m))
	}
	return inv, nil
}

// examineMembers finds what each instance runs, and what it should.
func (inv *inventory) examineMembers(p *policy, sources func() map[string]*corev1.PodTemplateSpec) (err error) {
	reader, rolledBack := &stampReader{decoded: map[string]*applied{}}, inv.history.AnyFailed()
	for _, m := range inv.members {
		if m.pod != nil {
			inv.scope.examine(m, reader, p.minReady, inv.now)
			inv.history.Recall(m.current)
		}
		if m.wanted() {
			if rolledBack {
				m.template.inputs = "" // a pod that is on its target may not be what Customize would give
			}
			if m.target, m.rendered, err = inv.scope.targetOf(m, inv.history); err != nil {
				return err
			}
			inv.placeArrival(m, sources)
			inv.addHandedOverPVCs(m)
		}
		m.readRequests()
		m.restart = m.restart || !p.onDelete && m.runsWithdrawnConfig()
	}
	return nil
}

func (s *scope) wantedMembers(a *allocation, pvcs int) ([]*member, error) {
	if err := s.checkRenderedSize(a); err != nil {
		return nil, err
	}
	groups := make([]*group, len(a.templates))
	for _, r := range a.runs {
		if groups[r.Template] == nil {
			g, err := s.newGroup(a.templates[r.Template])
			if err != nil {
				return nil, err
			}
			groups[r.Template] = g
		}
	}
	all, wanted := make([]member, a.count), make([]*member, 0, a.count)
	// One array holds the lists of PVCs, unless one outgrows its share.
	shared := make([]*corev1.PersistentVolumeClaim, pvcs)
	a.eachName(func(name string, n numbered) {
		m := &all[len(wanted)]
		m.name, m.ordinal, m.template, m.templateName = name, n.ordinal, groups[n.template], groups[n.template].name
		wanted = append(wanted, m)
		share := min(len(m.template.plain.Volumes), len(shared))
		m.pvcs, shared = shared[:0:share], shared[share:]
	})
	return wanted, nil
}

// match gives each child to its member, and returns all members.
func (s *scope) match(wanted []*member, own children, formers []former, listed []string) []*member {
	members, byName := slices.Clip(wanted), make(map[string]*member, len(wanted))
	for _, m := range wanted {
		byName[m.name] = m
	}
	named := func(name string) *member {
		m := byName[name]
		if m == nil {
			m = &member{name: name}
			_, m.ordinal, _ = splitName(name)
			byName[name], members = m, append(members, m)
		}
		return m
	}
	for _, pod := range own.pods {
		named(pod.Name).pod = pod
	}
	for _, pvc := range own.pvcs {
		m := named(pvc.instance)
		m.pvcs = append(m.pvcs, pvc.PersistentVolumeClaim)
	}
	for _, f := range formers {
		if other := byName[f.alias]; other != nil && !other.wanted() && s.mayBeOf(other, f.template) {
			continue
		}
		if m := named(f.name); !m.wanted() || m.templateName == f.template {
			m.templateName, m.current = f.template, f.revision.Hash
			m.leaving, m.kept = m.leaving || !f.departed, m.kept || f.kept
			m.departed = !m.leaving && !m.live()
		} else if f.kept && m.pod == nil && ptr.Deref(s.set.Spec.Stop, false) {
			m.current, m.leaving, m.kept = f.revision.Hash, true, true // it has passed to another template, and is yet to be stopped
		} else if f.kept && m.pod == nil {
			m.current = f.revision.Hash // it lost its pod before it was its turn to pass to another template
		} else if f.departed && m.pod == nil && len(m.pvcs) > 0 {
			m.previous = f.revision.Hash // it has passed to another template, which the server may refuse
		}
	}
	for _, name := range listed {
		named(name)
	}
	for _, pod := range own.foreign {
		if m := byName[pod.Name]; m != nil {
			m.foreignPod = pod
		}
	}
	for _, name := range s.set.Spec.OfflineInstances {
		if m := byName[name]; m != nil {
			m.offline = true
		}
	}
	slices.SortFunc(members[len(wanted):], compareNames)
	for i, m := range members {
		m.index = i
		slices.SortFunc(m.pvcs, func(a, b *corev1.PersistentVolumeClaim) int { return strings.Compare(a.Name, b.Name) })
	}
	return members
}

func (inv *inventory) unwanted() []*member { return inv.members[len(inv.wanted):] }

// updateOrder sorts members by ascending priority, and then from the last name to the first.
func updateOrder(p *policy, members []*member) []*member {
	priorities := make(map[*member]int, len(members))
	for _, m := range members {
		priorities[m] = p.role(m.role).Priority
	}
	order := slices.Clone(members)
	slices.Reverse(order)
	slices.SortFunc(order, func(a, b *member) int {
		if byPriority := cmp.Compare(priorities[a], priorities[b]); byPriority != 0 {
			return byPriority
		}
		return compareNames(b, a)
	})
	return order
}
