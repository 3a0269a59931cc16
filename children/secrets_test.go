package children_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func assertNoPassword(t *testing.T, shown ...any) {
	t.Helper()
	encoded, err := json.Marshal(shown)
	require.NoError(t, err)
	text := fmt.Sprintf("%v %+v %#v %s", shown, shown, shown, encoded)
	assert.NotContains(t, text, "hunter")
	assert.NotContains(t, text, base64.StdEncoding.EncodeToString([]byte("hunter")))
}

func TestNothingStoredDependsOnASecretsValues(t *testing.T) {
	one, other := newWorld(t), newWorld(t)
	for i := range 2 {
		assertNoPassword(t, one.sync(of(secret("s", fmt.Sprint("hunter", i)))...), one.events)
		other.sync(of(secret("s", fmt.Sprint("other", i)))...)
		assert.Equal(t, get(other, secret("s", "")).ObjectMeta, get(one, secret("s", "")).ObjectMeta)
		assert.Equal(t, get(other, other.owner), get(one, one.owner))
	}
	assertNoPassword(t, one.sync(), one.events)
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	secrets := schema.GroupResource{Resource: "secrets"}
	const denied = `User "robot" cannot patch resource "secrets" in API group "" in the namespace "prod"`
	for name, c := range map[string]struct {
		err  error
		says string
		is   func(error) bool
	}{
		"a value":   {apierrors.NewInvalid(schema.GroupKind{Kind: "Secret"}, "s", field.ErrorList{field.Invalid(field.NewPath("data"), "hunter2", "weak")}), "data: Invalid value", apierrors.IsInvalid},
		"a part":    {apierrors.NewBadRequest(`admission webhook "vault" denied the request: hunter...`), `webhook "vault"`, apierrors.IsBadRequest},
		"a right":   {apierrors.NewForbidden(secrets, "s", errors.New(denied)), denied, apierrors.IsForbidden},
		"a request": {errors.New("cannot send aHVudGVyMg=="), "withheld", func(error) bool { return true }},
		"a timeout": {reconcilekit.ErrNotYet, "not yet", func(err error) bool { return errors.Is(err, reconcilekit.ErrNotYet) }},
	} {
		for _, verb := range []reconciletest.Verb{reconciletest.Create, reconciletest.Patch} {
			t.Run(name+" in a "+string(verb), func(t *testing.T) {
				w := newWorld(t)
				if verb == reconciletest.Patch {
					w.sync(of(secret("s", "hunter1"))...)
				}
				result, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
					if call.Verb == verb && call.Kind == "Secret" {
						return c.err
					}
					return do()
				}), of(secret("s", "hunter2"))...)
				require.ErrorContains(t, err, c.says)
				assert.True(t, c.is(err))
				assert.True(t, errors.Is(err, c.err) || apierrors.IsInvalid(err))
				assertNoPassword(t, result, err, err.Error(), w.events)
			})
		}
	}
}

