package instanceset

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// observer reads for one call of Sync.
type observer struct {
	*scope
	live      reconcilekit.Reader
	dryRunner dryRunner
	answers   answers
	asked     sets.Set[question]

	// The rest is of the current plan.
	reader reconcilekit.Reader
	seen   Observed
}

type question struct{ kind, name string }

func (s *scope) newObserver(c reconcilekit.Client) *observer {
	o := &observer{scope: s, live: pass.Live(c, s.opts.Live), asked: sets.New[question]()}
	o.answers = answers{goneOwners: sets.New[string](), refused: map[string]error{}}
	o.dryRunner, o.answers.canDryRun = c.(dryRunner)
	return o
}

func (o *observer) firstTime(kind, name string) bool {
	first := !o.asked.Has(question{kind, name})
	o.asked.Insert(question{kind, name})
	return first
}

// observeAndPlan plans from what r shows, checks what that plan takes for granted,
// and plans again if it was wrong. Each round asks only new questions, so this ends.
func (o *observer) observeAndPlan(ctx context.Context, r reconcilekit.Reader, now time.Time) (decision, error) {
	o.reader, o.seen = r, Observed{Now: now}
	maps.DeleteFunc(o.asked, func(q question, _ sets.Empty) bool { return q.kind != "dry run" && q.kind != "owner" })
	if err := o.list(ctx); err != nil {
		return decision{}, err
	}
	for {
		d, err := o.plan(&o.seen, o.answers, limits.CreatesPerPass)
		if err != nil {
			return d, err
		}
		again, err := o.checkNames(ctx, d.Steps)
		if err == nil && !again {
			again, err = o.findHandedOver(ctx, d.notes)
		}
		if err != nil {
			return decision{}, err
		}
		if !again && !o.findGoneOwners(ctx, d) && !o.trySuccessors(ctx, d.successions) {
			return d, nil
		}
	}
}

// findGoneOwners looks up the other owners that pods and PVCs in our way record, and
// reports whether any is gone. One that cannot be read counts as living.
func (o *observer) findGoneOwners(ctx context.Context, d decision) (found bool) {
	for _, n := range d.notes {
		if n.taken == nil {
			continue
		}
		recorded, version := n.taken.GetAnnotations()[ownerAnnotation], n.taken.GetAnnotations()[ownerVersionAnnotation]
		kind, name, _ := strings.Cut(recorded, "/")
		ref, namespace := metav1.OwnerReference{APIVersion: version, Kind: schema.ParseGroupKind(kind).Kind, Name: name}, o.set.Namespace
		if strings.HasPrefix(o.ownerText, kind+"/") {
			ref.APIVersion, namespace = o.owner.Ref.APIVersion, o.owner.Object.GetNamespace()
		}
		if name == "" || ref.APIVersion == "" || recorded == o.ownerText || !o.firstTime("owner", recorded) {
			continue
		}
		if _, err := child.ReadOwner(ctx, o.live, namespace, ref); apierrors.IsNotFound(err) {
			o.answers.goneOwners.Insert(recorded)
			found = true
		}
	}
	return found
}

func (o *observer) list(ctx context.Context) error {
	var (
		pods      corev1.PodList
		pvcs      corev1.PersistentVolumeClaimList
		revisions appsv1.ControllerRevisionList
	)
	selector := labels.SelectorFromValidatedSet(o.keys.ofSet(o.set.Name))
	for _, list := range []runtime.Object{&pods, &pvcs, &revisions} {
		if err := o.reader.List(ctx, o.set.Namespace, selector, list); err != nil {
			return fmt.Errorf("reading the %T of set %s: %w", list, o.set.Name, err)
		}
	}
	o.seen.Pods, o.seen.Claims, o.seen.Revisions = slices.Clip(pods.Items), slices.Clip(pvcs.Items), slices.Clip(revisions.Items)
	name, found, err := templateRef(o.set)
	if found {
		_, err = fetch(ctx, o, "ConfigMap", name, &o.seen.ConfigMaps)
	}
	return err
}

// checkNames asks for the names that the plan takes to be free. Listing by label
// misses an object that has such a name and not our labels.
func (o *observer) checkNames(ctx context.Context, steps []reconcilekit.Step) (anyFound bool, _ error) {
	for _, step := range steps {
		var found bool
		var err error
		switch object := step.Object.(type) {
		case *corev1.Pod:
			if step.Verb == reconcilekit.Create {
				found, err = fetch(ctx, o, "Pod", object.Name, &o.seen.Pods)
			}
		case *appsv1.ControllerRevision:
			if step.Verb == reconcilekit.Create {
				found, err = fetch(ctx, o, "ControllerRevision", object.Name, &o.seen.Revisions)
			}
		case *corev1.PersistentVolumeClaim:
			switch step.Verb {
			case reconcilekit.Create:
				found, err = fetch(ctx, o, "PersistentVolumeClaim", object.Name, &o.seen.Claims)
			case reconcilekit.Delete:
				found, err = fetch(ctx, o, "Pod", object.Labels[o.keys.Instance], &o.seen.Pods)
			}
		}
		if err != nil {
			return false, err
		}
		anyFound = anyFound || found
	}
	return anyFound, nil
}

// fetch appends the named object to list, if it exists and was not asked for before.
func fetch[T any, P interface {
	*T
	reconcilekit.Object
}](ctx context.Context, o *observer, kind, name string, list *[]T) (bool, error) {
	if !o.firstTime(kind, name) {
		return false, nil
	}
	var object T
	if err := o.reader.Get(ctx, types.NamespacedName{Namespace: o.set.Namespace, Name: name}, P(&object)); err != nil {
		if child.IgnoreNotFound(err) == nil {
			return false, nil
		}
		return false, fmt.Errorf("reading %s %s: %w", kind, name, err)
	}
	*list = append(*list, object)
	return true, nil
}
