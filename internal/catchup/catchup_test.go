package catchup_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/internal/catchup"
)

func TestTheNextTargetWaitsForTheTrialOfAnother(t *testing.T) {
	for reason, c := range map[string]struct {
		trial  catchup.Trial
		paused bool
		want   int
	}{
		"it is under way":           {want: -1},
		"it has passed":             {trial: catchup.Trial{Passed: true}, want: 0},
		"the rollout is paused":     {trial: catchup.Trial{Passed: true}, paused: true, want: -1},
		"it has failed":             {trial: catchup.Trial{Failed: true}, want: -1},
		"it was down all along":     {trial: catchup.Trial{Failed: true, Ailing: true}, want: 0},
		"a judge has failed it too": {trial: catchup.Trial{Passed: true, Failed: true}, want: -1},
	} {
		targets := []catchup.Standing{catchup.Due, catchup.Due, c.trial.Standing()}
		assert.Equal(t, c.want, catchup.Next(targets, func(s catchup.Standing) catchup.Standing { return s }, c.paused), reason)
	}
}
