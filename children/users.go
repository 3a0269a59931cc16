package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/health"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// An owner has pods that are not of this list: those of an instance set, of pools, of another list or of
// other code. What a pod cannot start without is not pruned while one of those may need it.

var (
	revisionKind    = appsv1.SchemeGroupVersion.WithKind("ControllerRevision")
	deploymentKind  = appsv1.SchemeGroupVersion.WithKind("Deployment")
	statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	podKind         = corev1.SchemeGroupVersion.WithKind("Pod")

	// userKinds ends with the longest list, which an answer from another saves.
	userKinds = []schema.GroupVersionKind{revisionKind, deploymentKind, statefulSetKind, appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
		batchv1.SchemeGroupVersion.WithKind("CronJob"), batchv1.SchemeGroupVersion.WithKind("Job"), podKind}
)

// findUsers fills v.used before d takes anything away, and reports whether d has to be made again.
func (s *scope) findUsers(ctx context.Context, live reconcilekit.Reader, v *view, d decision) bool {
	takesAway := func(w *write) bool {
		return w != nil && w.live != nil && (w.wanted == nil && w.Verb == reconcilekit.Delete || isBinding(w.id.kind))
	}
	if v.used != nil || s.terminating() || !slices.ContainsFunc(d.writes, takesAway) {
		return false
	}
	leaving := map[string][]id{} // by namespace
	for _, m := range unwanted(d.inventory, index(d.list)) {
		needed := isSource(m.id.kind) || m.id.kind == kinds.PVC || isAccount(m.id)
		if namespace := m.id.key.Namespace; needed && !m.retained() && !m.terminating() && s.canReference(namespace) {
			leaving[namespace] = append(leaving[namespace], m.id)
		}
	}
	v.used = map[id]string{}
	keepRenamedBindings(ctx, live, d, v.used)
	for _, namespace := range slices.Sorted(maps.Keys(leaving)) {
		search := userSearch{scope: s, live: live, children: d.inventory, known: map[id]bool{}, forbidden: map[schema.GroupVersionKind]bool{}}
		if err := search.run(ctx, namespace, leaving[namespace], v.used); err != nil {
			v.unread = errors.Join(v.unread, err)
			for _, named := range leaving[namespace] {
				v.used[named] = "it is kept until its users can be read"
			}
		}
	}
	return len(v.used) > 0
}

func isAccount(named id) bool { return named.kind.String() == rbacv1.ServiceAccountKind }

// A userSearch is for one namespace.
type userSearch struct {
	*scope
	live     reconcilekit.Reader
	children inventory
	known    map[id]bool // whether it is the owner's, and not of this list

	forbidden map[schema.GroupVersionKind]bool // the kinds that may not be listed
}

// run notes in used why each of leaving has to stay, if it does.
func (u userSearch) run(ctx context.Context, namespace string, leaving []id, used map[id]string) error {
	leaving = slices.Clone(leaving)
	for _, kind := range userKinds {
		if len(leaving) == 0 {
			break
		}
		all, err := listAll(ctx, u.live, kind, namespace)
		if u.forbidden[kind] = apierrors.IsForbidden(err); err != nil && !u.forbidden[kind] {
			return err
		}
		for _, obj := range all {
			user := idOf(obj)
			needs := func(named id) bool { return mayNeed(obj, named) }
			if kind == podKind && !slices.ContainsFunc(leaving, needs) {
				continue
			}
			var why string
			if u.known[user] = u.isBeside(obj); u.known[user] {
				why = keptFor(user)
			} else if kind == podKind {
				if why, err = u.whyControllerKeeps(ctx, obj); err != nil {
					return err
				}
			}
			leaving = slices.DeleteFunc(leaving, func(named id) bool {
				if why != "" && needs(named) {
					used[named] = why
				}
				return used[named] != ""
			})
		}
	}
	if u.forbidden[podKind] {
		for _, named := range leaving {
			used[named] = keptUntilAllowed("list", podKind, namespace)
		}
	}
	return nil
}

func keptFor(user id) string { return fmt.Sprintf("it is kept for %s, whose pods may need it", user) }

