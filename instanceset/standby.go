package instanceset

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/history"
	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// unplannable marks an error that comes from the spec or a hook, and from no request.
type unplannable struct{ error }

func (u unplannable) Unwrap() error { return u.error }

// StandBy keeps a set running as its revisions record it: an instance that has lost its
// pod and still has its data gets the pod back, unless its service has
// forgotten it. So does one whose pod has ended, as when the kubelet evicts it.
// Nothing else is deleted, updated or added. Of the spec it heeds only paused, stop
// and offlineInstances, which hold pods back, and a policy that retains PVCs.
//
// [Sync] does this by itself while the spec is invalid or the owner is being deleted. Call StandBy in its
// place, with the same options, in a pass that cannot complete the spec, as when a digest is not at hand.
func StandBy(ctx context.Context, c reconcilekit.Client, set *InstanceSet, opts Options) (reconcilekit.Plan, error) {
	s, err := newScope(set, opts)
	if err != nil {
		return reconcilekit.Plan{}, err
	}
	run := pass.Pass{Client: c, Live: opts.Live, Status: opts.PodStatus, Recorder: opts.Recorder, Owner: s.owner.Object, Scheme: opts.Scheme, Now: pass.Now(opts.Clock)}
	return s.newObserver(c).standBy(ctx, run)
}

func (o *observer) standBy(ctx context.Context, run pass.Pass) (reconcilekit.Plan, error) {
	givenUp, err := o.podsAreGivenUp(ctx)
	if err != nil {
		return reconcilekit.Plan{}, err
	}
	spec := &o.set.Spec
	idle := spec.Paused || ptr.Deref(spec.Stop, false) || givenUp
	retains := slices.Contains([]PersistentVolumeClaimRetentionPolicyType{"", RetainPersistentVolumeClaimRetentionPolicyType},
		ptr.Deref(spec.PersistentVolumeClaimRetentionPolicy, PersistentVolumeClaimRetentionPolicy{}).WhenDeleted)
	if idle && !retains {
		return reconcilekit.Plan{}, nil
	}
	plan, outcomes, err := run.Run(ctx, func(ctx context.Context, from reconcilekit.Reader) (pass.Decision, error) {
		if err := o.read(ctx, from, reads{pods: true, revisions: true, allPVCs: true}); err != nil {
			return pass.Decision{}, err
		}
		var retained []ownPVC
		if retains {
			retained = o.ownershipIn(&o.seen).children(&o.seen).pvcs
		}
		released, err := o.releasePVCs(retained)
		var plan reconcilekit.Plan
		if err == nil && !idle {
			plan, err = o.planStandbyChecked(ctx, from, run.Now)
		}
		plan.Steps = append(plan.Steps, released...)
		return pass.Decision{Plan: plan}, err
	})
	if o.ownerIsGoing() {
		err = waitOnRefusals(ctx, &plan, outcomes, err)
	}
	return plan, errors.Join(err, confirmPods(ctx, run.Client, o.live, plan.Steps, outcomes))
}

// planStandbyChecked asks for each pod that it would make, since no list shows one that has yet to be adopted.
func (o *observer) planStandbyChecked(ctx context.Context, from reconcilekit.Reader, now time.Time) (reconcilekit.Plan, error) {
	plan, listed := o.planStandby(&o.seen, now), len(o.seen.Pods)
	for _, step := range plan.Steps {
		if _, isPod := step.Object.(*corev1.Pod); !isPod || step.Verb != reconcilekit.Create {
			continue
		}
		if _, err := o.get(ctx, from, question{podName, step.Object.GetName()}); err != nil {
			return reconcilekit.Plan{}, err
		}
	}
	if len(o.seen.Pods) != listed {
		plan = o.planStandby(&o.seen, now)
	}
	return plan, nil
}

