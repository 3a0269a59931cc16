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

func isWork(obj *unstructured.Unstructured) bool { return obj.GetKind() == "ManifestWork" }

func (h *hub) storedWorks() []*unstructured.Unstructured {
	return slices.DeleteFunc(h.stored(), func(obj *unstructured.Unstructured) bool { return !isWork(obj) })
}

func TestObjectsWinOverAnOlderRecord(t *testing.T) {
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
					r := restoring(t, append(backup, h.storedWorks()...), "")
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

func TestAnOlderRecordWaitsForItsObjects(t *testing.T) {
	for reason, c := range map[string]struct {
		// The record is from a minute into the rollout of early. The works are from after that of spec.
		early, spec, on string
		late            time.Duration
	}{
		"it is of an unfinished rollout":   {"v2", "v2", "v2", 30 * time.Minute},
		"that has since been taken back":   {"v2", "v1", "v1", 30 * time.Minute},
		"it is at rest":                    {"v1", "v1", "v1", 9 * time.Minute},
		"it has never heard of the spec's": {"v1", "v2", "v2", 30 * time.Minute},
		"it is from before a rollback":     {badImage, badImage, "v1", 30 * time.Minute},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = c.early
			h.run(time.Minute)
			backup := slices.DeleteFunc(h.stored(), isWork)
			h.image = c.spec
			h.settle()
			r := restoring(t, append(backup, h.storedWorks()...), c.spec)
			r.bring(restKinds + " ConfigMap ControllerRevision App")
			r.run(c.late)
			assert.Empty(t, r.given)
			assert.Equal(t, "Unknown Restoring", r.ready())

			r.bring("ManifestWork")
			r.given = nil
			r.settle()
			assert.Empty(t, r.given)
			assert.Equal(t, everywhere, r.on(c.on))
			assert.Equal(t, h.ready(), r.ready())
		})
	}
}

// backUpDuring returns the backup of a hub that serves v1, from a minute into the rollout of image.
func backUpDuring(t *testing.T, image string) []*unstructured.Unstructured {
	h := servingHub(t, rollsBack)
	h.image = image
	h.run(time.Minute)
	return h.stored()
}

func TestOlderRevisionsWaitForTheObjectsToo(t *testing.T) {
	for _, early := range []string{"v1", "v2"} {
		r := restoring(t, backUpDuring(t, early), "v2")
		r.strategy = staged
		r.bring(restKinds + " ControllerRevision App")
		r.run(15 * time.Minute)
		assert.Empty(t, r.given, early)
		assert.Equal(t, "Unknown Restoring", r.ready(), early)
	}
}

func TestARecordFromBeforeAnAbortWaitsForTheObjects(t *testing.T) {
	r := restoring(t, backUp(t, "v1"), "v3")
	r.strategy = staged + `, "abort": true`
	r.bring(restKinds + " ConfigMap ControllerRevision App")
	r.run(15 * time.Minute)
	assert.Empty(t, r.given, "another revision may have finished in between")
}

func TestObjectsThatNeverComeAreMadeAgain(t *testing.T) {
	for reason, c := range map[string]struct {
		backup    []*unstructured.Unstructured
		specs     []string
		on, ready string
	}{
		"after ten minutes":                     {backUp(t, "v1"), []string{"v1"}, "v1", "True Ready"},
		"after a rollback too":                  {backUp(t, badImage), []string{badImage}, "v1", "False RolledBack"},
		"if the record is older, after an edit": {backUp(t, "v1"), []string{"v2", "v3"}, "v3", "True Ready"},
		"if it is of a rollout, after an edit":  {backUpDuring(t, "v2"), []string{"v2", "v3"}, "v3", "True Ready"},
	} {
		t.Run(reason, func(t *testing.T) {
			r := restoring(t, c.backup, "")
			r.bring(restKinds + " ConfigMap ControllerRevision App")
			for _, r.image = range c.specs {
				r.settle()
			}
			assert.Equal(t, everywhere, r.on(c.on))
			assert.Equal(t, c.ready, r.ready())
		})
	}
}

func TestObjectsThatAreOlderThanTheRecord(t *testing.T) {
	for reason, c := range map[string]struct {
		// The works are from a minute into the rollout of early. All else is from after that of spec.
		early, spec, strategy string
		atOnce                []string
		on, ready             string
	}{
		"they catch up in turn":             {early: "v1", spec: "v2", atOnce: []string{"dev=v2"}, on: "v2", ready: "True Ready"},
		"but not during a pause":            {early: "v1", spec: "v2", strategy: `, "paused": true`, on: "v2", ready: "True Ready"},
		"they are of the same rollout":      {early: "v2", spec: "v2", atOnce: []string{"stage=v2"}, on: "v2", ready: "True Ready"},
		"they are of an earlier rollout":    {early: "v1.5", spec: "v2", atOnce: []string{"dev=v2"}, on: "v2", ready: "True Ready"},
		"they are from before its rollback": {early: badImage, spec: badImage, atOnce: []string{"dev=v1"}, on: "v1", ready: "False RolledBack"},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = c.early
			h.run(time.Minute)
			r := restoration{hub: h, backup: h.storedWorks()}
			h.image = c.spec
			h.settle()
			for _, w := range h.storedWorks() {
				require.NoError(t, h.Delete(t.Context(), w))
			}
			r.bring("ManifestWork")
			h.strategy, h.given = rollsBack+c.strategy, nil
			h.run(5 * time.Minute)
			assert.Equal(t, c.atOnce, h.given)

			h.strategy = rollsBack
			h.settle()
			assert.Equal(t, everywhere, h.on(c.on))
			assert.Equal(t, c.ready, h.ready())
		})
	}
}
