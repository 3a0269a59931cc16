package poolsync

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

const defaultHistoryLimit = 10

// history is the set's ControllerRevisions. They are of six sorts: the templates
// that it has had, whose pool label is empty; under a rollout strategy a [record]
// for each pool; for some pools a [memo] or a spare; a rollback: see failed.go; and a [config].
type history struct {
	templates []*appsv1.ControllerRevision
	rollback  *appsv1.ControllerRevision // usually nil
	config    *appsv1.ControllerRevision // usually nil
	// notedRollbacks are those that workloads have in its place: see [note].
	notedRollbacks []*appsv1.ControllerRevision
	// notedDenials is the newest note of denials that a workload has.
	notedDenials denialsNote
	// unused are the records and memos of pools that are not wanted, and all spares.
	unused []*appsv1.ControllerRevision
	// memoOfUnwanted has those memos, by pool.
	memoOfUnwanted map[string]memo
	// replaced are those whose place a copy has taken. Nothing is read from them.
	replaced []*appsv1.ControllerRevision
	// taken are the names of revisions that are an earlier owner's, or terminating.
	taken map[string]bool
	// suspect says that the server may have refused the present template, which is then not complete whatever its stamp.
	suspect bool
	// earlier is [spec.earlierSpec], made when it is first needed.
	earlier func() *spec
	// beforeRestore is [spec.summariesBeforeRestore], likewise.
	beforeRestore func() map[string]pool.WorkloadSummary
}

func (inv *inventory) addRevisions(s *spec, revisions []appsv1.ControllerRevision) {
	records := make([]record, 0, len(revisions)) // never grows
	inv.taken, inv.memoOfUnwanted = map[string]bool{}, map[string]memo{}
	copies := revision.Copies{}
	for i := range revisions {
		if r := &revisions[i]; s.isOfHistory(r) && !s.isTaken(r) {
			copies.Note(r)
		}
	}
	for i := range revisions {
		r := &revisions[i]
		if !s.isOfHistory(r) {
			continue
		}
		poolName := r.Labels[s.Keys.PoolLabel]
		at, wanted := s.index[poolName]
		switch {
		case s.isTaken(r):
			inv.taken[r.Name] = true
		case copies.Replace(r):
			inv.replaced = append(inv.replaced, r)
		case poolName == "" && strings.HasPrefix(r.Annotations[stampKey], rollbackPrefix):
			inv.rollback = r
		case isConfig(r):
			inv.config = r
		case poolName == "":
			inv.templates = append(inv.templates, r)
		case wanted && strings.HasPrefix(r.Annotations[stampKey], memoPrefix):
			inv.pools[at].memo = r
		case wanted && isSpare(r):
			inv.unused, records = append(inv.unused, r), append(records, parseRecord(r))
			inv.pools[at].offerSpare(&records[len(records)-1])
		case !wanted || s.Rollout == nil:
			if inv.unused = append(inv.unused, r); strings.HasPrefix(r.Annotations[stampKey], memoPrefix) {
				inv.memoOfUnwanted[poolName] = parseMemo(r)
			}
		default:
			records = append(records, parseRecord(r))
			p := &inv.pools[at]
			p.records = append(p.records, &records[len(records)-1])
			slices.SortFunc(p.records, func(a, b *record) int {
				// Of two with one number, one that is restored knows more than one that was made while it was missing.
				return cmp.Or(cmp.Compare(b.obj.Revision, a.obj.Revision), first(isOrphan(a.obj), isOrphan(b.obj)), strings.Compare(a.obj.Name, b.obj.Name))
			})
		}
	}
	for i := range inv.pools {
		inv.addNotes(s, &inv.pools[i])
		inv.pools[i].setGoodApart()
	}
	inv.addDenials(s)
	byName := func(a, b *appsv1.ControllerRevision) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(inv.templates, byName)
	slices.SortFunc(inv.unused, byName)
	slices.SortFunc(inv.replaced, byName)
	inv.earlier = sync.OnceValue(func() *spec { return s.earlierSpec(&inv.history) })
	inv.beforeRestore = sync.OnceValue(func() map[string]pool.WorkloadSummary { return s.summariesBeforeRestore(&inv.history) })
}

