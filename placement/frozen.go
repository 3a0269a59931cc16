package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// A cluster is frozen while it waits for its turn on objects that can no longer be rendered, as after
// an upgrade of the operator. They stay as they are. If some are deleted, the cluster gets those
// that it lacks of the nearest rendering there is.

const incompleteMessage = "one of its objects is gone, and cannot be rendered again before its turn"

// freeze sets the objects of such a cluster. own is what the function now gives for its revision.
func (s *scope) freeze(c *cluster, live []reconcilekit.Object, own rendering) {
	c.objects = asTheyAre(live, c.want)
	has := countLasting(c.objects)
	if isEmptied := len(live) == 0 && c.Digest != digestOfAll(nil); has >= c.Objects && !isEmptied {
		if len(live) > 1 { // the loss of an only one shows without a count
			c.Objects = has
		}
		return
	}
	if len(own.children) == 0 && !own.meansNothing {
		own = c.good
	}
	if c.isIncomplete = len(own.children) == 0 && !own.meansNothing; c.isIncomplete {
		return
	}
	there := sets.New[objectID]()
	for _, obj := range live {
		there.Insert(idOf(obj))
	}
	missing := slices.DeleteFunc(slices.Clone(own.children), func(one children.Child) bool { return there.Has(idOf(one.Object)) || isJob(one) })
	for i := range missing {
		if one := &missing[i]; !one.CreateOnce { // the cluster as a whole has not had its turn
			one.Object = placed(one.Object, c.name)
			child.Annotate(one.Object, digestKey, c.Digest)
		}
	}
	c.objects, c.Objects = append(c.objects, s.standingAlone(missing, own)...), has+len(missing)
}

func isJob(c children.Child) bool { return idOf(c.Object).kind == jobKind }

// countLasting leaves out Jobs, which may be deleted once they have run.
func countLasting(list []children.Child) (n int) {
	for _, c := range list {
		if !isJob(c) {
			n++
		}
	}
	return n
}
