package instanceset_test

import (
	"slices"
	"testing"
)

func TestRecoveryFromABadTemplate(t *testing.T) {
	for name, c := range map[string]struct {
		set           []tweak
		mend, batches string
		images        string
	}{
		"revert":                  {nil, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"revert under a canary":   {[]tweak{canary("1")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"revert two at once":      {[]tweak{maxUnavailable("2")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"fix":                     {nil, "db:3", "db-1 | db-0", "db-0=db:3 db-1=db:3 db-2=db:3"},
		"fix under a canary":      {[]tweak{canary("1")}, "db:3", "", "db-0=db:1 db-1=db:1 db-2=db:3"},
		"a fix that is bad too":   {nil, "db:bad2", "", "db-0=db:1 db-1=db:1 db-2=db:bad2!"},
		"revert, having a quorum": {[]tweak{roles(bestEffort), maxUnavailable("3")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := running(t, slices.Concat(c.set, []tweak{way})...)
				s.settle(image("db:bad"))
				s.requireCondition("Ready", "False", "is not ready")
				s.settle(image(c.mend))
				s.requireBatches(c.batches)
				s.requireImages(c.images)
			})
		})
	}
}

func TestRecoveryOfASetThatNeverCameUp(t *testing.T) {
	for _, set := range [][]tweak{nil, {parallel}, {canary("1")}} {
		s := begin(t, newSet(append(set, env("bad"))...))
		s.settle()
		s.settle(env("good"))
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
	}
}
