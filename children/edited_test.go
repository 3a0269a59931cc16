package children_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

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
			w.runPool(before)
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

// byTwoManagers is a patch that says, as a server would, who last set a key: our operator, or an editor at this distance in time.
func byTwoManagers(key string, later time.Duration) string {
	entry := func(manager string, at time.Time, fields string) string {
		return fmt.Sprintf(`{"manager":%q,"operation":"Update","time":%q,"fieldsType":"FieldsV1","fieldsV1":%s}`, manager, at.Format(time.RFC3339), fields)
	}
	at := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	return `{"metadata":{"managedFields":[` + entry("operator", at, `{"f:metadata":{"f:annotations":{"f:reconcilekit.io/stamp":{}}}}`) + "," +
		entry("kubectl-edit", at.Add(later), `{"f:data":{"f:`+key+`":{}}}`) + `]}}`
}

func TestAnEditOnTopOfAChangeThatIsNotWrittenRestartsNoPod(t *testing.T) {
	small := func(v string) object { return configMap("source", "v", v) }
	large := func(v string) object { return configMap("source", "v", v, "rest", strings.Repeat("x", 70<<10)) }
	login := func(v string) object { return secret("source", v) }
	for kind, c := range map[string]struct {
		source func(version string) object
		edits  []string
		known  bool // what was last written
	}{
		"a ConfigMap":       {small, []string{`{"data":{"v":"theirs"}}`}, true},
		"a large ConfigMap": {large, []string{`{"data":{"v":"theirs"}}`, byTwoManagers("v", time.Minute)}, false},
		"a Secret":          {login, []string{`{"stringData":{"password":"theirs"}}`, byTwoManagers("password", time.Minute)}, false},
		"an emptied Secret": {login, []string{`{"data":null}`}, false},
	} {
		for why, fault := range map[string]error{"refused": refuseByName(configMap("refused"), nil), "unanswered": errors.New("no answer"), "after a Job": nil, "with a workload": nil} {
			for _, editsFirst := range []bool{true, false} {
				t.Run(fmt.Sprint(kind, ", ", why, ", edited first: ", editsFirst), func(t *testing.T) {
					w, source, migrate := newWorld(t), c.source(""), job("migrate", "db:2")
					digest := func(result children.Result) string {
						text, err := result.Digest(source)
						require.NoError(t, err)
						return text
					}
					first, want := of(c.source("1")), of(c.source("2"))
					switch app := (children.Child{Object: deployment("app", "app:1"), RestartOn: []object{source}}); why {
					case "after a Job":
						want = append(of(migrate), after(c.source("2"), migrate))
					case "with a workload":
						first = append(first, app)
						app.After = []object{migrate}
						want = append(want, app, after(migrate))
					}
					before := digest(w.settle(first...))
					w.runPool(before)
					client := w.Intercept(func(call reconciletest.Call, do func() error) error {
						if fault != nil && call.Verb == reconciletest.Patch && call.Key.Name == "source" {
							return fault
						}
						return do()
					})
					if !editsFirst {
						assert.Equal(t, before, digest(w.persist(client, want...)))
					}
					for _, edit := range c.edits {
						w.edit(source, edit)
					}
					for range 3 {
						if result, _ := w.try(client, want...); c.known {
							assert.Equal(t, before, digest(result))
						} else {
							_, err := result.Digest(source)
							assert.ErrorIs(t, err, reconcilekit.ErrNotYet)
						}
					}

					if fault == nil {
						w.report(migrate, jobPassed)
					}
					written := digest(w.settle(want...))
					stored, err := children.Digest(get(w, source))
					require.NoError(t, err)
					assert.Equal(t, stored, written)
					assert.NotEqual(t, before, written)
				})
			}
		}
	}
}

func TestASecretThatNobodyHasEditedHoldsBackNoDigest(t *testing.T) {
	for name, managers := range map[string]string{
		"nothing says who wrote it":   `{}`,
		"someone added a key":         byTwoManagers("extra", time.Minute),
		"it was adopted with its key": byTwoManagers("password", -time.Minute),
	} {
		t.Run(name, func(t *testing.T) {
			w, login, migrate := newWorld(t), secret("login", ""), job("migrate", "db:2")
			w.settle(of(secret("login", "1"))...)
			w.runPool("of other data")
			w.edit(login, managers)
			digest, err := w.settle(after(migrate), after(secret("login", "2"), migrate)).Digest(login)
			require.NoError(t, err)
			stored, _ := children.Digest(get(w, login))
			assert.Equal(t, stored, digest)
		})
	}
}

