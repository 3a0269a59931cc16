package children_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

// FuzzDamagedChildren puts any text in place of one that a release stored. That must cost no child that is still wanted.
func FuzzDamagedChildren(f *testing.F) { fuzzDamage(f, "1.jsonl", "main", storedList) }

func FuzzDamagedWaitingChildren(f *testing.F) { fuzzDamage(f, "2.jsonl", "", storedWaitingList) }

func fuzzDamage(f *testing.F, file, name string, list func() []children.Child) {
	stored := casefile.Read[*unstructured.Unstructured](f, "testdata/stored/"+file)
	for i, mark := range casefile.Marks(stored...) {
		f.Add(uint8(i), mark.Text)
	}
	f.Fuzz(func(t *testing.T, mark uint8, text string) {
		var objects []object
		for _, obj := range stored {
			objects = append(objects, obj.DeepCopy())
		}
		marks := casefile.Marks(objects...)
		marks[int(mark)%len(marks)].Replace(text)
		result, _ := children.Plan(objects[0], list(), children.Observed{Objects: objects[1:]}, children.Options{Name: name})
		for _, step := range result.Steps {
			require.NotEqual(t, reconcilekit.Delete, step.Verb, "%v", step)
		}
	})
}
