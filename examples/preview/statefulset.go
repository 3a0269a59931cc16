package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

var statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")

// isPoolsWorkload is true of a StatefulSet that is shown as the child of its owner.
func isPoolsWorkload(m *manifest) bool {
	if m.GroupVersionKind() != statefulSetKind {
		return false
	}
	head, err := reconcilekit.Convert[metav1.PartialObjectMetadata](m.raw)
	if err != nil {
		return false
	}
	ref := metav1.GetControllerOfNoCopy(head)
	return ref != nil && schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group == adapter.GroupVersion.Group
}

// statefulSet shows what a set would do once the StatefulSet is deleted with --cascade=orphan.
func (p *previewer) statefulSet(m *manifest) (view, error) {
	sts, err := decodeOwner[appsv1.StatefulSet](p.input, m)
	if err != nil {
		m.failed = true // so that no other preview reports it again
		return view{}, err
	}
	spec, opts, err := instanceset.FromStatefulSet(sts)
	if err != nil && slices.ContainsFunc(p.manifests, hasChildren) {
		// It may have come with a dump of the namespace.
		return view{remarks: []string{"Cannot be adopted: " + err.Error()}}, nil
	} else if err != nil {
		return view{}, fmt.Errorf("cannot be adopted: %w", err)
	}
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Namespace: sts.Namespace, Name: sts.Name}, Spec: spec}
	set.SetGroupVersionKind(instanceset.GroupVersion.WithKind("InstanceSet"))
	v := view{header: []string{"POD", "IMAGE", "PVCS", "ADOPTION"}, objects: []reconcilekit.Object{set.DeepCopy()}}
	needs := "Options.ServiceName " + opts.ServiceName
	if opts.Keys.ManagedBy != "" {
		needs += " and Options.Keys.ManagedBy " + opts.Keys.ManagedBy
	}
	v.remarks = []string{"As after \"kubectl delete statefulset " + sts.Name + " --cascade=orphan\", with " + needs + "."}
	if i, found := p.position[identity{set.GroupVersionKind().GroupKind(), sts.Namespace, sts.Name}]; found && p.manifests[i].APIVersion == set.APIVersion {
		if set, err = decode[instanceset.InstanceSet](p.manifests[i]); err != nil {
			p.lacking = p.manifests[i]
			return view{}, nil
		}
		v.objects, v.remarks = nil, append(v.remarks, "The spec is that of the input's InstanceSet.")
	}

	live := p.liveChildren(set)
	orphan(live.pods, sts)
	orphan(live.claims, sts)
	result, err := instanceset.Plan(set, instanceset.Observed{Pods: live.pods, Claims: live.claims, Revisions: live.revisions, Now: p.now}, opts)
	if err != nil {
		return view{}, err
	}
	v.plan, v.rows = &result.Plan, adoptions(result.Status.InstanceStatus, live.pods)
	if !slices.ContainsFunc(live.pods, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, sts.Name+"-") }) {
		v.remarks = append(v.remarks, "The input has none of its pods. Add the output of \"kubectl get pods,pvc,controllerrevisions -o yaml\".")
	}
	return v, nil
}

func hasChildren(m *manifest) bool {
	return m.Kind == "InstanceSet" || m.Kind == "YurtAppSet" || m.Kind == "YurtAppDaemon"
}

// orphan does to objects what the garbage collector would.
func orphan[T any, P object[T]](objects []T, sts *appsv1.StatefulSet) {
	for i := range objects {
		obj := P(&objects[i])
		obj.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
			return ref.APIVersion == sts.APIVersion && ref.Kind == sts.Kind && ref.Name == sts.Name
		}))
	}
}

func adoptions(instances []instanceset.InstanceStatus, pods []corev1.Pod) (rows [][]string) {
	byName := map[string]*corev1.Pod{}
	for i := range pods {
		byName[pods[i].Name] = &pods[i]
	}
	slices.SortFunc(instances, func(a, b instanceset.InstanceStatus) int {
		return cmp.Or(cmp.Compare(len(a.PodName), len(b.PodName)), cmp.Compare(a.PodName, b.PodName))
	})
	for _, instance := range instances {
		pod, outcome := byName[instance.PodName], "is outdated"
		switch {
		case pod == nil:
			pod, outcome = &corev1.Pod{}, "has no pod"
		case pod.DeletionTimestamp != nil:
			outcome = "is terminating"
		case instance.CurrentRevision == "":
			outcome = "is not adopted"
		case instance.CurrentRevision == instance.UpdateRevision:
			outcome = "keeps running"
		}
		var claims []string
		for _, volume := range pod.Spec.Volumes {
			if volume.PersistentVolumeClaim != nil {
				claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
			}
		}
		rows = append(rows, []string{instance.PodName, images(&pod.Spec), strings.Join(claims, ", "), outcome})
	}
	return rows
}