// runPool starts pods with a digest that are not of the list.
func (w *world) runPool(digest string) {
	pool := deployment("pool", "app:1")
	metav1.SetMetaDataAnnotation(&pool.Spec.Template.ObjectMeta, children.DigestAnnotation, digest)
	require.NoError(w.t, w.Create(w.t.Context(), pool))
	require.NoError(w.t, w.Settle(w.t.Context(), nil))
}

// stripping is a cache that drops managedFields to save memory.
type stripping struct{ reconcilekit.Client }

func (c stripping) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if err := c.Client.List(ctx, namespace, selector, into); err != nil {
		return err
	}
	return meta.EachListItem(into, func(item runtime.Object) error {
		item.(object).SetManagedFields(nil)
		return nil
	})
}

func TestAnEditRestartsNoPodThoughTheOperatorSeesLittle(t *testing.T) {
	login, migrate := secret("login", ""), job("migrate", "db:2")
	app := children.Child{Object: deployment("app", "app:1"), RestartOn: []object{login}}
	for why, c := range map[string]struct{ first, want []children.Child }{
		"after a Job": {of(secret("login", "1")), []children.Child{after(migrate), after(secret("login", "2"), migrate)}},
		"with a workload": {append(of(secret("login", "1")), app),
			append(of(secret("login", "2"), migrate), children.Child{Object: app.Object, RestartOn: app.RestartOn, After: []object{migrate}})},
	} {
		for name, fails := range map[string]func(reconciletest.Call) error{
			"its cache strips managedFields": func(reconciletest.Call) error { return nil },
			"nor can it read the Secret": func(call reconciletest.Call) error {
				if call.Kind == "Secret" && call.Verb == reconciletest.Get {
					return errors.New("no answer")
				}
				return nil
			},
			"nor may it list pods": func(call reconciletest.Call) error {
				if call.Kind == "Pod" {
					return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no"))
				}
				return nil
			},
		} {
			t.Run(why+", "+name, func(t *testing.T) {
				w := newWorld(t)
				before, err := w.settle(c.first...).Digest(login)
				require.NoError(t, err)
				w.runPool(before)
				w.settle(c.want...)
				w.edit(login, `{"stringData":{"password":"theirs"}}`)
				w.edit(login, byTwoManagers("password", time.Minute))

				w.opts.Live = w.Intercept(func(call reconciletest.Call, do func() error) error {
					if err := fails(call); err != nil {
						return err
					}
					return do()
				})
				for range 3 {
					result, _ := w.try(stripping{w}, c.want...)
					_, err := result.Digest(login)
					assert.ErrorIs(t, err, reconcilekit.ErrNotYet)
				}
			})
		}
	}
}

func TestAnEditIsStillKnownAfterTheSecretsMarksAreWritten(t *testing.T) {
	w, login, migrate := newWorld(t), secret("login", ""), job("migrate", "db:2")
	before, err := w.settle(of(secret("login", "1"))...).Digest(login)
	require.NoError(t, err)
	w.runPool(before)
	w.edit(login, `{"stringData":{"password":"theirs"}}`)
	w.edit(login, byTwoManagers("password", time.Minute))

	want := []children.Child{after(migrate), after(secret("login", "2"), migrate)}
	w.sync(want...)
	w.dateEditBeforeOurWrite(login)
	_, err = w.settle(want...).Digest(login)
	assert.ErrorIs(t, err, reconcilekit.ErrNotYet)

	w.report(migrate, jobPassed)
	_, err = w.settle(want...).Digest(login)
	assert.NoError(t, err)
	assert.NotContains(t, w.field(login, "metadata", "annotations"), "edited")
}

// dateEditBeforeOurWrite does what a server's managedFields would. The label is there since new times alone are not stored.
func (w *world) dateEditBeforeOurWrite(login object) {
	w.edit(login, strings.Replace(byTwoManagers("password", -time.Minute), `{"managedFields"`, `{"labels":{"any":"x"},"managedFields"`, 1))
}
