package poolsync

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

const defaultHistoryLimit = 10

// history is the set's ControllerRevisions. They are of two sorts: the templates
// that it has had, whose pool label is empty, and under a rollout strategy a
// [record] for each pool.
type history struct {
	templates []*appsv1.ControllerRevision
	// unused are the records of pools that are not wanted.
	unused []*appsv1.ControllerRevision
	// foreign are the names that an earlier owner's revisions still hold.
	foreign map[string]bool
}

func (p *planner) claimHistory() {
	records := make([]record, 0, len(p.seen.Revisions)) // never grows
	for i := range p.seen.Revisions {
		r := &p.seen.Revisions[i]
		if r.Namespace != p.Namespace || r.Labels[historyKey] != p.id {
			continue
		}
		poolName := r.Labels[p.Keys.PoolLabel]
		switch controller, s := metav1.GetControllerOfNoCopy(r), p.byName[poolName]; {
		case controller != nil && !p.isOwner(controller), r.DeletionTimestamp != nil:
			if p.foreign == nil {
				p.foreign = map[string]bool{}
			}
			p.foreign[r.Name] = true
		case poolName == "":
			p.templates = append(p.templates, r)
		case s == nil || p.Rollout == nil:
			p.unused = append(p.unused, r)
		default:
			records = append(records, parseRecord(r))
			s.addRecord(&records[len(records)-1])
		}
	}
	byName := func(a, b *appsv1.ControllerRevision) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(p.templates, byName)
	slices.SortFunc(p.unused, byName)
}

func (s *slot) addRecord(r *record) {
	s.records = append(s.records, r)
	slices.SortFunc(s.records, func(a, b *record) int {
		return cmp.Or(cmp.Compare(b.obj.Revision, a.obj.Revision), strings.Compare(a.obj.Name, b.obj.Name))
	})
}

// templateName names the ControllerRevision of the present template.
func (s *spec) templateName() string {
	return names.Hashed(s.Name, nameLimit, s.id, string(s.template))
}

// recordTemplate makes the present template the newest in the history.
func (p *planner) recordTemplate() {
	if len(p.faults) > 0 {
		return
	}
	name, number := p.templateName(), revision.Next(p.templates)
	for _, r := range p.templates {
		var stamp string
		if r.Name == name && isStaged(r) && !p.holdsAny() {
			stamp = releasedStamp
		}
		if r.Name == name && r.Revision != number-1 {
			p.keep(nil, r, number, stamp, "the template is back to an earlier one")
		} else {
			p.keep(nil, r, r.Revision, stamp, "no pool is held back from the template")
		}
	}
	if !slices.ContainsFunc(p.templates, func(r *appsv1.ControllerRevision) bool { return r.Name == name }) {
		r := p.newRevision(name, "", number, p.template)
		if p.holdsAny() {
			setAnnotation(r, stampKey, stagedStamp)
		}
		p.createRevision(nil, r, "the template is new")
	}
}

func (s *spec) newRevision(name, poolName string, number int64, data []byte) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{
		TypeMeta: metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "ControllerRevision"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: s.Namespace, OwnerReferences: []metav1.OwnerReference{*s.Owner.DeepCopy()},
			Labels: map[string]string{historyKey: s.id, s.Keys.PoolLabel: poolName},
		},
		Data: revision.Data(data), Revision: number,
	}
}

// createRevision reports whether it could plan r. The pool's later steps need it.
func (p *planner) createRevision(s *slot, r *appsv1.ControllerRevision, message string) bool {
	if p.foreign[r.Name] {
		p.plan.Waitf(pool.ReasonAwaitingDeletion, "ControllerRevision %s has yet to go", r.Name)
		p.plan.RecheckAfter(recheckName)
		return false
	}
	if !p.mayCreate() {
		return false
	}
	step := reconcilekit.Step{Verb: reconcilekit.Create, Object: r, Reason: pool.ReasonRecord, Message: message}
	if s == nil {
		p.add(nil, step)
		return true
	}
	step.Needs = s.after
	s.after = []int{p.add(s, step)}
	return true
}

// keep gives r an owner, the number and the stamp, if it lacks any of them.
func (p *planner) keep(s *slot, r *appsv1.ControllerRevision, number int64, stamp, message string) {
	orphan := metav1.GetControllerOfNoCopy(r) == nil
	if !orphan && r.Revision == number && (stamp == "" || r.Annotations[stampKey] == stamp) {
		return
	}
	target, step := r.DeepCopy(), reconcilekit.Step{Reason: pool.ReasonRecord, Message: message}
	if target.Revision = number; stamp != "" {
		setAnnotation(target, stampKey, stamp)
	}
	if orphan {
		step.Reason, step.Message = pool.ReasonAdopt, "it has no controller and is part of the set's history"
		if err := p.adopt(target); err != nil {
			p.fail(s, pool.ReasonFailed, err)
			return
		}
	}
	if s != nil {
		step.Needs = s.after
	}
	p.patch(s, r, target, step)
}

// discard deletes r, or adopts it if it is not yet ours to delete.
func (p *planner) discard(s *slot, r *appsv1.ControllerRevision, message string) {
	if metav1.GetControllerOfNoCopy(r) == nil {
		p.keep(s, r, r.Revision, "", "")
		return
	}
	p.remove(s, r, pool.ReasonPrune, message)
}

// pruneTemplates deletes old templates once the present one is stored. Sooner, a
// failed write could leave no history, and the numbers would start again.
func (p *planner) pruneTemplates(present string, expired []*appsv1.ControllerRevision) {
	recording := slices.IndexFunc(p.plan.Steps, func(s reconcilekit.Step) bool {
		r, ok := s.Object.(*appsv1.ControllerRevision)
		return ok && r.Name == present
	})
	var needs []int
	if recording >= 0 {
		needs = []int{recording}
	} else if !slices.ContainsFunc(p.templates, func(r *appsv1.ControllerRevision) bool { return r.Name == present }) {
		return
	}
	first := len(p.plan.Steps)
	for _, r := range expired {
		p.remove(nil, r, pool.ReasonPrune, "it is past the revision history limit")
	}
	for i := first; i < len(p.plan.Steps); i++ {
		p.plan.Steps[i].Needs = needs
	}
}

func (p *planner) pruneHistory() {
	name := p.templateName()
	var forNewPools *appsv1.ControllerRevision
	if p.holdsAny() {
		forNewPools = p.lastReleased()
	}
	// recordTemplate adopts the orphans, and the next pass can prune them.
	inUse := func(r *appsv1.ControllerRevision) bool {
		return r.Name == name || r == forNewPools || metav1.GetControllerOfNoCopy(r) == nil
	}
	if expired := revision.Expired(p.templates, int(ptr.Deref(p.HistoryLimit, defaultHistoryLimit)), inUse); len(expired) > 0 {
		p.pruneTemplates(name, expired)
	}
	vacant := map[string]bool{}
	for _, c := range p.surplus {
		vacant[c.pool] = p.Rollout != nil && p.isVacant(c)
	}
	for _, r := range p.unused {
		if !vacant[r.Labels[p.Keys.PoolLabel]] {
			p.discard(nil, r, "no pool can be held on it")
		}
	}
}
