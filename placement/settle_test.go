package placement_test

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/placement"
)

func TestRemovalsAreHeldUntilTheDecisionsSettle(t *testing.T) {
	const s, years = time.Second, 200_000 * time.Hour
	type step struct {
		after        time.Duration
		first, other []string // the clusters of two decisions
		news         []string
		requeueAfter time.Duration
	}
	a, b, ab, bc := []string{"a"}, []string{"b"}, []string{"a", "b"}, []string{"b", "c"}
	for _, c := range []struct {
		reason string
		opts   placement.Options
		steps  []step
	}{
		{"by default a removal takes a minute", placement.Options{}, []step{
			{s, nil, b, nil, time.Minute},
			{time.Minute, nil, b, []string{"-a"}, 0},
		}},
		{"and at most ten, however the decisions change", placement.Options{}, []step{
			{s, nil, b, nil, time.Minute},
			{590 * s, nil, bc, []string{"+c"}, 10 * s},
			{10 * s, nil, bc, []string{"-a"}, 50 * s}, // c took its place, and has yet to settle
		}},
		{"a reading in the far future does not put a removal off", placement.Options{}, []step{
			{years, nil, b, nil, time.Minute},
			{-years, nil, b, nil, time.Minute},
			{time.Minute, nil, b, []string{"-a"}, 0},
		}},
		{"one in the far past does not bring it on", placement.Options{}, []step{
			{-years, nil, b, nil, time.Minute},
			{years + s, nil, b, nil, 59 * s},
			{59 * s, nil, b, []string{"-a"}, 0},
		}},
		{"a move through neither decision is not reported", placement.Options{SettleTime: 10 * s}, []step{
			{s, nil, b, nil, 10 * s},
			{9 * s, nil, ab, nil, 0},
			{time.Hour, nil, ab, nil, 0},
		}},
		{"a cluster that has returned is kept, however late we look", placement.Options{SettleTime: 10 * s, MaxHold: 10 * s}, []step{
			{s, nil, b, nil, 10 * s},
			{time.Hour, nil, ab, nil, 0},
		}},
		{"a move through both counts once", placement.Options{SettleTime: 10 * s}, []step{
			{s, a, ab, nil, 0},
			{s, nil, ab, nil, 0},
		}},
		{"a real removal is reported once, on time", placement.Options{SettleTime: 10 * s}, []step{
			{s, nil, b, nil, 10 * s},
			{9 * s, nil, b, nil, s},
			{s, nil, b, []string{"-a"}, 0},
			{s, nil, b, nil, 0},
			{s, a, b, []string{"+a"}, 0},
		}},
		{"each rewrite extends the hold, and additions do not wait", placement.Options{SettleTime: 10 * s}, []step{
			{s, nil, b, nil, 10 * s},
			{9 * s, nil, bc, []string{"+c"}, 10 * s},
			{9 * s, nil, bc, nil, s},
			{s, nil, bc, []string{"-a"}, 0},
		}},
		{"MaxHold ends a hold that rewrites keep extending", placement.Options{SettleTime: 10 * s, MaxHold: 15 * s}, []step{
			{s, nil, b, nil, 10 * s},
			{9 * s, nil, bc, []string{"+c"}, 6 * s},
			{6 * s, nil, b, []string{"-a"}, 10 * s},
		}},
	} {
		t.Run(c.reason, func(t *testing.T) {
			r := settledRig(t, c.opts, oneGroup(a, b)...)
			for i, step := range c.steps {
				r.clock.Step(step.after)
				r.set(oneGroup(step.first, step.other)...)
				assert.Equal(t, step.news, r.changes(t), "step %d", i)
				assert.Equal(t, step.requeueAfter, r.RequeueAfter(), "step %d", i)
			}
		})
	}
}

// oneGroup returns two decisions of the same group.
func oneGroup(first, other []string) []*placement.PlacementDecision {
	more := decision(0, "", other...)
	more.Name += "-more"
	return []*placement.PlacementDecision{decision(0, "", first...), more}
}

func TestUpstreamsConstructorsBelieveEveryList(t *testing.T) {
	r := upstreamRig(placement.ClusterGroupsMap{{}: sets.New("a", "b")})
	r.set(decision(0, "", "b"))
	assert.Equal(t, []string{"-a"}, r.changes(t))
	r.set()
	assert.Equal(t, []string{"-b"}, r.changes(t))
	assert.Zero(t, r.RequeueAfter())
}

// settledRig has seen the decisions stay the same for long enough to trust them.
func settledRig(t *testing.T, opts placement.Options, decisions ...*placement.PlacementDecision) *rig {
	r := newRig(t, opts)
	r.set(decisions...)
	require.NoError(t, r.Refresh())
	r.clock.Step(r.RequeueAfter())
	require.NoError(t, r.Refresh())
	require.Zero(t, r.RequeueAfter())
	return r
}

func TestAHeldClusterStaysInItsFirstGroup(t *testing.T) {
	r := settledRig(t, placement.Options{SettleTime: time.Minute}, decision(0, "canary", "a"), decision(1, "prod", "a", "b"))
	r.set(decision(1, "prod", "b"))
	require.NoError(t, r.Refresh())
	assert.Equal(t, placement.ClusterGroupsMap{
		{GroupName: "canary"}:              sets.New("a"),
		{GroupName: "prod", GroupIndex: 1}: sets.New("b"),
	}, r.ExistingClusterGroupsBesides())
}

func TestAFailedRefreshReleasesNothing(t *testing.T) {
	r := settledRig(t, placement.Options{SettleTime: time.Minute}, decision(0, "", "a"))
	r.set(decision(0, ""))
	require.Empty(t, r.changes(t))

	r.clock.Step(time.Hour)
	r.err = errOutage
	require.ErrorIs(t, r.Refresh(), errOutage)
	assert.Equal(t, sets.New("a"), r.ExistingClusterGroupsBesides().GetClusters())
	assert.Positive(t, r.RequeueAfter(), "zero would mean never")

	r.err = nil
	assert.Equal(t, []string{"-a"}, r.changes(t))
}

// A scheduler deals the clusters out again and writes the decisions one at a
// time, in any order. The whole rewrite takes longer than the settle time.
func TestNoRewriteCostsAStayingClusterItsPlace(t *testing.T) {
	const pages, settleTime = 6, 10 * time.Second
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		r := newRig(t, placement.Options{SettleTime: settleTime})
		r.decisions = make([]*placement.PlacementDecision, pages)
		served := sets.New[string]()
		follow := func(staying sets.Set[string]) {
			added, deleted, err := r.GetClusterChanges()
			require.NoError(t, err)
			require.Empty(t, deleted.Intersection(staying), "seed %d: removed in mid-move", seed)
			require.Empty(t, added.Intersection(served), "seed %d: added twice", seed)
			served = served.Union(added).Difference(deleted)
			require.Equal(t, served, r.ExistingClusterGroupsBesides().GetClusters(), "seed %d", seed)
		}
		for range 5 {
			chosen, dealt := sets.New[string](), make([][]string, pages)
			for i, n := range rng.Perm(20)[:15] {
				chosen.Insert(strconv.Itoa(n))
				dealt[i%pages] = append(dealt[i%pages], strconv.Itoa(n))
			}
			for _, i := range rng.Perm(pages) {
				r.decisions[i] = decision(i, "", dealt[i]...)
				follow(chosen)
				r.clock.Step(time.Duration(rng.Int64N(int64(settleTime))))
				follow(chosen)
			}
			r.clock.Step(r.RequeueAfter())
			follow(chosen)
			require.Equal(t, chosen, served, "seed %d", seed)
		}
	}
}
