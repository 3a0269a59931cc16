package instanceset

import (
	"time"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// When to look again at what sends no event once it has cleared.
const (
	recheckHeld    = 10 * time.Second
	recheckTaken   = time.Minute
	recheckRefused = 5 * time.Minute
)

// Plan decides the next writes for a set, from what was seen and nothing else.
// It changes none of its arguments. With an error there are no steps, and the
// status is the set's own with the error in its conditions.
//
// Use it to preview and to test. To act, call [Sync], which also learns from the
// server's answers: what webhooks changed, and which claims cannot grow.
func Plan(set *InstanceSet, seen Observed, opts Options) (Result, error) {
	s, err := newScope(set, opts)
	if err != nil {
		return failed(set, opts, seen.Now, err), err
	}
	return s.plan(&seen)
}

// planner is the state of one call of Plan. It surveys, then decides what
// becomes of each instance, and only then writes steps, because the revisions
// that record the decisions must be written before the pods.
type planner struct {
	*scope
	seen   *Observed
	policy policy
	census
	history  history
	evidence evidence // zero unless an instance is outdated

	creates int  // how many more objects this pass may create
	capped  bool // and it would have created more
	scratch []byte
	applied map[string]*applied // decoded annotations, which most pods share

	result Result
	report report
}

func (s *scope) newPlanner(seen *Observed) *planner {
	return &planner{scope: s, seen: seen, creates: limits.CreatesPerPass, applied: map[string]*applied{}}
}

func (s *scope) plan(seen *Observed) (Result, error) {
	p := s.newPlanner(seen)
	if err := p.run(); err != nil {
		return failed(s.set, s.opts, seen.Now, err), err
	}
	p.result.Status = p.status()
	return p.result, nil
}

func (p *planner) run() (err error) {
	if p.policy, err = newPolicy(&p.set.Spec); err != nil {
		return err
	}
	if err := p.survey(); err != nil {
		return err
	}
	p.admit()
	switch {
	case p.owner.GetDeletionTimestamp() != nil:
		p.wait(&p.report.ready, ReasonTerminating, "%s is being deleted", p.ref.Name)
		return p.releaseClaims()
	case p.set.Spec.Paused:
		p.result.Waitf(ReasonPaused, "spec.paused is set")
		return nil
	}
	p.reserveRevisions()
	p.decideScaling()
	p.decideUpdates()
	return p.writeSteps()
}

func (p *planner) writeSteps() error {
	if err := p.recordRevisions(); err != nil {
		return err
	}
	for _, in := range p.acting {
		if err := p.writeInstance(in); err != nil {
			return err
		}
	}
	for in := range p.all() {
		if in.action == noAction {
			if err := p.writeInstance(in); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *planner) writeInstance(in *instance) error {
	claims, err := p.writeClaims(in)
	if err != nil {
		return err
	}
	return p.writePod(in, claims)
}

// reserve takes n from the objects that this pass may create.
func (p *planner) reserve(n int) bool {
	if n > p.creates {
		if !p.capped {
			p.capped = true
			p.result.Waitf(ReasonScaling, "a pass creates at most %d objects, and the rest follow", limits.CreatesPerPass)
		}
		p.result.RecheckAfter(pass.Soon)
		return false
	}
	p.creates -= n
	return true
}

// held asks Options.Hold whether a pod must be left running for now.
func (p *planner) held(in *instance, reason string, about *findings) bool {
	if p.opts.Hold == nil || in.ended() {
		return false
	}
	disruption := Disruption{Pod: in.pod, Role: in.role, Reason: reason}
	why := p.opts.Hold(disruption)
	if why == "" {
		return false
	}
	p.result.Held = append(p.result.Held, disruption)
	p.wait(about, ReasonHeld, "%s is held back: %s", in.name, why)
	p.result.RecheckAfter(recheckHeld)
	return true
}

// add gives a step its reason and appends it to the plan.
func (p *planner) add(step reconcilekit.Step, reason, message string) int {
	step.Reason, step.Message = reason, message
	return p.result.Add(step)
}
