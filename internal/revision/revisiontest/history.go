package revisiontest

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// Describe returns a line for each revision, which does not show whether it is a copy.
func Describe(revisions []appsv1.ControllerRevision, owner metav1.Object) (lines []string) {
	for _, r := range revisions {
		lines = append(lines, fmt.Sprint(revision.Name(&r), r.Revision, r.Labels, r.Annotations, metav1.IsControlledBy(&r, owner), string(r.Data.Raw)))
	}
	slices.Sort(lines)
	return lines
}
