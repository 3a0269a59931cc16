package children

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// maxNamespaces is the most namespaces in which a kind is listed one by one.
const maxNamespaces = 20

// places holds the namespaces of each kind. The empty one is the whole cluster.
type places map[schema.GroupKind]place

type place struct {
	version    string
	namespaces []string // sorted
}

// add keeps the version that a kind was first added with.
func (p places) add(gvk schema.GroupVersionKind, namespace string) {
	at, known := p[gvk.GroupKind()]
	if !known {
		at.version = gvk.Version
	}
	switch i, has := slices.BinarySearch(at.namespaces, namespace); {
	case has, known && at.namespaces[0] == "":
	case namespace == "" || len(at.namespaces) == maxNamespaces:
		at.namespaces = []string{""}
	default:
		at.namespaces = slices.Insert(at.namespaces, i, namespace)
	}
	p[gvk.GroupKind()] = at
}

func (p places) addAll(other places) {
	for kind, at := range other {
		for _, namespace := range at.namespaces {
			p.add(kind.WithVersion(at.version), namespace)
		}
	}
}

func (p places) has(kind schema.GroupKind, namespace string) bool {
	return slices.Contains(p[kind].namespaces, namespace) || slices.Contains(p[kind].namespaces, "")
}

func (p places) covers(other places) bool {
	for kind, at := range other {
		if p[kind].version != at.version || slices.ContainsFunc(at.namespaces, func(namespace string) bool { return !p.has(kind, namespace) }) {
			return false
		}
	}
	return true
}

func (p places) kinds() []schema.GroupKind {
	return slices.SortedFunc(maps.Keys(p), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
}

// byName is the stored form, whose keys are such as "apps/v1/Deployment".
func (p places) byName() map[string][]string {
	byName := make(map[string][]string, len(p))
	for kind, at := range p {
		byName[kind.WithVersion(at.version).GroupVersion().String()+"/"+kind.Kind] = at.namespaces
	}
	return byName
}

func (p places) String() string {
	if len(p) == 0 {
		return ""
	}
	text, _ := json.Marshal(p.byName()) // plain data
	return string(text)
}

// placesIn reads what [places.String] wrote.
func (s *scope) placesIn(text string) places {
	var byName map[string][]string
	_ = json.Unmarshal([]byte(text), &byName) // what cannot be read is lost
	return s.placesOf(byName)
}

// placesOf skips what it cannot read, since whoever edits the owner can edit this too.
func (s *scope) placesOf(byName map[string][]string) places {
	p := places{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		gvk, ok := kindNamed(name)
		for _, namespace := range byName[name] {
			if ok && (namespace == "" || namespace == s.owner.Namespace || len(validation.IsDNS1123Label(namespace)) == 0) {
				p.add(gvk, namespace)
			}
		}
	}
	return p
}

func kindNamed(name string) (schema.GroupVersionKind, bool) {
	cut := strings.LastIndexByte(name, '/')
	version, err := schema.ParseGroupVersion(name[:max(cut, 0)])
	return version.WithKind(name[cut+1:]), err == nil && version.Version != "" && name[cut+1:] != ""
}
