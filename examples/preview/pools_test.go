package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const spotFirst = `
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: web}}
          spec: {containers: [{name: web, image: "web:1"}]}
  topology:
    pools: [{name: spot}, {name: steady, adopt: plain}]
  spread: {replicas: 5, strategy: Ordered, overflow: true, pools: [{name: spot, max: 3}]}
  rolloutStrategy: {type: ProgressivePerGroup, progressivePerGroup: {maxConcurrency: 10%}, rollbackOnFailure: true, abort: true}
`

const plainDeployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
`

func TestWhatPoolsDoBeyondTheirWorkloadsIsShown(t *testing.T) {
	got := preview(spotFirst+plainDeployment, "-")
	require.Equal(t, outcome{stdout: got.stdout}, got)
	for _, want := range []string{
		`spot +Deployment +web-spot-\w+ +3`, `steady +Deployment +plain +2`, "Pool steady adopts Deployment plain", "patch Deployment default/plain",
		"fill one pool after another", "unschedulable for 30s", "maxConcurrency of 10%", "fails is rolled back", "is aborted",
	} {
		assert.Regexp(t, want, got.stdout)
	}
	assert.Contains(t, preview(spotFirst, "-").stdout, "adopt names Deployment plain, which does not exist")
	assert.Contains(t, preview(strings.Replace(spotFirst, ", adopt: plain", "", 1)+plainDeployment, "-").stdout, "would double those of Deployment plain")
}
