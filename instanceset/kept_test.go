package instanceset_test

import (
	"encoding/base64"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// hugeTemplate does not fit an annotation even when it is compressed.
func hugeTemplate(s *spec) {
	noise := make([]byte, 70<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	s.Template.Spec.Containers[0].Command = []string{base64.StdEncoding.EncodeToString(noise)}
}

func TestACanaryLimitHoldsWithoutASpare(t *testing.T) {
	losePodsAndRevisions := func(s *story) {
		s.loseRevisions()
		for _, pod := range s.pods() {
			s.drain(pod.Name)
		}
	}
	during := func(down, up tweak) func(*story) {
		return func(s *story) {
			s.settle(down)
			s.loseRevisions()
			s.settle()
			s.edit(up)
		}
	}
	huge := []tweak{storage("1Gi"), hugeTemplate}
	for name, c := range map[string]struct {
		set  []tweak
		lose func(*story)
	}{
		"no PVCs":                         {nil, losePodsAndRevisions},
		"no PVCs, stopped":                {nil, during(stopped(true), stopped(false))},
		"no PVCs, scaled to zero":         {nil, during(replicas(0), replicas(3))},
		"a huge template":                 {huge, losePodsAndRevisions},
		"a huge template and a new owner": {huge, func(s *story) { s.remake(true) }},
	} {
		for remedy, then := range map[string]struct {
			edit tweak
			want string
		}{
			"revert": {image("db:1"), "db-0=db:1 db-1=db:1 db-2=db:1"},
			"raise":  {canary("2"), "db-1=db:2 db-2=db:2"},
			"lift":   {canary("100%"), "db-0=db:2 db-1=db:2 db-2=db:2"},
		} {
			t.Run(name+"/"+remedy, func(t *testing.T) {
				s := running(t, append(c.set, canary("1"))...)
				s.settle(image("db:2"))
				made := s.imagesMade()
				c.lose(s)
				s.run(time.Minute)
				s.settle()
				s.requireImages("db-2=db:2")
				require.Len(t, made, 1)
				s.requireCondition("Stalled", "True", "is lost, and the canary limit keeps it off the new one")
				s.settle(then.edit)
				s.requireImages(then.want)
				if remedy != "raise" {
					s.requireCondition("Ready", "True", "")
					require.Empty(t, s.last.Status.KeptRevisions)
					require.Empty(t, s.holdersOfSpares())
				}
			})
		}
	}
}

func TestARevertToALostRevisionCanBeTakenBack(t *testing.T) {
	s := running(t, canary("1"))
	s.settle(image("db:2"))
	s.loseRevisions()
	s.drain("db-0")
	s.drain("db-1")
	s.settle()
	s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
	s.settle(image("db:1"))
	s.opts.Hold = nil
	s.settle(image("db:2"))
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
}

func TestAnInstanceWithoutPVCsComesBackLikeASiblingThatWasKept(t *testing.T) {
	s := running(t, canary("1"))
	s.settle(image("db:2"))
	s.loseRevisions()
	s.drain("db-0")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
}

func TestARevertOfInstancesWithoutPVCsOutlastsItsRevisions(t *testing.T) {
	for name, passes := range map[string]int{"not seen yet": 0, "held": 2} {
		t.Run(name, func(t *testing.T) {
			s := running(t, canary("1"))
			s.settle(image("db:2"))
			s.opts.Hold = func(instanceset.Disruption) string { return "a backup is running" }
			s.edit(image("db:1"))
			for range passes {
				s.pass()
			}
			s.opts.Hold = nil
			s.loseRevisions()
			s.settle()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		})
	}
}

func TestACanaryLimitHoldsForAnEditToASetWithoutPods(t *testing.T) {
	for name, c := range map[string]struct{ down, up tweak }{"stopped": {stopped(true), stopped(false)}, "scaled to zero": {replicas(0), replicas(3)}} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"), canary("1"))
			s.settle(c.down)
			s.loseRevisions()
			s.settle(image("db:2"))
			s.settle(c.up)
			s.requireImages("db-2=db:2")
			s.settle(image("db:1"))
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
		})
	}
}
