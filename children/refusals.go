package children

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// refused says what follows from a failed write, and what to write instead.
func (s *scope) refused(w *write, err error) (_ state, instead *write, _ error) {
	if !isRefusal(err) {
		return notWritten(err), nil, err
	}
	if w.wanted.scalesBack && refusesSize(err) {
		rest := *w.wanted
		rest.scalesBack = false
		return notWritten(err), s.update(&rest, w.live), err
	}
	if w.Verb == reconcilekit.Patch && w.wanted.retain && !w.live.stamp.Retain {
		instead = s.remark(w.wanted, w.live) // a new retention must not fail with the rest of the patch
	}
	fields := immutableFields(err)
	switch {
	case fields == "" || w.Verb != reconcilekit.Patch:
		return notWritten(err), instead, err
	case w.wanted.Recreate:
		next, st := s.recreation(w.wanted, w.live, fields)
		return st, next, nil
	}
	st, err := w.wanted.immutable(fields)
	return st, instead, err
}

// immutable is the outcome of a change to such fields, without Recreate.
func (w *wanted) immutable(fields string) (state, error) {
	return failing(ReasonImmutable, cannotChange(fields)), invalid(field.Invalid(w.path().Child("object"), w.id.String(), cannotChange(fields)))
}

func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

func notWritten(err error) state {
	if isRefusal(err) {
		return failing(ReasonWriteFailed, err.Error())
	}
	return waiting(ReasonWriteFailed, "%v", err) // an outage is not the child's failure
}

// immutableFields names the fields for which the server refused a change, if that is its only
// complaint. With any other, an object that was deleted could not be created again.
func immutableFields(err error) string {
	var status apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) || status.Status().Details == nil {
		return ""
	}
	var fields []string
	for _, cause := range status.Status().Details.Causes {
		if !redact.IsImmutable(cause) || cause.Field == "" {
			return ""
		}
		fields = append(fields, cause.Field)
	}
	slices.Sort(fields)
	return listed(slices.Compact(fields))
}
