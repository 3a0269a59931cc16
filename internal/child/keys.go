package child

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Keys lists the labels, annotations or fields that we set on a child, so that
// the next write can remove those it no longer sets and keep what others added.
//
// It is the sorted keys joined by commas, which is how workloads store it. Its
// JSON is an array, which is how pods and PVCs do.
type Keys string

// KeyList sorts keys, which it takes over, and drops repeats.
func KeyList(keys []string) Keys {
	slices.Sort(keys)
	return Keys(strings.Join(slices.Compact(keys), ","))
}

// KeysOf lists the keys of all the maps.
func KeysOf(sets ...map[string]string) Keys {
	keys := make([]string, 0, 8)
	for _, set := range sets {
		keys = slices.AppendSeq(keys, maps.Keys(set))
	}
	return KeyList(keys)
}

// All yields the keys in order.
func (k Keys) All(yield func(key string) bool) {
	for rest := string(k); rest != ""; {
		var key string
		if key, rest, _ = strings.Cut(rest, ","); !yield(key) {
			return
		}
	}
}

// Has reports whether key is listed.
func (k Keys) Has(key string) bool {
	for listed := range k.All {
		if listed == key {
			return true
		}
	}
	return false
}

// Strip returns a copy of set without the listed keys. It is never nil.
func (k Keys) Strip(set map[string]string) map[string]string {
	out := make(map[string]string, len(set))
	maps.Copy(out, set)
	for key := range k.All {
		delete(out, key)
	}
	return out
}

// Only returns a copy of set with no keys but the listed ones.
func (k Keys) Only(set map[string]string) map[string]string {
	if set == nil {
		return nil
	}
	out := map[string]string{}
	for key := range k.All {
		if value, found := set[key]; found {
			out[key] = value
		}
	}
	return out
}

// MarshalJSON gives an array.
func (k Keys) MarshalJSON() ([]byte, error) { return json.Marshal(slices.Collect(k.All)) }

// UnmarshalJSON reads an array.
func (k *Keys) UnmarshalJSON(data []byte) error {
	var keys []string
	err := json.Unmarshal(data, &keys)
	*k = KeyList(keys)
	return err
}