func TestAChangedConfigurationRestartsPods(t *testing.T) {
	list := func(level, password string) []children.Child {
		config, login := in("", configMap("config", "level", level)), secret("login", password)
		return []children.Child{{Object: web(nil), RestartOn: []object{config, login, configMap("outside")}}, {Object: config}, {Object: login}}
	}
	w, digests := newWorld(t), map[string]bool{}
	for _, want := range [][]children.Child{list("info", "a"), list("debug", "a"), list("debug", "b")} {
		assert.NotContains(t, fmt.Sprint(w.writes(func() { w.sync(want...) })), "Deployment", "the configuration is written first")
		digest, err := w.settle(want...).Digest(want[0].RestartOn...)
		require.NoError(t, err)
		assert.Equal(t, digest, get(w, web(nil)).Spec.Template.Annotations[children.DigestAnnotation])
		digests[digest] = true

		w.edit(configMap("config"), `{"data":{"level":"theirs"},"metadata":{"labels":{"theirs":"1"}}}`)
		assert.Equal(t, []string{"patch ConfigMap prod/config"}, w.writes(func() { w.settle(want...) }), "repaired drift restarts nothing")
	}
	assert.Len(t, digests, 3)

	stored := get(w, web(nil)).Spec.Template.Annotations[children.DigestAnnotation]
	whileRefused := func(kind string, want []children.Child) string {
		result, err := w.try(w.failing(reconciletest.Patch, kind), want...)
		require.Error(t, err)
		digest, err := result.Digest(want[0].RestartOn...)
		require.NoError(t, err)
		return digest
	}
	assert.Equal(t, stored, whileRefused("Secret", list("debug", "c")))
	assert.Equal(t, stored, whileRefused("ConfigMap", list("warn", "b")))
	w.edit(configMap("config"), `{"data":{"level":"theirs"}}`)
	assert.Equal(t, stored, whileRefused("ConfigMap", list("debug", "b")), "drift restarts nothing while its repair fails")

	w = newWorld(t)
	uncreated, err := w.try(w.failing(reconciletest.Create, "Secret"), list("debug", "c")...)
	require.Error(t, err)
	require.NoError(t, w.Create(t.Context(), secret("login", "theirs")))
	for _, r := range []children.Result{uncreated, w.sync(list("debug", "c")...), {}} {
		_, err = r.Digest(secret("login", ""))
		assert.ErrorIs(t, err, reconcilekit.ErrNotYet)
	}
}

func TestDigest(t *testing.T) {
	digest := func(sources ...object) string {
		text, err := children.Digest(sources...)
		require.NoError(t, err)
		return text
	}
	stored := func(uid string) object {
		return parse(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s","uid":"` + uid + `"},"data":{"password":"YQ=="}}`)
	}
	a, b := configMap("a", "k", "v"), configMap("b")
	assert.Equal(t, "1e1d5e7a8046346cec55dd05228eef0b", digest(a, b, stored("1")), "a new digest would restart every pod")
	assert.Equal(t, digest(a, b), digest(b, a, parse(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","labels":{"x":"y"}},"data":{"k":"v"}}`)))
	assert.Equal(t, digest(stored("1")), digest(with(secret("s", "a"), func(s *corev1.Secret) { s.UID = "1" })))
	assert.NotEqual(t, digest(stored("1")), digest(stored("2")), "a guess at the password is not enough")
	assert.NotEqual(t, digest(a, b), digest(configMap("a"), configMap("b", "k", "v")))
	assert.NotEqual(t, digest(b), digest(with(configMap("b"), func(c *corev1.ConfigMap) { c.BinaryData = map[string][]byte{"k": {1}} })))

	for says, source := range map[string]object{"sources[1]: Required": nil, "sources[1].kind": web(nil), "sources[1].metadata.uid": secret("s", "a")} {
		_, err := children.Digest(a, source)
		assert.ErrorContains(t, err, says)
		_, err = newWorld(t).sync(of(a)...).Digest(a, source)
		assert.ErrorContains(t, err, says)
	}
}

func TestASourceNeedsMoreThanAName(t *testing.T) {
	synced := newWorld(t).sync(of(configMap("a"))...)
	for name, c := range map[string]struct {
		source  object
		refused bool
	}{
		"a ConfigMap's name":  {&corev1.ConfigMap{ObjectMeta: named("c")}, true},
		"a Secret's name":     {&corev1.Secret{ObjectMeta: named("c")}, true},
		"unstructured":        {parse(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c"}}`), true},
		"read as metadata":    {&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: metav1.ObjectMeta{Name: "c", UID: "1"}}, true},
		"read, and empty":     {&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c", ResourceVersion: "1"}}, false},
		"built with data":     {parse(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c"},"data":{"a":"1"}}`), false},
		"built with no entry": {configMap("c"), false},
	} {
		t.Run(name, func(t *testing.T) {
			_, alone := children.Digest(c.source)
			_, ofResult := synced.Digest(c.source)
			w := newWorld(t)
			_, restartOn := w.try(w, children.Child{Object: web(nil), RestartOn: []object{c.source}})
			for _, err := range []error{alone, ofResult, restartOn} {
				assert.Equal(t, c.refused, reconcilekit.IsTerminal(err), "%v", err)
				assert.Equal(t, c.refused, err != nil, "%v", err)
			}
		})
	}
}
