package placement

import "k8s.io/apimachinery/pkg/util/sets"

// census counts how often each cluster is listed. It lets a refresh find what
// came and went by hashing only the names that moved. It is taken at the first
// change, which a tracker made for one reconcile never sees.
type census struct{ counts map[string]int32 }

// update moves the census from one list of pages to the next. It returns the
// clusters that entered, and those that left with the first group they were in.
//
// Pages are paired by position. The counts make any pairing correct, and this
// one is cheap while the decisions keep their order.
func (c *census) update(before, after []page) (entered sets.Set[string], left map[string]GroupKey) {
	if c.counts == nil {
		if listings(before) == 0 {
			return clustersOf(after), nil
		}
		c.take(before)
	}
	entered, left = sets.New[string](), map[string]GroupKey{}
	// All additions go first, so a cluster that only moves never touches zero.
	dropped := make([]page, 0, len(before))
	for i := range max(len(before), len(after)) {
		was := pageAt(before, i)
		gone, come := trimShared(was.Targets, pageAt(after, i).Targets)
		for _, cluster := range come {
			known := len(c.counts)
			if c.counts[cluster]++; len(c.counts) > known {
				entered.Insert(cluster)
			}
		}
		if len(gone) > 0 {
			dropped = append(dropped, page{Key: was.Key, Targets: gone})
		}
	}
	// Backwards, so that the last count to go is that of the first group.
	for i := len(dropped) - 1; i >= 0; i-- {
		for _, cluster := range dropped[i].Targets {
			if n := c.counts[cluster]; n > 1 {
				c.counts[cluster] = n - 1
			} else {
				delete(c.counts, cluster)
				left[cluster] = dropped[i].Key
			}
		}
	}
	return entered, left
}

func (c *census) take(pages []page) {
	c.counts = make(map[string]int32, listings(pages))
	for _, p := range pages {
		for _, cluster := range p.Targets {
			c.counts[cluster]++
		}
	}
}

func clustersOf(pages []page) sets.Set[string] {
	all := make(sets.Set[string], listings(pages))
	for _, p := range pages {
		all.Insert(p.Targets...)
	}
	return all
}

// listings counts a cluster once for each page that has it.
func listings(pages []page) (n int) {
	for _, p := range pages {
		n += len(p.Targets)
	}
	return n
}

func pageAt(pages []page, i int) page {
	if i < len(pages) {
		return pages[i]
	}
	return page{}
}

// trimShared cuts off the names with which both lists begin or end.
func trimShared(a, b []string) ([]string, []string) {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return a, b
}
