package instanceset

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
)

// Options tunes [Sync] and [Plan]. The zero value works.
//
// The functions in it are called while planning, several times in a pass. They
// must be pure: no I/O, and the same answer for the same argument.
type Options struct {
	// Owner controls the children, in place of the set. Set it to your own
	// custom resource; the set then only names and describes them. One owner can
	// have several sets of different names.
	// A set with no namespace takes the owner's.
	Owner reconcilekit.Object

	// Scheme gives the owner's kind if its TypeMeta is empty.
	Scheme *runtime.Scheme

	// Live reads from the API server. Before Sync creates, disrupts or deletes anything,
	// it reads from it the owner and what the plan depends on. A settled pass does not
	// use it. Nil means the client's own way past its cache, which the clients of
	// bridge and reconciletest have. Set it for any other client that has a cache.
	Live reconcilekit.Reader

	// PodStatus writes the status of pods, which needs the right to update pods/status.
	// With it, new pods get the readiness gate reconcilekit.io/in-service, and a new
	// image is edited in place after the pod has left Services and disruption budgets.
	// Without it, a new image recreates the pod unless spec.podUpgradePolicy says
	// otherwise. A pod with the gate is not ready until a Sync has seen it.
	PodStatus reconcilekit.StatusWriter

	// Resizer, if set, changes the cpu and memory of running pods, which needs the right to
	// patch pods/resize. If the server or the node cannot, the pod is recreated. New memory
	// restarts the container, unless its resizePolicy for memory is NotRequired: in its pod if
	// a new image would, and the pod was made with a Resizer, and otherwise by a new pod.
	Resizer reconcilekit.PodResizer

	// Evictor, if set, takes down the serving pods that are to come back, which needs the
	// right to create pods/eviction. An update and a node drain then cannot both spend the
	// same [DisruptionBudget].
	Evictor reconcilekit.PodEvictor

	// Nodes, if set, reads the nodes of members, so that a [Switchover] is due when the
	// leader's is cordoned.
	Nodes reconcilekit.Reader

	// Membership, if set, has members join and leave in step with their pods.
	Membership *Membership

	// FirstBoot returns variables for every container of a new pod, in place of any of the
	// same name. They are no part of the revision, so use it for what matters only to a
	// member without data, such as a list of peers: a new value restarts nobody but
	// an instance that crashes before it has joined.
	FirstBoot func(Boot) []corev1.EnvVar

	// RestartAnnotations lists further annotations of the pod template for which a new
	// value recreates the pod. Any whose key says checksum, hash or digest does already.
	RestartAnnotations []string

	// Clock gives Sync the time. Nil is real time.
	Clock clock.PassiveClock

	// Recorder, if set, gets an event on the owner for each batch of steps, bookkeeping
	// apart, and a Warning while an instance is held, blocked, or down for over five minutes.
	Recorder reconcilekit.EventRecorder

	// Keys are the label keys. Do not change them once a set has children.
	Keys Keys

	// ServiceName is the pods' subdomain, and the name of [HeadlessService].
	// The default is <set>-headless, after set- if that begins with a digit, and
	// shortened to 63 bytes if need be. Changing it recreates the pods.
	ServiceName string

	// Decompress opens compressed templates; see [TemplateRefAnnotationKey].
	Decompress Decompressor

	// Role returns the role of a pod, or "" for none. The default reads the
	// label Keys.Role.
	Role func(pod *corev1.Pod) string

	// Customize edits one instance's pod and PVCs, say to mount its own TLS
	// secret. The revision is hashed afterwards, so a changed result rolls out
	// like a changed template. An error fails the pass before any write.
	Customize func(instance *Instance) error

	// CustomizeVersion, if set, is a promise that Customize gives the same
	// result for the same Instance as long as this string stays the same. Settled
	// instances are then not rendered at all, which matters from about a
	// thousand. Changing it restarts nothing by itself.
	CustomizeVersion string

	// Hold is asked before an instance is restarted or removed, and before its PVCs
	// are deleted. It returns "" to allow that, or else what to wait for, such as "it
	// is the leader". Held instances come back in [Result.Held]: do the switchover or
	// the drain after Sync, and let a later pass through.
	//
	// It guards the instance and not the pod. A held instance that loses its pod gets
	// it back on the revision that it had, and keeps its PVCs.
	Hold func(Disruption) string
}

// Instance is what [Options.Customize] edits. It is a copy, made for the call.
type Instance struct {
	// Name, TemplateName and Ordinal say which instance this is. Changing them
	// has no effect.
	Name, TemplateName string
	Ordinal            int32

	// Pod is the merged template. The name, hostname, subdomain, the labels of
	// [Keys] and a volume for each PVC are added afterwards.
	Pod corev1.PodTemplateSpec

	// Claims are the PVC templates, each still named after its volume.
	Claims []corev1.PersistentVolumeClaim
}

// Disruption is an instance that is about to be restarted or removed.
type Disruption struct {
	// Pod is the pod as it was seen, and never nil. For an instance that has none, it
	// is the pod that it would get, with no UID and no status. Do not edit it.
	Pod *corev1.Pod

	// Role is the role that it reports.
	Role string

	// Reason is [ReasonUpdate], [ReasonMove], [ReasonScaleIn], [ReasonOffline], [ReasonStop],
	// [ReasonRestart] or [ReasonRebuild].
	Reason string
}

// Observed is what [Plan] knows of the cluster. Objects that are not the set's
// are left alone, but do include those that have a name the set wants.
type Observed struct {
	// Pods include those that are being deleted.
	Pods []corev1.Pod
	// Claims include the retained ones, which have no owner reference.
	Claims []corev1.PersistentVolumeClaim
	// Revisions hold the set's templates. Include those of a StatefulSet whose pods are to be adopted.
	Revisions []appsv1.ControllerRevision

	// ConfigMaps holds the one with the set's compressed templates, if it has any.
	ConfigMaps []corev1.ConfigMap

	// Nodes matter only if they are cordoned; see [Options.Nodes].
	Nodes []corev1.Node

	// Now is the time of the pass.
	Now time.Time
}

// Result is what a pass decided.
type Result struct {
	reconcilekit.Plan

	// Status is for the caller to publish, even beside an error.
	Status InstanceSetStatus

	// Held lists the instances that are next, but that [Options.Hold] held back.
	Held []Disruption

	// Due lists what to do to the service now; see [Membership].
	Due []Action
}
