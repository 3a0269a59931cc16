package children

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// An inventory is the objects that were seen.
type inventory map[id]*member

func (inv inventory) objects() []reconcilekit.Object {
	objects := make([]reconcilekit.Object, 0, len(inv))
	for _, m := range inv {
		objects = append(objects, m.object)
	}
	return objects
}

// A member is an object that was seen, and whose it is.
type member struct {
	object  reconcilekit.Object
	content map[string]any
	id      id
	kind    kinds.Kind
	stamp   stamp
	tie     tie
	holder  string // who has an object that is taken
	moved   bool   // it was restored with the owner from another namespace, and has the label from there
	former  bool   // an earlier owner of this name had it in this list, and nobody has taken it since

	misread  []string // see [scope.findReaders]; nil until that has looked
	digested bool     // that has found a pod with a digest which names it

	disposal Disposal // of one that is not in the list
}

// A tie is how an object stands to the list.
type tie int

const (
	taken    tie = iota // someone else's, which nothing takes from them
	unowned             // nobody's, which Child.Adopt takes
	returned            // made for an owner of this name, so ours again if it is wanted
	unlisted            // controlled by the owner without our label: ours if it is wanted, and never pruned
	ours
)

func (s *scope) newMember(obj reconcilekit.Object, kind kinds.Kind) (*member, error) {
	m := &member{object: obj, kind: kind, id: id{kind.GroupKind(), child.KeyOf(obj)}, stamp: stampOf(obj.GetAnnotations())}
	var err error
	if m.content, err = kinds.Content(obj); err != nil {
		return nil, fmt.Errorf("reading %s: %w", m.id, err)
	}
	// Replicators and kubectl copy labels, annotations and even owner references.
	copied := m.stamp.Self != "" && m.stamp.Self != hashOf(m.id.text())
	restored := copied && s.movedWithOwner(m)
	// A restored child is still as it was last written, but what a binding granted was for the namespace that it has left.
	if copied && (!restored || isBinding(m.id.kind)) {
		m.stamp = stamp{}
	}
	if m.stamp.Self != "" && m.stamp.Owner != s.owner.Ref.UID {
		s.restoreParts(m, restored)
	}
	label, labelled := obj.GetLabels()[OwnerLabel]
	owner := obj.GetAnnotations()[ownerAnnotation]
	stampedHere := m.stamp.Self != "" && m.stamp.Owner == s.owner.Ref.UID && m.stamp.List == s.opts.Name
	elsewhere := labelled && label != s.label && !copied && !stampedHere
	switch controller := metav1.GetControllerOfNoCopy(obj); {
	case controller != nil && !s.owner.Is(controller):
		m.tie, m.holder = taken, fmt.Sprintf("is controlled by %s %s (uid %q)", controller.Kind, controller.Name, controller.UID)
	case elsewhere && owner == s.ownerID.text():
		m.tie, m.holder = taken, "is in another of this owner's lists"
	case elsewhere && owner != "":
		m.tie, m.holder = taken, fmt.Sprintf("is a child of %s, for as long as it has the label %s", owner, OwnerLabel)
	case controller != nil && label == s.label && !copied:
		m.tie = ours
	case controller != nil:
		m.tie = unlisted
	case label == s.label && stampedHere && (m.stamp.Retain || !s.canReference(m.id.key.Namespace)):
		m.tie = ours
	case restored, !copied && (label == s.label || owner == s.ownerID.text()):
		// This includes a child whose reference was removed, as deleting with --cascade=orphan does.
		m.tie = returned
		m.moved = restored && labelled
		m.former = m.moved || label == s.label && m.stamp.Self != "" && m.stamp.Owner != s.owner.Ref.UID && m.stamp.List == s.opts.Name
	default:
		m.tie = unowned
	}
	return m, nil
}

// movedWithOwner reports whether m was this list's child beside an owner of this name in
// another namespace, as after a restore from backup into a new one.
func (s *scope) movedWithOwner(m *member) bool {
	from, known := OwnerOf(m.object, s.ownerID.kind)
	was := id{m.id.kind, types.NamespacedName{Namespace: from.Namespace, Name: m.id.key.Name}}
	return known && from.Name == s.ownerID.key.Name && m.id.key.Namespace == s.owner.Namespace &&
		m.stamp.List == s.opts.Name && m.stamp.Self == hashOf(was.text())
}

func (m *member) terminating() bool { return m.object.GetDeletionTimestamp() != nil }

// retained takes data for retained if the stamp is lost.
func (m *member) retained() bool {
	return m.disposal.Release || m.stamp.Retain || m.stamp.Self == "" && holdsData(m.id.kind)
}
