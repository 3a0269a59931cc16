package adopt

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// key identifies an item of a list. The name is shown in paths.
type key struct {
	name, rest string
	repeat     int
}

// keyOf is false for the items of a list that is compared as a whole.
func keyOf(item any) (key, bool) {
	switch item := item.(type) {
	case *corev1.Container:
		return key{name: item.Name}, true
	case *corev1.EnvVar:
		return key{name: item.Name}, true
	case *corev1.Volume:
		return key{name: item.Name}, true
	case *corev1.VolumeMount:
		return key{name: item.MountPath}, true
	case *corev1.VolumeDevice:
		return key{name: item.DevicePath}, true
	case *corev1.ContainerPort:
		return key{name: strconv.Itoa(int(item.ContainerPort)), rest: string(item.Protocol)}, true
	case *corev1.PodReadinessGate:
		return key{name: string(item.ConditionType)}, true
	case *corev1.LocalObjectReference:
		return key{name: item.Name}, true
	case *corev1.Capability:
		return key{name: string(*item)}, true
	case *corev1.Toleration:
		return key{name: item.Key, rest: fmt.Sprintf("%s %s %s", item.Operator, item.Effect, item.Value)}, true
	}
	return key{}, false
}

// index returns the keys of the items that count, in order, and where each is.
func (d *differ) index(list reflect.Value) (keys []key, at map[key]int) {
	at, repeats := map[key]int{}, map[key]int{}
	for i := range list.Len() {
		if item := list.Index(i).Addr().Interface(); !d.exempt(item) {
			k, _ := keyOf(item)
			repeats[k]++
			k.repeat = repeats[k]
			keys, at[k] = append(keys, k), i
		}
	}
	return keys, at
}

func (d *differ) list(path *field.Path, out, asked, have reflect.Value) {
	if _, keyed := keyOf(reflect.New(asked.Type().Elem()).Interface()); !keyed {
		same := asked.Len() == have.Len()
		for i := 0; same && i < asked.Len(); i++ {
			same = d.same(asked.Index(i), have.Index(i))
		}
		if !same {
			d.take(path, out, have)
		}
		return
	}
	if out.Len() != asked.Len() { // in a trial
		out.Set(reflect.MakeSlice(out.Type(), asked.Len(), asked.Len()))
	}
	askedKeys, inAsked := d.index(asked)
	haveKeys, inHave := d.index(have)
	reshaped := false
	for _, k := range askedKeys {
		if i, j := inAsked[k], inHave[k]; has(inHave, k) {
			d.value(path.Key(k.name), out.Index(i), asked.Index(i), have.Index(j))
		} else {
			reshaped = true
			d.note(path.Key(k.name))
		}
	}
	for _, k := range haveKeys {
		if !has(inAsked, k) {
			reshaped = true
			d.note(path.Key(k.name))
		}
	}
	shared := func(keys []key) []key {
		return slices.DeleteFunc(slices.Clone(keys), func(k key) bool { return !has(inAsked, k) || !has(inHave, k) })
	}
	if a, h := shared(askedKeys), shared(haveKeys); !slices.Equal(a, h) && reordered(path, asked, inAsked, a, h) {
		reshaped = true
		d.note(path)
	}
	if !reshaped {
		return
	}
	result := reflect.Zero(out.Type())
	for i := range asked.Len() {
		if d.exempt(asked.Index(i).Addr().Interface()) {
			result = reflect.Append(result, out.Index(i))
		}
	}
	for _, k := range haveKeys {
		if i, ok := inAsked[k]; ok {
			result = reflect.Append(result, out.Index(i))
		} else {
			result = reflect.Append(result, have.Index(inHave[k]))
		}
	}
	out.Set(result)
}

var reference = regexp.MustCompile(`\$\(([^()]+)\)`)

// reordered reports whether two orders of the same items mean different things.
func reordered(path *field.Path, list reflect.Value, at map[key]int, first, second []key) bool {
	switch items := list.Interface().(type) {
	case []corev1.Container:
		return path.String() == "spec.initContainers"
	case []corev1.Toleration:
		// The first that matches a NoExecute taint says how long the pod may stay.
		idle := func(k key) bool {
			return items[at[k]].Effect != "" && items[at[k]].Effect != corev1.TaintEffectNoExecute
		}
		return slices.ContainsFunc(items, func(t corev1.Toleration) bool { return t.TolerationSeconds != nil }) &&
			!slices.Equal(slices.DeleteFunc(first, idle), slices.DeleteFunc(second, idle))
	case []corev1.EnvVar:
		// A variable sees only those before it.
		seen := func(order []key) map[key][]int {
			defined, sees := map[string]int{}, map[key][]int{}
			for _, k := range order {
				for _, match := range reference.FindAllStringSubmatch(items[at[k]].Value, -1) {
					sees[k] = append(sees[k], defined[match[1]])
				}
				defined[k.name]++
			}
			return sees
		}
		return !reflect.DeepEqual(seen(first), seen(second))
	}
	return false
}
