package instanceset

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// nameSearch looks for objects that have a name that the set wants, and not its labels,
// so that no list shows them. A create would find them too, and that is all that a set
// without any pays.
type nameSearch struct {
	// expected says that the status or a failed create speaks of one.
	expected bool
	anyFound bool
	// window is how many names to ask for ahead of their turn. It doubles, or a set
	// whose names are all taken would be planned once for each.
	window int
}

// checkNames asks for what the plan creates: up to its first pod or, once there is
// reason to, all of it. It reports whether any exists.
func (o *observer) checkNames(ctx context.Context, d decision) (anyFound bool, _ error) {
	var questions []question
	for _, step := range d.Steps {
		if step.Verb != reconcilekit.Create {
			continue
		}
		q := question{subjectOf(step.Object), step.Object.GetName()}
		thorough := o.names.expected || o.names.anyFound
		if thorough || q.about != revisionName || len(questions) == 0 {
			questions = append(questions, q)
		}
		if !thorough && q.about == podName {
			break
		}
	}
	if ahead := o.names.window; len(questions) > 0 && ahead > 0 {
		for q := range d.vacant {
			if questions, ahead = append(questions, q), ahead-1; ahead == 0 {
				break
			}
		}
	}
	for _, q := range questions {
		found, err := o.lookUp(ctx, q)
		if err != nil {
			return false, err
		}
		anyFound = anyFound || found
	}
	if anyFound {
		o.names.anyFound, o.names.window = true, 2*o.names.window+2
	}
	return anyFound, nil
}

func subjectOf(obj reconcilekit.Object) subject {
	switch obj.(type) {
	case *corev1.Pod:
		return podName
	case *appsv1.ControllerRevision:
		return revisionName
	}
	return pvcName
}

// lookUp goes past the cache for what is expected, since a cache may be filtered by our labels.
func (o *observer) lookUp(ctx context.Context, q question) (bool, error) {
	if !o.firstTime(q.about, q.name) {
		return false, nil
	}
	found, err := o.get(ctx, o.reader(), q)
	if !found && err == nil && o.cache != nil && o.names.expected {
		return o.get(ctx, o.live, q)
	}
	return found, err
}

func (o *observer) get(ctx context.Context, from reconcilekit.Reader, q question) (bool, error) {
	switch q.about {
	case podName:
		return fetch(ctx, o, from, q, &o.seen.Pods)
	case revisionName:
		return fetch(ctx, o, from, q, &o.seen.Revisions)
	}
	return fetch(ctx, o, from, q, &o.seen.Claims)
}

// checkUnmounted asks for the pod of each instance whose PVC is to go, whatever its labels.
func (o *observer) checkUnmounted(ctx context.Context, d decision) (anyFound bool, _ error) {
	for _, step := range d.Steps {
		q := question{podName, step.Object.GetLabels()[o.keys.Instance]}
		if step.Verb != reconcilekit.Delete || subjectOf(step.Object) != pvcName || !o.firstTime(q.about, q.name) {
			continue
		}
		found, err := o.get(ctx, o.live, q)
		if err != nil {
			return false, err
		}
		anyFound = anyFound || found
	}
	return anyFound, nil
}

// ranInto is told of an object that kept a create from succeeding. Unless the next
// list will show that as our own, the pass is worth a second, careful try.
func (o *observer) ranInto(existing reconcilekit.Object) {
	ours := o.controls(existing) || existing.GetAnnotations()[ownerAnnotation] == o.ownerText
	o.surprised = o.surprised || !ours || !o.selector().Matches(labels.Set(existing.GetLabels()))
}

// fetch appends the named object to list, if it exists. While there is a cache, a child
// with our labels is left to the lists, which may be newer.
func fetch[T any, P interface {
	*T
	reconcilekit.Object
}](ctx context.Context, o *observer, from reconcilekit.Reader, q question, list *[]T) (bool, error) {
	var object T
	if err := from.Get(ctx, types.NamespacedName{Namespace: o.set.Namespace, Name: q.name}, P(&object)); err != nil {
		if child.IgnoreNotFound(err) == nil {
			return false, nil
		}
		return false, fmt.Errorf("reading %s %s: %w", q.about, q.name, err)
	}
	if o.cache != nil && q.about != configMapName && o.selector().Matches(labels.Set(P(&object).GetLabels())) {
		return false, nil
	}
	*list = append(*list, object)
	return true, nil
}
