package placement

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A cluster whose new objects the server refuses still runs the earlier ones. So those are
// made again if they are deleted, after each pass has tried the new ones.

// ranBefore returns c's Ran for when it is given another revision.
func (c *cluster) ranBefore() string {
	if c.Withdrawn {
		return cmp.Or(c.Ran, c.wayBack().revision)
	}
	return cmp.Or(c.Ran, c.Revision)
}

// rebuild follows tried, which is the Sync of the clusters' objects. It adds its writes to plan.
func (s *scope) rebuild(ctx context.Context, c reconcilekit.Client, d *decision, clusters []cluster, tried children.Result, plan *reconcilekit.Plan) error {
	var list []children.Child
	sent, statuses := sets.New[objectID](), tried.Children
	for _, step := range tried.Steps {
		sent.Insert(idOf(step.Object))
	}
	for i := range clusters {
		one := &clusters[i]
		n := min(len(one.objects), len(statuses))
		if one.Ran != "" && n == len(one.objects) && slices.ContainsFunc(statuses[:n], isRefused) {
			ran := s.renderer.render(one.name, one.Ran, d.store.templates[one.Ran])
			list = append(list, s.standingAlone(one.lacks(ran, statuses[:n], d.live[one.name], sent), ran)...)
		}
		statuses = statuses[n:]
	}
	if len(list) == 0 {
		return nil
	}
	opts := s.renderer.opts
	opts.Partial = true
	made, err := children.Sync(ctx, c, s.owner.Object, list, opts)
	plan.Steps = append(plan.Steps, made.Steps...)
	return err
}

// lacks returns the objects of ran that are gone, and that c has nothing in place of. statuses are those of
// c.objects, live is what it had before the pass, and sent is what the pass has tried to write.
func (c *cluster) lacks(ran rendering, statuses []children.Status, live []reconcilekit.Object, sent sets.Set[objectID]) []children.Child {
	has, had := sets.New[objectID](), sets.New[objectID]()
	for _, obj := range live {
		has.Insert(idOf(obj))
	}
	for _, old := range ran.children {
		had.Insert(idOf(old.Object))
	}
	// An object that the revision drops is needed while a new one of its kind, which may replace it, is missing.
	isMissing, awaited := map[objectID]bool{}, sets.New[schema.GroupKind]()
	for i, status := range statuses {
		id := idOf(c.objects[i].Object)
		isMissing[id] = !has.Has(id) && status.Health != children.Healthy && (isUnwritten(status) || !sent.Has(id))
		if isMissing[id] && !had.Has(id) {
			awaited.Insert(id.kind)
		}
	}
	var list []children.Child
	for _, old := range ran.children {
		id := idOf(old.Object)
		missing, isWanted := isMissing[id]
		if id.kind != jobKind && (missing || !isWanted && !has.Has(id) && awaited.Has(id.kind)) {
			list = append(list, old)
		}
	}
	return list
}

// standingAlone makes a valid list of some of ran's children. Those that it lacks have done their part,
// so they are not waited for, and one that restarts another is given whole.
func (s *scope) standingAlone(some []children.Child, ran rendering) []children.Child {
	find := func(list []children.Child, named reconcilekit.Object) int {
		kinds, err := children.ChildKinds(children.Of(named), s.renderer.opts)
		if err != nil {
			return -1 // Sync reports it
		}
		id := objectID{idOf(kinds[0]).kind, child.KeyOf(named)}
		return slices.IndexFunc(list, func(c children.Child) bool { return idOf(c.Object) == id })
	}
	for i := range some {
		c := &some[i]
		c.After = slices.DeleteFunc(slices.Clone(c.After), func(obj reconcilekit.Object) bool { return find(some, obj) < 0 })
		c.RestartOn = slices.Clone(c.RestartOn)
		for j, source := range c.RestartOn {
			if at := find(ran.children, source); at >= 0 {
				c.RestartOn[j] = ran.children[at].Object
			}
		}
	}
	return some
}

// jobKind is never made again for an earlier revision, which would run it again.
var jobKind = schema.GroupKind{Group: "batch", Kind: "Job"}
