package reconciletest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/endstate"
)

// A judge plays disturbed histories and compares them with the calm ones.
type judge struct {
	scenario *Scenario
	baseline *history
	// edited has the histories in which an edit is made at a quiet point.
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

func (j *judge) try(ctx context.Context, faults []disturbance) (*history, error) {
	h, err := play(ctx, j.scenario, faults)
	if err != nil {
		return h, err
	}
	for i, got := range h.states {
		if got == nil {
			continue
		}
		differences := endstate.Diff(j.baseline.states[i], got)
		if len(differences) > 0 && h.calmEdit.edit > 0 {
			calm, err := j.withCalmEdit(ctx, h.calmEdit)
			if err != nil {
				return h, err
			}
			if other := calm.states[i]; other != nil {
				differences = endstate.Diff(other, got)
			}
		}
		if len(differences) > 0 {
			return h, h.failure(departure(i, len(h.states), differences))
		}
	}
	return h, nil
}

func (j *judge) withCalmEdit(ctx context.Context, edit disturbance) (*history, error) {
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