func (s *spec) isOfHistory(r *appsv1.ControllerRevision) bool {
	return r.Namespace == s.Namespace && r.Labels[historyKey] == s.id
}

func (s *spec) isTaken(r *appsv1.ControllerRevision) bool {
	controller := metav1.GetControllerOfNoCopy(r)
	return controller != nil && !s.owner.Is(controller) || r.DeletionTimestamp != nil
}

// templateName names the ControllerRevision of the present template.
func (s *spec) templateName() string {
	if s.storesTweaks() {
		return names.Hashed(s.Name, nameLimit, s.id, string(s.template), s.Tweaks.digest.String())
	}
	return names.Hashed(s.Name, nameLimit, s.id, string(s.template))
}

// isPartial reports whether the template of that name is stored as one that has yet to reach every pool.
func (h *history) isPartial(name string) bool { return h.hasTemplate(name) && !h.isComplete(name) }

func (h *history) hasTemplate(name string) bool {
	return slices.ContainsFunc(h.templates, func(r *appsv1.ControllerRevision) bool { return revision.Name(r) == name })
}

// recordTemplate makes the present template the newest in the history. partial
// says that a rollout has yet to take it to every pool.
func (s *spec) recordTemplate(inv *inventory, partial bool) (intents []intent) {
	h := &inv.history
	name, next := s.templateName(), revision.Next(h.templates)
	for _, r := range h.templates {
		number, stamp, message := r.Revision, "", "the template has reached every pool"
		if revision.Name(r) == name && isPartial(r) && !partial {
			stamp = completeStamp
		}
		if revision.Name(r) == name && partial && h.suspect && h.lastComplete(name) != nil {
			stamp, message = partialStamp, "the template has yet to reach every pool"
		}
		// A lagging list can make a new template take a number that another has.
		if revision.Name(r) == name && slices.ContainsFunc(h.templates, func(other *appsv1.ControllerRevision) bool { return other != r && other.Revision >= r.Revision }) {
			number, message = next, "the template is back to an earlier one"
			if partial && h.lastComplete(name) != nil {
				stamp = partialStamp
			}
		}
		in := s.keepRevision(r, number, stamp, message)
		in.leads, in.follows = revision.Name(r) == name, false
		intents = append(intents, in)
	}
	if h.hasTemplate(name) {
		return intents
	}
	data, err := s.storedTemplate()
	if err != nil {
		return append(intents, intent{finding: failure(pool.ReasonFailed, err)})
	}
	r := s.newRevision(name, "", next, data)
	if partial {
		setAnnotation(r, stampKey, partialStamp)
	}
	if inv.usesSetID {
		setAnnotation(r, setIDKey, s.id)
	}
	return append(intents, h.createRevision(r, "the template is new"))
}

func (s *spec) newRevision(name, poolName string, number int64, data []byte) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{
		TypeMeta: metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "ControllerRevision"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: s.Namespace, OwnerReferences: []metav1.OwnerReference{*s.Owner.DeepCopy()},
			Labels:      map[string]string{historyKey: s.id, s.Keys.PoolLabel: poolName},
			Annotations: map[string]string{child.OwnerAnnotation: child.OwnerText(s.Owner)},
		},
		Data: revision.Data(data), Revision: number,
	}
}

// createRevision proposes r, or a wait for its name.
func (h *history) createRevision(r *appsv1.ControllerRevision, message string) intent {
	if h.taken[r.Name] {
		wait := reconcilekit.Wait{Reason: pool.ReasonAwaitingDeletion, Message: "ControllerRevision " + r.Name + " has yet to go"}
		return intent{wait: &wait, finding: finding{recheck: recheckName}}
	}
	return intent{leads: true, follows: true, Step: reconcilekit.Step{Verb: reconcilekit.Create, Object: r, Reason: pool.ReasonRecord, Message: message}}
}

