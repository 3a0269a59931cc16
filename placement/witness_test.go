package placement_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/rollout"
)

const failureKey = "reconcilekit.io/failure"

// loseStore deletes the record and every ControllerRevision.
func (h *hub) loseStore() {
	require.NoError(h.t, h.Delete(h.t.Context(), h.record()))
	for _, template := range h.list("apps/v1", "ControllerRevision") {
		require.NoError(h.t, h.Delete(h.t.Context(), &template))
	}
}

func TestAFailureOutlastsTheRecordAndEveryRevision(t *testing.T) {
	for reason, c := range map[string]struct {
		strategy string
		before   func(h *hub)
		ready    string
	}{
		"it was rolled back":       {rollsBack, func(*hub) {}, "False RolledBack"},
		"all was lost once before": {rollsBack, func(h *hub) { h.loseStore(); h.settle() }, "False RolledBack"},
		"the clusters that had it have left": {rollsBack, func(h *hub) {
			h.decide(0, "dev", "p4")
			h.decide(1, "staging")
			h.keepInProd("p3")
		}, "False RolledBack"},
		"it is halted by a cluster that has left": {staged, func(h *hub) { h.decide(1, "staging"); h.settle() }, halted},
	} {
		t.Run(reason, func(t *testing.T) {
			h := servingHub(t, c.strategy)
			h.image = badImage
			h.settle()
			c.before(h)
			h.given = nil
			h.loseStore()
			h.settle()
			assert.Empty(t, h.given)
			assert.Equal(t, c.ready, h.ready())

			h.image = "v3"
			h.decide(1, "staging", "stage")
			h.settle()
			assert.Equal(t, "True Ready", h.ready())
			for _, w := range h.list(workVersion, "ManifestWork") {
				assert.NotContains(t, w.GetAnnotations(), failureKey)
			}
		})
	}
}

func TestARevisionThatIsTriedAgainIsNotHeldByItsEarlierFailure(t *testing.T) {
	h := servingHub(t, rollsBack)
	h.image = "v2"
	h.run(time.Minute)
	h.sick["dev"] = true
	h.run(time.Minute)
	h.sick["dev"] = false
	h.settle()
	require.Equal(t, "False RolledBack", h.ready())
	h.strategy = staged
	h.run(time.Minute)
	h.strategy = rollsBack
	h.loseStore()
	h.settle()
	assert.Equal(t, everywhere, h.on("v2"))
}

func TestAWitnessMayBeOfAnyKind(t *testing.T) {
	name, app := metav1.ObjectMeta{Name: "web"}, map[string]string{"app": "web"}
	for kind, objectOf := range map[string]func(image string) reconcilekit.Object{
		"Deployment": func(image string) reconcilekit.Object {
			return &appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: app}, Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}}}}}
		},
		"Secret": func(image string) reconcilekit.Object {
			return &corev1.Secret{ObjectMeta: name, StringData: map[string]string{"image": image}}
		},
	} {
		t.Run(kind, func(t *testing.T) {
			h := newHub(t, rollsBack)
			h.render = func(_, image string) ([]children.Child, error) { return children.Of(objectOf(image)), nil }
			h.settle()
			h.image = "v2"
			h.opts.Judge = func(context.Context, rollout.Trial) (rollout.Verdict, string) { return rollout.Fail, "errors" }
			h.settle()
			h.opts.Judge = nil
			h.loseStore()
			h.settle()
			assert.Equal(t, "False RolledBack", h.ready())
			assert.EqualValues(t, "True", h.condition("ClustersReady").Status)
		})
	}
}

func TestStoredWitnessesAreStillRead(t *testing.T) {
	h := storedHub(t, "10-returning", "")
	h.image = lateFailure
	h.loseStore()
	h.run(time.Minute)
	assert.Empty(t, h.given)
	assert.Contains(t, h.recordText(), `"rollback"`)
}
