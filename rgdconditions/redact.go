package rgdconditions

import (
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// A redactedError is an error whose text no longer quotes a definition's
// templates. They hold passwords, and errors end up in logs and conditions.
type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

// redactWrite keeps only the paths of the fields that the API server refused in
// a definition or a revision.
func redactWrite(err error) error {
	var status apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) {
		return err
	}
	text := "the API server calls it invalid"
	if details := status.Status().Details; details != nil {
		for _, cause := range details.Causes {
			if cause.Field != "" {
				text += "; " + cause.Field + ": " + string(cause.Type)
			}
		}
	}
	return &redactedError{text, err}
}

// redactBuild drops the values that a builder's field errors give for templates.
func redactBuild(err error) error {
	var invalid *reconcilekit.InvalidSpecError
	if !errors.As(err, &invalid) {
		return err
	}
	text := err.Error()
	for _, fieldErr := range invalid.Errs {
		// The value of a whole resource or spec includes the templates.
		if _, isText := fieldErr.BadValue.(string); !isText || strings.Contains(fieldErr.Field, ".template") {
			bare := *fieldErr
			bare.BadValue = field.OmitValueType{}
			text = strings.ReplaceAll(text, fieldErr.Error(), bare.Error())
		}
	}
	if text == err.Error() {
		return err
	}
	return &redactedError{text, err}
}
