package placement_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestARollbackStopsAtWhatAClusterHasPassed(t *testing.T) {
	const quick = `"type": "ProgressivePerGroup", "rollbackOnFailure": true, "progressivePerGroup": {"minSuccessTime": "2m"}`
	roll := func(h *hub, images ...string) {
		for _, h.image = range images {
			h.settle()
		}
	}
	gate := func(h *hub) { h.strategy += `, "gates": [{"groupName": "prod"}]` }
	for _, c := range []struct {
		reason     string
		play       func(h *hub)
		onV1, onV2 string
	}{
		{"a lost cluster holds the rollout", func(h *hub) { h.reach(false, "stage"); roll(h, "v2", "v3 breaks dev") }, "stage p1 p2 p3 p4", "dev"},
		{"a failing one", func(h *hub) { h.sick["stage"] = true; roll(h, "v1", "v2", "v3 breaks dev") }, "stage p1 p2 p3 p4", "dev"},
		{"a gate", func(h *hub) { gate(h); roll(h, "v2", "v3 breaks stage") }, "p1 p2 p3 p4", "dev stage"},
		{"a second rollback", func(h *hub) { gate(h); roll(h, "v2", "v3 breaks stage", "v4 breaks dev") }, "p1 p2 p3 p4", "dev stage"},
		{"the bad revision leaves it as it is", func(h *hub) {
			gate(h)
			h.render = func(cluster, image string) ([]children.Child, error) {
				if cluster == "stage" && image == "v3 breaks dev" {
					image = "v2"
				}
				return children.Of(work(image)), nil
			}
			roll(h, "v2", "v3 breaks dev")
		}, "p1 p2 p3 p4", "dev stage"},
		{"an unfinished soak is no pass", func(h *hub) { h.image = "v2"; h.run(time.Minute); roll(h, "v3 breaks dev") }, everywhere, ""},
		{"a revert of the spec forgets it", func(h *hub) { gate(h); roll(h, "v2", "v1", "v3 breaks dev") }, everywhere, ""},
		{"as does an abort of that revision", func(h *hub) {
			gate(h)
			roll(h, "v2", "v3 breaks dev")
			h.strategy += `, "abort": true`
			roll(h, "v2")
		}, everywhere, ""},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, quick)
			c.play(h)
			assert.Equal(t, c.onV1, h.on("v1"))
			assert.Equal(t, c.onV2, h.on("v2"))
			assert.Equal(t, "False RolledBack", h.ready())
		})
	}

	t.Run("a first delivery that never finished", func(t *testing.T) {
		h := newHub(t, quick)
		h.sick["p4"] = true
		roll(h, "v1", "v2 breaks dev")
		assert.Equal(t, everywhere, h.on("v1"))
	})
}

func TestAClusterThatWasAwayKeepsItsWayBack(t *testing.T) {
	for _, c := range []struct {
		reason       string
		away, listed []string
		meanwhile    []string
		then         string
		onV1, ready  string
	}{
		{"its whole group was dropped", []string{"p1", "p2", "p3", "p4"}, nil, []string{"v2 breaks p1"}, "", "p1 p2 p3 p4", "False RolledBack"},
		{"it alone was", []string{"p1"}, []string{"p2", "p3", "p4"}, []string{"v2 breaks p1"}, "", "p1", "False RolledBack"},
		{"it stayed in the decisions", []string{"p1"}, []string{"p1", "p2", "p3", "p4"}, []string{"v2 breaks p1"}, "", "p1", "False RolledBack"},
		{"it missed two revisions", []string{"p1"}, []string{"p2", "p3", "p4"}, []string{"v2", "v3 breaks p1"}, "", "p1", "False RolledBack"},
		{"a later rollback spares it what it failed on", []string{"p1"}, []string{"p2", "p3", "p4"}, []string{"v2 breaks p1"}, "v3 breaks dev", "p1", "False RolledBack"},
		{"it catches up", []string{"p1"}, []string{"p2", "p3", "p4"}, []string{"v2"}, "", "", "True Ready"},
		{"and then goes back no further", []string{"p1"}, []string{"p2", "p3", "p4"}, []string{"v2"}, "v3 breaks p1", "", "False RolledBack"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.reach(false, c.away...)
			h.decide(2, "prod", c.listed...)
			for _, h.image = range c.meanwhile {
				h.settle()
			}
			h.reach(true, c.away...)
			h.decide(2, "prod", "p1", "p2", "p3", "p4")
			if h.settle(); c.then != "" {
				h.image = c.then
				h.settle()
			}
			assert.Equal(t, c.onV1, h.on("v1"))
			assert.Equal(t, c.ready, h.ready())
		})
	}
}

func TestAClusterThatReturnsDuringARollbackGetsWhatItMissed(t *testing.T) {
	prod := []string{"p1", "p2", "p3", "p4"}
	for _, c := range []struct {
		reason, missed, setting string
		away, listed            []string
		after                   time.Duration
		onV1                    string
		given                   []string
	}{
		{"it was dropped", "v2", "", prod[:1], prod[1:], time.Hour, "", []string{"p1=v2"}},
		{"it was given that while lost", "v2", "", prod[:1], prod, time.Hour, "", nil},
		{"under an abort", "v2", `, "abort": true`, prod[:1], prod[1:], time.Hour, "", []string{"p1=v2"}},
		{"not while paused", "v2", `, "paused": true`, prod[:1], prod[1:], time.Hour, "p1", nil},
		{"several take turns", "v2", "", prod, nil, 15 * time.Minute, "p3 p4", []string{"p1=v2", "p2=v2"}},
		{"to the last", "v2", "", prod, nil, time.Hour, "", []string{"p1=v2", "p2=v2", "p3=v2", "p4=v2"}},
		{"one that fails goes back, and stops the rest", "v2 breaks p2", "", prod, nil, time.Hour, "p2 p3 p4", []string{"p1=v2 breaks p2", "p2=v2 breaks p2", "p2=v1"}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.reach(false, c.away...)
			h.decide(2, "prod", c.listed...)
			for _, h.image = range []string{c.missed, "v3 breaks dev"} {
				h.settle()
			}
			h.given, h.strategy = nil, h.strategy+c.setting
			h.reach(true, c.away...)
			h.decide(2, "prod", prod...)
			h.run(c.after)
			assert.Equal(t, c.onV1, h.on("v1"))
			assert.Equal(t, c.given, h.given)
			assert.Equal(t, "False RolledBack", h.ready())
		})
	}
}

