package watched

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A term is a label in a namespace. An empty namespace means all, and so does an empty key.
type term struct{ namespace, key, value string }

// absent stands in a term for the want of a label. No label can have it as its value.
const absent = " absent"

// termsOf returns the terms that an object meets. Of the labels that it lacks, only the
// given ones count.
func termsOf(obj client.Object, mayLack []string) []term {
	namespaces := []string{""}
	if namespace := obj.GetNamespace(); namespace != "" {
		namespaces = append(namespaces, namespace)
	}
	all := obj.GetLabels()
	terms := make([]term, 0, len(namespaces)*(len(all)+1))
	for _, namespace := range namespaces {
		terms = append(terms, term{namespace: namespace})
		for key, value := range all {
			terms = append(terms, term{namespace, key, value})
		}
		for _, key := range mayLack {
			if _, has := all[key]; !has {
				terms = append(terms, term{namespace, key, absent})
			}
		}
	}
	return terms
}

// index finds objects, or those who read them, by term.
type index[T comparable] map[term]sets.Set[T]

func (x index[T]) add(terms []term, entry T) {
	for _, t := range terms {
		if x[t] == nil {
			x[t] = sets.New[T]()
		}
		x[t].Insert(entry)
	}
}

func (x index[T]) remove(terms []term, entry T) {
	for _, t := range terms {
		if x[t].Delete(entry).Len() == 0 {
			delete(x, t)
		}
	}
}

// narrowest returns terms of which every match of the selector meets exactly one:
// those of the requirement that has the fewest entries.
func (x index[T]) narrowest(namespace string, selector labels.Selector, mayLack []string) []term {
	best, fewest := []term{{namespace: namespace}}, -1
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		values := r.Values()
		if r.Operator() == selection.DoesNotExist && slices.Contains(mayLack, r.Key()) {
			values.Insert(absent)
		} else if !namesValues(r.Operator()) {
			continue
		}
		var terms []term
		entries := 0
		for value := range values {
			t := term{namespace, r.Key(), value}
			terms, entries = append(terms, t), entries+len(x[t])
		}
		if fewest < 0 || entries < fewest {
			best, fewest = terms, entries
		}
	}
	return best
}

func namesValues(op selection.Operator) bool {
	return op == selection.Equals || op == selection.DoubleEquals || op == selection.In
}

// requiredKeys returns the label keys that every match of the selector has.
func requiredKeys(selector labels.Selector) (keys []string) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if namesValues(r.Operator()) || r.Operator() == selection.Exists {
			keys = append(keys, r.Key())
		}
	}
	return keys
}
