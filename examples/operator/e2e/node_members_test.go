//go:build e2e

package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// A trio is a database of three members on the real node, and its operator: a manager's
// cached client, with the default options. The operator runs only while the test waits.
type trio struct {
	t       *testing.T
	db      *v1alpha1.Database
	cached  client.Client
	options instanceset.Options
	lastErr error
	// started is the members as they were when the story began, after since observations.
	started map[string]observation
	since   int
}

// startTrio returns once all three serve. Shape, unless nil, edits the spec first.
func startTrio(t *testing.T, image string, gate bool, shape func(*instanceset.InstanceSetSpec)) *trio {
	t.Helper()
	namespace := nodeNamespace(t)
	mgr := newManager(t, adminConfig, ctrl.Options{Scheme: admin.Scheme(), Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}})
	startManager(t, mgr)
	r := &trio{t: t, db: newDatabase(namespace, 3), cached: mgr.GetClient(), options: instanceset.Options{Scheme: admin.Scheme()}}
	if gate {
		r.options.PodStatus = bridge.NewClient(r.cached)
	}

	spec := &r.db.Spec.InstanceSetSpec
	spec.Roles, spec.Template = nil, podTemplate("db", image)
	spec.Template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	asMember(&spec.Template.Spec, 4*time.Second)
	if shape != nil {
		shape(spec)
	}
	require.NoError(t, admin.Create(t.Context(), r.db))
	r.until("all three serve", func() bool { return r.isReady() && len(r.observed().serving()) == 3 })
	return r
}

// play runs a story as a subtest, which fails if fewer than two members ever serve.
// New members are costly, so one trio plays several, until one fails.
func (r *trio) play(name string, policy instanceset.PodUpdatePolicyType, story func(*trio)) {
	parent := r.t
	defer func() { r.t = parent }()
	if !parent.Run(name, func(t *testing.T) {
		r.t = t
		before := r.observed()
		r.started, r.since = before.serving(), len(before)
		r.edit(func(spec *instanceset.InstanceSetSpec) { spec.PodUpdatePolicy, spec.PodUpgradePolicy = policy, policy })
		story(r)
		r.requireQuorum()
		t.Log(r.observed()[r.since:])
	}) {
		parent.FailNow()
	}
}

func (r *trio) requireQuorum() {
	r.t.Helper()
	require.GreaterOrEqual(r.t, r.observed().fewestServing(r.since), 2, "the fewest members that served")
}

// loseQuorum shows that requireQuorum can fail. It is the end of the trio.
func (r *trio) loseQuorum() {
	r.t.Helper()
	for _, pod := range listPods(r.t, r.db.Namespace)[:2] {
		require.NoError(r.t, admin.Delete(r.t.Context(), &pod))
	}
	require.Eventually(r.t, func() bool { return r.observed().fewestServing(r.since) == 1 }, nodePatience, pollInterval, "the observer sees two members down")
}

func (r *trio) observed() observations { return realNode.observed(r.t, r.db.Namespace) }

// stops returns the pods whose member has stopped in this story, once for each time.
func (r *trio) stops() []string { return r.observed()[r.since:].stops() }

func (r *trio) edit(change func(*instanceset.InstanceSetSpec)) {
	r.t.Helper()
	edit(r.t, r.db, func() { change(&r.db.Spec.InstanceSetSpec) })
}

func (r *trio) setImage(image string) {
	r.t.Helper()
	r.edit(func(spec *instanceset.InstanceSetSpec) { spec.Template.Spec.Containers[0].Image = image })
}

// setOtherImage returns the version of the image that it sets.
func (r *trio) setOtherImage() (version string) {
	r.t.Helper()
	if version = "2"; r.image() == "db:2" {
		version = "1"
	}
	r.setImage("db:" + version)
	return version
}

// startedVersion is what all members ran when the story began.
func (r *trio) startedVersion() string { return r.observed()[r.since-1].version }

func (r *trio) image() string { return r.db.Spec.Template.Spec.Containers[0].Image }

// reconcile is one pass of the operator. It leaves in r.db what is stored.
func (r *trio) reconcile() {
	ctx, key, db := r.t.Context(), client.ObjectKeyFromObject(r.db), &v1alpha1.Database{}
	if r.lastErr = r.cached.Get(ctx, key, db); r.lastErr != nil {
		return
	}
	set, options := &instanceset.InstanceSet{Spec: db.Spec.InstanceSetSpec, Status: db.Status}, r.options
	set.Namespace, set.Name, options.Owner = db.Namespace, db.Name, db
	var result instanceset.Result
	result, r.lastErr = instanceset.Sync(ctx, bridge.NewClient(r.cached), set, options)
	if equality.Semantic.DeepEqual(db.Status, result.Status) {
		return
	}
	db.Status = result.Status
	if err := admin.Status().Update(ctx, db); !apierrors.IsConflict(err) {
		require.NoError(r.t, err)
		r.db = db
	}
}

// until runs the operator until a condition holds. No pass follows the look that sees it.
func (r *trio) until(what string, holds func() bool) {
	r.t.Helper()
	var deadline time.Time
	for seen := -1; ; time.Sleep(250 * time.Millisecond) {
		// Patience is for each stop or start, since a busy machine makes them all slow.
		if n := len(r.observed()); n > seen {
			seen, deadline = n, time.Now().Add(nodePatience)
		}
		done := holds()
		if r.started != nil {
			r.requireQuorum()
		}
		if done {
			return
		}
		require.True(r.t, time.Now().Before(deadline) && !realNode.hasEnded(), "gave up waiting until %s: %v, %v", what, r.lastErr, r.db.Status.Conditions)
		r.reconcile()
	}
}

func (r *trio) isReady() bool {
	return r.db.Status.ObservedGeneration == r.db.Generation && meta.IsStatusConditionTrue(r.db.Status.Conditions, conditions.Ready)
}

// awaitVersion waits for Ready, which must then be the truth.
func (r *trio) awaitVersion(version string) {
	r.t.Helper()
	r.until("the database is Ready", r.isReady)
	serving := r.observed().serving()
	assert.Len(r.t, serving, 3)
	for pod, member := range serving {
		assert.Equal(r.t, version, member.version, pod)
		if first, known := r.started[pod]; known {
			assert.Equal(r.t, first.data, member.data, "%s has lost its data", pod)
		}
	}
}

// fewestServing returns how many served at the worst moment after the first from observations.
func (all observations) fewestServing(from int) int {
	fewest := len(all[:from].serving())
	for i := from; i < len(all); i++ {
		fewest = min(fewest, len(all[:i+1].serving()))
	}
	return fewest
}

func (all observations) stops() (pods []string) {
	for _, o := range all {
		if !o.up {
			pods = append(pods, o.pod)
		}
	}
	return pods
}
