package instanceset

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// otherConfigKey marks a pod that has read other data than its revision says. The ConfigMaps and Secrets
// that a digest stands for are edited under their names, so a new pod reads the latest whichever revision it is on.
const otherConfigKey = child.OtherConfigKey

// markOtherConfig is for a new pod of m on the revision b.
func (inv *inventory) markOtherConfig(pod *corev1.Pod, m *member, b *history.Blueprint) {
	if !m.wanted() || b.Hash == m.asked() {
		return
	}
	if asked := inv.history.Load(m.asked()); asked != nil && podupdate.ChangesConfig(&b.Template, &asked.Template, inv.scope.opts.RestartAnnotations) {
		child.Annotate(pod, otherConfigKey, "true")
	}
}

// runsWithdrawnConfig reports whether the spec has returned to the revision of such a pod.
func (m *member) runsWithdrawnConfig() bool {
	return m.wanted() && m.live() && !m.outdated() && m.pod.Annotations[otherConfigKey] != ""
}
