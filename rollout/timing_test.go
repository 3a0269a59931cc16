package rollout_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestAWrongTimeInAStatusStallsNothing(t *testing.T) {
	const rest, tolerant = "b,c,d,e,f Succeeded v1 24h", `{"type": "Progressive", "progressive": {"maxConcurrency": 1, "maxFailures": 1, "progressDeadline": "10m"}}`
	checkDecisions(t, []decision{
		{"a clock that is a little ahead is believed", soaked, []string{"a Succeeded v2 -2m", rest}, "", rollout.ReasonSoaking, 12 * time.Minute},
		{"a soak from the far future is over", soaked, []string{"a Succeeded v2 -90000h", rest}, "b c", rollout.ReasonProgressing, 0},
		{"even if it is the only status", soaked, []string{"a Succeeded v2 -90000h"}, "b c", rollout.ReasonProgressing, 0},
		{"so is a deadline", tolerant, []string{"a Progressing v2 -90000h", rest}, "b", rollout.ReasonProgressing, 0},
		{"a target dated in the far past times out", withDeadline, []string{"a Progressing v2 400000h", rest}, "", rollout.ReasonBreached, 0},
		{"until it succeeds", withDeadline, []string{"a Succeeded v2 0s", rest}, "b c", rollout.ReasonProgressing, 0},
	})
}

func TestAPresentInTheFarPastNeitherStallsNorHurries(t *testing.T) {
	for _, wrong := range []time.Time{{}, time.Unix(0, 0), now.AddDate(0, 0, -2)} {
		for strategy, state := range map[string]string{soaked: "Succeeded", withDeadline: "Progressing"} {
			seen := threeStages(t, "a "+state+" v2 1m", "b,c,d,e,f Succeeded v1 24h")
			seen.Now = wrong
			got := decide(t, strategy, seen)
			assert.Empty(t, got.Start, wrong)
			assert.Empty(t, got.TimedOut, wrong)
			assert.Equal(t, 10*time.Minute, got.RequeueAfter, wrong)
		}
	}
}
