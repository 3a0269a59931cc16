package child

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These are what package children reads of the objects of an instance set and of a set of pools.
const (
	// HistoryKey labels the ControllerRevisions of a set of pools with its id.
	HistoryKey = "reconcilekit.io/history-of"
	// RetiredKey marks a ControllerRevision of an instance set that is kept only as history.
	RetiredKey = "reconcilekit.io/retired"
)

// MakesPods reports whether an instance or a pool may yet be made from a ControllerRevision.
func MakesPods(revision metav1.Object) bool {
	if revision.GetLabels()[HistoryKey] != "" {
		return stampEntry(revision, "revision") != ""
	}
	return revision.GetLabels()[appsv1.ControllerRevisionHashLabelKey] != "" && revision.GetAnnotations()[RetiredKey] == ""
}

func stampEntry(revision metav1.Object, name string) string {
	for entry := range strings.FieldsSeq(revision.GetAnnotations()[StampKey]) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
