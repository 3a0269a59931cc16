package children_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestASecretThatCannotBeWrittenRestartsNoPod(t *testing.T) {
	const theirs = `{"stringData":{"password":"theirs"}}`
	for name, c := range map[string]struct {
		edit, first, second string
		waits, blind        bool
	}{
		"someone edited it":                 {edit: theirs, first: "a", second: "a"},
		"someone emptied it":                {edit: `{"data":null}`, first: "a", second: "a"},
		"its repair waits":                  {edit: theirs, first: "a", second: "a", waits: true},
		"you changed it":                    {first: "b", second: "a"},
		"one is edited and another changed": {edit: theirs, first: "a", second: "b"},
		"the pods cannot be read":           {edit: theirs, first: "a", second: "a", blind: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, sources := newWorld(t), []object{secret("first", ""), secret("second", ""), configMap("config")}
			want := of(secret("first", "a"), secret("second", "a"), configMap("config", "k", "v"))
			before, err := w.settle(want...).Digest(sources...)
			require.NoError(t, err)
			pool := deployment("pool", "app:1")
			metav1.SetMetaDataAnnotation(&pool.Spec.Template.ObjectMeta, children.DigestAnnotation, before)
			require.NoError(t, w.Create(t.Context(), pool))
			w.settle(want...)

			if want[0].Object, want[1].Object = secret("first", c.first), secret("second", c.second); c.edit != "" {
				w.edit(sources[0], c.edit)
			}
			if c.waits {
				want = append(want, of(job("migrate", "db:2"))...)
				want[0].After = []object{job("migrate", "")}
			}
			result := w.persist(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if !c.waits && call.Kind == "Secret" && call.Verb == reconciletest.Patch || c.blind && call.Kind == "Pod" {
					return errors.New("no answer")
				}
				return do()
			}), want...)
			if after, err := result.Digest(sources...); c.blind {
				assert.ErrorIs(t, err, reconcilekit.ErrNotYet)
			} else {
				require.NoError(t, err)
				assert.Equal(t, before, after)
			}
		})
	}
}
