package placement

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// Only an object with a reference to the owner can show --cascade=orphan. So a restored owner that
// cannot take the store over yet leaves a marker: an empty ControllerRevision, named for its UID.

// firstRevisionKey is on the marker, and has the revision that the owner came with, if that is known.
const firstRevisionKey = "reconcilekit.io/first-revision"

const markerPrefix = "new-"

func (s *scope) markerName() string {
	return s.nameOf(markerPrefix + revision.Hash([]byte(s.owner.Ref.UID)))
}

// isEdited reports whether this owner came with another revision than the present one.
func (s *scope) isEdited(st store) bool {
	return slices.ContainsFunc(st.markers, func(marker *appsv1.ControllerRevision) bool {
		first := marker.Annotations[firstRevisionKey]
		return marker.Name == s.markerName() && first != "" && first != s.revision
	})
}

// leaveMarker is for a pass that may have stored nothing. rev is the revision if the pass waits for
// a restore. Otherwise only an owner that has come with its finalizer needs one.
func leaveMarker(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options, rev string, now time.Time) (reconcilekit.Plan, error) {
	s, err := identify(owner, d, opts)
	if err != nil || nilcheck.IsNil(c) || owner.GetUID() == "" || !s.canStore() {
		return reconcilekit.Plan{}, nil //nolint:nilerr // the pass has reported it
	}
	if rev == "" && !slices.Contains(owner.GetFinalizers(), s.listKey()) {
		return reconcilekit.Plan{}, nil
	}
	stored, err := s.readStore(ctx, c, false)
	if err != nil || slices.ContainsFunc(stored, func(obj reconcilekit.Object) bool { return s.owner.Controls(obj) }) {
		return reconcilekit.Plan{}, err
	}
	marker := &appsv1.ControllerRevision{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "ControllerRevision"},
		ObjectMeta: s.newMeta(s.markerName()), Data: revision.Data([]byte("{}")),
	}
	child.Annotate(marker, firstRevisionKey, rev)
	plan := reconcilekit.Plan{Steps: []reconcilekit.Step{{Verb: reconcilekit.Create, Object: marker, Reason: ReasonRecord, Message: "notes a new owner", Bookkeeping: true}}}
	s.now = now
	_, err = s.newPass(c).Apply(ctx, &plan)
	return plan, err
}
