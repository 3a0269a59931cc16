package poolsync

import (
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// Observed has the fields of adapter.Observed, which documents them.
type Observed struct {
	Deployments  []appsv1.Deployment
	StatefulSets []appsv1.StatefulSet
	Others       []reconcilekit.Object
	Pods         []corev1.Pod
	Revisions    []appsv1.ControllerRevision
	Now          time.Time
}

// slot is one wanted pool, and all that a pass learns about it.
type slot struct {
	*Pool
	inputs digest

	current  *child   // of the wanted kind, and not terminating
	others   []*child // duplicates, other kinds and terminating ones, best first
	released []*child
	records  []*record // newest first

	revision string  // the wanted one
	want     *wanted // nil unless something called for a rendering
	earlier  *wanted // for a new pool, on the template that a rollout is leaving
	name     string  // for a workload to create, or "" if none can be yet
	held     bool
	invalid  bool

	after []int // the steps that its next ones need
	// state is set by whatever first finds that the pool is not simply following
	// its workload's status.
	state           pool.State
	reason, message string
}

// mark gives the pool a state, unless it has a worse one.
func (s *slot) mark(state pool.State, reason, message string) {
	if s.state == "" || rank(state) < rank(s.state) {
		s.state, s.reason, s.message = state, reason, message
	}
}

// planner is the working state of one plan.
type planner struct {
	*spec
	seen *Observed
	plan reconcilekit.Plan

	slots    []slot
	byName   map[string]*slot
	children []child  // all workloads in the namespace
	surplus  []*child // ours, in no wanted pool
	strays   []*child // ours, to be released
	taken    map[string]*child
	pods     map[types.UID][]*corev1.Pod
	history

	rollout *rollout.Result
	earlier func() *spec // see [planner.earlierSpec]
	creates int
	writes  map[int]write // by the index of the step

	faults field.ErrorList
	errs   []error
}

// write is what a step was for.
type write struct {
	slot *slot   // nil if it serves no wanted pool
	want *wanted // nil unless it stamps a workload
}

// Plan decides one pass.
func (r *Request) Plan(seen Observed) (reconcilekit.Plan, pool.Status, error) {
	s, err := r.validate()
	if err != nil {
		return reconcilekit.Plan{}, r.blindStatus(seen.Now, err), err
	}
	p, err := s.decide(&seen)
	if p == nil {
		return reconcilekit.Plan{}, r.blindStatus(seen.Now, err), err
	}
	return p.plan, p.status(err), err
}

// decide returns a planner, even beside an error, unless it could plan nothing.
func (s *spec) decide(seen *Observed) (*planner, error) {
	p := &planner{spec: s, seen: seen, slots: make([]slot, len(s.pools)), byName: make(map[string]*slot, len(s.pools))}
	for i, given := range s.pools {
		p.slots[i] = slot{Pool: given, inputs: given.digest(s.shared)}
		p.byName[given.Name] = &p.slots[i]
	}
	if err := p.claimAll(); err != nil {
		return nil, err
	}
	p.claimHistory()
	if s.owner().GetDeletionTimestamp() != nil || s.Object.GetDeletionTimestamp() != nil {
		p.standBy()
		return p, nil
	}
	p.assessAll()
	if err := p.stage(); err != nil {
		return nil, err
	}

	p.recordTemplate()
	p.release()
	for i := range p.slots {
		p.serve(&p.slots[i])
	}
	p.removeSurplus()
	p.pruneHistory()
	p.explain()
	if len(p.faults) > 0 {
		p.errs = append(p.errs, &reconcilekit.InvalidSpecError{Errs: p.faults})
	}
	return p, errors.Join(p.errs...)
}

// standBy leaves the children of a terminating owner to the garbage collector.
func (p *planner) standBy() {
	const reason, message = pool.ReasonTerminating, "the owner is being deleted"
	p.plan.Waitf(reason, message)
	for i := range p.slots {
		s := &p.slots[i]
		if s.current != nil {
			s.revision = s.current.stamp.revision
		}
		s.mark(pool.Progressing, reason, message)
	}
}

// assessAll finds each pool's wanted revision, and what is wrong with the spec.
func (p *planner) assessAll() {
	creatable := 0
	for i := range p.slots {
		s := &p.slots[i]
		// A rollout needs every revision. Otherwise these can wait for their pass.
		if s.current == nil && p.Rollout == nil && creatable >= limits.CreatesPerPass && len(p.surplus) == 0 {
			p.postpone(s)
			continue
		}
		if err := p.assess(s); err != nil {
			s.invalid = true
			p.fail(s, pool.ReasonInvalidSpec, err)
		} else if s.current == nil && p.findName(s) {
			creatable++
		}
	}
}

func (p *planner) assess(s *slot) (err error) {
	c := s.current
	if c != nil && c.stamp.inputs == s.inputs {
		if s.revision = c.stamp.revision; s.settled() {
			return nil
		}
	}
	if s.want, err = p.render(s.Pool, s.inputs, s.revision); err != nil {
		return err
	}
	s.revision = s.want.revision
	switch {
	case c == nil:
		return nil
	case !c.rendered():
		p.takeOver(c, s.want)
	case c.stamp.revision == s.revision && c.stamp.label != "":
		p.label(s.want, c.stamp.label)
	}
	return p.checkImmutable(c, s.want)
}

// settled reports whether the current workload, stamped with the pool's inputs,
// is as our last write left it.
func (s *slot) settled() bool {
	c := s.current
	return !c.orphan && c.stamp.generation == c.obj.GetGeneration() && c.stamp.generation > 0 &&
		c.stamp.hasCount(s.Replicas) && c.stamp.values == c.values
}

// serve plans the steps of one pool.
func (p *planner) serve(s *slot) {
	if s.invalid {
		return
	}
	c, w := s.current, s.want
	if s.held {
		c, w = s.serving(), p.recall(s)
	}
	before := len(p.plan.Steps)
	switch {
	case c != nil && w != nil:
		p.update(s, c, w)
	case c == nil && w != nil && !p.create(s, w), c == nil && w == nil:
		return
	}
	quiet := len(p.plan.Steps) == before
	p.recordPool(s, c, w)
	p.removeOthers(s, c, quiet)
	if quiet {
		p.unstick(s, c)
	}
}

// fail reports an error that stops one pool.
func (p *planner) fail(s *slot, reason string, err error) {
	if s != nil {
		s.mark(pool.Failed, reason, err.Error())
	}
	var invalid *reconcilekit.InvalidSpecError
	switch {
	case errors.As(err, &invalid):
		p.faults = append(p.faults, invalid.Errs...)
	case s != nil:
		p.errs = append(p.errs, fmt.Errorf("pool %s: %w", s.Name, err))
	default:
		p.errs = append(p.errs, err)
	}
}

// add appends a step for s, which may be nil.
func (p *planner) add(s *slot, step reconcilekit.Step) int {
	at := p.plan.Add(step)
	if p.writes == nil {
		p.writes = map[int]write{}
	}
	p.writes[at] = write{slot: s}
	return at
}

// mayCreate takes one from the pass's allowance, if any is left.
func (p *planner) mayCreate() bool {
	if p.creates >= limits.CreatesPerPass {
		p.plan.RecheckAfter(pass.Soon)
		return false
	}
	p.creates++
	return true
}

func (p *planner) postpone(s *slot) {
	s.mark(pool.Missing, pool.ReasonQueued, "waits its turn to be created")
	p.plan.RecheckAfter(pass.Soon)
}
