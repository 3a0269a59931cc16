package instanceset_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
)

func TestRecoveryFromABadTemplate(t *testing.T) {
	for name, c := range map[string]struct {
		set           []tweak
		mend, batches string
		images        string
	}{
		"revert":                  {nil, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"revert under a canary":   {[]tweak{canary("1")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"revert two at once":      {[]tweak{maxUnavailable("2")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
		"fix":                     {nil, "db:3", "db-1 | db-0", "db-0=db:3 db-1=db:3 db-2=db:3"},
		"fix under a canary":      {[]tweak{canary("1")}, "db:3", "", "db-0=db:1 db-1=db:1 db-2=db:3"},
		"a fix that is bad too":   {nil, "db:bad2", "", "db-0=db:1 db-1=db:1 db-2=db:bad2!"},
		"revert, having a quorum": {[]tweak{roles(bestEffort), maxUnavailable("3")}, "db:1", "", "db-0=db:1 db-1=db:1 db-2=db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, func(t *testing.T, way tweak) {
				s := running(t, slices.Concat(c.set, []tweak{way})...)
				s.settle(image("db:bad"))
				s.requireCondition("Ready", "False", "is not ready")
				s.settle(image(c.mend))
				s.requireBatches(c.batches)
				s.requireImages(c.images)
			})
		})
	}
}

func TestRecoveryOfASetThatNeverCameUp(t *testing.T) {
	for _, set := range [][]tweak{nil, {parallel}, {canary("1")}} {
		s := begin(t, newSet(append(set, env("bad"))...))
		s.settle()
		s.settle(env("good"))
		s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
	}
}

func TestRecoveryFromAPodThatTheServerRefuses(t *testing.T) {
	s := running(t, canary("1"))
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok && isBad(pod) {
			return errors.New("not allowed")
		}
		return nil
	})
	s.edit(env("bad"))
	require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "create Pod shop/db-2")
	s.requireCondition("Reconciling", "True", "not allowed")
	s.requireImages("db-0=db:1 db-1=db:1")
	s.settle(env("good"))
	s.requireBatches("")
	require.Equal(t, "good", s.pod("db-2").Spec.Containers[0].Env[0].Value)
}
