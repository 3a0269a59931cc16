package poolsync

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/jsonfield"
	"github.com/reconcilekit/reconcilekit/internal/poddefaults"
)

// podPaths says which fields, map entries and list elements of a pod spec came from our write, so
// that the next one can tell what others have added from what we no longer set. It is the base64
// of their sorted 32-bit hashes. If it is empty or [tooManyPaths], all of the spec counts as ours.
type podPaths string

const (
	tooManyPaths podPaths = "*"
	// maxPaths take 85 KiB, which leaves room among the annotations for the largest patch.
	maxPaths = 16 << 10
)

func encodePaths(paths sets.Set[uint32]) podPaths {
	if len(paths) > maxPaths {
		return tooManyPaths
	}
	data := make([]byte, 0, 4*len(paths))
	for _, path := range sets.List(paths) {
		data = binary.BigEndian.AppendUint32(data, path)
	}
	return podPaths(base64.RawStdEncoding.EncodeToString(data))
}

// decode returns nil unless the paths are known.
func (p podPaths) decode() sets.Set[uint32] {
	data, err := base64.RawStdEncoding.DecodeString(string(p))
	if err != nil || len(data) == 0 || len(data)%4 != 0 {
		return nil
	}
	paths := make(sets.Set[uint32], len(data)/4)
	for path := range slices.Chunk(data, 4) {
		paths.Insert(binary.BigEndian.Uint32(path))
	}
	return paths
}

// pathsOf leaves out the server's defaults.
func pathsOf(spec corev1.PodSpec) sets.Set[uint32] {
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	paths := sets.New[uint32]()
	sift(reflect.ValueOf(&spec), newDigest, func(path uint32) bool { paths.Insert(path); return true })
	return paths
}

// withAnswer adds what a webhook has put into the spec that we sent. That is taken off at the
// next update, for the webhook to add again if it still wants to.
func (p podPaths) withAnswer(sent, stored *corev1.PodSpec) podPaths {
	ours := p.decode()
	if ours == nil {
		return p
	}
	return encodePaths(ours.Union(pathsOf(*stored).Difference(pathsOf(*sent))))
}

// dropOthers takes out of spec what others have added.
func (p podPaths) dropOthers(spec *corev1.PodSpec) {
	if ours := p.decode(); ours != nil {
		sift(reflect.ValueOf(spec), newDigest, ours.Has)
	}
}

// keepOthers gives next what others have added to old. The two then share memory.
func (p podPaths) keepOthers(next, old *corev1.PodSpec) {
	if ours := p.decode(); ours != nil {
		if old.ServiceAccountName != "" { // the server fills it in from its older spelling
			next.ServiceAccountName = cmp.Or(next.ServiceAccountName, next.DeprecatedServiceAccount)
		}
		graft(reflect.ValueOf(next), reflect.ValueOf(old), newDigest, ours)
	}
}

// shared are the structs in which others may have fields beside ours. Any other is set whole: most
// are unions, such as a variable or a volume, and a mixture of two would be invalid.
var shared = sets.New(
	reflect.TypeFor[corev1.PodSpec](), reflect.TypeFor[corev1.Container](), reflect.TypeFor[corev1.ResourceRequirements](),
	reflect.TypeFor[corev1.Probe](), reflect.TypeFor[corev1.Lifecycle](), reflect.TypeFor[corev1.PodDNSConfig](),
	reflect.TypeFor[corev1.PodSecurityContext](), reflect.TypeFor[corev1.SecurityContext](), reflect.TypeFor[corev1.Capabilities](),
	reflect.TypeFor[corev1.Affinity](), reflect.TypeFor[corev1.NodeAffinity](), reflect.TypeFor[corev1.PodAffinity](), reflect.TypeFor[corev1.PodAntiAffinity](),
)

// defaulted has one of each shared struct in which the server fills something in.
var defaulted = func() map[reflect.Type]reflect.Value {
	spec := corev1.PodSpec{Containers: []corev1.Container{{LivenessProbe: &corev1.Probe{}}}}
	poddefaults.Template(&spec)
	byType := map[reflect.Type]reflect.Value{}
	for _, v := range []any{spec, spec.Containers[0], *spec.Containers[0].LivenessProbe} {
		byType[reflect.TypeOf(v)] = reflect.ValueOf(v)
	}
	return byType
}()

func isUnset(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
}

// A setting is a field of a shared struct that is set, and not to the server's default.
type setting struct {
	index    int
	name     string
	mergeKey string
}

