package placement

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

// The record is written before the objects, so it knows every digest that they can show. If they show
// another, a restore has brought the two from different times. To repair them by the record would
// then change every cluster at once, so the cluster's entry is made anew from its objects.

// withoutOutdated returns st without the entries that the objects contradict.
func (s *scope) withoutOutdated(st store, live map[string][]reconcilekit.Object) store {
	entries := st.record.Clusters
	kept, waysBack := st.salvage(s.revision)
	for name, e := range entries {
		if !slices.ContainsFunc(live[name], e.isNews) {
			continue
		}
		on := func(rev string) rendering { return s.renderer.render(name, rev, st.templates[rev]) }
		shown := digestOn(live[name], sortedKeys(st.templates), on)
		if shown == e.Digest {
			continue
		}
		if kept.Good != st.record.Good && shown == on(kept.Good).digest { // the ControllerRevisions side with the objects
			kept.Decisions, kept.LostCanary, kept.Awaited = st.record.Decisions, st.record.LostCanary, st.record.Awaited
			st.record, st.waysBack = kept, waysBack
			return st
		}
		if st.waysBack == nil {
			st.record.Clusters, st.waysBack = maps.Clone(entries), map[string]salvaged{}
		}
		delete(st.record.Clusters, name)
		if shown == on(s.revision).digest || shown == on(st.record.Good).digest { // from any other, these may lead too far back
			st.waysBack[name] = salvaged{e.Behind, e.Passed.Revision, e.Refused}
		}
	}
	return st
}

// isNews reports whether obj shows a digest that e does not know.
func (e entry) isNews(obj reconcilekit.Object) bool {
	digest := obj.GetAnnotations()[digestKey]
	return digest != "" && digest != e.Digest && !slices.Contains(strings.Fields(e.Replaces), digest)
}

// otherDigests returns the Replaces of an entry that has digest.
func otherDigests(live []reconcilekit.Object, digest string) string {
	others := sets.New[string]()
	for _, obj := range live {
		others.Insert(obj.GetAnnotations()[digestKey])
	}
	return strings.Join(sets.List(others.Delete("", digest)), " ")
}
