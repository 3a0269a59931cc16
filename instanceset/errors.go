package instanceset

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

// Both errors are temporary, and wrap [reconcilekit.ErrNotYet].
var (
	// ErrAssignmentIncomplete means that some instances have no name yet. Never
	// publish such an assignment: try again once the status has moved on.
	ErrAssignmentIncomplete = fmt.Errorf("instance assignment is incomplete: %w", reconcilekit.ErrNotYet)

	// ErrOrdinalsNotEnough means that a template of a flat set is waiting for
	// ordinals that another template has yet to give up.
	ErrOrdinalsNotEnough = fmt.Errorf("not enough free ordinals: %w", reconcilekit.ErrNotYet)
)

// IsAssignmentIncomplete reports whether err wraps [ErrAssignmentIncomplete].
func IsAssignmentIncomplete(err error) bool { return errors.Is(err, ErrAssignmentIncomplete) }

var specPath = field.NewPath("spec")

func invalid(errs ...*field.Error) error { return &reconcilekit.InvalidSpecError{Errs: errs} }

func errNoSet() error { return invalid(field.Required(specPath, "the InstanceSet is nil")) }
