package placement_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestObjectsWinOverAnOlderRecord(t *testing.T) {
	isWork := func(obj *unstructured.Unstructured) bool { return obj.GetKind() == "ManifestWork" }
	for reason, c := range map[string]struct {
		// The record is from a minute into the rollout of early. The works are from after that of v2.
		early, spec, strategy string
		renames               bool
		atOnce                []string
	}{
		"the spec is as the works":     {early: "v1", spec: "v2"},
		"the record is of a rollout":   {early: "v2", spec: "v2"},
		"it is of an earlier rollout":  {early: "v1.5", spec: "v2"},
		"it is of a rollback":          {early: "v1.5 breaks dev", spec: "v2"},
		"the works have other names":   {early: "v1", spec: "v2", renames: true},
		"the spec is old, and paused":  {early: "v1", spec: "v1", strategy: `, "paused": true`},
		"an old spec goes out in turn": {early: "v1", spec: "v1", atOnce: []string{"dev=v1"}},
		"so does a newer one":          {early: "v1", spec: "v3", atOnce: []string{"dev=v3"}},
	} {
		for _, isInPlace := range []bool{false, true} {
			t.Run(reason+map[bool]string{true: ", in place"}[isInPlace], func(t *testing.T) {
				h := servingHub(t, rollsBack)
				h.render = func(_, image string) ([]children.Child, error) {
					w := work(image)
					if c.renames && image == "v2" {
						w.SetName("next")
					}
					return children.Of(w), nil
				}
				h.image = c.early
				h.run(time.Minute)
				backup, old := slices.DeleteFunc(h.stored(), isWork), h.record()
				h.image = "v2"
				h.settle()
				if isInPlace {
					old.ResourceVersion = h.record().ResourceVersion
					require.NoError(t, h.Update(t.Context(), old))
				} else {
					works := slices.DeleteFunc(h.stored(), func(obj *unstructured.Unstructured) bool { return !isWork(obj) })
					r := restoring(t, append(backup, works...), "")
					r.bring(allKinds)
					r.render, h = h.render, r.hub
				}
				h.image, h.strategy, h.given = c.spec, rollsBack+c.strategy, nil
				h.run(5 * time.Minute)
				assert.Equal(t, c.atOnce, h.given)

				h.strategy = rollsBack
				h.settle()
				assert.Equal(t, everywhere, h.on(c.spec))
				assert.Equal(t, "True Ready", h.ready())
			})
		}
	}
}
