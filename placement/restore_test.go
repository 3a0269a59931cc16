package placement_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	badImage  = "v2 breaks stage"
	allKinds  = "App ConfigMap ControllerRevision ManifestWork Placement PlacementDecision ManagedCluster"
	restKinds = "Placement PlacementDecision ManagedCluster"
)

// restoration is an empty hub, and the backup of another.
type restoration struct {
	*hub
	backup                []*unstructured.Unstructured
	withStatus, staleRefs bool
}

// backUp returns the backup of a hub that serves v1, and on which image has then had its rollout.
func backUp(t *testing.T, image string) []*unstructured.Unstructured {
	h := servingHub(t, rollsBack)
	h.reach(true, strings.Fields(everywhere)...)
	h.selects(6)
	h.image = image
	h.settle()
	return h.stored()
}

func restoring(t *testing.T, backup []*unstructured.Unstructured, image string) *restoration {
	r := &restoration{hub: hubOf(t, rollsBack, reconciletest.NewCluster()), backup: backup, withStatus: true}
	r.image = image
	require.NoError(t, r.Create(t.Context(), r.emptyOwner())) // so that the next has another UID than the backup's
	require.NoError(t, r.Delete(t.Context(), r.emptyOwner()))
	require.NoError(t, r.Advance(t.Context(), 24*time.Hour))
	return r
}

// bring restores the kinds as Velero does, which skips an object that exists.
func (r *restoration) bring(kinds string) {
	for _, kind := range strings.Fields(kinds) {
		for _, saved := range r.backup {
			if saved.GetKind() != kind {
				continue
			}
			obj := saved.DeepCopy()
			for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "generation"} {
				unstructured.RemoveNestedField(obj.Object, "metadata", name)
			}
			if delete(obj.Object, "status"); !r.staleRefs {
				obj.SetOwnerReferences(nil)
			}
			if r.Create(r.t.Context(), obj) == nil && r.withStatus && saved.Object["status"] != nil {
				obj.Object["status"] = saved.DeepCopy().Object["status"]
				require.NoError(r.t, r.UpdateStatus(r.t.Context(), obj))
			}
		}
	}
}

func (r *restoration) has(kind string) bool {
	i := slices.IndexFunc(r.backup, func(obj *unstructured.Unstructured) bool { return obj.GetKind() == kind })
	return len(r.list(r.backup[i].GetAPIVersion(), kind)) > 0
}

// schedule does as the scheduler does, which chooses the clusters that are available.
func (r *restoration) schedule() {
	if !r.has("Placement") {
		return
	}
	if r.withStatus && r.has("ManagedCluster") {
		r.chooseAll()
		return
	}
	for _, d := range r.list(r.backup[1].GetAPIVersion(), "PlacementDecision") {
		require.NoError(r.t, r.Delete(r.t.Context(), &d))
	}
	r.decide(0, "")
	r.selects(0)
}

func (r *restoration) chooseAll() {
	r.reach(true, strings.Fields(everywhere)...)
	r.decide(0, "dev", "dev")
	r.decide(1, "staging", "stage")
	r.decide(2, "prod", "p1", "p2", "p3", "p4")
	r.selects(6)
}

func (r *restoration) deletedWorks() (n int) {
	for _, w := range r.Writes() {
		if w.Verb == reconciletest.Delete && w.Kind == "ManifestWork" {
			n++
		}
	}
	return n
}

func TestARestoreInAnyOrderChangesNoCluster(t *testing.T) {
	orders := []string{allKinds, restKinds + " App ManifestWork ControllerRevision ConfigMap", "ManifestWork ConfigMap ControllerRevision App PlacementDecision Placement ManagedCluster"}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same orders on every run
	for len(orders) < 24 {
		kinds := strings.Fields(allKinds)
		random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
		orders = append(orders, joined(kinds))
	}
	for image, ready := range map[string]string{"v1": "True Ready", badImage: "False RolledBack"} {
		backup := backUp(t, image)
		for i, order := range orders {
			for _, withStatus := range []bool{true, false} {
				staleRefs := i%4 == 3
				t.Run(fmt.Sprintf("%s/%s/status %t/stale %t", image, order, withStatus, staleRefs), func(t *testing.T) {
					r := restoring(t, backup, image)
					r.withStatus, r.staleRefs = withStatus, staleRefs
					for _, kind := range strings.Fields(order) {
						r.bring(kind)
						if r.schedule(); r.has("App") {
							r.run(time.Minute)
						}
					}
					r.run(3 * time.Minute)
					r.chooseAll()
					r.settle()
					assert.Equal(t, everywhere, r.on("v1"))
					assert.NotContains(t, joined(r.given), badImage)
					assert.Zero(t, r.deletedWorks())
					if !staleRefs { // or the garbage collector may have had the record
						assert.Equal(t, ready, r.ready())
						assert.Len(t, r.list("apps/v1", "ControllerRevision"), map[string]int{"v1": 1, badImage: 2}[image])
					}
				})
			}
		}
	}
}