func TestAWayBackOutlastsTheRecord(t *testing.T) {
	const quick = `"type": "ProgressivePerGroup", "rollbackOnFailure": true`
	roll := func(h *hub, images ...string) {
		for _, h.image = range images {
			h.settle()
		}
	}
	for _, c := range []struct {
		reason        string
		before, after func(h *hub)
		onV1          string
	}{
		{"a dropped cluster stays on what it served", func(h *hub) {
			h.reach(false, "p1")
			h.decide(2, "prod", "p2", "p3", "p4")
			h.selects(5)
			roll(h, "v2")
		}, func(*hub) {}, "p1"},
		{"a lost one returns to it", func(h *hub) { h.reach(false, "p1"); roll(h, "v2 breaks p1") }, func(h *hub) { h.reach(true, "p1") }, "p1"},
		{"a rollback stays at what has been passed", func(h *hub) {
			h.strategy += `, "gates": [{"groupName": "prod"}]`
			roll(h, "v2", "v3 breaks stage")
		}, func(*hub) {}, "p1 p2 p3 p4"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, quick)
			c.before(h)
			require.NoError(t, h.Delete(t.Context(), h.record()))
			h.settle()
			c.after(h)
			h.settle()
			assert.Equal(t, c.onV1, h.on("v1"))
		})
	}
}

func TestTimeLeavesNothingToNoteOnceSettled(t *testing.T) {
	const paused = staged + `, "paused": true`
	for _, c := range []struct {
		reason string
		play   func(h *hub)
	}{
		{"a soak ends on a revision that is wanted no more", func(h *hub) {
			h.image = "v2"
			h.run(time.Minute)
			h.image, h.strategy = "v3", paused
		}},
		{"a cluster is overdue on the last good revision", func(h *hub) {
			h.silent["p1"] = true
			require.NoError(h.t, h.Delete(h.t.Context(), object(workVersion, "ManifestWork", "p1", "web", nil)))
			h.image, h.strategy = "v2", paused
		}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, staged)
			c.play(h)
			h.settle()
			settled := h.record().ResourceVersion
			h.run(time.Hour)
			assert.Equal(t, settled, h.record().ResourceVersion)
		})
	}
}

func TestALeftoverHidesNoRevisionOnceTheRecordIsLost(t *testing.T) {
	const strategy, bad = `"type": "ProgressivePerGroup"`, "v2 breaks dev"
	for _, c := range []struct {
		reason string
		names  map[string][]string
	}{
		{"the revision drops a work", map[string][]string{"v1": {"web", "extra"}, bad: {"web"}}},
		{"it renames one", map[string][]string{"v1": {"web"}, bad: {"next"}}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := newHub(t, strategy)
			h.render = func(_, image string) (list []children.Child, _ error) {
				for _, name := range c.names[image] {
					list = append(list, children.Child{Object: work(image)})
					list[len(list)-1].Object.SetName(name)
				}
				return list, nil
			}
			h.settle()
			h.run(time.Minute)
			h.image = bad
			h.settle()
			require.NoError(t, h.Delete(t.Context(), h.record()))
			h.strategy += `, "abort": true`
			h.settle()
			assert.Empty(t, h.on(bad))
		})
	}
}

func TestALostClusterOnWhatItLastServedTakesNoSlot(t *testing.T) {
	h := servingHub(t, `"type": "ProgressivePerGroup", "progressivePerGroup": {"maxConcurrency": 1}`)
	h.reach(false, "p1")
	for _, h.image = range []string{"v2", "v1"} {
		h.settle()
	}
	assert.Equal(t, everywhere, h.on("v1"))
}

func TestARevisionIsRolledBackOnlyIfThereIsAWayBack(t *testing.T) {
	dropTemplates := func(h *hub) { // and their spares
		h.deleteRevisions()
		record := h.record()
		record.BinaryData = map[string][]byte{"record.json.gz": record.BinaryData["record.json.gz"]}
		require.NoError(t, h.Update(t.Context(), record))
	}
	for _, c := range []struct {
		reason, image, setting string
		lose                   func(h *hub)
		ready                  string
	}{
		{"the templates are lost", "v2 breaks dev", "", dropTemplates, "False MaxFailuresBreached"},
		{"the record is too", "v2 breaks dev", "", (*hub).forget, "False MaxFailuresBreached"},
		{"an abort", "v2", `, "abort": true`, dropTemplates, "False Aborted"},
		{"an abort without the record", "v2", `, "abort": true`, (*hub).forget, "False Aborted"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image, h.silent["dev"] = c.image, true
			h.run(time.Minute)
			c.lose(h)
			clear(h.silent)
			h.strategy += c.setting
			h.settle()
			assert.Equal(t, "dev", h.on(c.image))
			assert.Equal(t, c.ready, h.ready())
		})
	}
	t.Run("a first delivery", func(t *testing.T) {
		h := newHub(t, rollsBack)
		h.image = "v1 breaks stage"
		h.settle()
		assert.Equal(t, "False MaxFailuresBreached", h.ready())
	})
}
