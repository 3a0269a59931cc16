package rgdconditions_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// The hash is stored on revisions and CRDs, so these values may never change.
func TestGoldenHashes(t *testing.T) {
	for spec, want := range map[string]string{
		`{"schema":{"apiVersion":"v1","kind":"App"}}`: "a7d4c431894f0545",
		`{"schema":{"apiVersion":"v1","kind":"App","spec":{"n":"é <\u2028"}},"resources":[{"id":"b","template":{"n":9007199254740993,"f":1.5,"e":{}}},{"id":"a"}]}`: "4bf39375d7e9959f",
	} {
		got, err := rgdconditions.SpecHash([]byte(spec))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestWhatTheHashCounts(t *testing.T) {
	node := func(fields string) string { return `{"schema":{},"resources":[{` + fields + `}]}` }
	for _, tc := range []struct {
		a, b string
		same bool
	}{
		{`{"schema":{}}`, `{"schema":{"group":"kro.run","scope":"Namespaced","shortNames":[],"types":null},"resources":[]}`, true},
		{`{"schema":{}}`, `{"schema":{"scope":"Cluster"}}`, false},
		{`{"schema":{}}`, `{"schema":{},"future":1}`, false},
		{node(`"id":"a"},{"id":"b"`), node(`"id":"b"},{"id":"a"`), true},
		{node(`"readyWhen":["a","b"],"includeWhen":["c","d"]`), node(`"includeWhen":["d","c"],"readyWhen":["b","a"],"forEach":[]`), true},
		{node(`"externalRef":{"metadata":{"selector":{"matchExpressions":[{"values":[]}]}}}`), node(`"externalRef":{"metadata":{"selector":{"matchExpressions":[{}]}}}`), true},
		{node(`"externalRef":{"metadata":{"selector":{}}}`), node(`"externalRef":{"metadata":{}}`), false},
		{node(`"forEach":[{"a":"x"},{"b":"y"}]`), node(`"forEach":[{"b":"y"},{"a":"x"}]`), false},
		{node(`"template":{"a":1,"b":2}`), node(`"template":{ "b":2, "a":1 }`), true},
		{node(`"template":{"n":9007199254740992}`), node(`"template":{"n":9007199254740993}`), false},
		{node(`"template":{"args":[]}`), node(`"template":{}`), false},
		{node(`"future":1`), node(`"future":2`), false},
	} {
		a, err := rgdconditions.SpecHash([]byte(tc.a))
		require.NoError(t, err)
		b, err := rgdconditions.SpecHash([]byte(tc.b))
		require.NoError(t, err)
		assert.Equal(t, tc.same, a == b, "%s and %s", tc.a, tc.b)
	}
}

// FuzzSpec edits a served definition to any JSON. Whatever that is, the operator
// goes quiet with a valid status, and is serving something.
func FuzzSpec(f *testing.F) {
	for _, seed := range []string{
		`null`, `[]`, `{"schema":3}`, `{"schema":{}}`, `{"schema":{},"resources":[null,{"readyWhen":[null,"a"]}]}`,
		`{"schema":{"apiVersion":"v1","kind":"App","spec":{"type":"object","required":[{}],"enum":[[]],"properties":{"size":[]}}}}`,
		`{"schema":{"apiVersion":"v1","kind":"App","metadata":{"labels":{"a b":""}},"spec":{"type":"object","properties":{"size":{"type":"integer","default":null}}}},"x":1e3}`,
		`{"schema":{"kind":"A"},"schema":null}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := rgdconditions.SpecHash(data); err != nil {
			require.True(t, reconcilekit.IsTerminal(err), err)
		}
		var spec any
		if !json.Valid(data) || utiljson.Unmarshal(data, &spec) != nil {
			return
		}
		r := servingRig(t, config{})
		stored := r.get(rgdKind, "app")
		stored.Object["spec"] = spec
		require.NoError(t, r.cluster.Update(t.Context(), stored))
		_ = r.settle() // the error is the spec's, and is in the status
		before := r.get(rgdKind, "app")
		_, _ = r.pass(t.Context(), "app")
		require.Equal(t, before, r.get(rgdKind, "app"))
		require.Empty(t, validation.ValidateConditions(r.status("app").Conditions, nil))
		require.LessOrEqual(t, len(r.names(revisionKind)), 2)
		require.Len(t, r.instances.registered, 1)
	})
}
