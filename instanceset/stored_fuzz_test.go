package instanceset_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

func (c storedSet) marks() []casefile.Mark {
	return slices.Concat(
		casefile.Marks(casefile.Pointers(c.Seen.Pods)...), casefile.Marks(casefile.Pointers(c.Seen.Claims)...), casefile.Marks(casefile.Pointers(c.Seen.Revisions)...),
	)
}

// FuzzDamagedSet puts any text in place of one that a release stored. That may cost a restart, but no data.
func FuzzDamagedSet(f *testing.F) {
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(f, err)
	var sets []storedSet
	for _, file := range files {
		sets = append(sets, casefile.Read[storedSet](f, file)...)
	}
	for i, c := range sets {
		for j, mark := range c.marks() {
			f.Add(uint8(i), uint8(j), false, mark.Text)
			f.Add(uint8(i)+128, uint8(j), true, mark.Text)
		}
	}
	f.Fuzz(func(t *testing.T, set, mark uint8, podsLost bool, text string) {
		c := sets[int(set%128)%len(sets)]
		c.Seen.Pods, c.Seen.Claims, c.Seen.Revisions = slices.Clone(c.Seen.Pods), slices.Clone(c.Seen.Claims), slices.Clone(c.Seen.Revisions)
		marks := c.marks()
		marks[int(mark)%len(marks)].Replace(text)
		if podsLost {
			c.Seen.Pods = nil
		}
		if set >= 128 {
			c.Seen.Revisions = nil // so that the spares are read
		}
		result, _ := instanceset.Plan(&c.Set, c.Seen, c.options())
		for _, step := range result.Steps {
			_, isClaim := step.Object.(*corev1.PersistentVolumeClaim)
			require.False(t, isClaim && step.Verb == reconcilekit.Delete, "%v", step)
		}
	})
}
