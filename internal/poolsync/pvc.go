package poolsync

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/edit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// A StatefulSet's PVC templates cannot change. So a larger size goes into its stamp, and each PVC is
// patched up to that: also one that the StatefulSet makes later, at the old size.

// recheckPVCs is how often to look at PVCs that are growing. They are not watched.
const recheckPVCs = 10 * time.Second

// sizes has an entry "name:size" for each PVC template whose PVCs may be smaller than that.
type sizes child.Keys

func (z sizes) all(yield func(template string, size resource.Quantity) bool) {
	for entry := range child.Keys(z).All {
		name, text, _ := strings.Cut(entry, ":")
		if size, err := resource.ParseQuantity(text); err == nil && !yield(name, size) {
			return
		}
	}
}

func pvcTemplates(workload reconcilekit.Object) []corev1.PersistentVolumeClaim {
	if set, ok := workload.(*appsv1.StatefulSet); ok {
		return set.Spec.VolumeClaimTemplates
	}
	return nil
}

func requestOf(pvc *corev1.PersistentVolumeClaim) resource.Quantity {
	return pvc.Spec.Resources.Requests[corev1.ResourceStorage]
}

func sizeEntry(template *corev1.PersistentVolumeClaim) string {
	size := requestOf(template)
	return template.Name + ":" + size.String()
}

// sizesOf lists the PVC templates of workload that pick wants.
func sizesOf(workload reconcilekit.Object, pick func(*corev1.PersistentVolumeClaim) bool) sizes {
	var list []string
	for i, templates := 0, pvcTemplates(workload); i < len(templates); i++ {
		if pick(&templates[i]) {
			list = append(list, sizeEntry(&templates[i]))
		}
	}
	return sizes(child.KeyList(list))
}

// sizesFor returns those that w asks of the PVCs of m. They include what [inventory.sizesForNew] gave it.
func (w *wanted) sizesFor(m *member) sizes {
	return sizesOf(w.rest, func(want *corev1.PersistentVolumeClaim) bool {
		size := requestOf(want)
		return slices.ContainsFunc(pvcTemplates(m.obj), func(have corev1.PersistentVolumeClaim) bool {
			return have.Name == want.Name && (size.Cmp(requestOf(&have)) > 0 || child.Keys(m.stamp.sizes).Has(sizeEntry(&have)))
		})
	})
}

// sizesForNew returns those of a workload that is made over the smaller PVCs of an earlier one.
func (inv *inventory) sizesForNew(workload reconcilekit.Object) sizes {
	return sizesOf(workload, func(want *corev1.PersistentVolumeClaim) bool {
		smallest, found := inv.smallestPVC[want.Name+"-"+workload.GetName()]
		return found && smallest.Cmp(requestOf(want)) < 0
	})
}

// withSizes returns w, or a copy whose PVC templates have the sizes. A full disk cannot wait for a rollout.
func (w wanted) withSizes(z sizes) *wanted {
	for name, size := range z.all {
		if i := slices.IndexFunc(pvcTemplates(w.rest), func(pvc corev1.PersistentVolumeClaim) bool { return pvc.Name == name }); i >= 0 {
			w.rest = child.Copy(w.rest)
			put(&pvcTemplates(w.rest)[i].Spec.Resources.Requests, corev1.ResourceStorage, size)
		}
	}
	return &w
}

// ungrown returns a copy of w in which no PVC template is larger than that of m.
func (w wanted) ungrown(m *member) *wanted {
	w.rest = child.Copy(w.rest)
	want, have := pvcTemplates(w.rest), pvcTemplates(m.obj)
	for i := range min(len(want), len(have)) {
		if size := requestOf(&want[i]); size.Cmp(requestOf(&have[i])) > 0 {
			want[i].Spec.Resources.Requests[corev1.ResourceStorage] = requestOf(&have[i])
		}
	}
	return &w
}

