package poolsync

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/drift"
)

// takeOver decides whether the pods of a workload that we never rendered can stay.
// It returns the revision label to set, and m with the revision that it is on.
//
// If it has all that we set, it keeps its revision label. If it has more than the
// server's defaults too, that may be left from an older template, or come from a
// webhook. So it is updated, and the server settles the question: what a webhook
// puts back leaves the pod template as it was, and restarts nothing.
func (s *spec) takeOver(m *member, r *rendering) (label string, _ *member) {
	want, have := r.kind.Parts(r.obj).Template, m.kind.Parts(m.obj).Template
	if len(podChanges(*want, *have)) > 0 {
		return r.revision, m
	}
	taken := *m
	if !slices.ContainsFunc(drift.Added("", &want.Spec, &have.Spec), isNoDefault) {
		taken.stamp.revision = r.revision
	}
	return cmp.Or(have.Labels[s.Keys.RevisionLabel], noLabel), &taken
}

// checkImmutable refuses an edit that the API server would refuse for ever.
func (s *spec) checkImmutable(m *member, w *wanted) error {
	// The workload may differ from an unchanged rendering, if a webhook edited it.
	if m.stamp.fixed == w.fixed() {
		return nil
	}
	refuse := func(path *field.Path) error {
		if m.adopted && !m.rendered() {
			return Invalid(field.Forbidden(path, fmt.Sprintf("differs from that of %s, where it is immutable: make them agree to adopt it", m)))
		}
		return Invalid(field.Forbidden(path, fmt.Sprintf("is immutable in %s: undo the edit, or delete that workload to have it made anew",
			describe(m.kind, m.obj.GetName()))))
	}
	if !equality.Semantic.DeepEqual(w.selector, *m.kind.Parts(m.obj).Selector) {
		return refuse(s.podSelectorPath())
	}
	for _, f := range w.ungrown(m).fields(m.obj, true) {
		if len(f.changed()) > 0 || slices.ContainsFunc(f.added(), isNoDefault) {
			return refuse(s.Template.path().Child("spec", f.name))
		}
	}
	return nil
}

// isNoDefault reports whether the API server would not have added d by itself.
// Missing a default here costs a needless write, and no restart.
func isNoDefault(d drift.Difference) bool {
	value, found := serverDefaults[d.Path[strings.LastIndexByte(d.Path, '.')+1:]]
	return !found || value != "" && value != d.Have
}

// serverDefaults has JSON by the name of the field, or "" where it varies.
var serverDefaults = map[string]string{
	"apiVersion":                    `"v1"`,
	"defaultMode":                   "420",
	"divisor":                       `"0"`,
	"dnsPolicy":                     `"ClusterFirst"`,
	"expirationSeconds":             "3600",
	"failureThreshold":              "3",
	"imagePullPolicy":               "",
	"path":                          `"/"`,
	"periodSeconds":                 "10",
	"phase":                         "",
	"podManagementPolicy":           `"OrderedReady"`,
	"protocol":                      `"TCP"`,
	"restartPolicy":                 `"Always"`,
	"schedulerName":                 `"default-scheduler"`,
	"scheme":                        `"HTTP"`,
	"service":                       `""`,
	"serviceAccount":                "",
	"successThreshold":              "1",
	"terminationGracePeriodSeconds": "30",
	"terminationMessagePath":        `"/dev/termination-log"`,
	"terminationMessagePolicy":      `"File"`,
	"timeoutSeconds":                "1",
	"type":                          `""`,
	"volumeMode":                    `"Filesystem"`,
}
