package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestAReplacedChildIsKnownByItsUID(t *testing.T) {
	for name, c := range map[string]struct {
		ours, theirs func() object
		field        string
	}{
		"a ConfigMap":      {func() object { return configMap("c", "k", "ours") }, func() object { return configMap("c", "k", "theirs") }, "data"},
		"a custom kind":    {func() object { return widget(`{"k":"ours"}`) }, func() object { return widget(`{"k":"theirs"}`) }, "spec"},
		"a Deployment":     {func() object { return deployment("web", "ours") }, func() object { return deployment("web", "theirs") }, "spec"},
		"a far away child": {func() object { return in("far", configMap("c", "k", "ours")) }, func() object { return in("far", configMap("c", "k", "theirs")) }, "data"},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t), of(c.ours())
			w.sync(want...)
			replacement := c.theirs()
			replacement.SetResourceVersion(get(w, replacement).GetResourceVersion())
			require.NoError(t, w.Update(t.Context(), replacement))
			assert.NotEqual(t, children.ReasonNameTaken, w.settle(want...).Condition.Reason)
			assert.Contains(t, w.field(c.ours(), c.field), "ours")

			w.remove(c.ours())
			require.NoError(t, w.Create(t.Context(), c.theirs()))
			assert.Equal(t, children.ReasonNameTaken, w.sync(want...).Condition.Reason)
		})
	}
}

func TestAReplacedSourceIsKnownByItsUID(t *testing.T) {
	for name, c := range map[string]struct {
		once, stranger bool
		password       string
	}{
		"it is repaired":       {password: "ours"},
		"it is rotated":        {once: true, password: "theirs"},
		"another is not taken": {stranger: true, password: "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			w, login := newWorld(t), secret("login", "ours")
			want := func(image string) []children.Child {
				return []children.Child{{Object: login, CreateOnce: c.once}, {Object: deployment("web", image), RestartOn: []object{login}}}
			}
			w.settle(want("web:1")...)
			assert.NotContains(t, w.field(deployment("web", "")), get(w, login).UID)
			if c.stranger {
				w.remove(login)
				require.NoError(t, w.Create(t.Context(), secret("login", "theirs")))
			} else {
				require.NoError(t, w.Update(t.Context(), secret("login", "theirs")))
			}
			w.sync(want("web:2")...)
			result := w.sync(want("web:2")...)
			assert.Equal(t, c.stranger, result.Condition.Reason == children.ReasonNameTaken)
			assert.Equal(t, !c.stranger, get(w, deployment("web", "")).Spec.Template.Spec.Containers[0].Image == "web:2")
			assert.Equal(t, c.password, string(get(w, login).Data["password"]))
		})
	}
}
