package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// page is the tracker's own copy of one decision. It is never changed once made,
// so readers and later views can share it.
type page = rollout.Group

// keyedDecision is a decision with its group labels parsed.
type keyedDecision struct {
	key GroupKey
	*PlacementDecision
}

// readPages copies the decisions, in an order that does not depend on the
// getter's. A page of old that says the same is reused. Contents are compared,
// and never pointers or resource versions, as a getter may edit in place.
func readPages(decisions []*PlacementDecision, old []page) (pages []page, changed bool, err error) {
	keyed, err := inPageOrder(decisions)
	if err != nil {
		return nil, false, err
	}
	same := func(i int) bool { return i < len(old) && keyed[i].equals(old[i]) }
	unchanged := 0
	for unchanged < len(keyed) && same(unchanged) {
		unchanged++
	}
	if unchanged == len(keyed) && unchanged == len(old) {
		return old, false, nil
	}
	pages = make([]page, len(keyed))
	for i, d := range keyed {
		if i < unchanged || same(i) {
			pages[i] = old[i]
		} else {
			pages[i] = d.page()
		}
	}
	return pages, true, nil
}

func inPageOrder(decisions []*PlacementDecision) ([]keyedDecision, error) {
	keyed, err := parseKeys(decisions)
	slices.SortFunc(keyed, func(a, b keyedDecision) int {
		if c := a.key.Compare(b.key); c != 0 {
			return c
		}
		return cmp.Compare(a.Name, b.Name)
	})
	return keyed, err
}

func parseKeys(decisions []*PlacementDecision) ([]keyedDecision, error) {
	keyed := make([]keyedDecision, 0, len(decisions))
	var indexed, unindexed *PlacementDecision
	for _, d := range decisions {
		if d == nil {
			continue
		}
		key := GroupKey{GroupName: d.Labels[DecisionGroupNameLabel]}
		if label, ok := d.Labels[DecisionGroupIndexLabel]; ok {
			index, err := strconv.ParseInt(label, 10, 32)
			if err != nil {
				return nil, decisionError(d, field.Invalid(indexLabelPath(), label, "must be a decimal 32-bit number"))
			}
			key.GroupIndex, indexed = int32(index), d
		} else {
			unindexed = d
		}
		keyed = append(keyed, keyedDecision{key, d})
	}
	if indexed != nil && unindexed != nil {
		// Index 0 would put its clusters among the canaries.
		return nil, decisionError(unindexed, field.Required(indexLabelPath(), "other decisions of the placement have one"))
	}
	return keyed, nil
}

func indexLabelPath() *field.Path {
	return field.NewPath("metadata", "labels").Key(DecisionGroupIndexLabel)
}

// decisionError is not an InvalidSpecError: the scheduler writes decisions, so a
// retry may succeed with no edit by the user.
func decisionError(d *PlacementDecision, fault *field.Error) error {
	return fmt.Errorf("PlacementDecision %s/%s: %w", d.Namespace, d.Name, fault)
}

func (d keyedDecision) page() page {
	clusters := make([]string, 0, len(d.Status.Decisions))
	for i := range d.Status.Decisions {
		if name := d.Status.Decisions[i].ClusterName; name != "" {
			clusters = append(clusters, name)
		}
	}
	return page{Key: d.key, Targets: clusters}
}

// equals reports whether d.page() would equal p, without making it.
func (d keyedDecision) equals(p page) bool {
	n := 0
	for i := range d.Status.Decisions {
		switch name := d.Status.Decisions[i].ClusterName; {
		case n < len(p.Targets) && name == p.Targets[n]:
			n++
		case name != "":
			return false
		}
	}
	return n == len(p.Targets) && d.key == p.Key
}
