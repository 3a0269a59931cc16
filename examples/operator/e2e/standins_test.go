//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// expandableClass is the storage class whose claims can grow. Claims without a
// class are bound too but cannot grow, and those of any other class stay Pending.
const expandableClass = "expandable"

// startStandIns runs a volume provisioner. Unless there is a real node, it also runs a
// kubelet for every Node, and adds one plain Node for the pods that do not care where they run.
func startStandIns(ctx context.Context) error {
	mgr, err := ctrl.NewManager(adminConfig, managerOptions(ctrl.Options{}))
	if err != nil {
		return err
	}
	class := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: expandableClass}, Provisioner: "example.com/stand-in", AllowVolumeExpansion: new(true),
	}
	err = errors.Join(admin.Create(ctx, class),
		ctrl.NewControllerManagedBy(mgr).For(&corev1.PersistentVolumeClaim{}).Complete(reconcile.AsReconciler(mgr.GetClient(), provisioner{})))
	if !onRealNode() {
		err = errors.Join(err, admin.Create(ctx, readyNode("general", nil)),
			ctrl.NewControllerManagedBy(mgr).For(&corev1.Pod{}).Complete(reconcile.AsReconciler(mgr.GetClient(), kubelet{})))
	}
	if err != nil {
		return err
	}
	go func() {
		if err := mgr.Start(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "the stand-ins stopped:", err)
		}
	}()
	return nil
}

func readyNode(name string, labels map[string]string, taints ...corev1.Taint) *corev1.Node {
	room := corev1.ResourceList{"cpu": resource.MustParse("1000"), "memory": resource.MustParse("1Ti"), "pods": resource.MustParse("5000")}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

// kubelet runs scheduled pods. A container becomes ready at once unless its image
// is "bad" or has that tag. An edited image restarts its container, which is
// reported unready first. Readiness gates count. Pods that a test has marked Failed stay so.
type kubelet struct{}

func (kubelet) Reconcile(ctx context.Context, pod *corev1.Pod) (ctrl.Result, error) {
	switch {
	case pod.Spec.NodeName == "":
		return ctrl.Result{}, nil
	case pod.DeletionTimestamp != nil:
		return ctrl.Result{}, client.IgnoreNotFound(admin.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID}))
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		return ctrl.Result{}, nil
	}
	status := runningStatus(pod, metav1.Now().Rfc3339Copy())
	if equality.Semantic.DeepEqual(status, pod.Status) {
		return ctrl.Result{}, nil
	}
	pod.Status = status
	return ctrl.Result{}, client.IgnoreNotFound(admin.Status().Update(ctx, pod))
}

func runningStatus(pod *corev1.Pod, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase, status.ObservedGeneration, status.ContainerStatuses = corev1.PodRunning, pod.Generation, nil
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now}
	for _, container := range pod.Spec.Containers {
		next := containerStatus(pod, container, now)
		status.ContainerStatuses = append(status.ContainerStatuses, next)
		if !next.Ready {
			ready.Status = corev1.ConditionFalse
		}
	}
	for _, gate := range pod.Spec.ReadinessGates {
		if !slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == gate.ConditionType && c.Status == corev1.ConditionTrue
		}) {
			ready.Status = corev1.ConditionFalse
		}
	}
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == ready.Type }); {
	case i < 0:
		status.Conditions = append(status.Conditions, ready)
	case status.Conditions[i].Status != ready.Status:
		status.Conditions[i] = ready
	}
	return status
}

func containerStatus(pod *corev1.Pod, container corev1.Container, now metav1.Time) corev1.ContainerStatus {
	// Container runtimes report an image's full name, not the spec's spelling.
	image := container.Image
	if !strings.Contains(image, "/") {
		image = "docker.io/library/" + image
	}
	status := corev1.ContainerStatus{
		Name: container.Name, Image: image, ImageID: "stand-in://" + image, Started: new(true),
		Ready: container.Image != "bad" && !strings.HasSuffix(image, ":bad"),
		State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
	}
	for _, old := range pod.Status.ContainerStatuses {
		switch {
		case old.Name != container.Name:
		case old.Image == image:
			status.RestartCount, status.State = old.RestartCount, old.State
		default:
			status.RestartCount, status.Ready = old.RestartCount+1, false
		}
	}
	status.ContainerID = fmt.Sprintf("stand-in://%s-%s-%d", pod.UID, container.Name, status.RestartCount)
	return status
}

// provisioner makes a volume for each claim, and reports a grown claim as resized.
type provisioner struct{}

func (provisioner) Reconcile(ctx context.Context, claim *corev1.PersistentVolumeClaim) (ctrl.Result, error) {
	class, size := ptr.Deref(claim.Spec.StorageClassName, ""), claim.Spec.Resources.Requests
	switch {
	case claim.DeletionTimestamp != nil || class != "" && class != expandableClass:
	case claim.Spec.VolumeName == "":
		return ctrl.Result{}, client.IgnoreAlreadyExists(admin.Create(ctx, &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)},
			Spec: corev1.PersistentVolumeSpec{
				StorageClassName: class, Capacity: size, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
				ClaimRef: &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
				PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{
					Path: "/var/volumes/" + string(claim.UID), Type: new(corev1.HostPathDirectoryOrCreate), // only ever mounted in the guest
				}},
			},
		}))
	case claim.Status.Phase == corev1.ClaimBound && size.Storage().Cmp(*claim.Status.Capacity.Storage()) > 0:
		claim.Status.Capacity = size
		return ctrl.Result{}, client.IgnoreNotFound(admin.Status().Update(ctx, claim))
	}
	return ctrl.Result{}, nil
}
