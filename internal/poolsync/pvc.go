package poolsync

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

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

// sizesFor returns those that w asks of the PVCs of m. If m is nil it returns all, as for
// a workload that is made anew over PVCs which its predecessor may not have grown.
func (w *wanted) sizesFor(m *member) sizes {
	var list []string
	for _, want := range pvcTemplates(w.rest) {
		size := requestOf(&want)
		if m == nil || slices.ContainsFunc(pvcTemplates(m.obj), func(have corev1.PersistentVolumeClaim) bool {
			return have.Name == want.Name && (size.Cmp(requestOf(&have)) > 0 || child.Keys(m.stamp.sizes).Has(sizeEntry(&have)))
		}) {
			list = append(list, sizeEntry(&want))
		}
	}
	return sizes(child.KeyList(list))
}

// withSizes returns w, or a copy whose PVC templates have the sizes. A full disk cannot wait for a rollout.
func (w wanted) withSizes(z sizes) *wanted {
	for name, size := range z.all {
		if i := slices.IndexFunc(pvcTemplates(w.rest), func(pvc corev1.PersistentVolumeClaim) bool { return pvc.Name == name }); i >= 0 {
			w.rest = clone(w.rest)
			put(&pvcTemplates(w.rest)[i].Spec.Resources.Requests, corev1.ResourceStorage, size)
		}
	}
	return &w
}

// ungrown returns a copy of w in which no PVC template is larger than that of m.
func (w wanted) ungrown(m *member) *wanted {
	w.rest = clone(w.rest)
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

// listPVCs reads them only for StatefulSets that have grown, and past any cache, as [spec.listPods] does.
func (s *spec) listPVCs(ctx context.Context, live reconcilekit.Reader, seen *Observed) error {
	var grown []*appsv1.StatefulSet
	var pools []string
	for i := range seen.StatefulSets {
		if set := &seen.StatefulSets[i]; s.owner.Controls(set) && strings.Contains(set.Annotations[stampKey], " sizes=") {
			grown, pools = append(grown, set), append(pools, s.poolOf(StatefulSet, set))
		}
	}
	if len(grown) == 0 {
		return nil
	}
	var list corev1.PersistentVolumeClaimList
	if err := live.List(ctx, s.Namespace, oneOf(labels.SelectorFromValidatedSet(s.PodSelector.MatchLabels), s.Keys.PoolLabel, pools), &list); err != nil {
		return fmt.Errorf("listing PVCs: %w", err)
	}
	listed := sets.New[string]()
	for i := range list.Items {
		listed.Insert(list.Items[i].Name)
	}
	// Those that were restored by hand, or came with an adopted StatefulSet, have other labels.
	for _, set := range grown {
		for name := range pvcsOf(set, parseStamp(set).sizes) {
			if listed.Has(name) {
				continue
			}
			var pvc corev1.PersistentVolumeClaim
			if err := live.Get(ctx, types.NamespacedName{Namespace: s.Namespace, Name: name}, &pvc); err == nil {
				list.Items = append(list.Items, pvc)
			} else if !apierrors.IsNotFound(err) {
				return fmt.Errorf("reading PVC %s: %w", name, err)
			}
		}
	}
	seen.PVCs = list.Items
	return nil
}

func (inv *inventory) addPVCs(s *spec, seen *Observed) {
	if inv.pvcsErr = seen.pvcsErr; len(seen.PVCs) > 0 {
		inv.pvcs = make(map[string]*corev1.PersistentVolumeClaim, len(seen.PVCs))
	}
	for i := range seen.PVCs {
		if pvc := &seen.PVCs[i]; pvc.Namespace == s.Namespace && pvc.DeletionTimestamp == nil {
			inv.pvcs[pvc.Name] = pvc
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
		return intent{finding: stalled(pool.ReasonExpansionFailed, fmt.Sprintf("the storage of PVC %s cannot grow to %s: ask for less", pvc.Name, &size)).recheckedAfter(recheckStranger)}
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
