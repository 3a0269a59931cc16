package reconciletest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/endstate"
)

// A judge plays disturbed histories and compares them with the calm ones.
type judge struct {
	scenario *Scenario
	baseline *history
	// edited has the histories with one edit and no fault.
	edited map[disturbance]*history
}

// newJudge returns a judge along with the error if the undisturbed history fails.
func newJudge(ctx context.Context, s *Scenario) (*judge, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	baseline, err := play(ctx, s, nil)
	return &judge{scenario: s, baseline: baseline, edited: map[disturbance]*history{}}, err
}

// newDisturbingJudge also refuses a scenario in which no fault could be injected.
func newDisturbingJudge(ctx context.Context, s *Scenario) (*judge, error) {
	j, err := newJudge(ctx, s)
	if err == nil && len(j.baseline.trace) == 0 {
		err = errors.New("reconciletest: the reconciler made no call through its Env, so no fault can reach it")
	}
	return j, err
}

func (j *judge) try(ctx context.Context, faults []disturbance) (*history, error) {
	h, err := play(ctx, j.scenario, faults)
	if err != nil {
		return h, err
	}
	for i, got := range h.states {
		if got == nil {
			continue
		}
		differences, err := j.compare(ctx, h, i)
		if err != nil {
			return h, err
		}
		if len(differences) > 0 {
			return h, h.failure(departure(i, len(h.states), differences))
		}
	}
	return h, nil
}

// compare returns what is wrong with h at a quiet point.
func (j *judge) compare(ctx context.Context, h *history, point int) ([]string, error) {
	got, phase := h.states[point], h.calmEdit.at-1
	differences := endstate.Diff(j.baseline.states[point], got)
	if h.calmEdit.edit == 0 || point < phase || len(differences) == 0 && !h.editTook {
		return differences, nil
	}
	calm, err := j.withEditAlone(ctx, h.calmEdit)
	if err != nil {
		return nil, err
	}
	fromCalm := endstate.Diff(calm.states[point], got)
	if len(fromCalm) == 0 || len(differences) > 0 {
		return fromCalm, nil
	}
	// The edit has left no trace. Either the reconciler's work replaces it, and does
	// so too when the edit comes before all that work, or it was overwritten unseen.
	early, err := j.withEditAlone(ctx, disturbance{edit: h.calmEdit.edit, at: j.baseline.phases[phase]})
	if err != nil || len(endstate.Diff(early.states[point], got)) == 0 {
		return nil, err
	}
	return fromCalm, nil
}

func (j *judge) withEditAlone(ctx context.Context, edit disturbance) (*history, error) {
	if h := j.edited[edit]; h != nil {
		return h, nil
	}
	h, err := play(ctx, j.scenario, []disturbance{edit})
	if err == nil {
		j.edited[edit] = h
	}
	return h, err
}

func departure(point, points int, differences []string) error {
	const shown = 10
	if hidden := len(differences) - shown; hidden > 0 {
		differences = append(differences[:shown], fmt.Sprintf("and %d more", hidden))
	}
	when := "at the end"
	if point+1 < points {
		when = fmt.Sprintf("at quiet point %d of %d", point+1, points)
	}
	return fmt.Errorf("%s, the cluster differs from an undisturbed one:\n\t%s", when, strings.Join(differences, "\n\t"))
}

// shrink returns the failure of a history from which no one fault can be dropped.
func (j *judge) shrink(ctx context.Context, faults []disturbance, failure error) error {
	for i := len(faults) - 1; i >= 0 && len(faults) > 1; i-- {
		fewer := slices.Delete(slices.Clone(faults), i, i+1)
		if _, err := j.try(ctx, fewer); err != nil && ctx.Err() == nil {
			faults, failure, i = fewer, err, len(fewer)
		}
	}
	return failure
}
