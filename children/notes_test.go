package children_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

func numbered(count int, build func(name string) children.Child) (list []children.Child) {
	for i := range count {
		list = append(list, build("n"+strconv.Itoa(i)))
	}
	return list
}

func TestAListIsRefusedIfALossCouldGoUnnoticed(t *testing.T) {
	for name, build := range map[string]func(name string) children.Child{
		"generated Secrets": func(name string) children.Child { return children.Child{Object: secret(name, "x"), CreateOnce: true} },
		"PVCs":              func(name string) children.Child { return children.Child{Object: claim(name, "1Gi")} },
		"Jobs":              func(name string) children.Child { return children.Child{Object: job(name, "i")} },
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t), numbered(501, build)
			assert.Empty(t, w.writes(func() {
				_, err := w.try(w, want...)
				assert.True(t, reconcilekit.IsTerminal(err))
				assert.ErrorContains(t, err, "Options.Name")
			}))
			_, err := children.Plan(get(w, w.owner), append(want[:500], of(configMap("more"))...), children.Observed{}, w.opts)
			assert.NoError(t, err)
		})
	}
}

func TestALongPartialListCrowdsOutNoGeneratedSecret(t *testing.T) {
	w, login := newWorld(t), children.Child{Object: secret("login", "x"), CreateOnce: true}
	w.settle(login)
	w.opts.Partial = true
	for range 3 {
		w.sync(numbered(500, func(name string) children.Child { return children.Child{Object: configMap(name)} })...)
	}
	w.remove(login.Object)
	require.Equal(t, children.ReasonLost, w.sync(login).Children[0].Reason)
	assert.False(t, w.has(login.Object))
}
