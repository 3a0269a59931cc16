package testserver

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// changeLog holds every change to the cluster, for watches to follow.
type changeLog struct {
	mu      sync.Mutex
	changes []change
	listed  map[Request]int // how many changes there were at the last such list
	lag     time.Duration
	era     int // a watch ends with it
}

type change struct {
	before, after *unstructured.Unstructured
	at            time.Time
}

func follow(cluster *reconciletest.Cluster) *changeLog {
	l := &changeLog{listed: map[Request]int{}}
	newest := map[types.UID]int{}
	cluster.Watch(func(w reconciletest.Write) {
		c, version := change{untyped(w.Before()), untyped(w.After()), time.Now()}, math.MaxInt
		if c.after != nil {
			version, _ = strconv.Atoi(c.after.GetResourceVersion())
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		// Writers call from their own goroutines, so an older change can come second.
		if uid := cmp.Or(c.after, c.before).GetUID(); version > newest[uid] {
			l.changes, newest[uid] = append(l.changes, c), version
		}
	})
	return l
}

func untyped(obj reconcilekit.Object) *unstructured.Unstructured {
	if obj == nil {
		return nil
	}
	if kinds, _, err := scheme.Scheme.ObjectKinds(obj); err == nil {
		obj.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	u, err := reconcilekit.Convert[unstructured.Unstructured](obj)
	utilruntime.Must(err)
	return u
}

// Lag delays every event of a watch.
func (s *Server) Lag(d time.Duration) {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	s.log.lag = d
}

// Expire ends the open watches, so that their clients must list again.
func (s *Server) Expire() {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	s.log.era++
}

func (l *changeLog) list(ctx context.Context, cluster *reconciletest.Cluster, r Request, selector labels.Selector) (runtime.Object, error) {
	l.mu.Lock()
	l.listed[r] = len(l.changes)
	l.mu.Unlock()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(r.kind.GroupVersion().WithKind(r.kind.Kind + "List"))
	err := cluster.List(ctx, r.Namespace, selector, list)
	newest := 0
	for _, item := range list.Items {
		version, _ := strconv.Atoi(item.GetResourceVersion())
		newest = max(newest, version)
	}
	list.SetResourceVersion(strconv.Itoa(newest))
	return list, err
}

func (l *changeLog) watch(ctx context.Context, r Request, selector labels.Selector) io.ReadCloser {
	r.Verb = "list"
	l.mu.Lock()
	next, era := l.listed[r], l.era
	l.mu.Unlock()
	in, out := io.Pipe()
	send := func(eventType string, obj any) {
		_ = json.NewEncoder(out).Encode(map[string]any{"type": eventType, "object": obj}) // ctx says if the client has gone
	}
	go func() {
		defer out.Close()
		for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
			l.mu.Lock()
			changes, lag, expired := l.changes, l.lag, l.era != era
			l.mu.Unlock()
			if expired {
				send("ERROR", map[string]any{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410})
				return
			}
			for ; next < len(changes) && time.Since(changes[next].at) >= lag; next++ {
				if eventType, obj := changes[next].event(r, selector); obj != nil {
					send(eventType, obj)
				}
			}
		}
	}()
	return in
}

func (c change) event(r Request, selector labels.Selector) (eventType string, content map[string]any) {
	shows := func(obj *unstructured.Unstructured) bool {
		return obj != nil && obj.GroupVersionKind() == r.kind && (r.Namespace == "" || r.Namespace == obj.GetNamespace()) &&
			selector.Matches(labels.Set(obj.GetLabels()))
	}
	switch {
	case shows(c.after) && shows(c.before):
		eventType, content = "MODIFIED", c.after.Object
	case shows(c.after):
		eventType, content = "ADDED", c.after.Object
	case shows(c.before):
		last := c.before.DeepCopy()
		if c.after != nil {
			last.SetResourceVersion(c.after.GetResourceVersion())
		}
		eventType, content = "DELETED", last.Object
	}
	if content != nil && r.NamesOnly {
		content = map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": content["metadata"]}
	}
	return eventType, content
}
