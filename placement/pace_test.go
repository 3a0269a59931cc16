package placement_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
)

const (
	lateFailure  = "v2 breaks p4"
	inSingleFile = `"type": "Progressive", "progressive": {"maxConcurrency": 1}, "rollbackOnFailure": true`
	allAtOnce    = `"type": "All", "rollbackOnFailure": true`
)

// onReturn calls f for each write that takes a cluster back to v1.
func (h *hub) onReturn(f func(cluster string) error) {
	h.AddWebhook(func(obj, old reconcilekit.Object) error {
		if w, ok := obj.(*unstructured.Unstructured); ok && old != nil && imageOf(w) == "v1" && imageOf(old.(*unstructured.Unstructured)) != "v1" {
			return f(w.GetNamespace())
		}
		return nil
	})
}

// untilTheFailure rolls lateFailure out, up to the pass that gives it to p4.
func (h *hub) untilTheFailure() {
	for h.image = lateFailure; h.on(lateFailure) != everywhere; {
		require.NoError(h.t, h.Advance(h.t.Context(), 5*time.Minute))
		require.NoError(h.t, h.syncOver(h.Cluster))
	}
}

func TestClustersThatServeGoBackInTurn(t *testing.T) {
	for strategy, want := range map[string][]string{
		rollsBack:    {"p4", "dev", "stage", "p1 p2", "p3"},
		inSingleFile: {"p4", "dev", "p1", "p2", "p3"},
		allAtOnce:    {"p4", "dev", "stage p1 p2 p3"},
	} {
		h := servingHub(t, strategy)
		for h.image = lateFailure; !strings.Contains(h.on(lateFailure), "p4"); {
			require.NoError(t, h.Advance(t.Context(), 5*time.Minute))
			require.NoError(t, h.syncOver(h.Cluster))
		}
		var turns []string
		for range want {
			h.given = nil
			require.NoError(t, h.Advance(t.Context(), 0))
			for range 2 { // the second pass finds them in flight
				require.NoError(t, h.syncOver(h.Cluster))
			}
			assert.Equal(t, "False RolledBack", h.ready())
			turns = append(turns, strings.ReplaceAll(joined(h.given), "=v1", ""))
		}
		for i := range want {
			assert.ElementsMatch(t, strings.Fields(want[i]), strings.Fields(turns[i]), "%s: %q", strategy, turns)
		}
		assert.Equal(t, everywhere, h.on("v1"), strategy)
	}
}

func TestARollbackStopsIfTheOldRevisionNoLongerWorks(t *testing.T) {
	for reason, c := range map[string]struct{ strategy, breaksOn, serving string }{
		"anywhere":             {rollsBack, everywhere, "stage p1 p2 p3"},
		"anywhere, under All":  {allAtOnce, everywhere, "stage p1 p2 p3"},
		"but where it mends":   {rollsBack, "dev stage p1 p2 p3", "p1 p2 p3"},
		"in production, alone": {strings.Replace(rollsBack, `"50%"`, "1", 1), "p1 p2 p3", "p3"},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, c.strategy)
			h.untilTheFailure()
			h.onReturn(func(cluster string) error {
				h.sick[cluster] = strings.Contains(c.breaksOn, cluster)
				return nil
			})
			h.settle()
			assert.Equal(t, c.serving, h.on(lateFailure))
			assert.Equal(t, "False RolledBack", h.ready())
			assert.Contains(t, h.condition("Ready").Message, "served until it went back")

			clear(h.sick)
			c.breaksOn = ""
			h.settle()
			assert.Equal(t, everywhere, h.on("v1"))
		})
	}
}

