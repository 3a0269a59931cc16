package poolsync

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// member is a workload that the set has, or may adopt.
type member struct {
	obj    reconcilekit.Object
	kind   *pool.Kind
	pool   string
	stamp  stamp
	values digest // as they are now; the stamp has those of our last write
	health pool.Health
	orphan bool
	// adopted says that a pool named it, so that it has a selector of its own.
	adopted bool
	// inherited says that it was orphaned by a set of another name. A set that is its
	// own owner may have replaced that one, so it adopts it if the pool has no other workload.
	inherited bool
	// nodeLabel is [spec.nodeLabelOf], if its pool is not wanted.
	nodeLabel string
	// vacant says that its pool was made from Nodes, and has lost them all.
	vacant bool
	// strays says that it is vacant, and has pods that serve though the set has gone on without them.
	strays bool
	// unlisted says that its pool is not among the NodePools that we were given.
	unlisted bool
	// partition is as much of a StatefulSet's partition as the spec asks for.
	partition int32
	// podsRefused says that its failure does not count in a rollout yet: see [spec.podsRefusedFor].
	podsRefused bool
	// recheck is how soon its health may change without a watch event.
	recheck time.Duration
}

func (m *member) String() string { return describe(m.kind, m.obj.GetName()) }

func (m *member) terminating() bool { return m.obj.GetDeletionTimestamp() != nil }

// rendered reports whether the stamp's revision is one that we hashed.
func (m *member) rendered() bool { return m.stamp.inputs != 0 }

// revision names the pod template that m has, even if we did not render it.
func (m *member) revision() string { return cmp.Or(m.stamp.revision, "unknown") }

func byName(a, b *member) int {
	return cmp.Or(strings.Compare(a.obj.GetName(), b.obj.GetName()), strings.Compare(a.kind.GroupVersionKind.Kind, b.kind.GroupVersionKind.Kind))
}

// inspect reads a workload, and reports whether it may be this set's.
func (s *spec) inspect(kind *pool.Kind, obj reconcilekit.Object, now time.Time) (m member, candidate bool, err error) {
	controller := metav1.GetControllerOfNoCopy(obj)
	m = member{obj: obj, kind: kind, pool: s.poolOf(kind, obj), orphan: controller == nil}
	if m.pool == "" || !m.orphan && !s.owner.Is(controller) {
		return m, false, nil
	}
	// An owner may have other sets, and workloads that belong to no set. If the
	// annotation was edited, the workload's name still identifies its set.
	set, named := obj.GetAnnotations()[setKey]
	m.inherited = named && set != s.Name && obj.GetName() != s.workloadName(kind, m.pool, 0)
	if m.inherited && (s.Options.Owner != nil || !m.orphan) {
		return m, false, nil
	}
	// A custom kind may have a pointer for its pod template.
	if kind.Parts(obj).Template == nil {
		if !m.orphan {
			err = fmt.Errorf("%s has no pod template", describe(kind, obj.GetName()))
		}
		return m, false, err
	}
	if selector := *kind.Parts(obj).Selector; selector != nil {
		m.adopted = obj.GetAnnotations()[adoptedKey] != "" || s.adopters[obj.GetName()] == m.pool && selector.MatchLabels[s.Keys.PoolLabel] == ""
	}
	m.read(now)
	if left := s.podsRefusedFor(&m, now); left > 0 {
		m.podsRefused, m.recheck = true, left
	}
	// kubectl rollout undo brings back a template of ours that the stamp does not describe.
	if label := cmp.Or(m.stamp.label, m.stamp.revision); label != noLabel && label != kind.Parts(obj).Template.Labels[s.Keys.RevisionLabel] {
		m.stamp.podSpec = ""
	}
	return m, true, nil
}

// read fills in what the workload says of itself.
func (m *member) read(now time.Time) {
	m.stamp, m.values, m.health = parseStamp(m.obj), valuesOf(m.kind, m.obj), m.kind.Health(m.obj)
	h := &m.health
	h.ObservedReplicas = cmp.Or(h.ObservedReplicas, max(h.ReadyReplicas, h.AvailableReplicas, h.UpdatedReplicas))
	m.excuseWaitingPods()
	if m.recheck = m.timeLeft(now); m.recheck > 0 {
		h.FailureReason, h.FailureMessage = "", ""
	}
}

// poolOf trusts the selector first, since nobody can edit that.
func (s *spec) poolOf(kind *pool.Kind, obj reconcilekit.Object) string {
	if selector := *kind.Parts(obj).Selector; selector != nil {
		if name := selector.MatchLabels[s.Keys.PoolLabel]; name != "" {
			return name
		}
	}
	return cmp.Or(obj.GetLabels()[s.Keys.PoolLabel], obj.GetAnnotations()[s.Keys.PoolAnnotation])
}
