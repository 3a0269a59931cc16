package poolsync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

// listPVCs reads those of the StatefulSets that have grown or are about to be made, and past
// any cache, as [spec.listPods] does.
func (s *spec) listPVCs(ctx context.Context, live reconcilekit.Reader, missing []string, seen *Observed) error {
	var grown []*appsv1.StatefulSet
	var pools []string
	var selectors []labels.Selector
	for i := range seen.StatefulSets {
		if set := &seen.StatefulSets[i]; s.owner.Controls(set) && strings.Contains(set.Annotations[stampKey], " sizes=") {
			grown, pools = append(grown, set), append(pools, s.poolOf(StatefulSet, set))
		}
	}
	if template := s.Source.StatefulSetTemplate; len(missing) > 0 && template != nil && len(template.Spec.VolumeClaimTemplates) > 0 {
		pools = append(pools, missing...)
		for i := range seen.Revisions {
			r := &seen.Revisions[i]
			if own := parseOwnSelector(r.Annotations[selectorKey]); own != nil && slices.Contains(missing, r.Labels[s.Keys.PoolLabel]) {
				selectors = append(selectors, labels.SelectorFromValidatedSet(own.Selector.MatchLabels))
			}
		}
	}
	if len(pools) == 0 {
		return nil
	}
	if selectors = append(selectors, oneOf(labels.SelectorFromValidatedSet(s.PodSelector.MatchLabels), s.Keys.PoolLabel, pools)); len(selectors) > fewNames {
		selectors = []labels.Selector{labels.Everything()}
	}
	for _, selector := range selectors {
		var list corev1.PersistentVolumeClaimList
		if err := live.List(ctx, s.Namespace, selector, &list); err != nil {
			return fmt.Errorf("listing PVCs: %w", err)
		}
		seen.Claims = union(seen.Claims, list.Items, (*corev1.PersistentVolumeClaim).GetName)
	}
	return s.getUnlistedPVCs(ctx, live, grown, seen)
}

// getUnlistedPVCs finds those with other labels: they were restored by hand, or came with an adopted StatefulSet.
func (s *spec) getUnlistedPVCs(ctx context.Context, live reconcilekit.Reader, grown []*appsv1.StatefulSet, seen *Observed) error {
	listed := sets.New[string]()
	for i := range seen.Claims {
		listed.Insert(seen.Claims[i].Name)
	}
	for _, set := range grown {
		for name := range pvcsOf(set, parseStamp(set).sizes) {
			if listed.Has(name) {
				continue
			}
			var pvc corev1.PersistentVolumeClaim
			if err := live.Get(ctx, types.NamespacedName{Namespace: s.Namespace, Name: name}, &pvc); err == nil {
				seen.Claims = append(seen.Claims, pvc)
			} else if !apierrors.IsNotFound(err) {
				return fmt.Errorf("reading PVC %s: %w", name, err)
			}
		}
	}
	return nil
}
