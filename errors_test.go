package reconcilekit_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

func TestIsTerminal(t *testing.T) {
	invalid, other := &reconcilekit.InvalidSpecError{}, errors.New("timeout")
	for _, tc := range []struct {
		name string
		err  error
		want bool
	}{
		{"nil", nil, false},
		{"plain", other, false},
		{"not yet", reconcilekit.ErrNotYet, false},
		{"invalid", invalid, true},
		{"wrapped", fmt.Errorf("pool a: %w", invalid), true},
		{"all joined", errors.Join(invalid, fmt.Errorf("b: %w", invalid)), true},
		{"one of the joined", errors.Join(invalid, other), false},
		{"a wrapped, nested join", fmt.Errorf("sync: %w", errors.Join(invalid, errors.Join(invalid, other))), false},
		{"all aggregated", utilerrors.NewAggregate([]error{invalid, invalid}), true},
		{"one of the aggregated", utilerrors.NewAggregate([]error{invalid, other}), false},
	} {
		t.Run(tc.name, func(t *testing.T) { assert.Equal(t, tc.want, reconcilekit.IsTerminal(tc.err)) })
	}
}

func TestInvalidSpecErrorMessage(t *testing.T) {
	fault := field.ErrorList{field.Required(field.NewPath("a"), "")}
	for _, tc := range []struct {
		faults int
		want   string
	}{
		{0, `^invalid spec$`},
		{2, `^invalid spec: a: Required value; a: Required value$`},
		{25, `^invalid spec: (a: Required value; ){10}and 15 more$`},
	} {
		err := &reconcilekit.InvalidSpecError{Errs: slices.Repeat(fault, tc.faults)}
		assert.Regexp(t, tc.want, err.Error())
	}
}
