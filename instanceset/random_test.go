package instanceset_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// randomEdit changes one thing, in ways that leave the spec valid or not.
func randomEdit(r *rand.Rand) tweak {
	oneOf := func(list ...string) string { return list[r.IntN(len(list))] }
	fate := func() instanceset.PersistentVolumeClaimRetentionPolicyType {
		return instanceset.PersistentVolumeClaimRetentionPolicyType(oneOf("Retain", "Delete"))
	}
	edits := []tweak{
		image(oneOf("db:1", "db:2", "db:3", "db:bad")), image(oneOf("db:1", "db:2")), env(oneOf("a", "b", "bad")),
		podLabels(map[string]string{oneOf("a", "b"): oneOf("x", "y")}),
		replicas(r.Int32N(6)), replicas(3 + r.Int32N(3)), offline(oneOf("db-0", "db-1", "db-9")), stopped(r.IntN(4) == 0),
		canary(oneOf("0", "1", "2", "100%")), maxUnavailable(oneOf("1", "2", "100%")),
		storage(oneOf("1Gi", "2Gi")), retention(fate(), fate()),
		templates(named(oneOf("a", "b"), 1+r.Int32N(2))), templates(named(oneOf("a", "b"), 1, r.Int32N(3))), templates(),
		roles(instanceset.MemberUpdateStrategy(oneOf("Serial", "Parallel", "BestEffortParallel"))),
		func(s *spec) { s.PodUpgradePolicy = instanceset.PodUpdatePolicyType(oneOf("", "PreferInPlace")) },
		func(s *spec) { s.PodManagementPolicy = appsv1.PodManagementPolicyType(oneOf("", "Parallel")) },
	}
	return edits[r.IntN(len(edits))]
}

// Edits, evictions and elections land at any moment of a rollout. Whatever came
// before, a last good spec must be reached, with the invariants kept throughout.
func TestRandomEditsEndLikeCreatingTheLastSpec(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	for seed := range uint64(*histories * 2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			s := running(t, parallel, func(s *spec) { s.FlatInstanceOrdinal = seed%2 == 1 })
			s.leader = "db-1"
			if seed%3 == 0 {
				s.opts.Customize, s.opts.CustomizeVersion = mountOwnSecret("tls"), "1"
			}
			for range 25 {
				s.disturb(r)
				for range r.IntN(4) {
					requirePure(t, s.set(), s.observed(), s.opts)
					if _, err := s.reconcile(t.Context()); !reconcilekit.IsTerminal(err) {
						require.NoError(t, err)
					}
					_, err := s.Step(t.Context())
					require.NoError(t, err)
				}
			}
			s.settle(image("db:4"), env("good"), canary("100%"), replicas(4), stopped(false), offline(), storage("2Gi"))
			s.reelect()
			s.requireCondition("Ready", "True", "")

			fresh := newSet()
			fresh.Spec, fresh.Status.AssignedOrdinals = s.set().Spec, s.last.Status.AssignedOrdinals
			created := begin(t, fresh)
			created.leader, created.opts = s.leader, s.opts
			created.settle()
			require.Empty(t, reconciletest.Diff(created.Cluster, s.Cluster, withoutThePast))
		})
	}
}

func (s *story) disturb(r *rand.Rand) {
	name := fmt.Sprint("db-", r.IntN(3))
	acts := acts{evict(name), drain(name), elect(name), tamper(name), loseStatus}
	if i := r.IntN(3 * len(acts)); i < len(acts) {
		require.NoError(s.t, ignoreNotFound(acts[i](s.t.Context(), s.world)))
	} else {
		s.edit(randomEdit(r))
	}
}

// withoutThePast drops what rightly remembers it: claims, old revisions, the numbers of
// the others, and the label that tamper adds.
func withoutThePast(obj *unstructured.Unstructured) bool {
	unstructured.RemoveNestedField(obj.Object, "revision")
	unstructured.RemoveNestedField(obj.Object, "metadata", "labels", "app")
	return obj.GetKind() != "PersistentVolumeClaim" && obj.GetAnnotations()["reconcilekit.io/retired"] == ""
}
