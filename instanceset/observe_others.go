package instanceset

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// readOffered adds the pods and PVCs that spec.adopt selects, in place of older copies.
func (o *observer) readOffered(ctx context.Context, from reconcilekit.Reader, part reads) error {
	selector := new(checker).adopt(o.set.Spec.Adopt)
	if selector == nil || selector.Empty() {
		return nil
	}
	var pods corev1.PodList
	var pvcs corev1.PersistentVolumeClaimList
	if part.pods {
		if err := from.List(ctx, o.set.Namespace, selector, &pods); err != nil {
			return fmt.Errorf("reading the pods that set %s is to adopt: %w", o.set.Name, err)
		}
	}
	if part.allPVCs || len(part.pvcsOf) > 0 {
		if err := from.List(ctx, o.set.Namespace, selector, &pvcs); err != nil {
			return fmt.Errorf("reading the PVCs that set %s is to adopt: %w", o.set.Name, err)
		}
	}
	o.seen.Pods = upsert(o.seen.Pods, pods.Items, func(pod *corev1.Pod) string { return pod.Name })
	o.seen.Claims = upsert(o.seen.Claims, pvcs.Items, func(pvc *corev1.PersistentVolumeClaim) string { return pvc.Name })
	return nil
}

// findSources reads the revisions from which a StatefulSet made the pods that are being
// adopted, and reports whether it found any. They tell a webhook's work from the template's.
func (o *observer) findSources(ctx context.Context, d decision) (anyFound bool, _ error) {
	for _, name := range d.sources {
		if !o.firstTime(source, name) {
			continue
		}
		found, err := fetch(ctx, o, o.live, question{revisionName, name}, &o.answers.sources)
		if err != nil {
			return false, err
		}
		anyFound = anyFound || found
	}
	return anyFound, nil
}

func (inv *inventory) sourceNames() (names []string) {
	for _, m := range inv.wanted {
		if m.arrival != nil && strings.HasPrefix(m.pod.Labels[revisionLabelKey], inv.scope.set.Name+"-") {
			names = append(names, m.pod.Labels[revisionLabelKey])
		}
	}
	return names
}

// findCordons reports whether a node that the plan depends on is cordoned. One that cannot
// be read holds nothing up, since an eviction of the leader only costs an election.
func (o *observer) findCordons(ctx context.Context, d decision) (anyFound bool, _ error) {
	for _, name := range d.nodes {
		if !o.firstTime(nodeName, name) {
			continue
		}
		var node corev1.Node
		if err := o.opts.Nodes.Get(ctx, types.NamespacedName{Name: name}, &node); child.IgnoreNotFound(err) != nil {
			o.answers.nodeErr = fmt.Errorf("a leader may be evicted without a switchover, since the node %s cannot be read: %w", name, err)
			return true, nil
		}
		if node.Spec.Unschedulable {
			o.seen.Nodes, anyFound = append(o.seen.Nodes, node), true
		}
	}
	return anyFound, nil
}
