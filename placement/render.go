package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// ClusterAnnotation is on each delivered object, and names its cluster.
const ClusterAnnotation = "reconcilekit.io/cluster"

// These are on it too, and described in docs/stored.md.
const (
	digestKey    = "reconcilekit.io/cluster-digest"
	fledKey      = "reconcilekit.io/fled"
	retentionKey = "reconcilekit.io/retention"
)

// rendering is a cluster's objects on one revision.
type rendering struct {
	revision string
	children []children.Child
	// digest stands for the objects, and is "" if there is an error or no template.
	// A rollout goes by it, so that it passes over a cluster that a revision leaves
	// as it is, and paces a change that comes from the render function.
	digest   string
	hasWorks bool
	// meansNothing says that the function returned [Nothing].
	meansNothing bool
	err          error
}

// renderer calls the user's function at most once a pass for a cluster and a revision.
type renderer struct {
	template Template
	opts     children.Options
	done     map[[2]string]rendering
}

func newRenderer(template Template, opts children.Options) *renderer {
	return &renderer{template, opts, map[[2]string]rendering{}}
}

// render returns the zero rendering for a template that is not known.
func (r *renderer) render(cluster, rev string, data []byte) rendering {
	if data == nil {
		return rendering{}
	}
	out, found := r.done[[2]string{cluster, rev}]
	if !found {
		var err error
		if out, err = r.renderAnew(cluster, rev, data); err != nil {
			out = rendering{err: fmt.Errorf("rendering revision %s for cluster %.253q: %w", rev, cluster, err)}
		}
		r.done[[2]string{cluster, rev}] = out
	}
	return out
}

func (r *renderer) renderAnew(cluster, rev string, data []byte) (rendering, error) {
	given, err := r.template.render(cluster, data)
	meansNothing := errors.Is(err, errNothing)
	if err != nil && !meansNothing {
		return rendering{}, err
	}
	out := rendering{revision: rev, children: slices.Clone(given), meansNothing: meansNothing}
	parts := make([]string, len(given))
	for i := range out.children {
		c := &out.children[i]
		kinds, err := children.ChildKinds(given[i:i+1], r.opts)
		if err != nil {
			return rendering{}, err
		}
		if c.Object.GetNamespace() == "" && len(validation.IsDNS1123Label(cluster)) > 0 {
			return rendering{}, fmt.Errorf("%s has no namespace, and the cluster's name is not that of one", c.Object.GetName())
		}
		kind := kinds[0].GetObjectKind().GroupVersionKind()
		c.Object, c.After, c.RestartOn = placed(c.Object, cluster), allPlaced(c.After, cluster), allPlaced(c.RestartOn, cluster)
		c.Object.GetObjectKind().SetGroupVersionKind(kind)
		if kind.GroupKind() == manifestWorkKind {
			if out.hasWorks = true; c.Health == nil {
				c.Health = ManifestWorkHealth
				if c.Object, err = withHealthRules(c.Object); err != nil {
					return rendering{}, fmt.Errorf("ManifestWork %s: %w", given[i].Object.GetName(), err)
				}
			}
		}
		if parts[i], err = digestOf(c, rev); err != nil {
			return rendering{}, err
		}
	}
	out.digest = digestOfAll(parts)
	for _, c := range out.children {
		child.Annotate(c.Object, ClusterAnnotation, cluster)
		child.Annotate(c.Object, retentionKey, string(c.Retention))
		if !c.CreateOnce {
			child.Annotate(c.Object, digestKey, out.digest)
		}
	}
	return out, nil
}

func digestOfAll(parts []string) string {
	slices.Sort(parts)
	return revision.Hash([]byte(strings.Join(parts, "\n")))
}

func digestOf(c *children.Child, rev string) (string, error) {
	kind := c.Object.GetObjectKind().GroupVersionKind().GroupKind()
	name := fmt.Sprintf("%s %s %s ", kind, child.KeyOf(c.Object), c.Retention)
	switch {
	case c.CreateOnce:
		return name, nil
	case kind == schema.GroupKind{Kind: "Secret"}:
		return name + rev, nil // A hash of its data could be tried against guesses.
	}
	content, err := revision.Canonical(&c.Object)
	return name + string(content), err
}

// placed returns a copy of obj, which is in the cluster's namespace unless it has one.
func placed(obj reconcilekit.Object, cluster string) reconcilekit.Object {
	if nilcheck.IsNil(obj) {
		return obj // package children names its place
	}
	own, ok := obj.DeepCopyObject().(reconcilekit.Object)
	if !ok {
		return obj
	}
	if own.GetNamespace() == "" {
		own.SetNamespace(cluster)
	}
	return own
}

func allPlaced(objects []reconcilekit.Object, cluster string) (all []reconcilekit.Object) {
	for _, obj := range objects {
		all = append(all, placed(obj, cluster))
	}
	return all
}

// asTheyAre returns the list that keeps a cluster's objects, and changes none. It is for
// a cluster that waits for its turn on what can no longer be rendered.
func asTheyAre(live []reconcilekit.Object, wanted rendering) (list []children.Child) {
	policies := map[string]children.Child{}
	for _, c := range wanted.children {
		policies[kindAndName(c.Object)] = c
	}
	for _, obj := range live {
		c := children.Child{Object: obj, CreateOnce: true, Health: policies[kindAndName(obj)].Health}
		if c.Health == nil && obj.GetObjectKind().GroupVersionKind().GroupKind() == manifestWorkKind {
			c.Health = ManifestWorkHealth
		}
		if r := children.Retention(obj.GetAnnotations()[retentionKey]); r == children.Retain || r == children.Delete {
			c.Retention = r
		}
		list = append(list, c)
	}
	return list
}

func kindAndName(obj reconcilekit.Object) string {
	return obj.GetObjectKind().GroupVersionKind().GroupKind().String() + "/" + obj.GetName()
}

// byCluster sorts out the delivered objects that are not on their way out.
func byCluster(objects []reconcilekit.Object) map[string][]reconcilekit.Object {
	found := map[string][]reconcilekit.Object{}
	for _, obj := range objects {
		if cluster := obj.GetAnnotations()[ClusterAnnotation]; cluster != "" && obj.GetDeletionTimestamp() == nil {
			found[cluster] = append(found[cluster], obj)
		}
	}
	return found
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
