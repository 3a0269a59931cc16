package children_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

// storedList is what testdata/stored/1.jsonl was made from, behind the webhook mirror.
func storedList() []children.Child {
	config, login := configMap("config", "a", "1", "b", "2"), secret("login", "rewritten")
	return []children.Child{
		{Object: config}, {Object: login}, {Object: withEnv("B", "A"), RestartOn: []object{config, login}},
		{Object: service("dns", corev1.ServicePort{Name: "tcp", Port: 53}, corev1.ServicePort{Name: "udp", Port: 53, Protocol: corev1.ProtocolUDP})},
		{Object: role("get")}, {Object: claim("data", "1Gi")}, {Object: clusterRole("r")},
		{Object: in("other", widget(`{"pruned":1,"tls":{"issuer":"ca"}}`))},
	}
}

// storedWaitingList is what testdata/stored/2.jsonl was made from. The migration has failed, the
// rollout of the site is stuck, and the Job "seed" has passed and expired.
func storedWaitingList() []children.Child {
	once := []children.Child{{Object: secret("login", "generated"), CreateOnce: true}, {Object: job("seed", "db:1")}}
	return slices.Concat(migrated("2"), site{port: "n", image: "bad"}.children(), once)
}

func TestWhatWasStoredWhileChildrenWaitIsStillRead(t *testing.T) {
	var objects []object
	for _, obj := range casefile.Read[*unstructured.Unstructured](t, "testdata/stored/2.jsonl") {
		objects = append(objects, obj)
	}
	w := worldOf(t, objects[0], objects[1:]...)
	for _, step := range w.sync(storedWaitingList()...).Steps {
		assert.Equal(t, children.ReasonRecord, step.Reason)
	}
	checkWaiting(w)
}

func checkWaiting(w *world) {
	t, app := w.t, deployment("app", "")
	w.silent(storedWaitingList()...)

	for _, lost := range []object{app, service("web"), secret("login", "")} {
		w.remove(lost)
	}
	w.edit(configMap("announce"), `{"data":null}`)
	result := w.sync(storedWaitingList()...)
	assert.Equal(t, "app:1", get(w, app).Spec.Template.Spec.Containers[0].Image)
	assert.Equal(t, "3", w.field(app, "spec", "replicas"))
	assert.Equal(t, "web web web", w.entry())
	assert.Equal(t, `{"version":"1"}`, w.field(configMap("announce"), "data"))
	assert.Equal(t, children.ReasonLost, result.Children[len(result.Children)-2].Reason)
	assert.False(t, w.has(job("seed", "")))
}

func TestWhatWasStoredIsStillRead(t *testing.T) {
	text, err := os.ReadFile("testdata/stored/1.jsonl")
	require.NoError(t, err)
	load := func() *world {
		var objects []object
		for line := range strings.Lines(string(text)) {
			objects = append(objects, parse(line))
		}
		w := worldOf(t, objects[0], objects[1:]...)
		w.opts.Name = "main"
		w.AddWebhook(mirror)
		return w
	}
	w := load()
	for _, step := range w.sync(storedList()...).Steps {
		assert.Equal(t, children.ReasonRecord, step.Reason, "it only notes that the PVC is bound")
	}
	assert.Equal(t, metav1.ConditionTrue, w.silent(storedList()...).Condition.Status)

	w = load()
	w.sync(of(configMap("config", "a", "1"), in("other", widget("{}")))...)
	assert.Equal(t, `{"a":"1"}`, w.field(configMap("config"), "data"))
	assert.Equal(t, `{}`, w.field(in("other", widget("{}")), "spec"))

	w = load()
	w.settle()
	for _, c := range storedList() {
		assert.Equal(t, c.Object.GetName() == "data", w.has(c.Object), c.Object.GetName())
	}
}
