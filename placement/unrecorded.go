package placement

import (
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

// No cluster may take a turn that is not in the record. While that can be stored nowhere,
// a pass does what needs no memory: it repairs objects, and gives a joiner the last good revision.

// isRecordRefused reports whether the ConfigMap is known to be as d found it. A webhook
// may refuse with any code, and one that is down with that of an internal error.
func (d decision) isRecordRefused(outcomes []reconcilekit.Outcome) bool {
	last := d.storing.first - 1
	if last < 0 || d.storing.createsTemplate && last == 0 || last >= len(outcomes) || outcomes[last].Err == nil {
		return false
	}
	err := outcomes[last].Err
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "failed calling webhook") || strings.Contains(err.Error(), "denied the request")
}

// mayGoUnrecorded reports whether the record was refused, and objects are to be written.
// Only then was d made from the server's answers. An earlier owner's objects wait, since a repair
// would erase the only sign that their clusters are awaited.
func (d decision) mayGoUnrecorded(outcomes []reconcilekit.Outcome) bool {
	return d.isRecordRefused(outcomes) && len(d.delivery.Steps) > 0 && len(listOf(d.unmoved)) > 0 && !d.awaits
}

// syncWithoutRecord makes such a pass. refused and cause are the result of the one that failed.
func (s *scope) syncWithoutRecord(ctx context.Context, c reconcilekit.Client, d decision, refused Result, cause error) (Result, error) {
	repaired, err := children.Sync(ctx, c, s.owner.Object, listOf(d.unmoved), s.renderer.opts)
	refused.Steps = append(refused.Steps, repaired.Steps...)
	err = errors.Join(err, s.rebuild(ctx, c, &d, d.unmoved, repaired, &refused.Plan))
	refused.RecheckAfter(repaired.RequeueAfter)
	refused.RecheckAfter(recheck)
	return refused, errors.Join(cause, err)
}
