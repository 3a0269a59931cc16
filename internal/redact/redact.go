// Package redact keeps the values of a template or a patch, which may be secrets, out
// of the API server's refusals, and so out of errors, events and conditions.
package redact

import (
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
			immutable := IsImmutable(*cause)
			if cause.Message = field.ErrorTypeInvalid.String(); immutable {
				cause.Message += ": field is immutable"
			}
		}
		faults = append(faults, strings.TrimPrefix(cause.Field+": "+cause.Message, ": "))
	}
	status.Details, status.Message = details, "the API server finds it invalid: "+strings.Join(faults, "; ")
	return &apierrors.StatusError{ErrStatus: status}
}

// The server has no code for an immutable field, only these ways to say it. They are
// matched in the explanation, which follows any value that a message quotes.
var saysImmutable = regexp.MustCompile(`(?i)immutable|may not change|may change only|cannot change|may not be changed|cannot be changed|updates to .* are forbidden`)

// IsImmutable looks past the value, where the word could be the user's own.
func IsImmutable(cause metav1.StatusCause) bool {
	explanation, _, _ := strings.Cut(cause.Message, "\n")
	if cause.Type != metav1.CauseTypeForbidden {
		explanation = cause.Message[strings.LastIndex(cause.Message, ": ")+1:]
	}
	return saysImmutable.MatchString(explanation)
}