func settingsOf(v reflect.Value) (all []setting) {
	defaults := defaulted[v.Type()]
	for i := range v.NumField() {
		value := v.Field(i)
		if isUnset(value) {
			continue
		}
		f := v.Type().Field(i)
		switch name := jsonfield.Name(f); {
		case name == "serviceAccount":
		case name == "imagePullPolicy" && value.String() == string(poddefaults.PullPolicy(v.FieldByName("Image").String())):
		case name != "imagePullPolicy" && defaults.IsValid() && equality.Semantic.DeepEqual(value.Interface(), defaults.Field(i).Interface()):
		default:
			all = append(all, setting{i, name, f.Tag.Get("patchMergeKey")})
		}
	}
	return all
}

// keysOf returns the merge key of each element of a list.
func keysOf(list reflect.Value, mergeKey string) []string {
	f, _ := jsonfield.Find(list.Type().Elem(), mergeKey)
	keys := make([]string, list.Len())
	for i := range keys {
		keys[i] = fmt.Sprint(list.Index(i).FieldByIndex(f.Index))
		if port, ok := list.Index(i).Addr().Interface().(*corev1.ContainerPort); ok {
			keys[i] += "/" + string(cmp.Or(port.Protocol, corev1.ProtocolTCP))
		}
	}
	return keys
}

// sift shows keep each path in v, and removes those that it refuses. It writes to nothing else.
func sift(v reflect.Value, at digest, keep func(uint32) bool) {
	switch v = reflect.Indirect(v); {
	case v.Kind() == reflect.Map:
		for _, key := range v.MapKeys() {
			if !keep(uint32(at.text(key.String()))) {
				v.SetMapIndex(key, reflect.Value{})
			}
		}
	case shared.Has(v.Type()):
		for _, s := range settingsOf(v) {
			switch value, path := v.Field(s.index), at.text(s.name); {
			case s.mergeKey != "":
				siftList(value, s.mergeKey, path, keep)
			case value.Kind() == reflect.Map || keep(uint32(path)):
				sift(value, path, keep)
			default:
				value.SetZero()
			}
		}
	}
}

func siftList(list reflect.Value, mergeKey string, at digest, keep func(uint32) bool) {
	keys := keysOf(list, mergeKey)
	for i := len(keys) - 1; i >= 0; i-- {
		if path := at.text(keys[i]); keep(uint32(path)) {
			sift(list.Index(i), path, keep)
		} else {
			list.Set(reflect.AppendSlice(list.Slice(0, i), list.Slice(i+1, list.Len())))
		}
	}
}

// graft gives next what old has and it lacks, unless that is ours.
func graft(next, old reflect.Value, at digest, ours sets.Set[uint32]) {
	switch next, old = reflect.Indirect(next), reflect.Indirect(old); {
	case old.Kind() == reflect.Map:
		for key, value := range old.Seq2() {
			if !next.MapIndex(key).IsValid() && !ours.Has(uint32(at.text(key.String()))) {
				if next.IsNil() {
					next.Set(reflect.MakeMap(old.Type()))
				}
				next.SetMapIndex(key, value)
			}
		}
	case shared.Has(old.Type()):
		for _, s := range settingsOf(old) {
			switch to, from, path := next.Field(s.index), old.Field(s.index), at.text(s.name); {
			case s.mergeKey != "":
				graftList(to, from, s.mergeKey, path, ours)
			case to.Kind() == reflect.Map || !isUnset(to):
				graft(to, from, path, ours)
			case !ours.Has(uint32(path)):
				to.Set(from)
			}
		}
	}
}

// graftList keeps each element of others' in front of the one of ours that came next.
func graftList(next, old reflect.Value, mergeKey string, at digest, ours sets.Set[uint32]) {
	place := map[string]int{}
	for i, key := range slices.Backward(keysOf(next, mergeKey)) {
		place[key] = i
	}
	before := map[int][]reflect.Value{}
	var theirs []reflect.Value
	for i, key := range keysOf(old, mergeKey) {
		if to, stays := place[key]; stays {
			graft(next.Index(to), old.Index(i), at.text(key), ours)
			before[to], theirs = append(before[to], theirs...), nil
		} else if !ours.Has(uint32(at.text(key))) {
			theirs = append(theirs, old.Index(i))
		}
	}
	merged := reflect.Zero(next.Type())
	for i := range next.Len() {
		merged = reflect.Append(reflect.Append(merged, before[i]...), next.Index(i))
	}
	next.Set(reflect.Append(merged, theirs...))
}
