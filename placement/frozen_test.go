package placement_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/children"
)

// worksNamed is a render function whose version shows in the image.
func worksNamed(version, names string) func(_, image string) ([]children.Child, error) {
	return func(_, image string) (list []children.Child, _ error) {
		for _, name := range strings.Fields(names) {
			w := work(image + version)
			w.SetName(name)
			list = append(list, children.Child{Object: w})
		}
		return list, nil
	}
}

func (h *hub) deleteWorks(cluster, names string) {
	for _, name := range strings.Fields(names) {
		require.NoError(h.t, h.Delete(h.t.Context(), object(workVersion, "ManifestWork", cluster, name, nil)))
	}
}

func TestADeletedObjectComesBackAfterAnUpgradeOfTheOperator(t *testing.T) {
	for held, hold := range map[string]func(h *hub){
		"rolled back": func(h *hub) { h.image = "v2 breaks dev " },
		"paused":      func(h *hub) { h.strategy += `, "paused": true` },
		"gated":       func(h *hub) { h.image, h.strategy = "v2", h.strategy+`, "gates": [{"groupName": "prod"}]` },
	} {
		for reason, c := range map[string]struct {
			rendered, deletedBefore, deleted string
			given                            []string
		}{
			"all are deleted":            {"web side", "", "web side", []string{"p1=v1+", "p1=v1+"}},
			"one is, and the other kept": {"web side", "", "side", []string{"p1=v1+"}},
			"during the upgrade":         {"web side", "side", "", []string{"p1=v1+"}},
			"a new one waits its turn":   {"web side new", "", "", nil},
			"it is rendered no more":     {"web", "", "side", nil},
		} {
			t.Run(held+"/"+reason, func(t *testing.T) {
				h := newHub(t, rollsBack)
				h.render = worksNamed("", "web side")
				h.settle()
				hold(h)
				h.settle()
				h.given, h.render = nil, worksNamed("+", c.rendered)
				h.deleteWorks("p1", c.deletedBefore)
				h.settle()
				h.deleteWorks("p1", c.deleted)
				h.settle()
				var given []string
				for _, one := range h.given {
					if strings.HasPrefix(one, "p") {
						given = append(given, one)
					}
				}
				assert.Equal(t, c.given, given)

				h.image, h.strategy = "v3", rollsBack
				h.settle()
				assert.Equal(t, "True Ready", h.ready())
			})
		}
	}
}

func TestAClusterWhoseObjectCannotBeMadeAgainIsNotHealthy(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image, h.strategy = "v2", rollsBack+`, "paused": true`
	h.render = func(_, image string) ([]children.Child, error) {
		if image == "v1" {
			return nil, errors.New("no longer supported")
		}
		return children.Of(work(image)), nil
	}
	h.deleteWorks("p1", "web")
	h.run(time.Minute)
	assert.NotEqual(t, "True", string(h.condition("ClustersReady").Status))
	assert.Contains(t, h.condition("ClustersReady").Message, "p1")

	h.strategy = rollsBack
	h.settle()
	assert.Equal(t, everywhere, h.on("v2"))
}
