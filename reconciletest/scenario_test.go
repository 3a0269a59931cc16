package reconciletest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// mirror keeps the data of the ConfigMap "copy" equal to that of "source".
func mirror(ctx context.Context, env reconciletest.Env) error {
	source, target := configMap("source"), configMap("copy")
	if err := errors.Join(env.Client.Get(ctx, key("source"), source), env.Client.Get(ctx, key("copy"), target)); err != nil {
		return err
	}
	if source.Data["a"] == target.Data["a"] {
		return nil
	}
	target.Data = source.Data
	return env.Client.Update(ctx, target)
}

func setData(name, value string) reconciletest.Action {
	return reconciletest.Action{Name: "set " + name, Do: func(ctx context.Context, c *reconciletest.Cluster) error {
		return c.Patch(ctx, configMap(name), types.MergePatchType, fmt.Appendf(nil, `{"data":{"a":%q}}`, value))
	}}
}

func labelCopy() reconciletest.Action {
	return reconciletest.Action{Name: "label the copy", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
		return c.Patch(ctx, configMap("copy"), types.MergePatchType, []byte(`{"metadata":{"labels":{"team":"a"}}}`))
	}}
}

func mirroring() reconciletest.Scenario {
	return reconciletest.Scenario{
		Setup: seeded(configMap("source"), configMap("copy")),
		Start: stateless(mirror),
		Steps: []reconciletest.Action{setData("source", "1"), setData("source", "2")},
	}
}

func TestWhatEachFaultDoes(t *testing.T) {
	// Each pass lists pods from the cache and live, and creates one if the cache has none.
	for seed, want := range map[string]string{
		"undisturbed":        "start 0/0 ok 1/1",
		"fail@1":             "start ServiceUnavailable 0/0 ok 1/1",
		"fail@3":             "start 0/0 ServiceUnavailable 0/0 ok 1/1",
		"lose@1":             "start 0/0 Timeout 1/1",
		"crash@3":            "start 0/0 cancelled start 1/1",
		"lag@4":              "start 0/0 ok 0/1 AlreadyExists 0/1 AlreadyExists 0/1 AlreadyExists 1/1",
		"lag@4,crash@6":      "start 0/0 ok 0/1 cancelled start 1/1",
		"crash@1,overtake@4": "start cancelled start 0/0 ok 1/1",
	} {
		var seen []string
		_, err := reconciletest.Scenario{Setup: seeded(), Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			seen = append(seen, "start")
			return func(ctx context.Context) (time.Duration, error) {
				var cached, live corev1.PodList
				err := errors.Join(env.Client.List(ctx, "", nil, &cached), env.Live.List(ctx, "", nil, &live))
				if counts := fmt.Sprint(len(cached.Items), "/", len(live.Items)); err == nil && seen[len(seen)-1] != counts {
					seen = append(seen, counts)
				}
				if err == nil && len(cached.Items) == 0 {
					if err = env.Client.Create(ctx, pod("db", "db:1")); err == nil {
						seen = append(seen, "ok")
					}
				}
				if ctx.Err() != nil {
					seen = append(seen, "cancelled")
				} else if err != nil {
					seen = append(seen, string(apierrors.ReasonForError(err)))
				}
				return 0, err
			}
		}}.Replay(t.Context(), seed)
		require.NoError(t, err, seed)
		// Replay first plays the undisturbed history, to compare with.
		assert.Equal(t, want, strings.TrimPrefix(strings.Join(seen, " "), "start 0/0 ok 1/1 "), seed)
	}
}

func TestConflictAndOvertake(t *testing.T) {
	c, err := mirroring().Replay(t.Context(), "conflict@1")
	require.NoError(t, err)
	assert.True(t, apierrors.IsConflict(c.Writes()[1].Err))

	moved := false
	_, err = reconciletest.Scenario{Setup: seeded(pod("db", "db:1")), Start: stateless(func(ctx context.Context, env reconciletest.Env) error {
		first := reread(t, env.Live, pod("db", ""))
		moved = reread(t, env.Live, pod("db", "")).ResourceVersion != first.ResourceVersion || moved
		return ctx.Err()
	})}.Replay(t.Context(), "overtake@2")
	require.NoError(t, err)
	assert.True(t, moved)
}

