package conditions

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/reconcilekit/reconcilekit"
)

// every reports whether err is or wraps an error that matches. Of joined errors,
// each must.
func every(err error, match func(error) bool) bool {
	if err == nil {
		return false
	}
	if match(err) {
		return true
	}
	var causes []error
	switch err := err.(type) {
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	case utilerrors.Aggregate:
		causes = err.Errors()
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	}
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(cause error) bool { return !every(cause, match) })
}

// isTerminal knows controller-runtime's terminal error by its methods and its
// text, since its type is not exported and we do not import the package.
func isTerminal(err error) bool {
	if marked, ok := err.(interface {
		Is(error) bool
		Unwrap() error
	}); ok {
		text, inner := err.Error(), marked.Unwrap()
		if cause, found := strings.CutPrefix(text, "terminal error: "); found && inner != nil && cause == inner.Error() || text == "nil terminal error" {
			return true
		}
	}
	return reconcilekit.IsTerminal(err)
}

// isRoutineConflict is true of a write that lost a race. A conflict between the
// field managers of a server-side apply is not one: it lasts until someone acts.
func isRoutineConflict(err error) bool {
	_, fromServer := err.(apierrors.APIStatus)
	return fromServer && apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}