func TestAnOwnerThatComesLongBeforeItsRecord(t *testing.T) {
	backup := backUp(t, badImage)
	for _, c := range []struct {
		reason    string
		then      func(r *restoration)
		on, ready string
	}{
		{"it waits, since the revision may have been rolled back", func(*restoration) {}, "v1", "Unknown Restoring"},
		{"the record comes", func(r *restoration) { r.bring("ConfigMap ControllerRevision") }, "v1", "False RolledBack"},
		{"only the revisions do", func(r *restoration) { r.bring("ControllerRevision") }, "v1", "False RolledBack"},
		{"the record comes long before them", func(r *restoration) { r.bring("ConfigMap"); r.settle(); r.bring("ControllerRevision") }, "v1", "False RolledBack"},
		{"a new revision goes out", func(r *restoration) { r.image = "v3" }, "v3", "True Ready"},
		{"revisions that come during its rollout are a way back", func(r *restoration) {
			r.image = "v3 breaks stage"
			r.run(5 * time.Minute)
			r.bring("ConfigMap ControllerRevision")
		}, "v1", "False RolledBack"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			r := restoring(t, backup, badImage)
			r.bring(restKinds + " ManifestWork App")
			r.settle()
			c.then(r)
			r.settle()
			assert.Equal(t, everywhere, r.on(c.on))
			assert.Equal(t, c.ready, r.ready())
			assert.NotContains(t, joined(r.given), badImage)
		})
	}
}

func TestAnOwnerThatIsMadeAnewWaitsForTenMinutesOnly(t *testing.T) {
	for reason, c := range map[string]struct {
		strategy  string
		retention children.Retention
	}{
		"it rolls nothing back":         {staged, children.Delete},
		"the earlier one retained them": {rollsBack, children.Retain},
	} {
		t.Run(reason, func(t *testing.T) {
			h := newHub(t, c.strategy)
			h.render = func(_, image string) ([]children.Child, error) {
				return []children.Child{{Object: work(image), Retention: c.retention}}, nil
			}
			h.reach(true, strings.Fields(everywhere)...)
			h.selects(6)
			h.settle()
			r := restoring(t, h.stored(), "v2")
			r.strategy = c.strategy
			r.bring(restKinds + " ManifestWork")
			require.NoError(t, r.Create(t.Context(), r.emptyOwner()))
			r.run(9 * time.Minute)
			assert.Equal(t, "Unknown Restoring", r.ready())
			r.settle()
			assert.Equal(t, everywhere, r.on("v2"))
		})
	}
}

func TestARevisionThatWasRolledBackStaysSoThroughASlowRestore(t *testing.T) {
	backup := backUp(t, badImage)
	for reason, first := range map[string]func(r *restoration){
		"the objects are late too": func(r *restoration) { r.bring("App") },
		"the owner is from Git": func(r *restoration) {
			r.bring("ManifestWork")
			require.NoError(r.t, r.Create(r.t.Context(), r.emptyOwner()))
		},
		"the first pass fails": func(r *restoration) {
			r.bring("ManifestWork App")
			r.strategy = `"type": "Misspelt"`
			require.Error(r.t, r.syncOver(r.Cluster))
			r.strategy = rollsBack
		},
	} {
		for image, then := range map[string]func(r *restoration){
			"v1": func(r *restoration) { r.bring(allKinds) },
			"v3": func(r *restoration) { r.image = "v3" },
		} {
			t.Run(reason+"/"+image, func(t *testing.T) {
				r := restoring(t, backup, badImage)
				r.bring(restKinds)
				first(r)
				r.run(12 * time.Minute)
				assert.Equal(t, "Unknown Restoring", r.ready())
				then(r)
				r.settle()
				assert.Equal(t, everywhere, r.on(image))
				assert.NotContains(t, joined(r.given), badImage)
			})
		}
	}
}

func TestClustersThatComeLastKeepTheirObjects(t *testing.T) {
	backup := backUp(t, "v1")
	for reason, play := range map[string]func(r *restoration){
		"none is chosen":     func(r *restoration) { r.bring("ConfigMap ControllerRevision ManifestWork App") },
		"there is no record": func(r *restoration) { r.bring("ManifestWork App") },
		"one comes first": func(r *restoration) {
			r.bring("ConfigMap ControllerRevision ManifestWork App")
			r.reach(true, "dev")
			r.decide(0, "dev", "dev")
			r.selects(1)
		},
		"the objects come after a new record": func(r *restoration) {
			r.bring("App")
			r.reach(true, "dev")
			r.decide(0, "dev", "dev")
			r.selects(1)
			r.settle()
			r.bring("ManifestWork")
		},
	} {
		t.Run(reason, func(t *testing.T) {
			r := restoring(t, backup, "v1")
			r.bring("Placement")
			r.schedule()
			play(r)
			r.settle()
			assert.Equal(t, everywhere, r.on("v1"))
			r.chooseAll()
			r.settle()
			assert.Equal(t, "True Ready", r.ready())
			assert.Zero(t, r.deletedWorks())

			require.NoError(t, r.Delete(t.Context(), managedCluster("p4")))
			r.decide(2, "prod", "p1", "p2", "p3")
			r.selects(5)
			r.settle()
			assert.Equal(t, "dev stage p1 p2 p3", r.on("v1"), "once it has been back, it can leave")
		})
	}
}

