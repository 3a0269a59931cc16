package poolsync_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

func (s *stored) marks() []casefile.Mark {
	return slices.Concat(casefile.Marks(s.workloads()...), casefile.Marks(casefile.Pointers(s.Seen.Revisions)...))
}

func storedClusters(t testing.TB) (clusters []stored) {
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	for _, file := range files {
		clusters = append(clusters, casefile.Read[stored](t, file)...)
	}
	return clusters
}

// requireNoLoss puts text in place of one of the marks of s. That must cost no workload.
func requireNoLoss(t *testing.T, s stored, mark int, text string) {
	seen := &s.Seen
	seen.Deployments, seen.StatefulSets, seen.Revisions = slices.Clone(seen.Deployments), slices.Clone(seen.StatefulSets), slices.Clone(seen.Revisions)
	marks := s.marks()
	marks[mark%len(marks)].Replace(text)
	plan, _, _, _ := s.tryPlan()
	for _, step := range plan.Steps {
		_, isRevision := step.Object.(*appsv1.ControllerRevision)
		require.False(t, !isRevision && step.Verb == reconcilekit.Delete, "%s, mark %d: %v", s.Name, mark, step)
	}
}

func TestNoEmptiedOrGarbledMarkCostsAWorkload(t *testing.T) {
	for _, s := range sample(t, 5, storedClusters(t)) {
		for i := range s.marks() {
			requireNoLoss(t, s, i, "")
			requireNoLoss(t, s, i, "x")
		}
	}
}

// FuzzDamagedPools puts any text in place of one that a release stored.
func FuzzDamagedPools(f *testing.F) {
	clusters := storedClusters(f)
	for i, s := range clusters {
		for j, mark := range s.marks() {
			f.Add(uint8(i), uint8(j), mark.Text)
		}
	}
	f.Fuzz(func(t *testing.T, cluster, mark uint8, text string) {
		requireNoLoss(t, clusters[int(cluster)%len(clusters)], int(mark), text)
	})
}
