package placement_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const gatedProd = `, "gates": [{"groupName": "prod"}]`

func TestClustersThatAreDownLeaveAFinishedRevisionAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		down, image, strategy string
		downFor               time.Duration
		want                  string
	}{
		"all are down":        {everywhere, "v1", "", time.Minute, everywhere},
		"behind a gate":       {everywhere, "v1", gatedProd, time.Minute, everywhere},
		"some still serve":    {"p2 p4", "v1", gatedProd, time.Minute, "dev p2 p4"},
		"not for a restart":   {everywhere, "v1", "", 0, "dev"},
		"not for a new one":   {everywhere, "v3", "", time.Minute, "dev"},
		"not during a pause":  {everywhere, "v1", `, "paused": true`, time.Minute, ""},
		"nor during an abort": {everywhere, "v1", `, "abort": true`, time.Minute, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2"
			h.settle()
			for _, cluster := range strings.Fields(c.down) {
				h.sick[cluster] = true
			}
			h.run(c.downFor)
			h.image, h.strategy = c.image, h.strategy+c.strategy
			require.NoError(t, h.syncOver(h.Cluster))
			assert.Equal(t, c.want, h.on(c.image))
		})
	}
}

func TestADeliveryWakesWhenARestartBecomesAnOutage(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	h.settle()
	h.sick["p1"] = true
	h.image = "v1"
	h.run(0)
	assert.Equal(t, time.Minute, h.last.RequeueAfter)
}

func TestAClusterThatKeepsGoingDownLeavesAFinishedRevisionAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		down, up time.Duration
		want     string
	}{
		"it is mostly down":        {50 * time.Second, 30 * time.Second, "dev p1"},
		"it restarts now and then": {50 * time.Second, time.Minute, "dev"},
	} {
		t.Run(name, func(t *testing.T) {
			h := servingHub(t, rollsBack)
			h.image = "v2"
			h.settle()
			h.image, h.hangs = "v1", true
			for range 3 {
				h.fall("v2", "p1")
				h.run(0)
				h.run(c.down)
				h.fallen = nil
				h.run(0)
				h.run(c.up)
			}
			assert.Equal(t, c.want, h.on("v1"))
		})
	}
}