func TestARollbackStopsIfAgentsCannotApplyTheOldRevision(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.untilTheFailure()
	h.onReturn(func(cluster string) error { h.silent[cluster] = true; return nil })
	for range 40 {
		require.NoError(t, h.Advance(t.Context(), 5*time.Minute))
		require.NoError(t, h.syncOver(h.Cluster))
		for _, w := range h.list(workVersion, "ManifestWork") {
			if imageOf(&w) == "v1" {
				w.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Applied", "status": "False", "observedGeneration": w.GetGeneration()}}}
				require.NoError(t, h.UpdateStatus(t.Context(), &w))
			}
		}
	}
	assert.Equal(t, "stage p1 p2 p3", h.on(lateFailure))
}

func TestNoClusterHoldsUpARollbackForEver(t *testing.T) {
	for reason, trouble := range map[string]func(h *hub, cluster string) error{
		"refused": func(*hub, string) error { return errors.New("denied") },
		"silent":  func(h *hub, cluster string) error { h.silent[cluster] = true; return nil },
		"down":    func(h *hub, cluster string) error { h.sick[cluster] = true; return nil },
	} {
		for _, troubled := range []string{"p4", "dev", "p4 dev stage"} {
			if reason == "down" && troubled == "p4 dev stage" {
				continue // which shows that the old revision no longer works
			}
			t.Run(reason+" "+troubled, func(t *testing.T) {
				h := servingHub(t, rollsBack)
				h.untilTheFailure()
				h.onReturn(func(cluster string) error {
					if strings.Contains(troubled, cluster) {
						return trouble(h, cluster)
					}
					return nil
				})
				for range 40 {
					require.NoError(t, h.Advance(t.Context(), 3*time.Minute))
					if err := h.syncOver(h.Cluster); reason != "refused" {
						require.NoError(t, err)
					}
				}
				assert.Subset(t, strings.Fields(troubled), strings.Fields(h.on(lateFailure)))
			})
		}
	}
}

func TestClustersThatAreLostWhileTheyServeGoBackInTurnWhenTheyReturn(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.untilTheFailure()
	h.reach(false, "dev", "stage")
	h.settle()
	require.Equal(t, "dev stage", h.on(lateFailure))
	h.reach(true, "dev", "stage")
	require.NoError(t, h.syncOver(h.Cluster))
	assert.Equal(t, "stage", h.on(lateFailure))
	h.settle()
	assert.Equal(t, everywhere, h.on("v1"))
}

func TestARevisionThatWasRolledBackIsNoWayBackForThoseStillOnIt(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.untilTheFailure()
	require.NoError(t, h.Advance(t.Context(), 0))
	require.NoError(t, h.syncOver(h.Cluster))
	require.Equal(t, "p4", h.on("v1"))
	h.image, h.given = "v3 breaks stage", nil
	h.settle()
	assert.Equal(t, everywhere, h.on("v1"))
	assert.False(t, slices.Contains(h.given, "dev="+lateFailure), h.given)
}

func TestClustersWhoseStatusIsLostGoBackInTurn(t *testing.T) {
	for name, isReachable := range map[string]bool{"unreachable": false, "yet to report": true} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.untilTheFailure()
			for _, w := range h.list(workVersion, "ManifestWork") {
				if cluster := w.GetNamespace(); cluster == "dev" || cluster == "stage" {
					h.reach(isReachable, cluster)
					h.silent[cluster], w.Object["status"] = true, map[string]any{}
					require.NoError(t, h.UpdateStatus(t.Context(), &w))
				}
			}
			h.run(5 * time.Minute)
			assert.Equal(t, "dev stage", h.on(lateFailure))
			h.reach(true, "dev", "stage")
			h.settle()
			assert.Equal(t, everywhere, h.on("v1"))
		})
	}
}

func TestAnAbortEndsAPausedRolloutWhoseSpecIsPutBack(t *testing.T) {
	for strategy, onV2 := range map[string]string{`, "paused": true`: "dev stage", `, "paused": true, "abort": true`: ""} {
		h := servingHub(t, rollsBack)
		h.image = "v2"
		h.run(12 * time.Minute)
		h.image, h.strategy = "v1", h.strategy+strategy
		h.settle()
		assert.Equal(t, onV2, h.on("v2"), strategy)
	}
}
