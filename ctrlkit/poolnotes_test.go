package ctrlkit

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
)

type zoned = owner[workload.YurtAppDaemonStatus]

func zonedDaemon(z *zoned) *workload.YurtAppDaemon {
	spec := appsv1.DeploymentSpec{Replicas: ptr.To[int32](1), Template: *z.Spec.Template.DeepCopy()}
	spec.Template.Labels = map[string]string{"app": "db"}
	return &workload.YurtAppDaemon{Spec: workload.YurtAppDaemonSpec{
		Selector: &metav1.LabelSelector{MatchLabels: spec.Template.Labels}, NodePoolSelector: &metav1.LabelSelector{},
		WorkloadTemplate: pool.WorkloadTemplate{DeploymentTemplate: &pool.DeploymentTemplateSpec{Spec: spec}},
	}}
}

func inTwoZones(objects ...reconcilekit.Object) []reconcilekit.Object {
	for _, zone := range []string{"a", "b"} {
		objects = append(objects, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{"zone": zone}}})
	}
	return objects
}

// runAWhile runs c for twenty minutes, whatever it returns.
func (r *rig) runAWhile(c *Controller) {
	for range 20 {
		_, _ = r.pass(c, "db")
		require.NoError(r.t, r.Advance(r.t.Context(), time.Minute))
	}
}

// inDeployments joins what of gives for each pod template.
func (r *rig) inDeployments(of func(corev1.PodTemplateSpec) string) string {
	var list appsv1.DeploymentList
	require.NoError(r.t, r.List(r.t.Context(), "", nil, &list))
	var texts []string
	for _, d := range list.Items {
		texts = append(texts, of(d.Spec.Template))
	}
	return strings.Join(texts, " ")
}

func TestPoolsThatAreRestoredWithNoStatusStayOnWhatServed(t *testing.T) {
	image := func(pod corev1.PodTemplateSpec) string { return pod.Spec.Containers[0].Image }
	for name, test := range map[string]struct {
		rollsBack     bool
		waits, served string
	}{
		"after a rollback": {true, "False RolledBack", "db:1 db:1"},
		"after a halt":     {false, "False Restoring", "db:bad db:1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inTwoZones(newStore("db", 0))...)
			r.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "db:bad" })
			c := For(storeKind, func(ctx context.Context, p *Pass, z *zoned) error {
				daemon := zonedDaemon(z)
				daemon.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive, RollbackOnFailure: test.rollsBack}}
				_, err := p.SyncYurtAppDaemon(ctx, daemon, zones, &z.Status, workload.Options{})
				return err
			})
			c.Clock = r.Clock()
			setImage := func(image string) {
				r.patch("db", `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"`+image+`"}]}}}}`)
				r.runAWhile(c)
			}
			setImage("db:1")
			require.Empty(t, r.stored("db").GetAnnotations())
			setImage("db:bad")
			require.Equal(t, test.served, r.inDeployments(image))

			var revisions appsv1.ControllerRevisionList
			require.NoError(t, r.List(t.Context(), "", nil, &revisions))
			backup := r.stored("db")
			require.NoError(t, r.Delete(t.Context(), r.stored("db")))
			r.runAWhile(c)
			restore := func(obj reconcilekit.Object) {
				obj.SetUID("")
				obj.SetResourceVersion("")
				obj.SetOwnerReferences(nil)
				require.NoError(t, r.Create(t.Context(), obj))
			}
			delete(backup.Object, "status")
			restore(backup)
			r.runAWhile(c)
			assert.Empty(t, r.inDeployments(image))
			assert.Contains(t, r.condition("db", conditions.Ready), test.waits)

			for i := range revisions.Items {
				restore(&revisions.Items[i])
			}
			r.runAWhile(c)
			assert.Equal(t, test.served, r.inDeployments(image))

			setImage("db:2")
			assert.Equal(t, "db:2 db:2", r.inDeployments(image))
			assert.Empty(t, r.stored("db").GetAnnotations())

			r.refuse("patch stores", testserver.Forbidden)
			setImage("db:3")
			assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready), "without the right to patch the owner")
		})
	}
}

func TestPoolsLearnOfAConfigurationFromAPassThatEndsEarly(t *testing.T) {
	for name, test := range map[string]struct {
		refused  string // or else the function returns
		during   string
		restarts string
	}{
		"the function returns":           {during: "new", restarts: "true false"},
		"the zones cannot be listed":     {refused: "list nodes", during: "new", restarts: "true false"},
		"the workloads cannot be listed": {refused: "list deployments", during: "new", restarts: "true false"},
		"the data is as it was":          {during: "old", restarts: "false false"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, inTwoZones(newStore("db", 0))...)
			data, returns := "old", false
			c := For(storeKind, func(ctx context.Context, p *Pass, z *zoned) error {
				daemon, config := zonedDaemon(z), configMap("db")
				config.Data["k"] = data
				synced, _ := p.SyncChildren(ctx, children.Of(config), children.Options{})
				digest, err := synced.Digest(config)
				if err != nil || returns {
					return errors.New("a source is missing")
				}
				metav1.SetMetaDataAnnotation(&daemon.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Template.ObjectMeta, children.DigestAnnotation, digest)
				_, err = p.SyncYurtAppDaemon(ctx, daemon, zones, &z.Status, workload.Options{})
				return err
			})
			c.Clock = r.Clock()
			r.runAWhile(c)

			if data, returns = test.during, test.refused == ""; !returns {
				r.refuse(test.refused, testserver.Forbidden)
			}
			r.runAWhile(c)
			var pods corev1.PodList
			require.NoError(t, r.List(t.Context(), "", nil, &pods))
			require.NoError(t, r.Delete(t.Context(), &pods.Items[0]))
			r.runAWhile(c)

			data, returns = "old", false
			r.Before(nil)
			r.runAWhile(c)
			assert.Equal(t, test.restarts, r.inDeployments(func(pod corev1.PodTemplateSpec) string {
				return strconv.FormatBool(strings.HasSuffix(pod.Annotations[children.DigestAnnotation], "-2"))
			}))
			assert.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
		})
	}
}
