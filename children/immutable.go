package children

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The server has no code for an immutable field, only these ways to say it. They are
// matched in the explanation, which follows any value that a message quotes.
var saysImmutable = regexp.MustCompile(`(?i)immutable|may not change|may change only|cannot change|may not be changed|cannot be changed|updates to .* are forbidden`)

// isImmutable looks past the value, where the word could be the user's own.
func isImmutable(cause metav1.StatusCause) bool {
	explanation, _, _ := strings.Cut(cause.Message, "\n")
	if cause.Type != metav1.CauseTypeForbidden {
		explanation = cause.Message[strings.LastIndex(cause.Message, ": ")+1:]
	}
	return saysImmutable.MatchString(explanation)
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
		if !isImmutable(cause) || cause.Field == "" {
			return ""
		}
		fields = append(fields, cause.Field)
	}
	slices.Sort(fields)
	return listed(slices.Compact(fields))
}