// keepRevision gives r an owner, the number and the stamp, if it lacks any of them.
func (s *spec) keepRevision(r *appsv1.ControllerRevision, number int64, stamp, message string) intent {
	return s.annotateRevision(r, number, map[string]string{stampKey: cmp.Or(stamp, r.Annotations[stampKey])}, message)
}

// annotateRevision is keepRevision for any annotations. An empty one is removed.
func (s *spec) annotateRevision(r *appsv1.ControllerRevision, number int64, annotations map[string]string, message string) intent {
	orphan, same := metav1.GetControllerOfNoCopy(r) == nil, r.Revision == number
	for key, value := range annotations {
		same = same && r.Annotations[key] == value
	}
	if same && !orphan {
		return intent{}
	}
	changed, step := r.DeepCopy(), reconcilekit.Step{Reason: pool.ReasonRecord, Message: message}
	changed.Revision = number
	for key, value := range annotations {
		if delete(changed.Annotations, key); value != "" {
			setAnnotation(changed, key, value)
		}
	}
	setAnnotation(changed, child.OwnerAnnotation, child.OwnerText(s.Owner)) // an earlier release left it out
	if orphan {
		step.Reason, step.Message = pool.ReasonAdopt, "it has no controller and is part of the set's history"
	}
	return s.patch(r, changed, intent{Step: step, follows: true})
}

// discardRevision deletes r, or adopts it if it is not yet ours to delete.
func (s *spec) discardRevision(g gate, r *appsv1.ControllerRevision, message string) intent {
	if metav1.GetControllerOfNoCopy(r) == nil {
		return s.keepRevision(r, r.Revision, "", "")
	}
	return g.deleteRevision(r, message)
}

// pruneTemplates deletes the templates past the limit. They must follow the write
// of the present one, or a failure could leave no history, and the numbers would
// start again.
func (s *spec) pruneTemplates(h *history, g gate, partial bool) (intents []intent) {
	name := s.templateName()
	var forNewPools *appsv1.ControllerRevision
	if partial {
		forNewPools = h.lastComplete(name)
	}
	// recordTemplate adopts the orphans, and the next pass can prune them.
	inUse := func(r *appsv1.ControllerRevision) bool {
		return revision.Name(r) == name || r == forNewPools || metav1.GetControllerOfNoCopy(r) == nil
	}
	for _, r := range revision.Expired(h.templates, int(ptr.Deref(s.HistoryLimit, defaultHistoryLimit)), inUse) {
		intents = append(intents, g.deleteRevision(r, "it is past the revision history limit"))
	}
	return intents
}

// pruneReplaced deletes the revisions that a crash has left beside their copies.
func (h *history) pruneReplaced(g gate) (intents []intent) {
	for _, r := range h.replaced {
		in := g.delete(oldRevision, r, nil, "a copy has taken its place")
		if in.Verb != "" {
			in.finding.recheck = pass.Soon // an orphan's deletion wakes nobody
		}
		intents = append(intents, in)
	}
	return intents
}

// pruneRecords deletes the records, memos and spares that no pool can need. removals are
// the intents for the unwanted workloads.
func (s *spec) pruneRecords(inv *inventory, g gate, targets []target, removals []intent) (intents []intent) {
	stays := map[string]bool{}
	for i, m := range inv.unwanted {
		stays[m.pool] = stays[m.pool] || removals[i].objection != ""
	}
	for _, r := range inv.unused {
		isMemo := strings.HasPrefix(r.Annotations[stampKey], memoPrefix)
		mayReturn := stays[r.Labels[s.Keys.PoolLabel]] || g.picksNone && !g.wantsNone
		at, wanted := s.index[r.Labels[s.Keys.PoolLabel]]
		inUse := wanted && s.needsSpare(&targets[at]) && targets[at].spare.obj == r
		if inUse || isMemo && s.outlivesPool(parseMemo(r)) || mayReturn && (isMemo || isSpare(r) || s.Rollout != nil) {
			intents = append(intents, s.keepRevision(r, r.Revision, "", ""))
		} else {
			intents = append(intents, s.discardRevision(g, r, "no pool needs it"))
		}
	}
	return intents
}
