package poolsync_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// configured is a world whose pods read one ConfigMap when they are made. Its data serves as its digest.
type configured struct {
	*world
	data string
	read map[types.UID]string
}

// newConfigured has run for an hour on the data "old". Pods that read "bad" are never ready.
func newConfigured(t *testing.T, kind *pool.Kind, strategy *pool.Rollout) *configured {
	c := &configured{world: newWorld(t, kind, "a", "b", "canary"), read: map[types.UID]string{}}
	c.Watch(func(write reconciletest.Write) {
		if pod, ok := write.After().(*corev1.Pod); ok && write.Verb == reconciletest.Create {
			c.read[pod.UID] = c.data
		}
	})
	c.NeverReady(func(pod *corev1.Pod) bool { return c.read[pod.UID] == "bad" })
	c.set.Spec.RolloutStrategy = strategy
	c.store("old")
	c.settle()
	require.NoError(t, c.Advance(ctx, time.Hour))
	return c
}

func (c *configured) store(data string) {
	c.data = data
	c.editPod(func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{children.DigestAnnotation: data}
	})
}

// losePod deletes the pool's last pod that has the digest.
func (c *configured) losePod(poolName, digest string) {
	var pods corev1.PodList
	require.NoError(c.t, c.List(ctx, namespace, labels.SelectorFromSet(labels.Set{pool.PoolLabel: poolName}), &pods))
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Annotations[children.DigestAnnotation] != digest })
	require.NoError(c.t, c.Delete(ctx, &pods.Items[len(pods.Items)-1]))
	c.runFor(1)
}

func (c *configured) restartContainer(poolName string) {
	var pods corev1.PodList
	require.NoError(c.t, c.List(ctx, namespace, labels.SelectorFromSet(labels.Set{pool.PoolLabel: poolName}), &pods))
	pod := &pods.Items[0]
	pod.Status.ContainerStatuses[0].State.Running.StartedAt.Time, c.read[pod.UID] = c.Clock().Now(), c.data
	require.NoError(c.t, c.UpdateStatus(ctx, pod))
}

// requireDigests also checks that every pod has read the data that is stored.
func (c *configured) requireDigests(want string) {
	c.t.Helper()
	var digests []string
	for _, name := range []string{"a", "b", "canary"} {
		digests = append(digests, c.parts(name).Template.Annotations[children.DigestAnnotation])
		for _, uid := range c.pods(name) {
			assert.Equal(c.t, c.data, c.read[uid], "what a pod of pool %s has read", name)
		}
	}
	require.Equal(c.t, want, strings.Join(digests, " "))
	require.Equal(c.t, "True/Ready", c.condition("Ready"))
}

func TestPodsThatReadAWithdrawnConfigurationRestart(t *testing.T) {
	edit := func(c *configured, data string) { c.store(data); c.runFor(1) }
	for name, test := range map[string]struct {
		strategy *pool.Rollout
		play     func(*configured)
		want     string
	}{
		"no pod was replaced":       {canaryFirst("1h"), func(c *configured) { edit(c, "new") }, "old old old"},
		"a held pool lost a pod":    {canaryFirst("1h"), func(c *configured) { edit(c, "new"); c.losePod("a", "old") }, "old-2 old old"},
		"a held pool has grown":     {canaryFirst("1h"), func(c *configured) { c.pool(0).Replicas = ptr.To[int32](3); edit(c, "new") }, "old-2 old old"},
		"between two other edits":   {canaryFirst("1h"), func(c *configured) { edit(c, "new"); c.losePod("a", "old"); c.runFor(10); edit(c, "newer") }, "old-2 old old"},
		"a container has restarted": {canaryFirst("1h"), func(c *configured) { edit(c, "new"); c.restartContainer("a") }, "old-2 old old"},
		"the rollout was aborted": {canaryFirst("1h"), func(c *configured) {
			edit(c, "new")
			c.set.Spec.RolloutStrategy.Abort = true
			c.runFor(1)
			c.set.Spec.RolloutStrategy.Abort = false
		}, "old old old-2"},
		"a second time": {canaryFirst("1h"), func(c *configured) {
			edit(c, "new")
			c.losePod("a", "old")
			c.store("old")
			c.settle()
			edit(c, "new")
			c.losePod("a", "old-2")
		}, "old-3 old old"},
		"the rollout had finished": {canaryFirst(""), func(c *configured) { c.store("new"); c.settle() }, "old old old"},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, builtIn, func(t *testing.T, kind *pool.Kind) {
				c := newConfigured(t, kind, test.strategy.DeepCopy())
				test.play(c)
				before := c.pods("b")
				c.store("old")
				c.settle()
				c.requireDigests(test.want)
				if c.read[before[0]] == "old" {
					assert.Equal(t, before, c.pods("b"))
				}

				t.Log("the next change leaves nothing of this")
				c.store("last")
				c.settle()
				c.requireDigests("last last last")
				for _, r := range c.revisions() {
					assert.NotContains(t, r.Annotations[stampKey], "config=true")
				}
			})
		})
	}
}

