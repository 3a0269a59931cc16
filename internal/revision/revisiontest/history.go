package revisiontest

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// Describe returns a line for each revision, which does not show whether it is a copy.
func Describe(revisions []appsv1.ControllerRevision, owner metav1.Object) (lines []string) {
	for _, r := range revisions {
		lines = append(lines, fmt.Sprint(revision.Name(&r), r.Revision, r.Labels, r.Annotations, metav1.IsControlledBy(&r, owner), string(r.Data.Raw)))
	}
	slices.Sort(lines)
	return lines
}

// Refuse is an interceptor that fails each call with the verb for a revision.
func Refuse(verb reconciletest.Verb) func(reconciletest.Call, func() error) error {
	return func(call reconciletest.Call, do func() error) error {
		if call.Verb == verb && call.Kind == "ControllerRevision" {
			return errors.New("outage")
		}
		return do()
	}
}
