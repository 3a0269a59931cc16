package placement

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Plan decides the next writes of a delivery, from what was seen and nothing else. It
// changes none of its arguments. With an error there are no steps, unless the error is
// the render function's, for some of the clusters.
//
// Use it to preview and to test. To act, call [Sync], which also learns from the
// server's answers.
func Plan(owner reconcilekit.Object, d Delivery, seen Observed, opts Options) (Result, error) {
	if i := slices.IndexFunc(seen.Objects, func(obj reconcilekit.Object) bool { return nilcheck.IsNil(obj) }); i >= 0 {
		return failed(owner, d, seen.Now, invalid(field.Required(field.NewPath("seen", "objects").Index(i), "got nil")))
	}
	if isDeleted(owner) {
		return planDeleted(owner, d, seen, opts)
	}
	s, err := newScope(owner, d, opts, seen.Now)
	if err != nil {
		return failed(owner, d, seen.Now, err)
	}
	found := s.gather(seen)
	found.unregistered = found.awaited.Intersection(sets.New(seen.Unreachable...))
	seen.Unreachable = slices.Concat(seen.Unreachable, sets.List(stillDropped(found.store.record.Decisions, seen.Decisions)))
	if found, err = s.survey(found, seen); err != nil {
		return failed(owner, d, seen.Now, err)
	}
	next, err := s.plan(found, seen.Unreachable, seen.Evidence)
	if err != nil {
		return failed(owner, d, seen.Now, err)
	}
	plan, offset := next.storing.Plan, len(next.storing.Steps)
	for _, step := range slices.Concat(next.delivery.Steps, next.unswept()) {
		needs := upTo(next.storing.first)
		for _, need := range step.Needs {
			needs = append(needs, need+offset)
		}
		step.Needs = needs
		plan.Add(step)
	}
	return s.result(next, plan, nil)
}

// survey is what was seen, with the costly work done: rendering, and comparing.
type survey struct {
	store     store
	delivered children.Observed
	live      map[string][]reconcilekit.Object // by cluster
	// served are the clusters that have been given anything.
	served []string
	// awaited are those that are from an earlier owner, and unregistered those of them that have no ManagedCluster.
	awaited, unregistered sets.Set[string]
	membership            membership
	clusters              []cluster
	// kept is the plan that would keep every cluster on what it has.
	kept children.Result
}

// gather begins a survey with what tells which further reads it needs.
func (s *scope) gather(seen Observed) (found survey) {
	found.store, found.delivered.Objects = s.sortOut(seen.Objects)
	found.delivered.Now, found.live = s.now, byCluster(found.delivered.Objects)
	if found.served = sortedKeys(found.store.record.Clusters); found.store.text == nil {
		found.served = sortedKeys(found.live)
	}
	found.awaited = s.awaited(found)
	if len(found.awaited) > 0 { // objects may come after a record that lacks their cluster
		found.served = sets.List(sets.New(found.served...).Union(found.awaited.Intersection(sets.KeySet(found.live))))
	}
	found.store = s.withoutOutdated(found.store, found.live)
	found.store.record = s.withWitnessed(found.store, found.live)
	return found
}

func (s *scope) survey(found survey, seen Observed) (_ survey, err error) {
	if found.membership, err = s.follow(found.store.record.Decisions, seen, found.served, found.awaited); err != nil {
		return survey{}, err
	}
	found.clusters = s.inventory(found.store, found.membership, found.live)
	found.kept, err = children.Plan(s.owner.Object, listOf(found.clusters), found.delivered, s.renderer.opts)
	return found, err
}

// decision is a plan in its two parts, and what the status is made of.
type decision struct {
	staging
	store    store
	live     map[string][]reconcilekit.Object // by cluster
	storing  storing
	delivery children.Result
	// sweep are the writes to delivered objects that package children does not make.
	sweep []reconcilekit.Step
	// moved says that a cluster got another revision, came or went.
	moved bool
	// unstored says that the wanted revision waits for its template.
	unstored bool
	// awaits says that some clusters are known to be an earlier owner's.
	awaits bool
	// restoring, unless nil, waits for the store. Nothing else is then decided.
	restoring *reconcilekit.Wait
	// wake is when to look again for the store, or to note that a deadline runs.
	wake time.Duration
}

