package reconciletest

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/standin"
)

// Cluster is an in-memory Kubernetes cluster, made by [NewCluster]. It has all
// the methods of a [Client] whose reads are current, and is safe for concurrent use.
type Cluster struct {
	Client

	server  *apiserver.Server
	runtime *standin.Runtime
	clock   *clocktesting.FakeClock
	seedErr error
	played  atomic.Bool // by a Scenario

	mu       sync.Mutex
	writes   []Write
	watchers []func(Write)
	standIns []standIn
	rules    standin.Rules
	resizes  func(*corev1.Pod) ResizeAnswer
}

// NewCluster returns a cluster that holds copies of objects, as if they had
// always been there. They get defaults, and keep the UID, resourceVersion,
// generation, timestamps and status that they have; the cluster supplies the rest.
// They may be sketches: they are not validated, and a later write is refused only for
// flaws that it adds. The arguments are left as they are, so Get an object to learn its UID.
//
// If an object cannot be stored (it is nil, has no name, repeats another, or is
// of a custom kind and has no TypeMeta), every call on the cluster returns an
// error that says so.
func NewCluster(objects ...reconcilekit.Object) *Cluster {
	c := &Cluster{clock: clocktesting.NewFakeClock(time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC))}
	c.Client = Client{cluster: c, by: Test}
	c.server = apiserver.New(c.clock, c.record)
	for i, obj := range objects {
		if err := c.server.Seed(obj); err != nil {
			c.seedErr = fmt.Errorf("reconciletest.NewCluster: objects[%d]: %w", i, err)
			break
		}
	}
	c.runtime = standin.NewRuntime(c.server)
	return c
}

// Clock returns the cluster's clock, for the code under test. It starts at the
// beginning of 2025, UTC, and only [Cluster.Advance] and [Cluster.Settle] move it.
func (c *Cluster) Clock() clock.PassiveClock {
	return c.clock
}

// AddScheme lets objects of the scheme's Go types do without a TypeMeta. They
// then also come back without one, as they do from a real client. The objects
// given to [NewCluster] come before it, and still need theirs.
func (c *Cluster) AddScheme(scheme *runtime.Scheme) {
	if scheme != nil {
		c.server.AddScheme(scheme)
	}
}

// AddWebhook adds an admission webhook. It sees every create, update and patch,
// the stand-ins' creates included, and may edit obj or return an error to refuse
// it. An error that is not an API status reaches the caller as Forbidden. Old is
// nil for a create. Built-in kinds arrive as their Go types, others as
// *unstructured.Unstructured.
func (c *Cluster) AddWebhook(admit func(obj, old reconcilekit.Object) error) {
	if admit != nil {
		c.server.AddWebhook(admit)
	}
}

// Writes returns, oldest first, the write requests that have reached the cluster
// from the test and the code under test, including those that it refused and
// those that changed nothing. The stand-ins' are left out.
func (c *Cluster) Writes() []Write {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.writes)
}

// Watch has observe called after each later write that changes an object,
// whoever makes it. The call is on the writer's goroutine, and may use the cluster.
func (c *Cluster) Watch(observe func(Write)) {
	if observe == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers = append(c.watchers, observe)
}

func (c *Cluster) record(event apiserver.Event) {
	w := Write{
		Call: callOf(Verb(event.Verb), event.Request), By: event.By, Time: event.Time, Err: event.Err,
		kind: event.Kind, before: event.Old, after: event.New,
	}
	c.mu.Lock()
	if w.By == Test || w.By == Reconciler {
		c.writes = append(c.writes, w)
	}
	watchers := c.watchers
	c.mu.Unlock()
	if w.Changed() {
		for _, observe := range watchers {
			observe(w)
		}
	}
}

// writesSince returns the log from an index on, without copying it.
func (c *Cluster) writesSince(index int) []Write {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writes[index:]
}
