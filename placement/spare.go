package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// A cluster that has been updated has nothing left of its earlier objects. So the record's ConfigMap
// has a spare of each template that it names, from which a deleted ControllerRevision is made again.

// maxDataBytes is what a ConfigMap may hold, less room for its keys.
const maxDataBytes = corev1.MaxSecretSize - 16<<10

func spareKey(rev string) string { return "template-" + rev + ".json.gz" }

// addSpares gives st the templates that its record names, and no ControllerRevision has.
func (st *store) addSpares() {
	for rev := range st.record.revisions() {
		if st.templates[rev] != nil || st.configMap == nil {
			continue
		}
		if text, err := decompress(st.configMap.BinaryData[spareKey(rev)]); err == nil && revision.Hash(text) == rev {
			st.templates[rev] = text
		}
	}
}

// dataOf returns what the ConfigMap holds for next: that, and the spares that fit, the ways back first.
func dataOf(next record, stored map[string][]byte, templates map[string][]byte) map[string][]byte {
	data := map[string][]byte{recordKey: compress(next.text())}
	room := maxDataBytes - len(data[recordKey])
	waysBack := sets.New[string]()
	for _, e := range next.Clusters {
		waysBack.Insert(e.Passed.Revision, e.Behind)
	}
	for _, rev := range slices.Concat([]string{next.Good}, sets.List(waysBack), sets.List(next.revisions())) {
		if data[spareKey(rev)] != nil {
			continue
		}
		spare := stored[spareKey(rev)]
		if spare == nil && templates[rev] != nil {
			spare = compress(templates[rev])
		}
		if spare != nil && len(spare) <= room {
			data[spareKey(rev)], room = spare, room-len(spare)
		}
	}
	return data
}
