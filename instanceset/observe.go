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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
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
	dryRunner reconcilekit.DryRunner
	answers   answers
	asked     sets.Set[question]

	// cache is nil once everything is read live. Until then, fresh is the part of seen that was.
	cache    reconcilekit.Reader
	fresh    reads
	pvcLists int
	seen     Observed
	names    nameSearch
	// surprised says that a create ran into an object, or a refusal, that the plan knew nothing of.
	surprised bool
}

type question struct {
	about subject
	name  string
}

type subject string

const (
	podName       subject = "Pod"
	pvcName       subject = "PersistentVolumeClaim"
	revisionName  subject = "ControllerRevision"
	configMapName subject = "ConfigMap"
	handedOver    subject = "PVCs with only the set's label"
	formerOwner   subject = "owner"
	successor     subject = "dry run"
	outlaw        subject = "dry run of an old revision"
	source        subject = "revision of a StatefulSet"
	nodeName      subject = "Node"
	budgetName    subject = "PodDisruptionBudget"
)

func (s *scope) newObserver(c reconcilekit.Client) *observer {
	o := &observer{scope: s, live: pass.Live(c, s.opts.Live), asked: sets.New[question]()}
	if pass.Uncached(c, s.opts.Live) != nil {
		o.cache = c
	}
	o.answers = answers{goneOwners: sets.New[string](), refused: map[string]error{}, outlawed: sets.New[string]()}
	o.dryRunner, o.answers.canDryRun = c.(reconcilekit.DryRunner)
	ready := meta.FindStatusCondition(s.set.Status.Conditions, ConditionInstancesReady)
	o.names.expected = ready != nil && ready.Reason == ReasonNameTaken
	return o
}

func (o *observer) firstTime(about subject, name string) bool {
	first := !o.asked.Has(question{about, name})
	o.asked.Insert(question{about, name})
	return first
}

func (o *observer) reader() reconcilekit.Reader {
	if o.cache != nil {
		return o.cache
	}
	return o.live
}

// observeAndPlan plans, checks what that plan takes for granted, and plans again if
// it has learnt anything. Each round asks only new questions, so this ends.
func (o *observer) observeAndPlan(ctx context.Context, now time.Time) (decision, error) {
	o.seen.Now = now
	if err := o.readAll(ctx); err != nil {
		return decision{}, err
	}
	for {
		d, err := o.plan(&o.seen, o.answers, limits.CreatesPerPass)
		if err != nil {
			return d, unplannable{err}
		}
		again := false
		for _, check := range [...]func(context.Context, decision) (bool, error){o.checkNames, o.findHandedOver, o.findCordons, o.refresh, o.findSources, o.findBudget, o.checkUnmounted} {
			if again, err = check(ctx, d); err != nil {
				return decision{}, err
			} else if again {
				break
			}
		}
		if !again && !o.findGoneOwners(ctx, d) && !o.tryNewcomers(ctx, d.newcomers) && !o.trySuccessors(ctx, d.successions) {
			return d, nil
		}
	}
}

func (o *observer) readAll(ctx context.Context) error {
	maps.DeleteFunc(o.asked, func(q question, _ sets.Empty) bool {
		return !slices.Contains([]subject{successor, outlaw, formerOwner, source, nodeName, budgetName}, q.about)
	})
	o.names.window = 0
	return o.read(ctx, o.reader(), reads{templates: true, pods: true, revisions: true, allPVCs: true})
}

// refresh reads live what the plan depends on, and reports whether there was any.
func (o *observer) refresh(ctx context.Context, d decision) (bool, error) {
	if o.cache == nil || !d.reads.templates {
		return false, nil
	}
	if o.names.anyFound {
		o.cache = nil // no list would tell whether what was found is still there
		return true, o.readAll(ctx)
	}
	_, compressed, _ := templateRef(o.set)
	stale := reads{
		templates: compressed && !o.fresh.templates, pods: d.reads.pods && !o.fresh.pods,
		revisions: d.reads.revisions && !o.fresh.revisions, allPVCs: d.reads.allPVCs && !o.fresh.allPVCs,
	}
	if !o.fresh.allPVCs && !stale.allPVCs {
		stale.pvcsOf = d.reads.pvcsOf.Difference(o.fresh.pvcsOf)
		// Each round might uncover one more instance, so a third reads them all.
		stale.allPVCs = len(stale.pvcsOf) > 0 && o.pvcLists >= 2
		o.pvcLists += count(len(stale.pvcsOf) > 0)
	}
	o.fresh = reads{true, o.fresh.pods || stale.pods, o.fresh.revisions || stale.revisions, o.fresh.allPVCs || stale.allPVCs, o.fresh.pvcsOf.Union(stale.pvcsOf)}
	return stale.templates || stale.pods || stale.revisions || stale.allPVCs || len(stale.pvcsOf) > 0, o.read(ctx, o.live, stale)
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
		if name == "" || ref.APIVersion == "" || recorded == o.ownerText || !o.firstTime(formerOwner, recorded) {
			continue
		}
		if _, err := child.ReadOwner(ctx, o.live, namespace, ref); apierrors.IsNotFound(err) {
			o.answers.goneOwners.Insert(recorded)
			found = true
		}
	}
	return found
}

func (o *observer) selector() labels.Selector {
	return labels.SelectorFromValidatedSet(o.keys.ofSet(o.set.Name))
}

// read replaces a part of what was seen.
func (o *observer) read(ctx context.Context, from reconcilekit.Reader, part reads) (err error) {
	listed := func(wanted bool, selector labels.Selector, into runtime.Object) bool {
		if wanted && err == nil {
			if err = from.List(ctx, o.set.Namespace, selector, into); err != nil {
				err = fmt.Errorf("reading the %T of set %s: %w", into, o.set.Name, err)
			}
		}
		return wanted && err == nil
	}
	selector := o.selector()
	if pods := new(corev1.PodList); listed(part.pods, selector, pods) {
		o.seen.Pods = slices.Clip(pods.Items)
	}
	ofInstances, invalid := labels.NewRequirement(o.keys.Instance, selection.In, sets.List(part.pvcsOf))
	if pvcs := new(corev1.PersistentVolumeClaimList); listed(part.allPVCs || len(part.pvcsOf) > 0 && invalid != nil, selector, pvcs) {
		o.seen.Claims = slices.Clip(pvcs.Items)
	} else if invalid == nil && listed(true, selector.Add(*ofInstances), pvcs) {
		again := sets.New[string]()
		for i := range pvcs.Items {
			again.Insert(pvcs.Items[i].Name)
		}
		o.seen.Claims = append(slices.DeleteFunc(o.seen.Claims, func(pvc corev1.PersistentVolumeClaim) bool {
			return part.pvcsOf.Has(pvc.Labels[o.keys.Instance]) || again.Has(pvc.Name)
		}), pvcs.Items...)
	}
	if revisions := new(appsv1.ControllerRevisionList); listed(part.revisions, selector, revisions) {
		o.seen.Revisions = slices.Clip(revisions.Items)
	}
	if err == nil {
		err = o.readOffered(ctx, from, part)
	}
	if err != nil || !part.templates {
		return err
	}
	name, found, err := templateRef(o.set)
	if o.seen.ConfigMaps = nil; found {
		_, err = fetch(ctx, o, from, question{configMapName, name}, &o.seen.ConfigMaps)
	}
	return err
}
