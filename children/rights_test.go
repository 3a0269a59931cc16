package children_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestAMissingRightStopsOnlyItsOwnKind(t *testing.T) {
	for _, verb := range []reconciletest.Verb{reconciletest.List, reconciletest.Get, reconciletest.Create} {
		t.Run(string(verb), func(t *testing.T) {
			w, login, config := newWorld(t), secret("login", "x"), configMap("config", "k", "v")
			w.sync(of(config, clusterRole("old"))...)
			w.remove(config)
			limited := w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == "Secret" && call.Verb == verb {
					return apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "", errors.New("no"))
				}
				return do()
			})
			want := append(of(login, config), after(configMap("next"), login))
			result, err := w.try(limited, want...)
			assert.True(t, apierrors.IsForbidden(err), "%v", err)
			assert.NotEqual(t, metav1.ConditionTrue, result.Condition.Status)
			assert.True(t, w.has(config), "the others are repaired")
			assert.True(t, w.has(clusterRole("old")), "nothing is pruned")
			assert.False(t, w.has(login) || w.has(configMap("next")))
			_, err = children.Observe(t.Context(), limited, get(w, w.owner), want, w.opts)
			assert.Equal(t, verb == reconciletest.List, err != nil)

			w.remove(w.owner)
			for i := 0; i < 3 && w.has(w.owner); i++ {
				_, err = w.try(limited, want...)
				require.NoError(t, err)
			}
			assert.False(t, w.has(w.owner))
		})
	}
}
