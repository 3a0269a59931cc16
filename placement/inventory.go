package placement

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// cluster is one that the Placement has chosen, or that has been given anything.
type cluster struct {
	name string
	// entry has no Digest if the cluster has been given nothing.
	entry
	// objects is the list that keeps it as the entry says.
	objects []children.Child
	// want is on the present revision, and good on the last good one. Both are zero
	// for a cluster that has left.
	want, good rendering
	// passed is on the entry's Passed revision, if a rollback would return to that.
	passed rendering
	// missed is on the last good revision, if a rollback is to give that to a cluster that is behind.
	missed rendering
	// message says why it is not healthy.
	message string
	// isRefused says that the server has just refused one of its objects, which is no failure yet.
	isRefused bool
	// isIncomplete says that it has lost an object which cannot be made again.
	isIncomplete bool
	// lost says that the hub has no contact with it, whatever it last reported.
	lost bool
	// dropped says that it is lost, and in no decision. noneChosen says that no other is in one.
	dropped, noneChosen bool
	// keepsPlace says that it is dropped, and still counts in the rollout.
	keepsPlace bool
	// hasLeft says that it is neither chosen nor dropped.
	hasLeft bool
	// hasPassed says that it is healthy, and has finished its soak on what it runs.
	hasPassed bool
	// isSpared says that other clusters show its way back to be down.
	isSpared bool
}

func (c *cluster) isServed() bool { return c.Digest != "" }

// inventory returns the clusters by name, each on what it was last given.
func (s *scope) inventory(st store, m membership, live map[string][]reconcilekit.Object) []cluster {
	isChosen := sets.New(m.clusters()...)
	all := isChosen.Clone().Insert(sortedKeys(st.record.Clusters)...).Insert(sortedKeys(live)...).Delete("")
	clusters := make([]cluster, 0, len(all))
	for _, name := range sets.List(all) {
		c := cluster{name: name, entry: st.record.Clusters[name], noneChosen: m.listsNone}
		on := func(rev string) rendering { return s.renderer.render(name, rev, st.templates[rev]) }
		back := st.waysBack[name]
		if len(live[name]) > 0 {
			c.Behind = cmp.Or(c.Behind, back.behind)
		}
		_, c.dropped = m.dropped[name]
		if c.hasLeft = !c.dropped && !isChosen.Has(name); !c.hasLeft {
			c.want, c.good = on(s.revision), on(cmp.Or(c.Behind, st.record.Good))
		}
		candidates := []string{c.Revision}
		if !c.isServed() && len(live[name]) > 0 {
			c.entry = entry{Digest: digestOn(live[name], sortedKeys(st.templates), on), Behind: c.Behind, Refused: back.refused, State: rollout.Progressing}
			c.Fled = fledOn(live[name], c.Digest)
			if passed := on(back.passed); passed.digest != "" {
				c.Passed = given{passed.revision, passed.digest}
			}
			c.Good, c.Replaces, candidates = c.good.digest, otherDigests(live[name], c.Digest), sortedKeys(st.templates)
		}
		// The newest name for the same objects lets older templates go.
		candidates = append([]string{c.want.revision, c.good.revision}, candidates...)
		switch i := slices.IndexFunc(candidates, func(rev string) bool { return on(rev).digest == c.Digest }); {
		case !c.isServed():
		case i >= 0:
			c.Revision, c.objects = candidates[i], c.withFled(on(candidates[i]).children)
		default:
			s.freeze(&c, live[name], on(c.Revision))
			if c.Revision == "" && !c.hasFled(c.Good) {
				c.Good = c.Digest // Nothing shows that what is wanted has been tried here.
			}
		}
		if st.record.Good == "" && c.Good == c.want.digest {
			c.Good = "" // It was only found on these objects, which have yet to pass.
		}
		if c.refuseToEmpty(); c.dropped && c.want.err != nil {
			c.want = rendering{} // The function need not know a cluster that is not chosen.
		}
		clusters = append(clusters, c)
	}
	return clusters
}

// digestOn returns what a cluster that the record does not know was last given. Objects of an
// earlier revision stay until their successors are healthy, so of several it is the youngest that is whole.
func digestOn(objects []reconcilekit.Object, revisions []string, on func(rev string) rendering) string {
	has, born := map[objectID]string{}, map[string]int64{}
	for _, obj := range objects {
		if digest := obj.GetAnnotations()[digestKey]; digest != "" {
			has[idOf(obj)], born[digest] = digest, max(born[digest], obj.GetCreationTimestamp().Unix())
		}
	}
	if len(born) == 1 {
		return sortedKeys(born)[0]
	}
	found := "unknown"
	for _, rev := range revisions {
		r := on(rev)
		isMissing := func(c children.Child) bool { return !c.CreateOnce && has[idOf(c.Object)] != r.digest }
		if at, isThere := born[r.digest]; isThere && at >= born[found] && !slices.ContainsFunc(r.children, isMissing) {
			found = r.digest
		}
	}
	return found
}

// listOf joins the objects of all clusters.
func listOf(clusters []cluster) (list []children.Child) {
	for i := range clusters {
		list = append(list, clusters[i].objects...)
	}
	return list
}

// hasWorks reports whether it matters that the hub can reach c.
func (c *cluster) hasWorks() bool {
	return c.want.hasWorks || slices.ContainsFunc(c.objects, func(given children.Child) bool { return idOf(given.Object).kind == manifestWorkKind })
}

// refuseToEmpty keeps a render function that gives nothing by mistake from taking all that
// c has. To have nothing, as it did on the last good revision, is no mistake.
func (c *cluster) refuseToEmpty() {
	if c.isEmptiedBy(c.want) {
		c.want = rendering{err: fmt.Errorf("revision %s renders no objects for cluster %.253q, which keeps those it has: to remove them, return placement.Nothing()", c.want.revision, c.name)}
	}
	if c.isEmptiedBy(c.good) {
		c.good = rendering{}
	}
}

func (c *cluster) isEmptiedBy(r rendering) bool {
	return len(c.objects) > 0 && r.digest != "" && len(r.children) == 0 && !r.meansNothing && r.digest != c.Good && r.digest != c.Passed.Digest
}