func TestARevertAfterABadConfigurationRestartsThePodsThatReadIt(t *testing.T) {
	for name, test := range map[string]struct {
		strategy *pool.Rollout
		play     func(*configured)
		want     string
	}{
		"with no strategy": {nil, func(c *configured) { c.losePod("a", "old") }, "old-2 old old"},
		"after a rollback": {rollingBack(), func(c *configured) { c.runFor(22); c.losePod("canary", "old") }, "old old old-2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newConfigured(t, poolsync.Deployment, test.strategy)
			c.store("bad")
			c.runFor(1)
			test.play(c)
			c.store("old")
			c.settle()
			c.requireDigests(test.want)
		})
	}
}

func TestAPoolsOwnDigestGetsANumberToo(t *testing.T) {
	for name, inTemplate := range map[string]bool{"alone": false, "in place of the template's": true} {
		t.Run(name, func(t *testing.T) {
			c := newConfigured(t, poolsync.Deployment, nil)
			own := func(i int, data string) {
				c.data, c.pool(i).Patch = data, rawPatch(`{"spec":{"template":{"metadata":{"annotations":{"`+children.DigestAnnotation+`":"`+data+`"}}}}}`)
			}
			if !inTemplate {
				c.setImage("web:1")
			}
			for i := range 3 {
				own(i, "own")
			}
			c.settle()
			require.NoError(t, c.Advance(ctx, time.Hour))
			own(0, "bad")
			c.runFor(1)
			c.losePod("a", "own")
			c.data = "own" // as that of pool b has been all along
			c.losePod("b", "own")
			own(0, "own")
			c.settle()
			c.requireDigests("own-2 own own")
		})
	}
}

func TestRestartsForAWithdrawnConfigurationAreStaged(t *testing.T) {
	c := newConfigured(t, poolsync.StatefulSet, canaryFirst("1h"))
	c.store("new")
	c.runFor(1)
	c.losePod("a", "old")
	c.set.Spec.RolloutStrategy.Paused = true
	c.store("old")
	before := c.pods("a")
	c.settle()
	assert.Equal(t, before, c.pods("a"))
	assert.Equal(t, "False/"+pool.ReasonHeld, c.condition("Ready"))
	c.set.Spec.RolloutStrategy.Paused = false
	c.settle()
	c.requireDigests("old-2 old old")
}

func TestAWithdrawnConfigurationUnderFaults(t *testing.T) {
	t.Parallel()
	kind := poolsync.Deployment
	ask := func(set *adapter.YurtAppSet, image, digest string) {
		pod := podTemplate(image)
		pod.Annotations = map[string]string{children.DigestAnnotation: digest}
		set.Spec.WorkloadTemplate = templateOf(kind, pod)
	}
	explore(t, reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			set := smallSet(kind, "a")
			ask(set, "web:1", "old")
			return newCluster(set)
		},
		Start: reconcileSet(kind),
		Steps: []reconciletest.Action{ // the old pod is young enough to have read the new data
			editOwner("edit", func(set *adapter.YurtAppSet) { ask(set, "web:bad", "new") }),
			editOwner("revert", func(set *adapter.YurtAppSet) { ask(set, "web:1", "old") }),
		},
		Check: func(_ context.Context, c *reconciletest.Cluster) error {
			w := &world{Cluster: c, t: t, kind: kind}
			if digest := w.parts("a").Template.Annotations[children.DigestAnnotation]; digest != "old-2" {
				return errors.New("the digest is " + digest)
			}
			return nil
		},
	})
}

func TestWhatIsStoredOfAWithdrawnConfiguration(t *testing.T) {
	c := newConfigured(t, poolsync.Deployment, canaryFirst("1h"))
	c.store("new")
	c.runFor(1)
	c.losePod("a", "old")
	c.store("old")
	c.settle()
	all := c.revisions()
	stored := all[slices.IndexFunc(all, func(r appsv1.ControllerRevision) bool {
		return strings.HasPrefix(r.Annotations[stampKey], "config=true")
	})]
	assert.Equal(t, map[string]string{
		stampKey: "config=true digest=6c69d07b last=2 pools=qubkn0np4:6c69d07b:2", "reconcilekit.io/owner": "YurtAppSet.apps.openyurt.io/web",
	}, stored.Annotations)
}

type noPods struct{ reconcilekit.Reader }

func (r noPods) List(ctx context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	if _, ok := into.(*corev1.PodList); ok {
		return apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no right"))
	}
	return r.Reader.List(ctx, namespace, selector, into)
}

func TestPodsThatCannotBeListedMayHaveReadAWithdrawnConfiguration(t *testing.T) {
	c := newConfigured(t, poolsync.Deployment, canaryFirst("1h"))
	c.opts.Live = noPods{c.Cluster}
	c.store("new")
	c.runFor(1)
	c.losePod("a", "old")
	c.store("old")
	c.settle()
	c.requireDigests("old-2 old-2 old-2")
}
