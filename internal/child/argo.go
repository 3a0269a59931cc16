package child

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ArgoSyncOptions is the annotation that [KeepFromArgo] writes.
const ArgoSyncOptions = "argocd.argoproj.io/sync-options"

// KeepFromArgo keeps Argo CD from deleting obj, unless someone has chosen otherwise. Argo CD
// takes any ownerless object for its own that has its tracking label.
func KeepFromArgo(obj metav1.Object) {
	Annotate(obj, ArgoSyncOptions, WithArgoOptions(obj.GetAnnotations()[ArgoSyncOptions]))
}

// WithArgoOptions returns the annotation's value after [KeepFromArgo].
func WithArgoOptions(options string) string {
	for _, option := range [...]string{"Prune=false", "Delete=false"} {
		if !strings.Contains(options, strings.TrimSuffix(option, "false")) {
			options = strings.TrimPrefix(options+","+option, ",")
		}
	}
	return options
}
