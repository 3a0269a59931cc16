package poolsync

import (
	"context"
	"errors"
	"net"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// discreet keeps the values of a template or a patch, which may be secrets, out of
// the API server's refusals, and so out of errors, events and conditions.
type discreet struct{ reconcilekit.Client }

func (d discreet) Create(ctx context.Context, obj reconcilekit.Object) error {
	return withoutValues(d.Client.Create(ctx, obj))
}

func (d discreet) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return withoutValues(d.Client.Patch(ctx, obj, kind, patch))
}

// Live is the wrapped client's, or nil.
func (d discreet) Live() reconcilekit.Reader {
	if c, ok := d.Client.(interface{ Live() reconcilekit.Reader }); ok {
		return c.Live()
	}
	return nil
}

// Concurrency is the wrapped client's, or 1.
func (d discreet) Concurrency() int {
	if c, ok := d.Client.(interface{ Concurrency() int }); ok {
		return c.Concurrency()
	}
	return 1
}

// withoutValues keeps, of an Invalid error, the fields at fault and how each is.
func withoutValues(err error) error {
	var refusal apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &refusal) {
		return err
	}
	status := refusal.Status()
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return err // a webhook's own words, and nothing else to go by
	}
	details := status.Details.DeepCopy()
	var faults []string
	for i := range details.Causes {
		cause := &details.Causes[i]
		switch kind := field.ErrorType(cause.Type); kind {
		case field.ErrorTypeRequired, field.ErrorTypeForbidden, field.ErrorTypeTooLong: // these show no value
		case field.ErrorTypeNotSupported, field.ErrorTypeDuplicate, field.ErrorTypeNotFound, field.ErrorTypeTooMany:
			cause.Message = kind.String()
		case "": // an admission policy's own words
		default:
			cause.Message = field.ErrorTypeInvalid.String()
		}
		faults = append(faults, strings.TrimPrefix(cause.Field+": "+cause.Message, ": "))
	}
	status.Details, status.Message = details, "the API server finds it invalid: "+strings.Join(faults, "; ")
	return &apierrors.StatusError{ErrStatus: status}
}

// isOverloaded reports whether any other write would fail as this one did.
func isOverloaded(err error) bool {
	var transport net.Error
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) ||
		apierrors.IsServerTimeout(err) || errors.As(err, &transport)
}

// isOverQuota goes by the text, since a ResourceQuota's refusal has no reason of its own.
func isOverQuota(err error) bool { return strings.Contains(err.Error(), "exceeded quota") }
