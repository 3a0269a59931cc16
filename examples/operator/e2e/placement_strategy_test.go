//go:build e2e

package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	ocmrollout "open-cluster-management.io/api/cluster/v1alpha1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rollout"
)

func TestPlacementStrategyHasUpstreamsJSON(t *testing.T) {
	t.Parallel()
	config := ocmrollout.RolloutConfig{
		MinSuccessTime: metav1.Duration{Duration: 90 * time.Second}, ProgressDeadline: "1h", MaxFailures: intstr.FromString("10%"),
	}
	mandatory := ocmrollout.MandatoryDecisionGroups{
		MandatoryDecisionGroups: []ocmrollout.MandatoryDecisionGroup{{GroupName: "canary"}, {GroupIndex: 1}},
	}
	for _, theirs := range []ocmrollout.RolloutStrategy{
		{Type: ocmrollout.All, All: &ocmrollout.RolloutAll{RolloutConfig: config}},
		{Type: ocmrollout.Progressive, Progressive: &ocmrollout.RolloutProgressive{}},
		{Type: ocmrollout.Progressive, Progressive: &ocmrollout.RolloutProgressive{
			RolloutConfig: config, MandatoryDecisionGroups: mandatory, MaxConcurrency: intstr.FromInt32(2),
		}},
		{Type: ocmrollout.ProgressivePerGroup, ProgressivePerGroup: &ocmrollout.RolloutProgressivePerGroup{
			RolloutConfig: config, MandatoryDecisionGroups: mandatory,
		}},
	} {
		ours, err := reconcilekit.Convert[rollout.Strategy](theirs)
		require.NoError(t, err)
		assert.Empty(t, ours.Validate(nil))

		want, err := json.Marshal(theirs)
		require.NoError(t, err)
		got, err := json.Marshal(ours)
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got))
	}
}
