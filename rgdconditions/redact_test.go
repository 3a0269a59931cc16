package rgdconditions_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestNothingQuotesATemplate(t *testing.T) {
	const password = "hunter2"
	inTemplate := field.Invalid(field.NewPath("spec", "resources").Index(0).Child("template", "data"), password, "is wrong")
	whole := field.Invalid(field.NewPath("spec", "resources"), []any{object{"template": password}}, "is wrong")
	refused := apierrors.NewInvalid(schema.GroupKind{Kind: revisionKind}, "app", field.ErrorList{inTemplate})
	for name, prepare := range map[string]func(*rig){
		"a value of the wrong type": func(r *rig) { r.patch(rgdKind, "app", `{spec: {resources: [`+password+`]}}`) },
		"the builder's field errors": func(r *rig) {
			r.failToBuild(2, fmt.Errorf("building: %w", &reconcilekit.InvalidSpecError{Errs: field.ErrorList{inTemplate, whole}}))
		},
		"a refused revision": func(r *rig) { r.failing(reconciletest.Create, revisionKind, refused) },
		"a refused status":   func(r *rig) { r.failing(reconciletest.UpdateStatus, rgdKind, refused) },
		"a refused finalizer": func(r *rig) {
			r.patch(rgdKind, "app", `{metadata: {finalizers: null}}`)
			r.failing(reconciletest.Patch, rgdKind, refused)
		},
		"a refused adoption": func(r *rig) {
			r.patch(revisionKind, "app-r00001", `{metadata: {ownerReferences: null}}`)
			r.failing(reconciletest.Patch, revisionKind, refused)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := servingRig(t, config{})
			r.patch(rgdKind, "app", addColour)
			prepare(r)
			_, err := r.pass(t.Context(), "app")
			require.ErrorContains(t, err, "spec.resources")
			assert.True(t, reconcilekit.IsTerminal(err) || apierrors.IsInvalid(err), "a caller can still branch on it")
			assert.NotContains(t, fmt.Sprint(err, r.status("app")), password)
		})
	}
}
