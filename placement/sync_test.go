package placement_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestARevisionGoesOutInStages(t *testing.T) {
	h := servingHub(t, staged)
	first := h.last.Status.LastGoodRevision
	h.image = "v2"
	h.run(0)
	for _, want := range []string{"dev", "dev stage", "dev stage p1 p2", everywhere} {
		h.run(9 * time.Minute)
		assert.Equal(t, want, h.on("v2"))
		assert.Equal(t, "Unknown Soaking", h.ready())
		assert.Equal(t, first, h.last.Status.LastGoodRevision)
		h.run(time.Minute)
	}
	assert.Equal(t, "True Ready", h.ready())
	assert.Equal(t, h.last.Status.Rollout.Revision, h.last.Status.LastGoodRevision)
	assert.Len(t, h.given, 6, "each cluster is written once")
	assert.Len(t, h.list("apps/v1", "ControllerRevision"), 1)
	assert.Equal(t, "nothing to do", h.last.String())
}

func TestWhatIsRolledBack(t *testing.T) {
	for reason, fail := range map[string]func(h *hub){
		"a degraded work":   func(h *hub) { h.image += " breaks stage" },
		"a passed deadline": func(h *hub) { h.silent["stage"] = true },
		"the judge's verdict": func(h *hub) {
			h.opts.Judge = func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
				assert.Equal(t, h.last.Status.Rollout.Revision, target.Revision)
				if target.Name == "stage" && h.image == "v2" && h.Clock().Since(target.Since) > 5*time.Minute {
					return rollout.Fail, "7% errors"
				}
				return rollout.Pass, ""
			}
		},
		"a refused write": func(h *hub) {
			h.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if w, ok := obj.(*unstructured.Unstructured); ok && w.GetNamespace() == "stage" && imageOf(w) == "v2" {
					return errors.New("against policy")
				}
				return nil
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2"
			fail(h)
			h.settle()
			assert.Equal(t, everywhere, h.on("v1"))
			assert.Equal(t, "False RolledBack", h.ready())
			assert.Contains(t, h.condition("Stalled").Message, "stage")
			assert.Contains(t, h.given, "dev="+h.image)
			assert.NotContains(t, h.given, "p1="+h.image)

			clear(h.silent)
			h.given = nil
			h.decide(0, "dev", "dev", "late")
			h.settle()
			assert.Equal(t, []string{"late=v1"}, h.given, "it stays there, late joiners too")

			h.image = "v3"
			h.settle()
			assert.Equal(t, "dev stage late p1 p2 p3 p4", h.on("v3"))
			assert.Equal(t, "True Ready", h.ready())
		})
	}
}

func TestARollbackRestoresTheSetOfObjects(t *testing.T) {
	h := newHub(t, rollsBack)
	h.render = func(_, image string) ([]children.Child, error) {
		w := work(image)
		w.SetName("web-" + image[:2])
		return children.Of(w), nil
	}
	h.settle()
	h.image = "v2 breaks p3"
	h.settle()
	assert.Equal(t, everywhere, h.on("v1"))
	assert.Empty(t, h.on(h.image))
}

func TestAnAbort(t *testing.T) {
	h := servingHub(t, staged)
	h.image = "v2"
	h.run(15 * time.Minute)
	require.Equal(t, "dev stage", h.on("v2"))
	h.strategy += `, "abort": true`
	h.run(0)
	assert.Equal(t, everywhere, h.on("v1"))
	assert.Equal(t, "False RolledBack", h.ready())

	h.image = "v1"
	h.run(0)
	assert.Equal(t, "True Ready", h.ready(), "the spec is back too")
	h.image, h.strategy = "v2", staged
	h.settle()
	assert.Equal(t, everywhere, h.on("v2"))
}

func TestARollbackOutlastsItsClusters(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2 breaks dev"
	h.settle()
	for i, group := range []string{"dev", "staging", "prod"} {
		h.decide(i, group)
	}
	h.settle()
	assert.Empty(t, h.on("v1"))
	assert.Equal(t, "False RolledBack", h.ready())
	h.given = nil
	h.decide(0, "dev", "other")
	h.settle()
	assert.Equal(t, []string{"other=v1"}, h.given)
}

func TestLateJoiners(t *testing.T) {
	for _, c := range []struct{ reason, strategy, image, want string }{
		{"a settled fleet, whatever holds updates back", staged + `, "paused": true, "gates": [{"groupName": "prod"}]`, "v1", "late=v1"},
		{"a gate", staged + `, "gates": [{"groupName": "prod"}]`, "v2", "late=v1"},
		{"a breach of its own group", `"type": "ProgressivePerGroup"`, "v2 breaks p1", "late=v1"},
		{"a rollout that has finished with a tolerated failure", `"type": "Progressive", "progressive": {"maxFailures": 1}`, "v2 breaks p1", "late=v2 breaks p1"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			h := servingHub(t, staged)
			h.image, h.strategy = c.image, c.strategy
			h.settle()
			h.given = nil
			h.decide(2, "prod", "late", "p1", "p2", "p3", "p4")
			h.settle()
			assert.Equal(t, c.want, strings.Join(h.given, " "))
		})
	}
}

