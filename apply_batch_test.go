package reconcilekit_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

// server refuses what refuses says, and is safe for concurrent use.
type server struct {
	reconcilekit.Writer
	refuses func(name string, pods int) bool
	mu      sync.Mutex
	made    []string
	refused int
}

func (s *server) count(prefix string) int {
	return len(slices.DeleteFunc(slices.Clone(s.made), func(name string) bool { return !strings.HasPrefix(name, prefix) }))
}

func (s *server) admit(name string, store bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if strings.HasPrefix(name, "db") && s.refuses(name, s.count("db")) {
		s.refused++
		return errors.New("refused")
	}
	if store {
		s.made = append(s.made, name)
	}
	return nil
}

func (s *server) Create(_ context.Context, o reconcilekit.Object) error {
	return s.admit(o.GetName(), true)
}

type dryServer struct{ *server }

func (s dryServer) DryRunCreate(_ context.Context, o reconcilekit.Object) error {
	return s.admit(o.GetName(), false)
}

// members plans the volume and the pod of each of n members, as far as they are missing.
func members(n int, made []string) (plan reconcilekit.Plan) {
	for i := range n {
		var needs []int
		for _, name := range []string{fmt.Sprint("data-", i), fmt.Sprint("db-", i)} {
			if !slices.Contains(made, name) {
				needs = []int{plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod(name), Needs: needs, Batch: "members"})}
			}
		}
	}
	return plan
}

func TestARefusedBatchEndsWithoutStarvingAnyone(t *testing.T) {
	quota := func(_ string, pods int) bool { return pods >= 5 }
	allBut := func(healthy string) func(string, int) bool {
		return func(name string, _ int) bool { return name != healthy }
	}
	for _, tc := range []struct {
		name                string
		refuses             func(name string, pods int) bool
		dryRun              bool
		concurrency, passes int
		pods, maxVolumes    int
	}{
		{"nothing is refused", func(string, int) bool { return false }, true, 16, 1, 40, 40},
		{"a quota", quota, true, 1, 30, 5, 6},
		{"a quota, concurrently", quota, true, 16, 30, 5, 7},
		{"a quota, with no dry run", quota, false, 1, 30, 5, 8},
		{"the first is refused", func(name string, _ int) bool { return name == "db-0" }, true, 16, 1, 39, 40},
		{"all but the last are refused", allBut("db-39"), false, 1, 1, 1, 6},
		{"all but one in the middle are refused", allBut("db-17"), true, 1, 200, 1, 2},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := &server{refuses: tc.refuses}
			var w reconcilekit.Writer = s
			if tc.dryRun {
				w = dryServer{s}
			}
			for pass := range tc.passes {
				s.refused = 0
				_, err := members(40, s.made).Apply(t.Context(), w, reconcilekit.ApplyOptions{Concurrency: tc.concurrency, Seed: int64(pass)})
				require.Equal(t, s.refused > 0, err != nil, "%v", err)
				require.LessOrEqual(t, s.refused, 6, "refusals in pass %d", pass)
			}
			assert.Equal(t, tc.pods, s.count("db"))
			assert.LessOrEqual(t, s.count("data"), tc.maxVolumes)
			for i, name := range s.made {
				if ordinal, isPod := strings.CutPrefix(name, "db-"); isPod {
					assert.Contains(t, s.made[:i], "data-"+ordinal)
				}
			}
		})
	}
}

// rounds lets no write finish until as many as the next size are in flight.
type rounds struct {
	reconcilekit.Writer
	mu      sync.Mutex
	sizes   []int
	waiting int
	release chan struct{}
}

func (r *rounds) Create(context.Context, reconcilekit.Object) error {
	r.mu.Lock()
	release := r.release
	if r.waiting++; r.waiting == r.sizes[0] {
		close(release)
		r.sizes, r.waiting, r.release = r.sizes[1:], 0, make(chan struct{})
	}
	r.mu.Unlock()
	<-release
	return nil
}

func batchOf(n int, name string) (plan reconcilekit.Plan) {
	for i := range n {
		plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod(fmt.Sprint("db-", i)), Reason: "Scale", Batch: name})
	}
	return plan
}

func TestABatchGrowsUpToTheConcurrency(t *testing.T) {
	r := &rounds{sizes: []int{1, 2, 4, 6, 6, 1}, release: make(chan struct{})}
	_, err := batchOf(20, "pods").Apply(t.Context(), r, reconcilekit.ApplyOptions{Concurrency: 6})
	require.NoError(t, err)
	assert.Empty(t, r.sizes)
}

func TestABatchKeepsToNeedsOutsideIt(t *testing.T) {
	plan := batchOf(1, "pods")
	config := plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod("config")})
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod("late"), Batch: "pods", Needs: []int{config}})
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: pod("free"), Batch: "pods"})
	w := &writer{}
	_, err := plan.Apply(t.Context(), w, reconcilekit.ApplyOptions{})
	require.NoError(t, err)
	assert.Equal(t, []string{"create db-0", "create free", "create config", "create late"}, w.calls)
}

func TestTheErrorOfARefusedBatchDoesNotDependOnTheSeed(t *testing.T) {
	for seed := range int64(5) {
		_, err := batchOf(10, "pods").Apply(t.Context(), &server{refuses: func(string, int) bool { return true }}, reconcilekit.ApplyOptions{Seed: seed})
		require.EqualError(t, err, "create Pod prod/db-0: refused\ncreate Pod prod/db-9: refused")
	}
}

func TestAWritersPanicReachesTheCaller(t *testing.T) {
	s := &server{refuses: func(name string, _ int) bool {
		if name == "db-2" {
			panic("broken")
		}
		return false
	}}
	assert.PanicsWithValue(t, "broken", func() { _, _ = batchOf(3, "pods").Apply(t.Context(), s, reconcilekit.ApplyOptions{Concurrency: 2}) })
}

func TestEventsAreForPeople(t *testing.T) {
	plan := batchOf(5, "pods")
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Update, Object: pod("stamp"), Reason: "Tidy", Bookkeeping: true})
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Update, Object: pod("locked"), Reason: "Tidy", Bookkeeping: true})
	plan.Waits = []reconcilekit.Wait{{Reason: "Scaling", Message: "routine"}, {Reason: "Held", Message: "a is held", Warning: true}, {Reason: "Held", Message: "b is held", Warning: true}}
	w := &writer{fail: map[string]error{"db-1": errors.New("no"), "locked": errors.New("no")}}
	_, err := plan.Apply(t.Context(), w, reconcilekit.ApplyOptions{Recorder: w, Owner: pod("owner")})
	require.Error(t, err)
	assert.Len(t, sets.New(w.calls...), 7)
	assert.Equal(t, []string{
		"owner Normal Scale: create Pod prod/db-0: Scale (and 3 more)",
		"owner Warning ScaleFailed: create Pod prod/db-1: no",
		"owner Warning TidyFailed: update Pod prod/locked: no",
		"owner Warning Held: a is held (and 1 more)",
	}, w.events)
}