func TestWhyAHistoryFails(t *testing.T) {
	broken := errors.New("broken")
	fail := func(context.Context, *reconciletest.Cluster) error { return broken }
	idleUpdate := stateless(func(ctx context.Context, env reconciletest.Env) error {
		return env.Client.Update(ctx, configMap("source"))
	})
	for want, spoil := range map[string]func(*reconciletest.Scenario){
		"panic: oops": func(s *reconciletest.Scenario) {
			s.Start = stateless(func(context.Context, reconciletest.Env) error { panic("oops") })
		},
		"keeps failing: broken": func(s *reconciletest.Scenario) {
			s.Start = stateless(func(context.Context, reconciletest.Env) error { return broken })
		},
		"a pass a minute later did update ConfigMap shop/source (no change)": func(s *reconciletest.Scenario) { s.Start = idleUpdate },
		"a pass a minute later did update ConfigMap shop/copy (data.a)\nseed \"fail@": func(s *reconciletest.Scenario) {
			s.Start = stateless(func(ctx context.Context, env reconciletest.Env) error {
				_ = mirror(ctx, env)
				return nil
			})
		},
		"at quiet point 1 of 3, the cluster differs from an undisturbed one:\n\tConfigMap shop/copy: data.a is \"failed\", want absent": func(s *reconciletest.Scenario) {
			s.Start = stateless(func(ctx context.Context, env reconciletest.Env) error {
				if env.Client.Get(ctx, key("source"), configMap("")) == nil {
					return nil
				}
				return env.Client.Patch(ctx, configMap("copy"), types.MergePatchType, []byte(`{"data":{"a":"failed"}}`))
			})
		},
		"not quiet after 1 passes": func(s *reconciletest.Scenario) { s.MaxPasses = 1 },
		"step 2, mine: broken":     func(s *reconciletest.Scenario) { s.Steps[1] = reconciletest.Action{Name: "mine", Do: fail} },
		"edit 1, mine: broken":     func(s *reconciletest.Scenario) { s.Edits = []reconciletest.Action{{Name: "mine", Do: fail}} },
		"broken\nseed":             func(s *reconciletest.Scenario) { s.Check = fail },
		"when the kubelet did update status Pod shop/db": func(s *reconciletest.Scenario) {
			s.Setup = seeded(pod("db", "db:1"))
			s.Invariant = func(context.Context, *reconciletest.Cluster, reconciletest.Write) error { return broken }
		},
	} {
		s := mirroring()
		spoil(&s)
		_, err := s.Explore(t.Context())
		var failure *reconciletest.HistoryError
		require.ErrorAs(t, err, &failure, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatAHistoryMayDo(t *testing.T) {
	for name, adapt := range map[string]func(*reconciletest.Scenario){
		"an edit that is undone":   func(s *reconciletest.Scenario) { s.Edits = []reconciletest.Action{setData("copy", "drift")} },
		"an edit that lasts":       func(s *reconciletest.Scenario) { s.Edits = []reconciletest.Action{setData("source", "edited")} },
		"an edit of nothing":       func(s *reconciletest.Scenario) { s.Edits = []reconciletest.Action{setData("none", "")} },
		"a step in the middle":     func(s *reconciletest.Scenario) { s.Steps[1].AfterPasses = 1 },
		"one fault of the choices": func(s *reconciletest.Scenario) { s.Faults = []reconciletest.Fault{reconciletest.Lag} },
		"waiting for ever": func(s *reconciletest.Scenario) {
			s.Start = stateless(func(ctx context.Context, env reconciletest.Env) error {
				return errors.Join(mirror(ctx, env), reconcilekit.ErrNotYet)
			})
		},
		"polling for ever": func(s *reconciletest.Scenario) {
			s.Start = func(env reconciletest.Env) reconciletest.ReconcileFunc {
				return func(ctx context.Context) (time.Duration, error) { return time.Hour, mirror(ctx, env) }
			}
		},
		"retrying a refused write until a step allows it": func(s *reconciletest.Scenario) {
			s.Setup = func() *reconciletest.Cluster {
				c := mirroring().Setup()
				c.AddWebhook(func(obj, _ reconcilekit.Object) error {
					if obj.GetName() == "copy" && obj.(*corev1.ConfigMap).Data["a"] == "1" {
						return errors.New("over quota")
					}
					return nil
				})
				return c
			}
		},
		"an edit that the work in hand replaces": func(s *reconciletest.Scenario) {
			s.Edits = []reconciletest.Action{labelCopy()}
			s.Start = stateless(func(ctx context.Context, env reconciletest.Env) error {
				source, target := configMap("source"), configMap("copy")
				if err := errors.Join(env.Live.Get(ctx, key("source"), source), env.Live.Get(ctx, key("copy"), target)); err != nil || source.Data["a"] == target.Data["a"] {
					return err
				}
				return env.Client.Update(ctx, &corev1.ConfigMap{ObjectMeta: named("copy"), Data: source.Data})
			})
		},
		"idle writes, if allowed": func(s *reconciletest.Scenario) {
			s.AllowIdleWrites = true
			s.Start = stateless(func(ctx context.Context, env reconciletest.Env) error {
				_ = env.Client.Create(ctx, configMap("copy"))
				return mirror(ctx, env)
			})
		},
		"calls from several goroutines": func(s *reconciletest.Scenario) {
			s.Start = stateless(func(ctx context.Context, env reconciletest.Env) error {
				var group sync.WaitGroup
				var errs [2]error
				for i := range errs {
					group.Add(1)
					go func() {
						defer group.Done()
						errs[i] = mirror(ctx, env)
					}()
				}
				group.Wait()
				return errors.Join(errs[:]...)
			})
		},
	} {
		s := mirroring()
		adapt(&s)
		report, err := s.Explore(t.Context())
		require.NoError(t, err, name)
		assert.Positive(t, report.Faults, name)
		report, err = s.Soak(t.Context(), 7, 100)
		require.NoError(t, err, name)
		assert.Equal(t, 100, report.Histories, name)
		assert.Greater(t, report.Faults, 100, name)
	}
}

func TestAStepInTheMiddleComesBeforeQuiet(t *testing.T) {
	readyAtStep := func(afterPasses int) (ready bool) {
		s := reconciletest.Scenario{Setup: seeded(pod("db", "db:1")), Start: stateless(func(context.Context, reconciletest.Env) error { return nil })}
		s.Steps = []reconciletest.Action{{AfterPasses: afterPasses, Do: func(_ context.Context, c *reconciletest.Cluster) error {
			ready = isReady(&pods(t, c)[0])
			return nil
		}}}
		_, err := s.Run(t.Context())
		require.NoError(t, err)
		return ready
	}
	assert.True(t, readyAtStep(0))
	assert.False(t, readyAtStep(1))
}

func TestSoakFindsAndShrinksABugThatTakesTwoFaults(t *testing.T) {
	s := mirroring()
	s.Start = func(env reconciletest.Env) reconciletest.ReconcileFunc {
		failures := 0
		return func(ctx context.Context) (time.Duration, error) {
			if failures == 2 {
				return 0, nil
			}
			err := mirror(ctx, env)
			if apierrors.IsServiceUnavailable(err) {
				failures++
			}
			return 0, err
		}
	}
	_, err := s.Explore(t.Context())
	require.NoError(t, err)

	_, err = s.Soak(t.Context(), 1, 1000)
	var failure *reconciletest.HistoryError
	require.ErrorAs(t, err, &failure)
	assert.Regexp(t, `^fail@\d+,fail@\d+$`, failure.Seed)
	_, again := s.Soak(t.Context(), 1, 1000)
	assert.Equal(t, err, again)
}

func TestMisuseOfAScenario(t *testing.T) {
	for want, spoil := range map[string]func(*reconciletest.Scenario){
		"needs Setup and Start": func(s *reconciletest.Scenario) { s.Start = nil },
		"Setup must return":     func(s *reconciletest.Scenario) { s.Setup = func() *reconciletest.Cluster { return nil } },
		"Steps[1].Do":           func(s *reconciletest.Scenario) { s.Steps[1].Do = nil },
		"Edits[0].Do":           func(s *reconciletest.Scenario) { s.Edits = make([]reconciletest.Action, 1) },
		"Faults[0]":             func(s *reconciletest.Scenario) { s.Faults = []reconciletest.Fault{"flood"} },
		"MaxPasses":             func(s *reconciletest.Scenario) { s.MaxPasses = -1 },
	} {
		s := mirroring()
		spoil(&s)
		_, err := s.Run(t.Context())
		assert.ErrorContains(t, err, want)
		_, err = s.Soak(t.Context(), 0, 1)
		assert.ErrorContains(t, err, want)
	}
	reused, bypassed := mirroring(), mirroring()
	only := reused.Setup()
	reused.Setup = func() *reconciletest.Cluster { return only }
	bypassed.Start = stateless(func(context.Context, reconciletest.Env) error { return nil })
	for want, s := range map[string]reconciletest.Scenario{"a new cluster each time": reused, "no fault can reach it": bypassed} {
		_, err := s.Explore(t.Context())
		assert.ErrorContains(t, err, want)
		_, err = s.Soak(t.Context(), 0, 1)
		assert.ErrorContains(t, err, want)
	}
	for _, seed := range []string{"", "crash", "crash@0", "flood@1", "edit1@1", "crash@quiet1", "crash@1,", "crash@99999999999999999999"} {
		_, err := mirroring().Replay(t.Context(), seed)
		assert.ErrorContains(t, err, "reconciletest: seed", seed)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := mirroring().Explore(ctx)
	assert.Equal(t, context.Canceled, err)
}