func TestAnUnreachableClusterIsNeitherASuccessNorAFailure(t *testing.T) {
	for reason, reach := range map[string]func(h *hub, can bool){
		"the hub has lost it": func(h *hub, can bool) { h.reach(can, "dev") },
		"the judge cannot tell": func(h *hub, can bool) {
			h.opts.Judge = func(context.Context, rollout.Trial) (rollout.Verdict, string) {
				return map[bool]rollout.Verdict{true: rollout.Pass, false: rollout.Unknown}[can], "no metrics"
			}
		},
	} {
		for _, after := range []time.Duration{-1, 3 * time.Minute} {
			h := servingHub(t, rollsBack)
			if h.image = "v2"; after > 0 {
				h.run(after)
			}
			reach(h, false)
			h.run(45 * time.Minute)
			if after < 0 && h.silent["dev"] {
				assert.Empty(t, h.on("v2"), "it is known to be lost before its turn")
			} else {
				assert.Equal(t, "dev", h.on("v2"), reason)
			}
			assert.EqualValues(t, "True", h.condition(rollout.ConditionHalted).Status, reason)
			assert.Equal(t, "Unknown Unreachable", h.ready(), reason)
			assert.Equal(t, rollout.Unreachable, h.last.Status.Clusters[0].State, reason)
			reach(h, true)
			h.run(5 * time.Minute)
			assert.Equal(t, "dev", h.on("v2"), "%s: its soak is not over", reason)
			h.settle()
			assert.Equal(t, everywhere, h.on("v2"), reason)
		}
	}
}

func TestASettledFleetWaitsForALostCluster(t *testing.T) {
	h := servingHub(t, `"type": "All"`)
	h.reach(false, "dev")
	h.run(0)
	assert.Equal(t, "Unknown Unreachable", h.ready())
	assert.Equal(t, []reconcilekit.Wait{{Reason: rollout.ReasonUnreachable, Message: "dev: the hub has lost contact with it"}}, h.last.Waits)
}

func TestAChangeFromTheRenderFunctionIsStagedToo(t *testing.T) {
	h := servingHub(t, rollsBack)
	upgradeTo := func(image string) {
		h.render = func(string, string) ([]children.Child, error) {
			w := work(image)
			w.SetName("renamed")
			return children.Of(w), nil
		}
		h.settle()
	}
	upgradeTo("upgrade breaks stage")
	assert.Equal(t, "stage p1 p2 p3 p4", h.on("v1"), "what works stays until its replacement does")
	assert.Equal(t, "False MaxFailuresBreached", h.ready(), "there is no way back, and it does not say that it took one")
	upgradeTo("fix")
	assert.Equal(t, everywhere, h.on("fix"))
	assert.Empty(t, h.on("v1"))
	assert.Equal(t, "True Ready", h.ready())
}

func TestOnlyWhatChangesIsWritten(t *testing.T) {
	const canary = `"type": "ProgressivePerGroup", "progressivePerGroup": {"minSuccessTime": "10m", "mandatoryDecisionGroups": [{"groupName": "dev"}]}`
	h := newHub(t, canary)
	h.render = func(cluster, value string) ([]children.Child, error) {
		switch {
		case value == "all but dev" && cluster != "dev", value == cluster:
			return children.Of(work("v2")), nil
		case value == "none for dev" && cluster == "dev":
			return placement.Nothing()
		case value == "none for dev":
			return children.Of(work("v3")), nil
		}
		return children.Of(work("v1")), nil
	}
	h.settle()
	for _, untried := range []string{"all but dev", "none for dev"} {
		h.image = untried
		h.settle()
		assert.Equal(t, "NoCanary", h.last.Rollout.Reason, untried)
		assert.Contains(t, h.on("v1"), "stage p1 p2 p3 p4")
	}
	h.image = "v1"
	h.settle()
	h.image, h.given = "p3", nil
	h.run(0)
	assert.Equal(t, []string{"p3=v2"}, h.given)
}

func TestAClusterThatCannotBeRenderedHoldsTheRolloutAndNoRollback(t *testing.T) {
	h := servingHub(t, rollsBack)
	render, broken := h.render, "stage"
	h.render = func(cluster, image string) ([]children.Child, error) {
		if cluster == broken {
			return nil, errOutage
		}
		return render(cluster, image)
	}
	h.image = "v2 breaks p1"
	require.ErrorIs(t, h.trySettle(), errOutage)
	assert.Equal(t, "stage p1 p2 p3 p4", h.on("v1"))
	assert.Equal(t, "False RenderFailed", h.ready())

	broken = "p4"
	require.ErrorIs(t, h.trySettle(), errOutage)
	assert.Equal(t, everywhere, h.on("v1"))
	assert.Equal(t, rollout.ReasonRolledBack, h.last.Rollout.Reason)
}
