package children_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// startPod adds a pod that earlier code has made.
func (w *world) startPod(spec string, phase corev1.PodPhase) object {
	pod := parse(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"prod","name":"db-0"},"spec":` + spec + `}`)
	require.NoError(w.t, w.Create(w.t.Context(), pod))
	w.report(pod, `{"phase":"`+string(phase)+`"}`)
	return pod
}

func podSpec(ofContainer, ofPod string) string {
	return `{"containers":[{"name":"main","image":"db:1"` + ofContainer + `}]` + ofPod + `}`
}

var readsLogin = podSpec(`,"envFrom":[{"secretRef":{"name":"login"}}]`, "")

func TestASecretThatRunningPodsHaveReadIsNotGeneratedOnTheFirstPass(t *testing.T) {
	for name, c := range map[string]struct {
		spec  string
		phase corev1.PodPhase
		lost  bool
	}{
		"all of it is in the environment": {readsLogin, corev1.PodRunning, true},
		"one key is":                      {podSpec(`,"env":[{"name":"P","valueFrom":{"secretKeyRef":{"name":"login","key":"password"}}}]`, ""), corev1.PodRunning, true},
		"it is mounted":                   {podSpec("", `,"volumes":[{"name":"v","secret":{"secretName":"login"}}]`), corev1.PodRunning, true},
		"the pod waits for it":            {readsLogin, corev1.PodPending, false},
		"the pod has ended":               {readsLogin, corev1.PodSucceeded, false},
		"it is optional":                  {podSpec(`,"envFrom":[{"secretRef":{"name":"login","optional":true}}]`, ""), corev1.PodRunning, false},
		"it is for pulling images":        {podSpec("", `,"imagePullSecrets":[{"name":"login"}]`), corev1.PodRunning, false},
		"a ConfigMap has its name":        {podSpec(`,"envFrom":[{"configMapRef":{"name":"login"}}]`, ""), corev1.PodRunning, false},
	} {
		login, gate := secret("login", "new"), job("prepare", "db:1")
		for policy, want := range map[string][]children.Child{
			"Adopt":       {{Object: login, CreateOnce: true, Adopt: true}},
			"no Adopt":    {{Object: login, CreateOnce: true}},
			"after a Job": {{Object: login, CreateOnce: true, Adopt: true, After: []object{gate}}, {Object: gate}},
		} {
			t.Run(name+", "+policy, func(t *testing.T) {
				w := newWorld(t)
				pod := w.startPod(c.spec, c.phase)
				if w.sync(want...); w.has(gate) {
					w.report(gate, jobPassed)
				}
				w.sync(want...)
				require.Equal(t, !c.lost, w.has(login))
				if !c.lost {
					return
				}
				w.remove(pod)
				result := w.settle(want...)
				assert.Equal(t, children.ReasonLost, result.Children[0].Reason, "the data outlasts the pod")
				_, err := result.Digest(login)
				assert.Error(t, err)

				require.NoError(t, w.Create(t.Context(), secret("login", "old")))
				assert.NotEqual(t, children.ReasonLost, w.settle(want...).Children[0].Reason)
				assert.Equal(t, "old", string(get(w, login).Data["password"]))
			})
		}
	}
}

func TestNewValuesCanBeHadThoughPodsRunOnTheOld(t *testing.T) {
	w, want := newWorld(t), children.Child{Object: secret("login", "new"), CreateOnce: true, Adopt: true}
	w.startPod(readsLogin, corev1.PodRunning)
	require.Contains(t, w.sync(want).Children[0].Message, "remove the entry")
	w.edit(w.owner, `{"metadata":{"annotations":{"reconcilekit.io/children.notes":"{}"}}}`)
	w.sync(want)
	assert.True(t, w.has(want.Object))
}

func TestNoSecretIsGeneratedWhileItsReadersAreInDoubt(t *testing.T) {
	for fault, othersGoAhead := range map[error]bool{
		errors.New("no answer"): false,
		apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("no")): true,
	} {
		w, login, config := newWorld(t), secret("login", "new"), configMap("config")
		want := []children.Child{{Object: login, CreateOnce: true}, {Object: secret("plain", "x")}, {Object: config}, after(configMap("next"), config)}
		w.startPod(readsLogin, corev1.PodRunning)
		for range 3 {
			result, err := w.try(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if call.Kind == "Pod" {
					return fault
				}
				return do()
			}), want...)
			require.ErrorIs(t, err, fault)
			assert.Contains(t, result.Condition.Message, fault.Error())
			assert.Equal(t, []bool{false, othersGoAhead}, []bool{w.has(login), w.has(config)}, fault)
		}
		assert.Equal(t, children.ReasonLost, w.settle(want...).Children[0].Reason)
		assert.True(t, w.has(want[1].Object))
	}
}
