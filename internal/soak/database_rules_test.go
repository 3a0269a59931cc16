package soak

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	roleKey     = instanceset.RoleLabelKey
	revisionKey = appsv1.ControllerRevisionHashLabelKey
	instanceKey = instanceset.InstanceLabelKey
)

type databaseNotes struct {
	leader  string
	members []*member
	trouble trouble
	// ownerWent says that the owner has been deleted at some time.
	ownerWent bool
	// env is that of the running operator.
	env reconciletest.Env
	// discarded has, for each pod or claim that was scaled in, the edition that did it.
	discarded map[string]string
	databasePass
}

type databasePass struct {
	// takedowns are the serving pods that this pass has taken down, and struck
	// those that others have, which it may not have seen.
	takedowns []takedown
	struck    []string
	// created counts the pods that it has made.
	created int
	// interrupted says that a second operator has decided since, and may want a leaver back.
	interrupted bool
}

type takedown struct {
	victim *corev1.Pod
	behind string // a member that serves and has yet to be restarted
	raced  bool
}

// reportRoles plays the database, whose members report their role once they serve.
func (w *world) reportRoles(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	if !slices.ContainsFunc(w.plot.specs, func(s spec) bool { return s.(database).members != "" }) {
		return 0, nil
	}
	for _, pod := range list[corev1.PodList](w).Items {
		role := "follower"
		if pod.Name == w.leader {
			role = "leader"
		}
		if pod.Labels[roleKey] != role && (w.Serves(keyOf(&pod)) || pod.Labels[roleKey] != "") {
			pod.Labels[roleKey] = role
			if err := c.Update(ctx, &pod); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}

func templateName(pod *corev1.Pod) string { return pod.Labels[instanceset.TemplateNameLabelKey] }

func (w *world) podsOf(owner types.UID) []corev1.Pod {
	return slices.DeleteFunc(list[corev1.PodList](w).Items, func(pod corev1.Pod) bool { return !controlledBy(&pod, owner) })
}

func controlledBy(obj metav1.Object, owner types.UID) bool {
	controller := metav1.GetControllerOfNoCopy(obj)
	return controller != nil && controller.UID == owner
}

func (d database) guard(w *world, write reconciletest.Write) {
	switch {
	case write.By == namesake:
		w.guardNamesake(write)
	case write.Kind == "PersistentVolumeClaim":
		d.guardClaim(w, write)
	case write.Kind == "Pod" && write.By == reconciletest.Reconciler:
		before, _ := write.Before().(*corev1.Pod)
		after, _ := write.After().(*corev1.Pod)
		if after != nil && (before == nil || before.Labels[revisionKey] != after.Labels[revisionKey]) {
			d.guardRevision(w, after, before == nil)
			w.check(restartsWhatChanged, before == nil || !d.onDelete, "%s was updated, and not deleted by hand", after.Name)
		}
		if before == nil {
			w.guardReturn(after.Name)
			// Across an update, a pod may overtake the one before it.
			w.created++
			w.check(converges, !d.ordered || w.version > 0 || w.taken > 0 || w.created == 1, "%s did not wait for the pod before it", after.Name)
		}
	}
}

// guardReturn judges the creation of a pod or claim. Which instances a flat set
// keeps is its own choice, but it cannot have it both ways.
func (w *world) guardReturn(name string) {
	w.check(neverOnDoubt, w.discarded[name] != w.pass.edition, "%s was scaled in, and the same spec brings it back", name)
}

func isStored(w *world, pod *corev1.Pod) bool {
	return slices.ContainsFunc(list[appsv1.ControllerRevisionList](w).Items, func(r appsv1.ControllerRevision) bool {
		return r.Labels[revisionKey] == pod.Labels[revisionKey]
	})
}

// guardRevision judges a pod that has just been given a revision.
func (d database) guardRevision(w *world, pod *corev1.Pod, isNew bool) {
	if w.pass.raced {
		return
	}
	// Nothing is stored for an invalid spec, so a new owner starts an instance from the spare that its PVC goes on holding.
	claim := w.claim(claimOf(pod))
	spared := d.flaw != "" && claim != nil && strings.TrimSuffix(claim.Annotations["reconcilekit.io/spare"], "/customized") == pod.Labels[revisionKey]
	w.check(remembersNothing, spared || isStored(w, pod), "%s is on revision %s, which is not stored", pod.Name, pod.Labels[revisionKey])
	if d.gigs > 0 && isNew {
		w.check(converges, claim != nil, "%s came before its claim", pod.Name)
	}
}

// names are the instances of a set that is not flat.
func (d database) names() []string {
	first := func(stem string, from int32, n int) (names []string) {
		for i := from; len(names) < n; i++ {
			if name := fmt.Sprint(stem, i); name != d.offline {
				names = append(names, name)
			}
		}
		return names
	}
	return append(first("app-", 0, d.plain), first("app-"+d.variant.name+"-", d.variant.from, d.variant.replicas)...)
}

// allows reports whether the spec has a place for the pod, given enough replicas.
func (d database) allows(pod *corev1.Pod) bool {
	if !d.flat {
		return slices.Contains(d.names(), pod.Name)
	}
	if templateName(pod) == "" {
		return pod.Name != d.offline && !d.reserves(pod)
	}
	return pod.Name != d.offline && templateName(pod) == d.variant.name && (d.reserves(pod) || d.variant.from == 0)
}

// reserves reports whether the ordinal of a flat set's pod is one that the variant lists.
func (d database) reserves(pod *corev1.Pod) bool {
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(pod.Name, "app-"))
	from := int(d.variant.from)
	return from > 0 && ordinal >= from && ordinal < from+variantSpan
}

// review judges the pods that a pass took down, each by the reason that it gave.
func (d database) review(w *world) {
	for _, t := range w.takedowns {
		name := t.victim.Name
		at := slices.IndexFunc(w.pass.plan.Steps, func(s reconcilekit.Step) bool { return s.Object.GetUID() == t.victim.UID })
		if w.check(saysWhy, at >= 0, "no step accounts for taking %s down", name); at < 0 {
			return
		}
		w.check(restartsWhatChanged, !d.paused, "%s was taken down during a pause", name)
		switch reason := w.pass.plan.Steps[at].Reason; reason {
		case instanceset.ReasonUpdate:
			// While a deleted owner's revision has the name, what a pod runs cannot be stored, nor later compared.
			unrecorded := w.ownerWent && !isStored(w, t.victim)
			w.check(restartsWhatChanged, d.needsRestart(t.victim) || unrecorded, "%s was restarted, and already ran %v", name, programOf(&t.victim.Spec))
			w.check(restartsWhatChanged, !d.onDelete || programOf(&t.victim.Spec).image == "debug", "%s was restarted, and not deleted by hand", name)
			d.reviewOrder(w, t)
		case instanceset.ReasonRestart:
			w.check(restartsWhatChanged, w.member(name).config != d.config, "%s was restarted, and had read the configuration that is wanted", name)
		case instanceset.ReasonMove:
			w.check(restartsWhatChanged, d.flat && !d.allows(t.victim), "%s had no need to move", name)
		default:
			if !w.interrupted {
				w.discarded = with(w.discarded, name, w.pass.edition)
			}
			w.check(restartsWhatChanged, d.stop || d.flat || !d.allows(t.victim), "%s is wanted, and was deleted for %s", name, reason)
		}
	}
}

func (d database) needsRestart(pod *corev1.Pod) bool {
	template := templateName(pod)
	if d.flat && template == "" && d.reserves(pod) {
		template = d.variant.name // a template takes over a plain instance with its pod
	}
	return programOf(&pod.Spec) != d.programFor(template) || pod.Annotations[configKey] != d.config ||
		d.gigs > 0 && claimOf(pod) != d.volume()+"-"+pod.Name || d.recreate && pod.Labels["colour"] != d.colour
}

func (d database) behind(w *world, m *member) string {
	for _, peer := range w.peers(m) {
		if peer.up() && d.needsRestart(peer.pod) {
			return peer.name
		}
	}
	return ""
}

func (d database) reviewOrder(w *world, t takedown) {
	inOrder := d.members != "" && d.members != instanceset.ParallelUpdateStrategy && d.canary == 0 && !d.onDelete
	// One that is out of service had its turn when it left.
	if inOrder && t.victim.Labels[roleKey] == "leader" && !t.raced && !outOfService(t.victim) {
		w.check(restartsWhatChanged, t.behind == "", "the leader %s went before %s", t.victim.Name, t.behind)
	}
}

func (d database) running(w *world) map[string]string {
	all := map[string]string{}
	for _, pod := range list[corev1.PodList](w).Items {
		all[pod.Name] = fmt.Sprint(templateName(&pod), programOf(&pod.Spec), pod.Labels["app"], pod.Labels["colour"])
	}
	return all
}

// dropWhatMayChange edits two results of running, from before and after a loss.
func (d database) dropWhatMayChange(before, after map[string]string) {
	// Which of a flat set's instances are too many is its own choice.
	surplus := d.flat && len(before) > d.replicas()
	mayChange := func(name, runs string) bool {
		if d.held != "" {
			// A loss changes whose turn it is. An ordinal moves to another template once its pod has gone.
			was, _, _ := strings.Cut(before[name], "{")
			now, _, _ := strings.Cut(after[name], "{")
			// Beside a renamed PVC template it then waits, rather than start on an empty volume.
			waits := d.renamed && was != "" && was != d.variant.name
			return !d.holds(name) || d.flat && (after[name] != "" || waits) && was != now
		}
		// One that only waited to leave need not come back.
		template, _, _ := strings.Cut(runs, "{")
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{instanceset.TemplateNameLabelKey: template}}}
		// Where the rollout has stalled on another template, one may come back on a target that is known to work.
		proven := d.traits().stalls && d.canary == 0 && after[name] != before[name] && slices.Contains(slices.Collect(maps.Values(before)), after[name]) &&
			d.programFor(template).image != "bad" && strings.Contains(after[name], fmt.Sprint(d.programFor(template)))
		// An ordinal that awaited its move passes to the new template with what it ran.
		_, ran, _ := strings.Cut(before[name], "{")
		moved := d.flat && d.variant.name != "" && after[name] == d.variant.name+"{"+ran
		return proven || moved || after[name] == "" && (surplus || !d.allows(pod))
	}
	loose := map[string]bool{}
	for _, all := range []map[string]string{before, after} {
		for name, runs := range all {
			loose[name] = loose[name] || mayChange(name, runs)
		}
	}
	maps.DeleteFunc(before, func(name, _ string) bool { return loose[name] })
	maps.DeleteFunc(after, func(name, _ string) bool { return loose[name] })
}

