// Package standin plays the parts of Kubernetes that act on objects: the
// scheduler, the kubelet, the garbage collector and the controllers of nodes,
// claims, CRDs, Deployments and StatefulSets.
//
// Each is a function of what is stored, of the time and, for pods, of a [Runtime].
// They read stored objects in place and write shallow copies, so they must never
// modify what they read.
// A write that loses a race is dropped; the next step sees the winner.
package standin

import (
	"hash/fnv"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/reconcilekit/reconcilekit/reconciletest/internal/apiserver"
	"github.com/reconcilekit/reconcilekit/reconciletest/internal/builtin"
)

var (
	podKind         = schema.GroupKind{Kind: "Pod"}
	nodeKind        = schema.GroupKind{Kind: "Node"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	deploymentKind  = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}
	replicaSetKind  = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}
	statefulSetKind = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	revisionKind    = schema.GroupKind{Group: appsv1.GroupName, Kind: "ControllerRevision"}
)

// A step is one turn of every stand-in.
type step struct {
	server      *apiserver.Server
	runtime     *Runtime
	rules       Rules
	now         metav1.Time
	actor       string
	timer       time.Duration
	unpublished bool
}

// Step moves every object one stage on. It returns how long it is until time
// alone gives a stand-in something to do, or 0 if it never will, and whether
// something happened on a node that no write need show.
func Step(server *apiserver.Server, runtime *Runtime, rules Rules) (timer time.Duration, unpublished bool) {
	s := &step{server: server, runtime: runtime, rules: rules, now: server.Now()}
	s.play("garbage collector", s.collectGarbage)
	s.play("CRD controller", s.syncCRDs)
	s.play("volume controller", s.syncClaims)
	s.play(kubelet, s.syncPods)
	s.play("ReplicaSet controller", s.syncReplicaSets)
	s.play("Deployment controller", s.syncDeployments)
	s.play("StatefulSet controller", s.syncStatefulSets)
	return s.timer, s.unpublished
}

func (s *step) play(actor string, turn func()) {
	s.actor = actor
	turn()
}

// reached reports whether a time has come, and if not sets the timer for it.
func (s *step) reached(since metav1.Time, seconds int32) bool {
	left := since.Add(time.Duration(seconds) * time.Second).Sub(s.now.Time)
	if left > 0 && (s.timer == 0 || left < s.timer) {
		s.timer = left
	}
	return left <= 0
}

func (s *step) lookup(kind schema.GroupKind, namespace, name string) apiserver.Object {
	return s.server.Lookup(kind, types.NamespacedName{Namespace: namespace, Name: name}, apiserver.Latest)
}

func (s *step) create(obj apiserver.Object) (apiserver.Object, error) {
	return s.server.Create(s.server.RequestFor(s.actor, obj), obj)
}

func (s *step) delete(obj apiserver.Object, opts apiserver.DeleteOptions) {
	// It fails only if obj has changed or gone.
	_ = s.server.Delete(s.server.RequestFor(s.actor, obj), obj, opts)
}

// edit stores what change makes of a deep copy of obj.
func edit[T apiserver.Object](s *step, verb string, obj T, change func(T)) T {
	next := obj.DeepCopyObject().(T)
	change(next)
	s.server.Replace(s.actor, verb, obj, next)
	return next
}

// byController groups the objects of a kind by the UID of their controller.
func byController[T apiserver.Object](s *step, kind schema.GroupKind) map[types.UID][]T {
	groups := map[types.UID][]T{}
	for _, obj := range apiserver.AllOf[T](s.server, kind) {
		if controller := metav1.GetControllerOfNoCopy(obj); controller != nil {
			groups[controller.UID] = append(groups[controller.UID], obj)
		}
	}
	return groups
}

func controlledBy(owner metav1.Object, kind schema.GroupKind) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind.WithVersion("v1"))}
}

// digest has at most ten characters, like the real controllers' hashes.
func digest(data []byte) string {
	hash := fnv.New32a()
	_, _ = hash.Write(data)
	return rand.SafeEncodeString(strconv.FormatUint(uint64(hash.Sum32()), 10))
}

func templateHash(template *corev1.PodTemplateSpec) string {
	return digest(builtin.Wire(template))
}

func newPod(template *corev1.PodTemplateSpec, owner metav1.Object, kind schema.GroupKind) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-",
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
			OwnerReferences: controlledBy(owner, kind),
		},
		Spec: template.Spec,
	}
}

func terminating(obj metav1.Object) bool {
	return obj.GetDeletionTimestamp() != nil
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}
