package watched

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxLag is how long after a write a read waits for it. Planners do no harm on an
// old view: waiting only saves the requests that they would waste.
const maxLag = 2 * time.Second

// writes are those of one owner that a store has yet to show.
type writes struct {
	version  uint64
	deleted  map[types.NamespacedName]types.UID
	deadline time.Time
}

// Wrote has later reads wait for obj, which is the server's answer to a write.
func (v *View) Wrote(obj client.Object) {
	v.expect(obj, func(s *store, w *writes) {
		have := obj.GetLabels()
		matches := !slices.ContainsFunc(s.filter, func(key string) bool { _, ok := have[key]; return !ok })
		if matches || s.get(client.ObjectKeyFromObject(obj)) != nil {
			w.version = max(w.version, Version(obj.GetResourceVersion()))
		}
	})
}

// Deleted has later reads wait until obj is gone or terminating.
func (v *View) Deleted(obj client.Object) {
	v.expect(obj, func(s *store, w *writes) {
		if key := client.ObjectKeyFromObject(obj); obj.GetUID() != "" {
			w.deleted[key] = obj.GetUID()
		} else if held := s.get(key); held != nil {
			w.deleted[key] = held.GetUID()
		}
	})
}

func (v *View) expect(obj client.Object, note func(*store, *writes)) {
	t, err := v.cache.targetOf(obj, obj.GetNamespace())
	if err != nil {
		return // nor can it be read
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(v.unseen, func(_ *store, w *writes) bool { return w.deadline.Before(now) })
	for _, f := range []form{typed, untyped, namesOnly} {
		for _, s := range v.cache.running(v.cache.scopeOf(t.kind, f, t.namespace)) {
			if v.unseen[s] == nil {
				v.unseen[s] = &writes{deleted: map[types.NamespacedName]types.UID{}}
			}
			v.unseen[s].deadline = now.Add(maxLag)
			note(s, v.unseen[s])
		}
	}
}

func (v *View) awaitWrites(ctx context.Context, s *store) {
	seen := func(context.Context) (bool, error) {
		v.mu.Lock()
		defer v.mu.Unlock()
		if w := v.unseen[s]; w != nil && time.Now().Before(w.deadline) && !s.shows(w) {
			return false, nil
		}
		delete(v.unseen, s)
		return true, nil
	}
	if done, _ := seen(ctx); !done {
		_ = wait.PollUntilContextCancel(ctx, time.Millisecond, false, seen) // a pass that is cancelled can write nothing
	}
}

func (s *store) shows(w *writes) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key, uid := range w.deleted {
		if obj := s.objects[key]; obj != nil && obj.GetUID() == uid && obj.GetDeletionTimestamp() == nil {
			return false
		}
	}
	return s.version >= w.version
}