// plan calls the stages in order.
func (s *scope) plan(found survey, unreachable []string, evidence *rollout.Evidence) (decision, error) {
	if found.store.taken != "" {
		return decision{store: found.store}, nil
	}
	if wait, after := s.awaitsRestore(found); wait != nil {
		return decision{store: found.store, restoring: wait, wake: after}, nil
	}
	clusters := s.assess(found.clusters, healthOf(found.clusters, found.kept.Children), found.live, found.membership, sets.New(unreachable...), evidence != nil, s.downtime(found.store.record))
	staged, err := s.stage(found, clusters, evidence)
	if err != nil {
		return decision{}, err
	}
	staged.record.Awaited = found.stillAwaited(staged.record)
	d := decision{staging: staged, store: found.store, live: found.live, delivery: found.kept, awaits: len(found.awaited) > 0}
	d.record.Watched, d.wake = s.watched(found.store, staged.record, staged.clusters)
	if len(clusters) == 0 && found.store.configMap == nil && len(found.store.revisions) == 0 {
		d.delivery.Steps = nil
		return d, nil // There is nothing to remember yet, and a restore may bring a record.
	}
	d.moved = !slices.EqualFunc(clusters, staged.clusters, func(a, b cluster) bool { return a.name == b.name && a.Digest == b.Digest })
	if d.moved {
		if d.delivery, err = children.Plan(s.owner.Object, listOf(staged.clusters), found.delivered, s.renderer.opts); err != nil {
			return decision{}, err
		}
	}
	d.storing, d.sweep = s.storeSteps(found.store, d.record, staged.result), s.sweep(staged.clusters, found.delivered)
	d.sweep = append(d.sweep, s.witnessSteps(d.record, staged.clusters, found.live)...)
	return d, nil
}

// result adds to plan, which has the steps, all that d waits for.
func (s *scope) result(d decision, plan reconcilekit.Plan, err error) (Result, error) {
	if d.store.taken != "" {
		return s.waiting(reconcilekit.Wait{Reason: ReasonNameTaken, Message: d.store.takenMessage(), Warning: true}, recheck), nil
	}
	if d.restoring != nil {
		return s.waiting(*d.restoring, d.wake), nil
	}
	if s.unstored != nil {
		s.unstored.explain(&d)
		err = errors.Join(s.unstored.err, err)
	}
	errs := []error{err}
	for i := range d.clusters {
		// The rest are likely to fail alike, and each is in the status.
		if c := &d.clusters[i]; c.want.err != nil && len(errs) <= 3 {
			errs = append(errs, c.want.err)
		}
	}
	if d.awaitsOnlyTheDropped() {
		d.delivery.Waits = nil
	}
	plan.Waits = slices.Concat(d.result.Waits, plan.Waits, d.delivery.Waits)
	plan.RecheckAfter(d.wake)
	plan.RecheckAfter(d.result.RequeueAfter)
	plan.RecheckAfter(d.delivery.RequeueAfter)
	if d.moved || !d.result.Done && d.record.Good != d.store.record.Good {
		plan.RecheckAfter(pass.Soon) // an object may be healthy, or a cluster due, with no event to say so
	}
	if slices.ContainsFunc(d.clusters, func(c cluster) bool { return c.isOnProbation() }) {
		plan.RecheckAfter(recheck)
	}
	soak, probation := s.soak(), s.probation()
	for i := range d.clusters {
		for _, end := range [...]time.Time{s.relapseEnd(&d.clusters[i]), s.returnEnd(&d.clusters[i]), s.notedAt(&d.clusters[i], soak, probation), s.formerDue(&d.clusters[i], d.record), d.clusters[i].downAt()} {
			if end.After(s.now) {
				plan.RecheckAfter(end.Sub(s.now))
			}
		}
	}
	if d.result.Done && len(plan.Waits) == 0 && d.result.Progress.Failed > 0 {
		plan.Waitf(d.result.Reason, "%s", d.result.Message)
	}
	if i := slices.IndexFunc(d.clusters, func(c cluster) bool { return c.lost && !c.dropped }); i >= 0 && len(plan.Waits) == 0 {
		plan.Waitf(rollout.ReasonUnreachable, "%.253s: %s", d.clusters[i].name, lostContact)
	}
	err = errors.Join(errs...)
	return Result{Plan: plan, Status: s.status(d, err), Rollout: d.result}, err
}

// waiting is the result of a pass that has to leave everything as it is.
func (s *scope) waiting(wait reconcilekit.Wait, after time.Duration) Result {
	r := Result{Plan: reconcilekit.Plan{Waits: []reconcilekit.Wait{wait}, RequeueAfter: after}, Status: *s.Status.DeepCopy()}
	m := mark(&r.Status, s.owner.Object, s.now)
	m.MarkReconciling(wait.Reason, wait.Message)
	m.Conclude(nil)
	return r
}
