package children

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit/internal/redact"
)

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
