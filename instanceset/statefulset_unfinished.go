package instanceset

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/adopt"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
)

// checkUpdate leaves an update to the heir only if that can start it from a set that is whole.
// A new StatefulSet knows no template but its own. So it brings any lost pod back on that, also
// below its partition, and under Parallel it takes a pod down beside one that is down already.
func (e *estate) checkUpdate() error {
	at := slices.IndexFunc(e.pods, func(pod *corev1.Pod) bool { return len(e.differences(pod)) > 0 })
	if e.heir.UID != "" || at < 0 {
		return nil
	}
	behind, strategy := e.pods[at], e.heir.Spec.UpdateStrategy
	unsettled := slices.IndexFunc(e.pods, func(pod *corev1.Pod) bool {
		return pod.Labels[revisionLabelKey] != behind.Labels[revisionLabelKey] || !podupdate.HealthOf(pod, 0, time.Time{}).Ready
	})
	const remedy = "finish or revert the update with Sync first, or give the StatefulSet OnDelete"
	switch {
	case e.history.AnyFailed():
		return invalid(field.Forbidden(specPath.Child("template"), "is not what "+behind.Name+" runs since the set was rolled back: revert the template first"))
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
	case strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0:
		return invalid(field.Forbidden(specPath.Child("updateStrategy", "rollingUpdate", "partition"), "would not keep "+behind.Name+" on what it runs: "+remedy))
	case unsettled >= 0 || e.firstWithoutPod(nil) != "":
		return fmt.Errorf("%s would be updated while the pods are not all ready on one revision: %s: %w", behind.Name, remedy, reconcilekit.ErrNotYet)
	}
	return nil
}

// unmet says what a StatefulSet that was handed the pods lacks of the one that is asked for now, or else "".
func unmet(to, existing *appsv1.StatefulSet, pvcs []corev1.PersistentVolumeClaim) string {
	want, have := ptr.To(to.Spec.Template), &corev1.Pod{ObjectMeta: existing.Spec.Template.ObjectMeta, Spec: existing.Spec.Template.Spec}
	want.Spec.Subdomain = have.Spec.Subdomain
	_, paths := adopt.AsRunning(want, have, &existing.Spec.Template, nil)
	if ptr.Deref(to.Spec.Replicas, 1) != ptr.Deref(existing.Spec.Replicas, 1) {
		paths = append(paths, "replicas")
	}
	if len(paths) > 0 {
		return "the StatefulSet " + to.Name + " has the pods, and differs from the spec in " + strings.Join(paths[:min(len(paths), named)], ", ") + ": edit it instead"
	}
	heir := estate{heir: existing}
	for _, t := range to.Spec.VolumeClaimTemplates {
		for i := range pvcs {
			pod, ok := strings.CutPrefix(pvcs[i].Name, t.Name+"-")
			if ok && heir.inRange(pod) && pvcs[i].Spec.Resources.Requests.Storage().Cmp(*t.Spec.Resources.Requests.Storage()) < 0 {
				return "the PVC " + pvcs[i].Name + " is smaller than its template, and a StatefulSet does not grow it: edit it instead"
			}
		}
	}
	return ""
}
