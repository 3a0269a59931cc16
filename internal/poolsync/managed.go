package poolsync

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// What we store on children. Later releases must go on reading all of these.
const (
	ownPrefix = "reconcilekit.io/"
	// managedKey is the annotation that holds a [managed].
	managedKey = ownPrefix + "managed"
	// stampKey is the annotation that holds a [stamp].
	stampKey = ownPrefix + "stamp"
	// setKey is the annotation that names the set, of which an owner may have several.
	setKey = ownPrefix + "set"
	// fromNodesKey is the annotation of a workload whose pool was made from Nodes.
	// It holds the label that they share.
	fromNodesKey = ownPrefix + "node-label"
	// releasedKey is the annotation of a workload that was let go. It holds [spec.id].
	releasedKey = ownPrefix + "released-by"
	// historyKey is the label of a ControllerRevision. It holds [spec.id].
	historyKey = ownPrefix + "history-of"
)

// managed lists what a rendering set, so that the next can remove what it no
// longer sets and leave alone what others added. It is stored as
// "labels=a,b annotations=c", with the empty lists left out.
type managed struct {
	labels, annotations       keyList
	podLabels, podAnnotations keyList
	fields                    keyList // of the spec, by JSON name
}

func parseManaged(text string) (m managed) {
	for name, value := range entries(text) {
		switch name {
		case "labels":
			m.labels = keyList(value)
		case "annotations":
			m.annotations = keyList(value)
		case "podLabels":
			m.podLabels = keyList(value)
		case "podAnnotations":
			m.podAnnotations = keyList(value)
		case "fields":
			m.fields = keyList(value)
		}
	}
	return m
}

func (m managed) String() string {
	return joinEntries("labels", string(m.labels), "annotations", string(m.annotations),
		"podLabels", string(m.podLabels), "podAnnotations", string(m.podAnnotations), "fields", string(m.fields))
}

// entries reads "name=value name=value". Callers skip names they do not know,
// so the format can grow.
func entries(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := text; rest != ""; {
			var entry string
			entry, rest, _ = strings.Cut(rest, " ")
			if name, value, _ := strings.Cut(entry, "="); !yield(name, value) {
				return
			}
		}
	}
}

// joinEntries writes names and values for [entries], without the empty values.
func joinEntries(pairs ...string) string {
	text := make([]byte, 0, 256)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			text = append(append(append(append(text, ' '), pairs[i]...), '='), pairs[i+1]...)
		}
	}
	return string(text[min(1, len(text)):])
}

// keyList is sorted keys, joined by commas.
type keyList string

func listOf(keys []string) keyList {
	slices.Sort(keys)
	return keyList(strings.Join(slices.Compact(keys), ","))
}

func keysOf(sets ...map[string]string) keyList {
	keys := make([]string, 0, 8)
	for _, set := range sets {
		for key := range set {
			keys = append(keys, key)
		}
	}
	return listOf(keys)
}

func (l keyList) all(yield func(key string) bool) {
	for rest := string(l); rest != ""; {
		var key string
		if key, rest, _ = strings.Cut(rest, ","); !yield(key) {
			return
		}
	}
}

// strip returns a copy of set without the listed keys. It is never nil.
func (l keyList) strip(set map[string]string) map[string]string {
	out := make(map[string]string, len(set))
	maps.Copy(out, set)
	for key := range l.all {
		delete(out, key)
	}
	return out
}

// withChanges adds the keys that were set between before and after.
func (l keyList) withChanges(before, after map[string]string) keyList {
	keys := slices.Collect(l.all)
	for key, value := range after {
		if old, found := before[key]; !found || old != value {
			keys = append(keys, key)
		}
	}
	return listOf(keys)
}

// only returns a copy of set with no keys but the listed ones.
func (l keyList) only(set map[string]string) map[string]string {
	out := maps.Clone(set)
	maps.DeleteFunc(out, func(key, _ string) bool { return !l.has(key) })
	return out
}

func (l keyList) has(key string) bool {
	for listed := range l.all {
		if listed == key {
			return true
		}
	}
	return false
}
