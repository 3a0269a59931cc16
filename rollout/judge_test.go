package rollout_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// Each step is "minute verdict reason": when the judge is asked about the canary,
// what it says ("-" if it must not be asked), and why the rollout then waits.
func TestAJudgeDecidesASoak(t *testing.T) {
	const soak = `"minSuccessTime": "10m", "progressDeadline": "5m"`
	for _, c := range []struct {
		reason, settings string
		steps            []string
	}{
		{"a pass does not shorten it, and the last is final", soak, []string{"0m Pass Soaking", "9m Pass Soaking", "10m Pass Progressing", "11m - Progressing"}},
		{"with no soak it is asked once", "", []string{"0m Pass Progressing", "1m - Progressing"}},
		{"it has the last word after the time is up", soak, []string{"0m Pass Soaking", "1h Fail MaxFailuresBreached"}},
		{"a recovery soaks again", soak, []string{"8m Fail MaxFailuresBreached", "20m Pass Soaking", "29m Pass Soaking", "30m Pass Progressing"}},
		{"silence is no recovery", soak, []string{"1m Fail MaxFailuresBreached", "1h Unknown MaxFailuresBreached"}},
		{"time without evidence does not count", soak, []string{"4m Unknown Unreachable", "1h Unknown Unreachable", "64m Pass Soaking", "69m Pass Soaking", "70m Pass Progressing"}},
		{"nonsense is no evidence", "", []string{"0m Fine Unreachable", "1m Fail MaxFailuresBreached"}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			seen := threeStages(t, "a Succeeded v2 0s", "b,c,d,e,f Succeeded v1 9h")
			seen.LastGood = "v1"
			for _, step := range c.steps {
				words, asked := strings.Fields(step), ""
				at, err := time.ParseDuration(words[0])
				require.NoError(t, err)
				judge := rollout.Judge(func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
					asked += target.Name + " " + target.Group.GroupName + " " + target.Revision
					return rollout.Verdict(words[1]), "5% errors"
				})
				seen.Now, seen.Evidence = now.Add(at), judge.Hear(t.Context(), nil)
				first := decide(t, perGroupWith(c.settings), seen)
				seen.Evidence = judge.Hear(t.Context(), first.Trials)
				got := decide(t, perGroupWith(c.settings), seen)

				assert.Equal(t, words[2], got.Reason, step)
				if words[1] == "-" {
					assert.Empty(t, asked, step)
					continue
				}
				assert.Equal(t, "a canary v2", asked, step)
				assert.Empty(t, first.Start, "nothing passes unheard")
				if words[2] != "Progressing" {
					assert.Equal(t, 30*time.Second, got.RequeueAfter, step)
					assert.Equal(t, words[2] != "Soaking", strings.Contains(got.Message, "(a: 5% errors)"), got.Message)
				}
				if judgement, changed := got.Judgements["a"]; changed {
					stored, err := json.Marshal(judgement)
					require.NoError(t, err)
					seen.Statuses[0].Judgement = rollout.Judgement{}
					require.NoError(t, json.Unmarshal(stored, &seen.Statuses[0].Judgement))
				}
				assert.Empty(t, decide(t, perGroupWith(c.settings), seen).Judgements, "the same answer needs no write")
			}
		})
	}
}

func TestWhoIsJudged(t *testing.T) {
	seen := threeStages(t, "a,b Succeeded v2 1h", "c Progressing v2 1m", "d Succeeded v1 1h")
	seen.Statuses[1].Vacant = true
	assert.Empty(t, decide(t, perGroup, seen).Trials, "there is no judge")

	seen.Evidence = &rollout.Evidence{Answers: map[string]rollout.Answer{"a": {Revision: "v1", Verdict: rollout.Pass}}}
	got := decide(t, perGroup, seen)
	assert.Equal(t, []rollout.Trial{{Name: "a", Group: seen.Groups[0].Key, Revision: "v2", Since: now.Add(-time.Hour)}}, got.Trials)
	assert.Empty(t, got.Judgements, "the answer is about another revision")

	seen.LastGood = "v2"
	assert.Empty(t, decide(t, perGroup, seen).Trials, "the revision is proven")

	seen.LastGood, seen.Evidence.Answers["a"] = "v1", rollout.Answer{Revision: "v2", Verdict: rollout.Fail}
	assert.Equal(t, "a b c", reverts(decide(t, with(perGroup, rollsBack), seen)))
}

func TestAnAnswerCutShortByAShutdownIsDropped(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	judge := rollout.Judge(func(ctx context.Context, _ rollout.Trial) (rollout.Verdict, string) {
		cancel()
		return rollout.Fail, ctx.Err().Error()
	})
	assert.Empty(t, judge.Hear(ctx, []rollout.Trial{{Name: "a"}}).Answers)
	assert.Nil(t, rollout.Judge(nil).Hear(ctx, nil))
}
