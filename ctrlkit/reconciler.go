package ctrlkit

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/watched"
)

// reconciler is a Controller and its clients. The last five are nil without a manager.
type reconciler struct {
	Controller
	owners client.Reader
	client client.Client
	live   reconcilekit.Reader

	recorder reconcilekit.EventRecorder
	cache    *watched.Cache
	memories *memories
	markers  *markerWatch
	lane     slowLane
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if ctx.Err() != nil {
		return reconcile.Result{}, ctx.Err()
	}
	if req.Name == "" && r.markers != nil {
		return r.releaseMarkers(ctx, req.Namespace)
	}
	stored := r.undecoded()
	err := r.owners.Get(ctx, req.NamespacedName, stored)
	if apierrors.IsNotFound(err) {
		r.memories.forget(req.NamespacedName)
		forgetMetrics(r.name(), req.NamespacedName)
		r.markers.request(req.Namespace)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	m := r.memories.of(stored, r.cache)
	leave := r.lane.enter(m, r.now)
	if leave == nil {
		return reconcile.Result{RequeueAfter: laneRetry}, nil
	}
	failed := true
	defer func() { leave(failed) }()
	defer m.endPass()
	stored = m.newest(stored)

	pass := r.newPass(m)
	draft := r.run(ctx, pass, stored)
	graced, cancel := withGrace(ctx)
	defer cancel()
	if isStopping(ctx) {
		return reconcile.Result{}, errors.Join(ctx.Err(), r.saveEdits(graced, draft))
	}
	recorder := &limitedRecorder{r.recorder, &m.events, &m.events.ofStatus, r.now}
	verdict, writeAfter, writeErr := r.report(graced, m, draft, pass.found, recorder)
	recordReady(r.name(), stored, verdict.ready() && writeErr == nil)
	if pass.RequeueAfter(writeAfter); !isStopping(ctx) {
		warn(recorder, stored, verdict, pass.found.own, writeErr)
	}
	result, err := m.backoff.next(stored.GetGeneration(), pass.found.plan.RequeueAfter, errors.Join(verdict.err, writeErr), time.Now()) // the queue's clock
	m.retryIn.Store(int64(m.backoff.delay))
	failed = err != nil
	return result, err
}

// isStopping is false for a pass that has only run out of time.
func isStopping(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

func (r *reconciler) newPass(m *memory) *Pass {
	c := passClient{Client: bridge.NewClient(r.client), live: r.live, view: m.view, owners: &r.Controller}
	return &Pass{
		Client: c, Live: r.live, Evictor: c, Recorder: &limitedRecorder{r.recorder, &m.events, &m.events.ofPasses, r.now},
		client: c, scheme: r.client.Scheme(), mapper: r.client.RESTMapper(), clock: r.Clock, names: sets.New[string](),
		found: findings{parts: map[part]extent{}},
	}
}

// run calls the user's function, and returns the status as that left it. An owner that
// does not decode leaves it as it was.
func (r *reconciler) run(ctx context.Context, pass *Pass, stored *unstructured.Unstructured) draft {
	defer pass.finalize(ctx)
	defer pass.noteUnseenConfig(ctx, conditionsOf(statusOf(stored.Object)))
	d := draft{stored: stored, status: statusOf(stored.Object), version: stored.GetResourceVersion()}
	owner, err := r.decode(stored)
	if err != nil {
		pass.owner = stored.DeepCopy()
		pass.fail(err)
		return d
	}
	before, err := encodeStatus(owner)
	if pass.owner = owner; err != nil {
		pass.fail(err)
		return d
	}
	pass.run(ctx, r.reconcile)
	after, err := encodeStatus(owner)
	if err != nil {
		pass.fail(err)
		return d
	}
	d.status, d.planners, d.version = withEdits(d.status, before, after), plannerStatuses(owner), owner.GetResourceVersion()
	pass.refuseOwnedMarks(d.planners)
	return d
}

// resource returns the owners' name in a Role.
func (r *reconciler) resource() schema.GroupResource {
	if mapping, err := r.client.RESTMapper().RESTMapping(r.kind.GroupKind(), r.kind.Version); err == nil {
		return mapping.Resource.GroupResource()
	}
	guess, _ := meta.UnsafeGuessKindToResource(r.kind)
	return guess.GroupResource()
}

func (r *reconciler) now() time.Time {
	if r.Clock == nil {
		return time.Now()
	}
	return r.Clock.Now()
}
