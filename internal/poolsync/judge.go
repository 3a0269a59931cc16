package poolsync

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// evidence returns what the judge has said in this Sync, or nil if there is no judge.
func (s *spec) evidence() *rollout.Evidence {
	if s.Options.Judge == nil {
		return nil
	}
	return &rollout.Evidence{Answers: s.round.answers}
}

// hear asks the judge about the pools of d that it has yet to be asked about, and
// reports whether there are any.
func (s *spec) hear(ctx context.Context, d *decision) bool {
	if d == nil || d.rollout == nil {
		return false
	}
	trials := slices.DeleteFunc(slices.Clone(d.rollout.Trials), func(t rollout.Trial) bool { return s.round.answers[t.Name].Revision == t.Revision })
	if len(trials) > 0 {
		maps.Copy(s.round.answers, s.Options.Judge.Hear(ctx, trials).Answers)
	}
	return len(trials) > 0
}

// noteJudgements gives each turn the judgement to store, and the finding that follows from it.
func (s *spec) noteJudgements(turns []turn, seen *rollout.Observed, result *rollout.Result) {
	if seen.Evidence == nil || result.LastGood != "" {
		return
	}
	onTrial := sets.New[string]()
	for _, trial := range result.Trials {
		onTrial.Insert(trial.Name)
	}
	for i := range turns {
		status := &seen.Statuses[i]
		j, changed := result.Judgements[status.Name]
		if !changed {
			j = status.Judgement
		}
		if status.Revision == status.LastGood || j == (rollout.Judgement{}) && !onTrial.Has(status.Name) {
			continue
		}
		text, _ := json.Marshal(j) // it fails only for a year past 9999, and the pool is then judged anew
		switch turns[i].judgement = string(text); {
		case status.Revision != status.WantRevision:
		case j.Verdict == rollout.Fail:
			turns[i].finding = finding{state: pool.Failed, reason: pool.ReasonJudgedFailed, message: "the judge failed it: " + j.Why}
		case j.Verdict == rollout.Unknown:
			turns[i].finding = progressing(rollout.ReasonUnreachable, "the judge cannot tell how it is doing: "+j.Why)
		}
	}
}

// parseJudgement takes what cannot be read for no judgement, so the judge is asked again.
func parseJudgement(text string) rollout.Judgement {
	if text == "" {
		return rollout.Judgement{} // with no allocation
	}
	var j rollout.Judgement
	if json.Unmarshal([]byte(text), &j) != nil {
		return rollout.Judgement{}
	}
	return j
}

// isOnTrial reports whether a judge has yet to pass the record's revision.
func (r *record) isOnTrial() bool {
	return r.judgement != "" && parseJudgement(r.judgement).Verdict != rollout.Pass
}