// planStandby gives lost pods and revisions back, and opens readiness gates. It reads nothing of the
// spec that could add an instance, and makes no PVC.
func (s *scope) planStandby(seen *Observed, now time.Time) (plan reconcilekit.Plan) {
	judge := s.ownershipIn(seen)
	own := judge.children(seen)
	// The garbage collector takes its finalizer off once it has deleted or orphaned the children.
	if s.ownerIsGoing() {
		own.revisions = filter(own.revisions, func(r history.Revision) bool { return r.Object == nil || s.controls(r.Object) })
	}
	// These have a pod, or are to have none. Only our pods have a template here.
	taken := map[string]*string{}
	for _, name := range s.set.Spec.OfflineInstances {
		taken[name] = nil
	}
	for _, pod := range own.foreign {
		taken[pod.Name] = nil
	}
	ended := map[string]*corev1.Pod{}
	for _, pod := range own.pods {
		if s.controls(pod) && pod.DeletionTimestamp == nil && podupdate.Ended(pod) {
			ended[pod.Name] = pod
			continue
		}
		template, _ := s.keys.templateOf(pod.Labels)
		taken[pod.Name] = &template
		if h := podupdate.HealthOf(pod, 0, now); s.controls(pod) && h.OutOfService && !h.Restarting && s.opts.PodStatus != nil {
			plan.Add(openGate(pod, "", now))
		}
	}
	proofs := s.proveRevisions(own, now)
	plan.Steps, plan.RequeueAfter = slices.Concat(plan.Steps, s.restoreRevisions(own, now), proofs.Steps), proofs.RequeueAfter
	revisions := history.New(own.revisions)
	formers, unstarted := append(s.recorded(revisions), s.spared(revisions, own)...), s.set.Status.unstarted()
	for _, pvc := range own.pvcs {
		if ms := s.opts.Membership; ms != nil && ms.Members[pvc.instance] != MemberJoined && pvc.Annotations[outsideKey] != "" && pvc.Annotations[leftAnnotation] == "" {
			unstarted.Insert(pvc.instance) // it has yet to join, and a restore has lost the status
		}
	}
	// As in any pass, an instance that has yet to start takes no other's place in a quota.
	slices.SortStableFunc(formers, func(a, b former) int { return count(unstarted.Has(a.name)) - count(unstarted.Has(b.name)) })
	othersFirst := slices.ContainsFunc(own.pods, func(pod *corev1.Pod) bool { return isOnItsWayOut(pod, now) })
	// A disruption budget may have stopped counting it.
	othersFirst = othersFirst || s.set.Status.RefusedReplicas > 0
	for _, f := range formers {
		b := revisions.Load(f.revision.Hash)
		if b == nil {
			continue
		}
		m := &member{name: judge.lostName(f, b, taken), templateName: f.template}
		if m.name == "" || !s.opts.Membership.takesBack(m.name, b) || othersFirst && unstarted.Has(m.name) {
			continue
		}
		othersFirst = othersFirst || !unstarted.Has(m.name)
		m.outside = slices.ContainsFunc(b.Volumes, func(v history.Volume) bool {
			return judge.pvcsByName()[v.PVCName(s.set.Name, m.name)].Annotations[outsideKey] != ""
		})
		if len(plan.Steps) >= limits.CreatesPerPass {
			plan.RecheckAfter(pass.Soon)
			break
		}
		_, m.ordinal, _ = splitName(m.name)
		m.founder = s.opts.Membership != nil && len(s.opts.Membership.Members) == 0 && own.areOnlyPVCsOf(m.name)
		taken[m.name] = &m.templateName
		if pod := ended[m.name]; pod != nil {
			replaceEnded(&plan, pod, now)
			continue
		}
		plan.Add(reconcilekit.Step{Verb: reconcilekit.Create, Object: s.newPod(m, b), Disruptive: true, Batch: b.Hash,
			Reason: ReasonCreate, Message: "the instance has no pod, and stays on revision " + b.Hash + " until the spec can be followed"})
	}
	return plan
}

// replaceEnded gives a pod that has never been ready the longest delay, since nothing counts the failures.
func replaceEnded(plan *reconcilekit.Plan, pod *corev1.Pod, now time.Time) {
	if wait := backOff(pod, maxBackoff, now); wait.recheck > 0 && podupdate.NeverReady(pod) {
		plan.Waitf(wait.reason, "%s", wait.message)
		plan.RecheckAfter(wait.recheck)
		return
	}
	plan.Add(reconcilekit.Step{Verb: reconcilekit.Delete, Object: pod, Disruptive: true, Reason: ReasonReplace, Message: "the pod has ended: " + endOf(pod)})
}

