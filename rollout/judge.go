package rollout

import (
	"context"
	"time"
)

const (
	// judgeEvery is the longest time between two questions about a target.
	judgeEvery = 30 * time.Second
	// judgeTimeout keeps one target's dead monitoring from stopping a pass.
	judgeTimeout = 10 * time.Second
)

// Judge says from your own evidence, such as an error rate, how a target is doing on
// a new revision, and why unless it passes. It is asked about each target that looks
// healthy: on every pass of its soak, at least every 30 seconds, and at the end. With
// no minSuccessTime that is once. It is not asked about a target that has passed, is
// vacant, or runs its last good revision.
//
// The calls of a pass come one at a time, and the context of each ends in ten seconds.
type Judge func(ctx context.Context, target Trial) (verdict Verdict, why string)

// Verdict is a [Judge]'s answer.
type Verdict string

const (
	// Pass lets the soak run on, and end.
	Pass Verdict = "Pass"
	// Fail makes the target Failed. If it passes later, its soak begins again.
	Fail Verdict = "Fail"
	// Unknown is for a target, or evidence, that cannot be reached. The target is
	// [Unreachable], and its soak stands still. Any other value counts as Unknown.
	Unknown Verdict = "Unknown"
)

// Trial is a target that a [Judge] is asked about.
type Trial struct {
	// Name is as in [Group.Targets].
	Name string
	// Group is the key of the group in which it counts.
	Group GroupKey
	// Revision is what it runs.
	Revision string
	// Since is when its soak began, or when it was first judged Fail or Unknown.
	Since time.Time
}

// Evidence is what a [Judge] answered in one pass. The zero value has no answers.
type Evidence struct {
	// Answers are by target.
	Answers map[string]Answer
}

// Answer is what a [Judge] said of one target.
type Answer struct {
	// Revision is that of the [Trial]. The answer counts for no other.
	Revision string
	// Verdict and Why are as the judge returned them.
	Verdict Verdict
	Why     string
}

// Hear asks j about each target. For a nil judge it returns nil, so that
// Hear(ctx, nil) is the [Observed.Evidence] to begin a pass with.
func (j Judge) Hear(ctx context.Context, trials []Trial) *Evidence {
	if j == nil {
		return nil
	}
	e := &Evidence{Answers: make(map[string]Answer, len(trials))}
	for _, trial := range trials {
		limited, cancel := context.WithTimeout(ctx, judgeTimeout)
		verdict, why := j(limited, trial)
		cancel()
		if ctx.Err() != nil {
			break // A query that a shutdown cut short says nothing of the target.
		}
		e.Answers[trial.Name] = Answer{Revision: trial.Revision, Verdict: verdict, Why: why}
	}
	return e
}

// Judgement is what the verdicts on one target and revision add up to. It changes
// only when the verdict does, and is made to be stored as JSON.
type Judgement struct {
	// Verdict is empty while the soak runs, and Pass once that has ended well.
	Verdict Verdict `json:"verdict,omitempty"`
	// Why and Since go with Fail and Unknown: the judge's first words, and when.
	Why   string    `json:"why,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// SoakFrom is when the soak counts as begun, if verdicts have put it off.
	SoakFrom time.Time `json:"soakFrom,omitzero"`
}

// weigh replaces the status of m with one that takes the evidence into account.
func (f *fleet) weigh(m *member) {
	if f.seen.Evidence == nil {
		return
	}
	s := *m.status
	if s.Judgement.Verdict == Pass || s.State == Skip || s.Revision != "" && s.Revision == f.seen.lastGoodOf(&s) {
		return
	}
	if s.State == Succeeded && s.Judgement.SoakFrom.After(s.Since) {
		s.Since = s.Judgement.SoakFrom
	}
	m.onTrial = s.State == Succeeded && !s.Vacant && f.seen.isCurrent(&s)
	if answer, found := f.seen.Evidence.Answers[s.Name]; m.onTrial && found && answer.Revision == s.Revision {
		if next := f.judged(&s, answer); next != s.Judgement {
			if f.judgements == nil {
				f.judgements = map[string]Judgement{}
			}
			f.judgements[s.Name], s.Judgement = next, next
		}
	}
	switch j := s.Judgement; {
	case j.Verdict == Fail:
		s.State, s.Since = Failed, j.Since
	case j.Verdict == Unknown && m.onTrial:
		s.State, s.Since = Unreachable, j.Since
	case j.Verdict == Pass:
		m.onTrial = false
	case m.onTrial && j.SoakFrom.After(s.Since):
		s.Since = j.SoakFrom
	}
	m.status = &s
}

// judged adds an answer to the judgement of s, whose soak began at s.Since.
func (f *fleet) judged(s *Status, answer Answer) Judgement {
	j, now := s.Judgement, f.seen.Now
	switch {
	case answer.Verdict == Fail && j.Verdict != Fail:
		return Judgement{Verdict: Fail, Why: truncate(answer.Why), Since: now}
	case answer.Verdict != Pass && j.Verdict == "":
		return Judgement{Verdict: Unknown, Why: truncate(answer.Why), Since: now, SoakFrom: j.SoakFrom}
	case answer.Verdict != Pass:
		return j // Losing sight of a failed target is no recovery.
	case j.Verdict == Fail:
		j = Judgement{SoakFrom: now}
	case j.Verdict != "":
		soaked := min(max(j.Since.Sub(s.Since), 0), f.soak)
		if s.Since.IsZero() {
			soaked = 0
		}
		j = Judgement{SoakFrom: now.Add(-soaked)}
	}
	from := s.Since
	if j.SoakFrom.After(from) {
		from = j.SoakFrom
	}
	if f.soak <= 0 || f.timing.isOver(from, f.soak) {
		return Judgement{Verdict: Pass}
	}
	return j
}

// quoteJudge returns the judge's words on the first target with that verdict, to
// follow a list of names.
func quoteJudge(stages []stage, verdict Verdict) (quote string) {
	anyMember(stages, func(m *member) bool {
		if s := m.status; s != nil && !m.class.isPending() && s.Judgement.Verdict == verdict && s.Judgement.Why != "" {
			quote = " (" + truncate(m.name) + ": " + truncate(s.Judgement.Why) + ")"
		}
		return quote != ""
	})
	return quote
}
