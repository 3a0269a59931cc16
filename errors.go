package reconcilekit

import (
	"errors"
	"fmt"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ErrNotYet is wrapped by errors that pass with time, with no edit to the spec.
// Test for it with [errors.Is], and try again later.
var ErrNotYet = errors.New("not yet")

// InvalidSpecError says that the input cannot be acted on until someone edits
// it. It is returned as a pointer; find it with [errors.As].
type InvalidSpecError struct {
	// Errs gives the path of each field at fault, and what is wrong with it.
	Errs field.ErrorList
}

// maxListedFaults keeps a message readable when one mistake repeats in every
// pool or template.
const maxListedFaults = 10

// Error lists the first ten faults and counts the rest.
func (e *InvalidSpecError) Error() string {
	if len(e.Errs) == 0 {
		return "invalid spec"
	}
	var faults []string
	for _, err := range e.Errs[:min(len(e.Errs), maxListedFaults)] {
		faults = append(faults, err.Error())
	}
	if rest := len(e.Errs) - len(faults); rest > 0 {
		faults = append(faults, fmt.Sprintf("and %d more", rest))
	}
	return "invalid spec: " + strings.Join(faults, "; ")
}

// IsTerminal reports whether retrying is pointless: err is or wraps an
// [InvalidSpecError]. Joined errors are terminal only if every one is, so one
// bad pool stops no retry for the others. A nil error is not terminal.
func IsTerminal(err error) bool {
	switch err := err.(type) {
	case *InvalidSpecError:
		return true
	case interface{ Unwrap() []error }:
		return allTerminal(err.Unwrap())
	case utilerrors.Aggregate:
		return allTerminal(err.Errors())
	case interface{ Unwrap() error }:
		return IsTerminal(err.Unwrap())
	}
	return false
}

func allTerminal(errs []error) bool {
	for _, err := range errs {
		if !IsTerminal(err) {
			return false
		}
	}
	return len(errs) > 0
}
