package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheStagesOfADelivery(t *testing.T) {
	const at = "rollbackOnFailure: true"
	for _, c := range []struct{ from, to, want string }{
		{"", "", "1 - oslo 2 - lima 3 - osaka A breach returns"},
		{"50%", "2", "1 - oslo 2 - lima, osaka A breach"},
		{at, "gates: [{groupName: canary}]", "1 canary oslo 2 - lima"},
		{at, "gates: [{groupName: typo}]", "It goes no further: 3 of 3 targets wait at the gate"},
		{at, "paused: true", "It goes no further: paused"},
		{at, "abort: true", "FleetApp shop/storefront It is aborted"},
		{"50%", "-1", "spec.rolloutStrategy.progressivePerGroup.maxConcurrency"},
		{at, "rollbackOnFailures: true", `unknown field "spec.rolloutStrategy.rollbackOnFailures"`},
		{"placement: storefront", "placement: other", "Placement shop/other"},
	} {
		got := preview(strings.Replace(read(t, "samples/3-rollout.yaml"), c.from, c.to, 1), "samples/3-placement.yaml", "-")
		assert.Contains(t, strings.Join(strings.Fields(got.stdout+got.stderr), " "), c.want)
	}
}