func (d database) verify(w *world) {
	owner, status := w.stored(), w.status.(instanceset.InstanceSetStatus)
	ready := w.checkWaits(status.Conditions, owner.GetGeneration())
	if d.flaw != "" || d.paused {
		return
	}
	all := w.podsOf(owner.GetUID())
	d.verifyClaims(w, all)
	d.verifyCanary(w, all)
	var serving, variants, updated int
	for _, pod := range all {
		serving += count(w.Serves(keyOf(&pod)))
		variants += count(templateName(&pod) != "")
		updated += count(d.allows(&pod) && !d.needsRestart(&pod) && pod.Labels["colour"] == d.colour)
	}
	w.check(saysWhy, int(status.Replicas) == len(all) && int(status.ReadyReplicas) == serving, "%d pods of %d serve, and the status is %+v", serving, len(all), status)
	d.verifyReturns(w)
	if d.stop {
		w.check(converges, len(all) == 0 || d.held != "" || d.quorum && w.intruded, "a stopped set runs %v", d.running(w))
		return
	}
	w.check(saysWhy, !ready || serving == d.replicas(), "it is Ready with %d of %d pods", serving, d.replicas())
	if d == d.release() && !w.intruded {
		n := d.replicas()
		w.check(converges, ready && len(all) == n && updated == n && variants == d.variant.replicas, "it stopped at %v, with %v", d.running(w), w.pass.plan)
	}
}

