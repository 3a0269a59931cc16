package children

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// commonKinds are searched, in the owner's namespace and outside any, when its record is lost.
var commonKinds = strings.Fields(`v1/ConfigMap v1/Secret v1/Service v1/ServiceAccount v1/PersistentVolumeClaim v1/Pod
	v1/ResourceQuota v1/LimitRange v1/Namespace apps/v1/Deployment apps/v1/StatefulSet apps/v1/DaemonSet batch/v1/Job
	batch/v1/CronJob policy/v1/PodDisruptionBudget autoscaling/v2/HorizontalPodAutoscaler networking.k8s.io/v1/Ingress
	networking.k8s.io/v1/NetworkPolicy rbac.authorization.k8s.io/v1/Role rbac.authorization.k8s.io/v1/RoleBinding
	rbac.authorization.k8s.io/v1/ClusterRole rbac.authorization.k8s.io/v1/ClusterRoleBinding`)

func (s *scope) commonPlaces() places {
	common := places{}
	for _, name := range commonKinds {
		gvk, _ := kindNamed(name)
		if namespaced, _ := kinds.Named(gvk).Namespaced(); namespaced {
			common.add(gvk, s.owner.Namespace)
		} else {
			common.add(gvk, "")
		}
	}
	return common
}

// hintOf returns the places of a list and of its leftovers, for each child's stamp, unless they are too many to repeat.
func (s *scope) hintOf(list []*wanted) map[string][]string {
	const maxBytes = 1024
	all := s.recordFor(list, nil).places
	if all.addAll(s.recordOf(s.owner.Object).places); len(all.String()) <= maxBytes {
		return all.byName()
	}
	return nil
}

// markFirstOfEachKind picks the children whose hint is worth a write when it lacks a kind.
// Whoever finds one child lists its kind, and so learns of all.
func markFirstOfEachKind(list []*wanted) {
	met := sets.New[schema.GroupKind]()
	for _, w := range list {
		w.firstOfKind = !met.Has(w.id.kind)
		met.Insert(w.id.kind)
	}
}

func (s *scope) lacksKinds(st stamp) bool {
	return !sets.KeySet(st.Places).IsSuperset(sets.KeySet(s.hint))
}

// hintedPlaces returns where the siblings of some children may be. To ask for a kind that the operator may not
// list shows in the audit log, so the common ones are tried only if there is no hint, or a replace may have stripped some.
func (s *scope) hintedPlaces(known []*member) places {
	hinted := places{}
	for _, m := range known {
		hinted.addAll(s.placesOf(stampOf(m.object.GetAnnotations()).Places))
	}
	if len(hinted) == 0 || slices.ContainsFunc(known, func(m *member) bool { return !m.former && !m.moved }) {
		hinted.addAll(s.commonPlaces())
	}
	return hinted
}

// isLost reports whether someone has removed the owner's record, as kubectl replace does, or the owner was made again without it.
func (s *scope) isLost(owner metav1.Object, seen inventory) bool {
	r := s.recordOf(owner)
	if len(r.places) > 0 {
		return false
	}
	for _, m := range seen {
		if m.tie == ours || m.former {
			return true
		}
	}
	return r.finalizer && owner.GetAnnotations()[recordAnnotation(s.opts)] != noPlaces
}

// rediscover returns the places that have children, of those that the known children
// remember. A kind that we may not list cannot have any.
func (s *scope) rediscover(ctx context.Context, live reconcilekit.Reader, seen inventory) (places, error) {
	candidates, found := s.hintedPlaces(unwanted(withFormer(seen, nil), nil)), places{}
	for _, gk := range candidates.kinds() {
		kind := kinds.Named(gk.WithVersion(candidates[gk].version))
		for _, namespace := range candidates[gk].namespaces {
			list := kind.NewList()
			switch err := live.List(ctx, namespace, s.selector(), list); {
			case apierrors.IsForbidden(err), isNotServed(err):
			case err != nil:
				return nil, fmt.Errorf("searching for %s children: %w", gk.Kind, err)
			case meta.LenList(list) > 0:
				found.add(kind.GroupVersionKind, namespace)
			}
		}
	}
	return found, nil
}
