package children

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// No stored data can need a value that a generated Secret never had. So a key that the list gains is added,
// and the children that read the Secret come after that.

// newKeys returns the wanted keys that a generated Secret lacks, unless it has lost one. Live may be nil.
func newKeys(w *wanted, live *member) (keys []string) {
	if live == nil || !w.isGenerated() || w.isPassedBack() {
		return nil
	}
	data, _ := w.content["data"].(map[string]any)
	for key, value := range data {
		if value != nil && value != "" && textAt(live.content, "data", key) == "" {
			keys = append(keys, key)
		}
	}
	if keys == nil || lostKeys(w, live) != nil {
		return nil
	}
	slices.Sort(keys)
	return keys
}

// withNewKeys has each child whose pods read such a Secret come after it.
func withNewKeys(list []*wanted, inv inventory) []*wanted {
	var gaining []*wanted
	for _, w := range list {
		if live := inv[w.id]; live != nil && (live.tie > unowned || w.Adopt) && newKeys(w, live) != nil {
			gaining = append(gaining, w)
		}
	}
	if gaining == nil {
		return list
	}
	next := make([]*wanted, len(list))
	for i, w := range list {
		own := *w // whose turn may change
		next[i] = &own
		eachSourceIn(w.content["spec"], w.id.key.Namespace, func(src id, _ map[string]any, _ string) {
			if at := slices.IndexFunc(gaining, func(secret *wanted) bool { return secret.id == src }); at >= 0 && !comesAfter(gaining[at], w.id) {
				own.after = append(slices.Clone(own.after), gaining[at])
			}
		})
	}
	return inTurn(next)
}

// withKeys returns live with the wanted values of these keys.
func withKeys(w *wanted, live *member, keys []string) merge.Output {
	out, data := merge.Output{Object: maps.Clone(live.content)}, map[string]any{}
	stored, _ := live.content["data"].(map[string]any)
	maps.Copy(data, stored)
	for _, key := range keys {
		data[key], out.Changed = textAt(w.content, "data", key), append(out.Changed, "data."+key)
	}
	out.Object["data"] = data
	return out
}

// whyNotAdded is empty unless the server would refuse the keys, or they seem to belong with a value that is
// generated in each pass and thrown away: as a URL does with its password, and a certificate with its key.
func whyNotAdded(w *wanted, live *member, keys []string) string {
	if live.content["immutable"] == true {
		return "is immutable: replace it with one that has every value"
	}
	const shortest = 4 // anything shorter is found by chance
	plain := func(key string) []byte {
		value, _ := base64.StdEncoding.DecodeString(textAt(w.content, "data", key)) // the server refuses any other
		return value
	}
	isPEM := func(value []byte) bool { return bytes.Contains(value, []byte("-----BEGIN ")) }
	for _, old := range slices.Sorted(maps.Keys(valuesOf(w.content))) {
		if slices.Contains(keys, old) || textAt(w.content, "data", old) == textAt(live.content, "data", old) {
			continue
		}
		discarded := plain(old)
		for _, key := range keys {
			if value := plain(key); len(discarded) >= shortest && bytes.Contains(value, discarded) || isPEM(discarded) && isPEM(value) {
				return fmt.Sprintf("the wanted %s seems to go with another %s than is stored: put in a value yourself", key, old)
			}
		}
	}
	return ""
}