// verifyReturns finds a member that was left without a pod, though it is held or has data.
func (d database) verifyReturns(w *world) {
	for _, m := range w.members {
		if w.intruded || m.pod != nil {
			continue
		}
		wanted := !d.flat && slices.Contains(d.names(), m.name)
		// One that has passed to another template has no revision of that to come back on, and must not get an empty volume.
		w.check(keepsQuorum, !m.owed || d.flat && d.renamed, "%s is held, and did not get its pod back", m.name)
		// One that was scaled in has no revision to come back on but the new one.
		w.check(keepsQuorum, m.data == "" || !wanted || d.stop || d.image == banned || d.renamed, "%s has run before, and did not come back", m.name)
	}
}

// verifyCanary applies to an edit of the program alone, in a set that was uniform.
func (d database) verifyCanary(w *world, all []corev1.Pod) {
	if w.before == nil || d.canary == 0 || d.onDelete || d.stop || d.held != "" || d.renamed {
		return
	}
	was := w.previous.(database)
	var moved, due int
	for _, pod := range all {
		template := templateName(&pod)
		if w.before[pod.Name] != fmt.Sprint(template, was.programFor(template), ownerName, was.colour) {
			return
		}
		if was.programFor(template) != d.programFor(template) {
			due, moved = due+1, moved+count(!d.needsRestart(&pod))
		}
	}
	if was.program = d.program; was == d {
		w.check(restartsWhatChanged, moved == min(due, d.canary) || d.traits().stalls && moved <= d.canary, "a canary limit of %d moved %d of %d", d.canary, moved, due)
	}
}

// identity is which template has which ordinals in a flat set, and who leads.
func (d database) identity(w *world, fresh reconcilekit.Object) string {
	status := w.status.(instanceset.InstanceSetStatus)
	fresh.(*instanceset.InstanceSet).Status.AssignedOrdinals = status.AssignedOrdinals
	fresh.SetAnnotations(map[string]string{leaderKey: w.leader})
	return fmt.Sprint(status.AssignedOrdinals, w.leader)
}

const leaderKey = theirs + "leader"

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
