// Package redact keeps the values of a template or a patch, which may be secrets, out
// of the API server's refusals, and so out of errors, events and conditions.
package redact

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Refusal keeps, of an Invalid error, the fields at fault and how each is.
func Refusal(err error) error {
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
		case field.ErrorTypeRequired, field.ErrorTypeForbidden, field.ErrorTypeTooLong:
			// These show no value, except in the diff that follows a forbidden edit of a pod.
			cause.Message, _, _ = strings.Cut(cause.Message, "\n")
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
