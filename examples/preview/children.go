package main

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// children are the objects that a planner observes.
type children struct {
	deployments  []appsv1.Deployment
	statefulSets []appsv1.StatefulSet
	revisions    []appsv1.ControllerRevision
	pods         []corev1.Pod
	claims       []corev1.PersistentVolumeClaim
}

// planner is one package's Plan, bound to an owner.
type planner func(children) (reconcilekit.Plan, error)

// liveChildren returns what the input holds in the owner's namespace. A manifest
// has no UID, so it takes the one by which its live children know it.
func (p *previewer) liveChildren(owner reconcilekit.Object) children {
	apps := func(kind string) schema.GroupKind { return schema.GroupKind{Group: appsv1.GroupName, Kind: kind} }
	live := children{
		deployments:  childrenOf[appsv1.Deployment](p.input, apps("Deployment"), owner),
		statefulSets: childrenOf[appsv1.StatefulSet](p.input, apps("StatefulSet"), owner),
		revisions:    childrenOf[appsv1.ControllerRevision](p.input, apps("ControllerRevision"), owner),
		pods:         childrenOf[corev1.Pod](p.input, schema.GroupKind{Kind: "Pod"}, owner),
		claims:       childrenOf[corev1.PersistentVolumeClaim](p.input, schema.GroupKind{Kind: "PersistentVolumeClaim"}, owner),
	}
	if owner.GetUID() == "" {
		owner.SetUID(types.UID("preview-" + owner.GetObjectKind().GroupVersionKind().Kind + "-" + owner.GetName()))
	}
	return live
}

func childrenOf[T any, P object[T]](in *input, kind schema.GroupKind, owner reconcilekit.Object) []T {
	found := lookUp[T, P](in, kind, owner.GetNamespace())
	for i := range found {
		ref := metav1.GetControllerOfNoCopy(P(&found[i]))
		if owner.GetUID() == "" && ref != nil && ref.Name == owner.GetName() && ref.Kind == owner.GetObjectKind().GroupVersionKind().Kind {
			owner.SetUID(ref.UID)
		}
	}
	return found
}

// maxPasses bounds the rendering of a huge owner. A pass creates 500 objects.
const maxPasses = 25

// render fills v with all that an owner would create in an empty cluster, by
// showing each pass what the earlier ones made.
func (v *view) render(plan planner) (made children, _ error) {
	for range maxPasses {
		next, err := plan(made)
		if err != nil {
			return made, err
		}
		before := len(v.objects)
		for _, step := range next.Steps {
			if step.Verb == reconcilekit.Create {
				v.take(step.Object, &made)
			}
		}
		if len(v.objects) == before {
			return made, nil
		}
	}
	v.remarks = append(v.remarks, fmt.Sprintf("Only the first %d objects were rendered.", len(v.objects)))
	return made, nil
}

func (v *view) take(obj reconcilekit.Object, made *children) {
	var kind schema.GroupVersionKind
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		made.deployments, kind = append(made.deployments, *obj), appsv1.SchemeGroupVersion.WithKind("Deployment")
	case *appsv1.StatefulSet:
		made.statefulSets, kind = append(made.statefulSets, *obj), appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	case *corev1.Pod:
		made.pods, kind = append(made.pods, *obj), corev1.SchemeGroupVersion.WithKind("Pod")
	case *corev1.PersistentVolumeClaim:
		made.claims, kind = append(made.claims, *obj), corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
	case *appsv1.ControllerRevision:
		// The planner's own bookkeeping would only repeat the templates.
		made.revisions = append(made.revisions, *obj)
		return
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	v.objects = append(v.objects, obj)
}
