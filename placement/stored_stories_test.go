package placement_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"flag"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

var release = flag.String("store", "", "add files that begin with this name to testdata/stored, for a release that stores something new")

// stories each take a hub that serves v1 to a moment that is worth storing.
var stories = map[string]func(h *hub){
	// One cluster is behind and has failed on the last good revision, and two have passed a newer one.
	"behind": func(h *hub) {
		h.reach(false, "p1")
		h.image = "v2 breaks p1"
		h.settle()
		h.reach(true, "p1")
		h.settle()
		h.strategy += `, "gates": [{"groupName": "prod"}]`
		for _, h.image = range []string{"v3", "v4 breaks stage"} {
			h.settle()
		}
		require.Equal(h.t, []string{"p1", "p2 p3 p4", "dev stage"}, []string{h.on("v1"), h.on("v2 breaks p1"), h.on("v3")})
	},
	"aborted": func(h *hub) {
		h.render = func(_, image string) ([]children.Child, error) {
			return []children.Child{{Object: work(image), Retention: children.Retain}}, nil
		}
		h.image = "v2"
		h.run(time.Minute)
		h.strategy += `, "abort": true`
		h.settle()
	},
	// The canary soaks after a relapse, while one cluster ails, one joins and one needs no change.
	"relapsed": func(h *hub) {
		h.render = func(cluster, image string) ([]children.Child, error) {
			if cluster == "p4" {
				image = "v1"
			}
			return children.Of(work(image)), nil
		}
		h.sick["p2"] = true
		h.run(time.Minute)
		h.image = "v2"
		h.run(2 * time.Minute)
		h.crash(time.Minute)
		h.silent["q"] = true
		h.decide(2, "prod", "p1", "p2", "p3", "p4", "q")
		h.run(2 * time.Minute)
	},
	// All but one are given a revision at once. One fails, one is slow, and the judge twice loses sight of one.
	"judged": func(h *hub) {
		verdict := rollout.Pass
		h.opts.Judge = func(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
			if target.Name == "dev" && verdict != rollout.Pass {
				return verdict, "no metrics"
			}
			return rollout.Pass, ""
		}
		h.strategy = `"type": "Progressive", "progressive": {"minSuccessTime": "10m", "maxConcurrency": 5, "maxFailures": 2}`
		h.image, h.silent["p2"] = "v2 breaks p1", true
		h.run(2 * time.Minute)
		for _, verdict = range []rollout.Verdict{rollout.Unknown, rollout.Pass, rollout.Unknown} {
			h.run(time.Minute)
		}
	},
	// A new owner has taken over, on a hub that lacks the ManagedClusters, and a deadline runs.
	"restored": func(h *hub) {
		require.NoError(h.t, h.DeleteWith(h.t.Context(), h.owner(), metav1.DeletePropagationOrphan))
		require.NoError(h.t, h.syncOver(h.Cluster))
		require.NoError(h.t, h.Advance(h.t.Context(), 0))
		require.NoError(h.t, h.Create(h.t.Context(), h.emptyOwner()))
		h.image, h.silent["dev"] = "v2", true
		h.run(5 * time.Minute)
	},
	// A second revision is good. One cluster has failed on a third, which the server refused for a time.
	"denied": func(h *hub) {
		h.strategy, h.image = `"type": "All"`, "v2"
		h.settle()
		h.image, h.silent["p1"] = "v3", true
		h.refuse(3 * time.Minute)
		h.run(0)
	},
	// A cluster has failed and left, and another has yet to become healthy.
	"departed": func(h *hub) {
		h.strategy, h.image = `"type": "ProgressivePerGroup", "progressivePerGroup": {"maxConcurrency": 2}`, "v2 breaks p1"
		h.silent["p2"] = true
		h.run(5 * time.Minute)
		h.keepInProd("p2", "p3", "p4")
	},
	// The canary has yet to become healthy, and its record still knows what it had.
	"replacing": func(h *hub) {
		h.image, h.silent["dev"] = "v2", true
		h.run(time.Minute)
	},
	// The cluster that failed is back, one that served is on its way, and the rest wait.
	"returning": func(h *hub) {
		h.untilTheFailure()
		h.silent["dev"] = true
		h.run(time.Minute)
	},
	// One cluster has left a revision that it was failing on, and is lost before it is healthy.
	"fled": func(h *hub) {
		h.sick["dev"] = true
		h.run(time.Minute)
		h.image, h.silent["dev"] = "v2", true
		h.run(2 * time.Minute)
		h.reach(false, "dev")
		h.run(time.Minute)
	},
	// One cluster has restarted, and a revert that is paused has yet to reach the canary.
	"reverted": func(h *hub) {
		h.image, h.hangs, h.sick["p1"] = "v2", true, true
		h.run(30 * time.Second)
		clear(h.sick)
		h.run(time.Minute)
		h.image, h.strategy = "v1", h.strategy+`, "paused": true`
		h.run(time.Minute)
	},
	// One cluster has been dropped and the canary has left. Then a decision is deleted.
	"moving": func(h *hub) {
		h.dropP1()
		h.undecide(0)
		h.selects(4)
		h.settle()
		h.undecide(1)
		h.run(0)
	},
}