func TestAClusterThatNeverComesBackGoesWithItsObjects(t *testing.T) {
	r := restoring(t, backUp(t, "v1"), "v1")
	r.bring(allKinds)
	require.NoError(t, r.Delete(t.Context(), managedCluster("p4")))
	r.decide(2, "prod", "p1", "p2", "p3")
	r.selects(5)
	r.settle()
	r.run(10 * time.Minute)
	assert.Equal(t, everywhere, r.on("v1"))
	assert.Equal(t, "True Ready", r.ready())
	written := len(r.Writes())
	require.NoError(t, r.syncOver(r.Cluster))
	assert.Len(t, r.Writes(), written, "a settled pass writes nothing")

	require.NoError(t, r.Delete(t.Context(), object(workVersion, "ManifestWork", "p4", "web", nil)))
	r.settle()
	assert.Equal(t, "dev stage p1 p2 p3", r.on("v1"))
	assert.NotContains(t, r.recordText(), "p4")
}

// The file holds an owner that came with a revision that was rolled back, and waits for its record.
func TestAStoredArrivalIsStillRead(t *testing.T) {
	fresh := restoring(t, backUp(t, badImage), badImage)
	fresh.bring(restKinds + " ManifestWork App")
	fresh.run(0)
	if *release != "" {
		casefile.Add(t, "testdata/stored/"+*release+"-waiting.jsonl", fresh.stored())
	}
	for _, h := range []*hub{fresh.hub, storedHub(t, "4-waiting", ""), storedHub(t, "6-waiting", "")} {
		h.image = badImage
		assert.Empty(t, h.takeUp())
		assert.Equal(t, "Unknown Restoring", h.ready())
		h.image = "v3"
		h.settle()
		assert.Equal(t, everywhere, h.on("v3"))
		assert.Len(t, h.list("apps/v1", "ControllerRevision"), 1, "the arrival is gone")
	}
}

func TestDeletingARestoredOwner(t *testing.T) {
	backup := backUp(t, badImage)
	const all = restKinds + " ConfigMap ControllerRevision ManifestWork App"
	for _, c := range []struct {
		reason string
		play   func(r *restoration)
		// unseen says that no pass has run, so that only the collector's finalizer can show that it is no orphaning.
		unseen bool
	}{
		{"before any pass", func(r *restoration) { r.bring(all) }, true},
		{"once it has taken over", func(r *restoration) { r.bring(all); r.run(0) }, false},
		{"while it waits for the record", func(r *restoration) { r.bring(restKinds + " ManifestWork App"); r.run(0) }, false},
		{"just as that comes", func(r *restoration) { r.bring(restKinds + " ManifestWork App"); r.run(0); r.bring(all) }, false},
		{"while its spec is invalid", func(r *restoration) {
			r.bring(all)
			r.strategy = `"type": "Misspelt"`
			require.Error(r.t, r.syncOver(r.Cluster))
		}, false},
		{"after its ConfigMap was deleted", func(r *restoration) {
			r.bring(all)
			r.run(0)
			require.NoError(r.t, r.Delete(r.t.Context(), r.record()))
		}, false},
		{"after that alone was restored", func(r *restoration) {
			r.bring(all)
			r.run(2 * time.Minute)
			r.backup = r.stored()
			require.NoError(r.t, r.Delete(r.t.Context(), r.record()))
			r.bring("ConfigMap")
		}, false},
		{"after its revisions alone were", func(r *restoration) {
			r.bring(all)
			r.run(0)
			r.backup = r.stored()
			for _, template := range r.list("apps/v1", "ControllerRevision") {
				require.NoError(r.t, r.Delete(r.t.Context(), &template))
			}
			r.bring("ControllerRevision")
		}, false},
	} {
		for policy, left := range map[metav1.DeletionPropagation]string{
			metav1.DeletePropagationOrphan: everywhere, metav1.DeletePropagationBackground: "", metav1.DeletePropagationForeground: "",
		} {
			t.Run(c.reason+"/"+string(policy), func(t *testing.T) {
				r := restoring(t, backup, badImage)
				c.play(r)
				require.NoError(t, r.DeleteWith(t.Context(), r.owner(), policy))
				if !c.unseen || policy != metav1.DeletePropagationForeground {
					require.NoError(t, r.Advance(t.Context(), 0))
				}
				if c.unseen && policy == metav1.DeletePropagationBackground {
					left = everywhere
				}
				for i := 0; i < 10 && len(r.list("example.com/v1", "App")) > 0; i++ {
					require.NoError(t, r.syncOver(r.Cluster))
					require.NoError(t, r.Advance(t.Context(), time.Minute))
				}
				assert.Empty(t, r.list("example.com/v1", "App"))
				assert.Equal(t, left, r.on("v1"))
				if left == "" {
					assert.Empty(t, append(r.list("v1", "ConfigMap"), r.list("apps/v1", "ControllerRevision")...))
				}
			})
		}
	}
}
