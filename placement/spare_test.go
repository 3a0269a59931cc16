package placement_test

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

func (h *hub) deleteRevisions() {
	for _, obj := range h.list("apps/v1", "ControllerRevision") {
		require.NoError(h.t, h.Delete(h.t.Context(), &obj))
	}
}

func TestARollbackOutlastsTheControllerRevisions(t *testing.T) {
	for reason, then := range map[string]func(h *hub){
		"they are deleted":    func(*hub) {},
		"the spec changes":    func(h *hub) { h.image = "v3 breaks stage" },
		"then the record too": func(h *hub) { h.run(0); require.NoError(h.t, h.Delete(h.t.Context(), h.record())) },
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2 breaks stage"
			h.run(5 * time.Minute)
			h.deleteRevisions()
			then(h)
			h.settle()
			assert.Equal(t, everywhere, h.on("v1"))
			assert.Equal(t, "False RolledBack", h.ready())
			assert.Len(t, h.list("apps/v1", "ControllerRevision"), 2)
		})
	}
}

func TestTheRecordHasRoomForTheLargestWaysBack(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	noise := func() string {
		data := make([]byte, 380<<10)
		_, _ = rand.Read(data) // it cannot fail
		return base64.StdEncoding.EncodeToString(data)
	}
	h := newHub(t, rollsBack)
	h.render = func(_, image string) ([]children.Child, error) { return children.Of(work(image[:2])), nil }
	h.image = "v1" + noise()
	h.settle()
	h.image = "v2" + noise()
	h.run(11 * time.Minute)
	h.image = "v3" + noise()
	h.run(0)
	size := 0
	for _, data := range h.record().BinaryData {
		size += len(data)
	}
	assert.Less(t, size, 1<<20)

	h.deleteRevisions()
	h.strategy += `, "abort": true`
	h.run(time.Minute)
	assert.Equal(t, "stage p1 p2 p3 p4", h.on("v1"))
	assert.Equal(t, "dev", h.on("v2"), "which it has passed")
}

func TestARollbackNeedsNoControllerRevisionToBeMadeAgain(t *testing.T) {
	for _, deleted := range []string{"v1", "v2", "v"} {
		t.Run(deleted, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2 breaks stage"
			h.run(5 * time.Minute)
			for _, obj := range h.list("apps/v1", "ControllerRevision") {
				if template, _, _ := unstructured.NestedString(obj.Object, "data", "template"); strings.Contains(template, deleted) {
					require.NoError(t, h.Delete(t.Context(), &obj))
				}
			}
			h.AddWebhook(func(obj, old reconcilekit.Object) error {
				if _, isRevision := obj.(*appsv1.ControllerRevision); isRevision && old == nil {
					return errors.New("exceeded quota")
				}
				return nil
			})
			h.strategy += `, "abort": true`
			h.decide(2, "prod", "p1", "p2", "p3")
			for range 10 {
				require.ErrorContains(t, h.syncOver(h.Cluster), "exceeded quota")
				require.NoError(t, h.Advance(t.Context(), time.Minute))
			}
			assert.Equal(t, "dev stage p1 p2 p3", h.on("v1"))
		})
	}
}