// pvcsOf yields the name and the wanted size of each PVC that a pod of set has. One that scaling in
// left behind grows when its pod is back. No more names are tried than there are pods.
func pvcsOf(set *appsv1.StatefulSet, z sizes) func(yield func(string, resource.Quantity) bool) {
	return func(yield func(string, resource.Quantity) bool) {
		var start int64
		if set.Spec.Ordinals != nil {
			start = int64(set.Spec.Ordinals.Start)
		}
		count := min(StatefulSet.Health(set).Replicas, set.Status.Replicas+1) // the last pod may be lost
		for template, size := range z.all {
			for i := range int64(count) {
				if !yield(fmt.Sprintf("%s-%s-%d", template, set.Name, start+i), size) {
					return
				}
			}
		}
	}
}

func (inv *inventory) addPVCs(s *spec, seen *Observed) {
	inv.pvcsErr = seen.pvcsErr
	for i := range seen.Claims {
		if pvc := &seen.Claims[i]; pvc.Namespace == s.Namespace && pvc.DeletionTimestamp == nil {
			put(&inv.pvcs, pvc.Name, pvc)
			stem, size := pvc.Name[:max(strings.LastIndexByte(pvc.Name, '-'), 0)], requestOf(pvc)
			if smallest, found := inv.smallestPVC[stem]; !found || size.Cmp(smallest) < 0 {
				put(&inv.smallestPVC, stem, size)
			}
		}
	}
}

// growPVCs goes by the stamp of the workload that is kept, unless this pass is about to replace that.
func growPVCs(inv *inventory, g gate) (intents []intent) {
	if g.kept == nil || g.kept.stamp.sizes == "" || g.writesKept {
		return nil
	}
	set, ok := g.kept.obj.(*appsv1.StatefulSet)
	switch {
	case !ok:
		return nil
	case inv.pvcsErr != nil:
		return []intent{{finding: failure(pool.ReasonFailed, inv.pvcsErr)}}
	}
	for name, size := range pvcsOf(set, g.kept.stamp.sizes) {
		if pvc := inv.pvcs[name]; pvc != nil {
			intents = append(intents, grow(pvc, size))
		}
	}
	return intents
}

func grow(pvc *corev1.PersistentVolumeClaim, size resource.Quantity) intent {
	growing := func(format string) finding {
		return progressing(pool.ReasonExpanding, "PVC "+pvc.Name+" "+fmt.Sprintf(format, &size)).recheckedAfter(recheckPVCs)
	}
	capacity, state := pvc.Status.Capacity[corev1.ResourceStorage], pvc.Status.AllocatedResourceStatuses[corev1.ResourceStorage]
	failed := state == corev1.PersistentVolumeClaimControllerResizeInfeasible || state == corev1.PersistentVolumeClaimNodeResizeInfeasible
	switch order := size.Cmp(requestOf(pvc)); {
	case capacity.Cmp(size) >= 0, pvc.Status.Phase != corev1.ClaimBound && order <= 0:
		return intent{}
	case pvc.Status.Phase != corev1.ClaimBound:
		return intent{finding: growing("grows to %s once it is bound")}
	case order == 0 && failed:
		return intent{finding: stalled(pool.ReasonExpansionRefused, fmt.Sprintf("the storage of PVC %s cannot grow to %s: ask for less", pvc.Name, &size)).recheckedAfter(recheckStranger)}
	case order <= 0 && !failed && state == corev1.PersistentVolumeClaimNodeResizePending:
		return intent{finding: growing("waits for its node to grow the file system to %s, which some drivers do only when the pod restarts")}
	case order <= 0 && !failed: // a request is lowered only to recover from a failure
		return intent{finding: growing("is growing to %s")}
	}
	changed := pvc.DeepCopy()
	changed.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: size.DeepCopy()}
	step, err := edit.Merge(pvc, changed)
	if err != nil {
		return intent{finding: failure(pool.ReasonFailed, err)}
	}
	// It cannot be undone, so a size that has been corrected since must not come from a cache.
	step.Reason, step.Message, step.Disruptive = pool.ReasonExpand, "it grows to "+size.String(), true
	return intent{Step: step, finding: growing("is growing to %s")}
}