// ownershipIn is for a pass that has no inventory.
func (s *scope) ownershipIn(seen *Observed) ownership {
	return ownership{scope: s, pvcsByName: indexPVCs(seen.Claims, s.set.Namespace)}
}

// liveMembers returns the instances that have a pod, as far as that tells of them without a spec.
func (s *scope) liveMembers(own children, minReady time.Duration, now time.Time) []*member {
	members, reader := filter(s.match(nil, own, nil, nil), (*member).live), &stampReader{decoded: map[string]*applied{}}
	for _, m := range members {
		s.examine(m, reader, minReady, now)
	}
	return members
}

// areOnlyPVCsOf reports whether no other instance has run, or is about to.
func (c children) areOnlyPVCsOf(instance string) bool {
	return len(c.pods)+len(c.foreign) == 0 && all(c.pvcs, func(pvc ownPVC) bool { return pvc.instance == instance })
}

// takesBack is false for an instance that would have to join anew. A service that has lost its
// quorum says nothing, and needs every member. ms may be nil.
func (ms *Membership) takesBack(name string, b *history.Blueprint) bool {
	return ms == nil || (len(ms.Members) == 0 || ms.Members[name] != "") && (len(b.Volumes) > 0 || !ms.FreshVolumes)
}

// lostName returns the name of an instance that has its data and lacks its pod, or else "".
// The way of naming may be part of the edit, so its pod or PVCs tell which name it has.
func (o ownership) lostName(f former, b *history.Blueprint, taken map[string]*string) string {
	if ptr.Equal(taken[f.name], &f.template) || ptr.Equal(taken[f.alias], &f.template) {
		return ""
	}
	for _, name := range []string{f.name, f.alias} {
		_, isTaken := taken[name]
		if name != "" && !isTaken && all(b.Volumes, func(v history.Volume) bool { return o.holdsData(v.PVCName(o.set.Name, name), f.template) }) {
			return name
		}
	}
	return ""
}

// recorded lists the instances that should have a pod, by the last pass that could be
// planned. One that is between two revisions is listed first with the newer, unless that has failed.
func (s *scope) recorded(h *history.History) (list []former) {
	newestFirst := filter(h.OldestFirst(), func(r *history.Revision) bool { return r.Object != nil })
	slices.Reverse(newestFirst)
	slices.SortStableFunc(newestFirst, func(a, b *history.Revision) int {
		return count(h.Failure(a.Hash) != "") - count(h.Failure(b.Hash) != "")
	})
	for _, r := range newestFirst {
		list = appendFormers(list, r.Leaving(), former{revision: r})
		for _, e := range r.AppendInstances(nil) {
			for n := int64(e.Lo); n <= int64(e.Hi) && len(list) < maxFormers; n++ {
				list = append(list, s.listed(r, e.Template, n))
			}
		}
	}
	return list
}

// spared lists the instances of which only a spare tells, in a set that has no revisions.
func (s *scope) spared(h *history.History, own children) (list []former) {
	if s.set.Spec.replicas() == 0 || s.ownerIsGoing() || slices.ContainsFunc(own.revisions, func(r history.Revision) bool { return r.Object != nil }) {
		return nil
	}
	for _, pvc := range own.pvcs {
		spare := history.SpareOn(&pvc.ObjectMeta)
		if h.AddSpare(spare); h.Known(spare.Hash()) != nil {
			template, _ := s.keys.templateOf(pvc.Labels)
			list = append(list, former{name: pvc.instance, template: template, revision: h.Known(spare.Hash())})
		}
	}
	return list
}

// holdsData reports whether a PVC is the set's and that template's, and is not on its way out.
func (o ownership) holdsData(name, template string) bool {
	pvc := o.pvcsByName()[name]
	if pvc == nil || !o.ownsPVC(pvc) || terminating(pvc) {
		return false
	}
	own, known := o.keys.templateOf(pvc.Labels)
	return !known || own == template
}