// keptUntilAllowed is for a missing right. Unlike a failed read, that may last, and so stops no other deletion.
func keptUntilAllowed(verb string, kind schema.GroupVersionKind, namespace string) string {
	return fmt.Sprintf("it is kept until the operator may %s %s objects in %s, since a pod may need it", verb, kind.GroupKind(), namespace)
}

func listAll(ctx context.Context, live reconcilekit.Reader, kind schema.GroupVersionKind, namespace string) (all []*unstructured.Unstructured, _ error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := live.List(ctx, namespace, labels.Everything(), list); err != nil && !isNotServed(err) {
		return nil, fmt.Errorf("listing the %ss that may use a child: %w", kind.Kind, err)
	}
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
		all = append(all, &list.Items[i])
	}
	return all, nil
}

func idOf(obj *unstructured.Unstructured) id {
	return id{obj.GroupVersionKind().GroupKind(), child.KeyOf(obj)}
}

// isBeside reports whether obj is the owner's, or is to be after a restore, and is not of this list.
func (u userSearch) isBeside(obj *unstructured.Unstructured) bool {
	if u.children[idOf(obj)] != nil {
		return false
	}
	noted := obj.GetAnnotations()
	return u.owner.Controls(obj) || metav1.GetControllerOfNoCopy(obj) == nil &&
		(noted[ownerAnnotation] == u.ownerID.text() || noted[child.OwnerAnnotation] == child.OwnerText(u.owner.Ref))
}

// whyControllerKeeps is empty unless the controller of a pod is beside the list, or may be. It reads one of a kind that was not listed.
func (u userSearch) whyControllerKeeps(ctx context.Context, pod *unstructured.Unstructured) (string, error) {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || u.owner.Is(ref) {
		return "", nil
	}
	kind, key := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind), types.NamespacedName{Namespace: pod.GetNamespace(), Name: ref.Name}
	// Few operators may read ReplicaSets.
	if name, cut := strings.CutSuffix(ref.Name, "-"+pod.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]); cut && ref.Kind == "ReplicaSet" {
		kind, key.Name = deploymentKind, name
	}
	if u.forbidden[kind] {
		return keptUntilAllowed("list", kind, key.Namespace), nil
	}
	named := id{kind.GroupKind(), key}
	if _, known := u.known[named]; !known && !slices.Contains(userKinds, kind) {
		controller := &unstructured.Unstructured{}
		controller.SetGroupVersionKind(kind)
		err := u.live.Get(ctx, key, controller)
		switch {
		case apierrors.IsForbidden(err):
			return keptUntilAllowed("get", kind, key.Namespace), nil
		case err != nil && !isNotServed(err):
			return "", fmt.Errorf("reading %s, whose pods use a child: %w", named, err)
		}
		u.known[named] = err == nil && u.isBeside(controller)
	}
	if !u.known[named] {
		return "", nil
	}
	return keptFor(idOf(pod)), nil
}

// mayNeed is true of any child for a workload with old pods, since their template is not known.
func mayNeed(user *unstructured.Unstructured, named id) bool {
	switch kind, content := user.GroupVersionKind(), user.Object; {
	case kind == revisionKind:
		data, _ := content["data"].(map[string]any)
		return child.MakesPods(user) && (namesIt(data["template"], named) || namesIt(data["spec"], named))
	case kind == podKind:
		phase := corev1.PodPhase(textAt(content, "status", "phase"))
		return phase != corev1.PodSucceeded && phase != corev1.PodFailed && namesIt(content["spec"], named)
	case kind.GroupKind() == kinds.Job && health.Of(kinds.Job, true, content).Status != metav1.ConditionUnknown:
		return false
	default:
		return namesIt(content["spec"], named) || kind.Group == appsv1.GroupName && !health.RolledOut(kind.GroupKind(), true, content)
	}
}

// namesIt reports whether a spec has the name under a key that speaks of its kind.
func namesIt(spec any, named id) (found bool) {
	word := strings.ToLower(named.kind.Kind)
	eachReferenceTo([]string{word}, spec, "", false, func(_, name string) { found = found || name == named.key.Name })
	return found
}
