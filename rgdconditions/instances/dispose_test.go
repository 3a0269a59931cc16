package instances_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rgdconditions/instances"
)

func never(values) error { return reconcilekit.ErrNotYet }

func excluded(id string) node {
	return node{id: id, include: func(values) (bool, error) { return false, nil }}
}

func secretNode(id string, needs ...string) node {
	return node{id: id, kind: "Secret", needs: needs, render: just(parse(`{apiVersion: v1, kind: Secret, metadata: {name: %s}}`, id))}
}

func unready(n node) node {
	n.ready = never
	return n
}

func TestWhatBecomesAReferenceIsReleased(t *testing.T) {
	byName, all := just(configMap("a", "")), just(parse(`{apiVersion: v1, kind: ConfigMap, metadata: {selector: {}}}`))
	for name, next := range map[string][]node{
		"under its id":      {{id: "a", external: true, render: byName}},
		"under another":     {{id: "other", external: true, render: byName}},
		"by includeWhen":    {excluded("a"), {id: "other", external: true, render: byName}},
		"by a selector":     {{id: "all", external: true, collection: true, render: all}},
		"not yet looked up": {unready(secretNode("gate")), {id: "a", needs: []string{"gate"}, external: true, render: byName}},
		"and is not in use": {{id: "a", external: true, include: excluded("").include}},
		"that is not ready": {unready(node{id: "a", external: true, render: byName})},
	} {
		for _, passFirst := range []bool{true, false} {
			w := newWorld(t, plain("a"))
			w.settle()
			if w.graph.nodes = next; passFirst {
				w.settle()
			}
			require.NoError(t, w.Delete(t.Context(), w.get(w.instance)))
			w.settle()
			assert.Nil(t, w.get(w.instance), name)
			require.True(t, w.has("a"), name)
			assert.Empty(t, w.get(configMap("a", "")).GetOwnerReferences(), name)
		}
	}
}

func TestWhatIsPrunedBesideAnUnreadyResource(t *testing.T) {
	renamed := node{id: "a", render: just(configMap("new", ""))}
	many := func(rendered ...object) node { return node{id: "a", collection: true, render: just(rendered...)} }
	two, gate := many(configMap("a", ""), configMap("b", "")), unready(secretNode("gate"))
	everything := node{id: "all", external: true, collection: true, render: just(parse(`{apiVersion: v1, kind: ConfigMap, metadata: {selector: {}}}`))}
	for name, tc := range map[string]struct {
		before  node
		after   []node
		keptFor string // empty if it is pruned
	}{
		"its replacement":           {plain("a"), []node{unready(renamed)}, "a"},
		"one under another id":      {plain("a"), []node{unready(secretNode("new"))}, "new"},
		"one chosen by includeWhen": {plain("a"), []node{excluded("a"), unready(plain("new"))}, "new"},
		"one in a collection":       {two, []node{unready(many(configMap("new", "")))}, "a"},
		"its user":                  {plain("a"), []node{renamed, unready(secretNode("user", "a"))}, "user"},
		"one that may name it":      {plain("a"), []node{excluded("a"), gate, plain("later", "gate")}, "later"},
		"one of another kind":       {plain("a"), []node{excluded("a"), gate, secretNode("later", "gate")}, ""},
		"a collection that shrinks": {two, []node{unready(many(configMap("b", "")))}, ""},
		"one that a selector finds": {two, []node{many(configMap("b", "")), unready(everything)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.before)
			w.settle()
			require.NoError(t, w.Advance(t.Context(), time.Minute))
			w.graph.nodes = tc.after
			w.settle()
			require.Equal(t, tc.keptFor != "", w.has("a"))
			if tc.keptFor != "" {
				assert.Regexp(t, "Not pruned yet: .*ConfigMap prod/a: it is kept until "+tc.keptFor+" is ready", w.mark(instances.ResourcesReady))
			}
			for i := range w.graph.nodes {
				w.graph.nodes[i].ready = nil
			}
			w.settle()
			assert.False(t, w.has("a"))
			assert.Equal(t, "ACTIVE", w.status()["state"])
		})
	}
}

func TestAKeptObjectKeepsWhatItUses(t *testing.T) {
	w := newWorld(t, plain("config"), secretNode("old", "config"))
	w.settle()
	require.NoError(t, w.Advance(t.Context(), time.Minute))
	w.graph.nodes = []node{excluded("config"), excluded("old"), unready(secretNode("new"))}
	w.settle()
	assert.True(t, w.has("config"))
}

func TestWhatWaitsBehindARefusedCreateIsNamed(t *testing.T) {
	w := newWorld(t, plain("a"))
	w.settle()
	w.graph.nodes[0].render = just(configMap("new", ""))
	w.client = w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Verb == reconciletest.Create {
			return errDown
		}
		return do()
	})
	require.ErrorIs(t, w.run(), errDown)
	assert.Contains(t, w.mark(instances.ResourcesReady), "Not pruned yet: ConfigMap prod/a")
}

func TestAnEmptyGraphDeletesNothing(t *testing.T) {
	w := newWorld(t, plain("a"))
	w.settle()
	w.graph.nodes = nil
	w.settle()
	assert.True(t, w.has("a"))
	assert.Regexp(t, "^False/.*prod/a.*has no resources", w.mark(instances.ResourcesReady))
}

func TestWithNoGraphAnInstanceIsNotReadyAndCanBeDeleted(t *testing.T) {
	w := newWorld(t, plain("a"), plain("b", "a"))
	w.graph.status = func(values) (map[string]any, error) { return map[string]any{"url": "x"}, nil }
	w.settle()
	instance := w.get(w.instance)
	instance.Object["status"].(map[string]any)["observedGeneration"] = instance.GetGeneration()
	require.NoError(t, w.UpdateStatus(t.Context(), instance))

	w.unbuilt = errDown
	assert.Empty(t, w.written(reconciletest.Delete, w.settle))
	assert.Regexp(t, "^False/.*the server is down", w.mark(instances.GraphResolved))
	assert.Subset(t, w.status(), map[string]any{"state": "ERROR", "url": "x"})
	w.edit(w.instance, `{spec: {value: two}}`)
	w.settle()
	assert.NotContains(t, w.status(), "url", "it is that of another generation")

	require.NoError(t, w.Delete(t.Context(), w.get(w.instance)))
	assert.Equal(t, []string{"b", "a"}, w.written(reconciletest.Delete, w.settle))
	assert.Nil(t, w.get(w.instance))
}
