package placement

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// An owner that waits for a restore notes the revision that it came with, so that an edit can end
// the wait. That note is an arrival: an empty ControllerRevision, named for the owner's UID.

const (
	firstRevisionKey = "reconcilekit.io/first-revision"
	arrivalPrefix    = "new-"
)

func (s *scope) arrivalName() string {
	return s.nameOf(arrivalPrefix + revision.Hash([]byte(s.owner.Ref.UID)))
}

// isEdited reports whether this owner came with another revision than the present one.
func (s *scope) isEdited(st store) bool {
	return slices.ContainsFunc(st.arrivals, func(arrival *appsv1.ControllerRevision) bool {
		first := arrival.Annotations[firstRevisionKey]
		return arrival.Name == s.arrivalName() && first != "" && first != s.revision
	})
}

func (s *scope) noteArrival(ctx context.Context, c reconcilekit.Client, st store) (reconcilekit.Plan, error) {
	if slices.ContainsFunc(st.arrivals, func(arrival *appsv1.ControllerRevision) bool { return arrival.Name == s.arrivalName() }) {
		return reconcilekit.Plan{}, nil
	}
	arrival := &appsv1.ControllerRevision{
		TypeMeta:   metav1.TypeMeta{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "ControllerRevision"},
		ObjectMeta: s.newMeta(s.arrivalName()), Data: revision.Data([]byte("{}")),
	}
	child.Annotate(arrival, firstRevisionKey, s.revision)
	plan := reconcilekit.Plan{Steps: []reconcilekit.Step{{Verb: reconcilekit.Create, Object: arrival, Reason: ReasonRecord, Message: "notes a new owner", Bookkeeping: true}}}
	_, err := s.newPass(c).Apply(ctx, &plan)
	return plan, err
}

// standBy is for a pass that has not come to the delivered objects. If they are all an earlier owner's, it has
// package children leave them alone, and keep the marker that will tell how this owner is deleted.
func standBy(ctx context.Context, c reconcilekit.Client, owner reconcilekit.Object, d Delivery, opts Options) (reconcilekit.Plan, error) {
	s, err := identify(owner, d, opts)
	if err != nil || nilcheck.IsNil(c) || owner.GetUID() == "" || !s.canStore() || !s.hasFinalizer() {
		return reconcilekit.Plan{}, nil //nolint:nilerr // the pass has reported it
	}
	stored, err := s.readStore(ctx, c, false)
	if err != nil || slices.ContainsFunc(stored, func(obj reconcilekit.Object) bool { return s.owner.Controls(obj) && obj.GetName() != s.arrivalName() }) {
		return reconcilekit.Plan{}, err
	}
	untouched := s.opts.forChildren(s.Name)
	untouched.Partial, untouched.Dispose = true, func(reconcilekit.Object) children.Disposal { return children.Disposal{MayReturn: true} }
	result, err := children.Sync(ctx, c, owner, nil, untouched)
	return result.Plan, err
}