// The stories are played on every run, so that the flag still works when it is needed.
func TestStoringThisRelease(t *testing.T) {
	for name, play := range stories {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			play(h)
			stored := h.stored()
			if *release != "" {
				casefile.Add(t, "testdata/stored/"+*release+"-"+name+".jsonl", stored)
			}
			h.checkTakenUp(stored)
			files, err := filepath.Glob("testdata/stored/*-" + name + ".jsonl")
			require.NoError(t, err)
			require.NotEmpty(t, files)
			for _, file := range files {
				h.checkTakenUp(casefile.Read[*unstructured.Unstructured](t, file))
			}
		})
	}
}

// stored returns the owner, with the time and the last status, and then all else that a pass reads.
func (h *hub) stored() []*unstructured.Unstructured {
	status, err := reconcilekit.Convert[map[string]any](h.last.Status)
	require.NoError(h.t, err)
	all := []*unstructured.Unstructured{h.owner()}
	all[0].Object["status"] = map[string]any{"delivery": *status, "storedAt": h.Clock().Now().Format(time.RFC3339Nano)}
	for _, kind := range [][2]string{
		{placement.GroupVersion.String(), "Placement"}, {placement.GroupVersion.String(), "PlacementDecision"},
		{managedCluster("").GetAPIVersion(), "ManagedCluster"}, {"v1", "ConfigMap"}, {"apps/v1", "ControllerRevision"}, {workVersion, "ManifestWork"},
	} {
		for _, obj := range h.list(kind[0], kind[1]) {
			all = append(all, &obj)
		}
	}
	return all
}

// checkTakenUp starts h's operator on stored objects. It must write nothing, come to the stored status, and lose nothing of the record.
func (h *hub) checkTakenUp(stored []*unstructured.Unstructured) {
	was, err := reconcilekit.Convert[struct {
		Delivery placement.Status `json:"delivery"`
		StoredAt time.Time        `json:"storedAt"`
	}](stored[0].Object["status"])
	require.NoError(h.t, err)
	var objects []reconcilekit.Object
	for _, obj := range stored {
		objects = append(objects, obj)
	}
	later := *h
	later.Cluster = reconciletest.NewCluster(objects...)
	later.opts.Clock = later.Clock()
	require.NoError(h.t, later.Advance(h.t.Context(), was.StoredAt.Sub(later.Clock().Now())))
	assert.Empty(h.t, later.takeUp())
	assert.Equal(h.t, was.Delivery.Rollout, later.last.Status.Rollout)
	assert.Equal(h.t, was.Delivery.Clusters, later.last.Status.Clusters)

	before := later.recordText()
	require.NoError(h.t, later.Patch(h.t.Context(), later.record(), types.MergePatchType, []byte(`{"metadata":{"labels":null}}`)))
	require.NoError(h.t, later.syncOver(later.Cluster))
	require.NotEmpty(h.t, later.record().Labels, "it is written again")
	assert.JSONEq(h.t, before, later.recordText())
}

func (h *hub) recordText() string {
	unzipped, err := gzip.NewReader(bytes.NewReader(h.record().BinaryData["record.json.gz"]))
	require.NoError(h.t, err)
	text, err := io.ReadAll(unzipped)
	require.NoError(h.t, err)
	return string(text)
}
