package placement_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/rollout"
)

const (
	byCluster = `"type": "Progressive", "progressive": {"maxConcurrency": 1, "minSuccessTime": "2m", "progressDeadline": "5m"`
	byGroup   = `"type": "ProgressivePerGroup", "progressivePerGroup": {"maxConcurrency": 1, "minSuccessTime": "2m", "progressDeadline": "5m"`
	halted    = "False MaxFailuresBreached"
)

// keepInProd leaves those clusters in the group prod, and waits for the others to be emptied.
func (h *hub) keepInProd(clusters ...string) {
	h.decide(2, "prod", clusters...)
	h.run(15 * time.Minute)
}

func TestAFailureOutlastsItsCluster(t *testing.T) {
	failures := map[string]func(h *hub){
		"it fails":     func(h *hub) { h.image = "v2 breaks p1" },
		"it times out": func(h *hub) { h.image, h.silent["p1"] = "v2", true },
		"it is judged": func(h *hub) {
			h.image = "v2"
			h.opts.Judge = func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
				return map[bool]rollout.Verdict{true: rollout.Fail, false: rollout.Pass}[target.Name == "p1"], ""
			}
		},
	}
	departures := map[string]func(h *hub){
		"leaves":      func(h *hub) { h.keepInProd("p2", "p3", "p4") },
		"is replaced": func(h *hub) { h.keepInProd("p2", "p3", "p4", "p0") },
		"returns":     func(h *hub) { h.keepInProd("p2", "p3", "p4"); h.keepInProd("p1", "p2", "p3", "p4") },
		"is dropped and deleted": func(h *hub) {
			h.reach(false, "p1")
			h.keepInProd("p2", "p3", "p4")
			require.NoError(h.t, h.Delete(h.t.Context(), managedCluster("p1")))
		},
		"leaves, and the record is lost": func(h *hub) {
			h.keepInProd("p2", "p3", "p4")
			require.NoError(h.t, h.Delete(h.t.Context(), h.record()))
		},
	}
	for kind, strategy := range map[string]string{"one window": byCluster, "by group": byGroup} {
		for failure, fail := range failures {
			for departure, depart := range departures {
				if departure != "leaves" && strategy == byGroup {
					continue
				}
				t.Run(kind+"/"+failure+" and "+departure, func(t *testing.T) {
					h := servingHub(t, strategy+"}")
					fail(h)
					h.run(15 * time.Minute)
					require.Equal(t, halted, h.ready())
					depart(h)
					h.run(3 * time.Minute)
					assert.Equal(t, halted, h.ready())
					assert.Contains(t, h.condition("Ready").Message, "p1 (has left)")
					assert.NotContains(t, h.on(h.image), "p")
				})
			}
		}
	}
}

func TestWhatEndsTheHaltOfAClusterThatHasLeft(t *testing.T) {
	for name, c := range map[string]struct{ image, strategy, ready, runs string }{
		"another revision":    {"v3", byGroup + "}", "True Ready", "v3"},
		"the earlier one":     {"v1", byGroup + "}", "True Ready", "v1"},
		"a higher tolerance":  {"v2 breaks p1", byGroup + `, "maxFailures": 1}`, "True Ready", "v2 breaks p1"},
		"asking for rollback": {"v2 breaks p1", byGroup + `}, "rollbackOnFailure": true`, "False RolledBack", "v1"},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, byGroup+"}")
			h.image = "v2 breaks p1"
			h.run(15 * time.Minute)
			h.keepInProd("p2", "p3", "p4")
			h.image, h.strategy = c.image, c.strategy
			h.settle()
			assert.Equal(t, c.ready, h.ready())
			assert.Equal(t, "dev stage p2 p3 p4", h.on(c.runs))
			assert.NotContains(t, h.recordText(), "departed")
		})
	}
}

func TestWhichDeparturesCount(t *testing.T) {
	for name, c := range map[string]struct {
		settings  string
		before    func(h *hub)
		stay      []string
		ready, on string
	}{
		"a tolerated failure": {`, "maxFailures": 1`, func(h *hub) {
			h.image = "v2 breaks p1 p3"
			h.run(6 * time.Minute)
		}, []string{"p2", "p3", "p4"}, halted, "dev stage p2 p3"},
		"not an outage": {"", func(h *hub) {
			h.image, h.silent["p1"] = "v2", true
			h.run(6 * time.Minute)
			h.reach(false, "p1")
			h.run(15 * time.Minute)
			require.NoError(h.t, h.Delete(h.t.Context(), managedCluster("p1")))
		}, []string{"p2", "p3", "p4"}, "True Ready", "dev stage p2 p3 p4"},
		"not a cluster that was failing before": {"", func(h *hub) {
			h.sick["p1"] = true
			h.run(time.Minute)
			h.image = "v2"
			h.run(6 * time.Minute)
		}, []string{"p2", "p3", "p4"}, "True Ready", "dev stage p2 p3 p4"},
		"not once all others have passed": {"", func(h *hub) {
			h.image = "v2 breaks p4"
			h.run(20 * time.Minute)
		}, []string{"p1", "p2", "p3"}, "True Ready", "dev stage p1 p2 p3"},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, byGroup+c.settings+"}")
			c.before(h)
			h.keepInProd(c.stay...)
			assert.Equal(t, c.ready, h.ready())
			assert.Equal(t, c.on, h.on(h.image))
		})
	}
}

func TestAFailureOutlastsItsGroup(t *testing.T) {
	h := servingHub(t, byGroup+"}")
	h.image = "v2 breaks stage"
	h.run(10 * time.Minute)
	h.undecide(2)
	h.decide(1, "prod", "p1", "p2", "p3", "p4")
	h.run(15 * time.Minute)
	assert.Equal(t, halted, h.ready())
	assert.Equal(t, "dev", h.on(h.image))
}
