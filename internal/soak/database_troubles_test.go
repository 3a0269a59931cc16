package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A trouble passes by itself, so a quiet cluster has none.
type trouble struct {
	kind         troubleKind
	pods         []types.UID
	since, until time.Time
	// made counts the pods created meanwhile, by name and revision.
	made map[string]int
}

type troubleKind string

const (
	unready  troubleKind = "lose readiness"
	lostNode troubleKind = "lose their node"
	noRoom   troubleKind = "are drained, and no node has room"
)

// endanger draws a mishap. Most do harm only beside an edit, so one follows.
func (d database) endanger(r *rand.Rand) act {
	a := oneOf(r,
		befall(r, unready, oneOf(r, 1, 2, 9), oneOf(r, 30*time.Second, 3*time.Minute, 10*time.Minute)),
		befall(r, unready, 9, oneOf(r, 90*time.Second, 10*time.Minute)),
		befall(r, lostNode, 1, oneOf(r, time.Minute, 10*time.Minute)),
		befall(r, noRoom, 1, 2*time.Minute),
		act{name: "drain every pod", harmless: true, do: func(w *world) error {
			for _, pod := range slices.DeleteFunc(pods(w), func(pod reconcilekit.Object) bool { return isForeign(pod) }) {
				w.must(remove(w, pod))
			}
			return nil
		}},
		deleteClaim(r), startTwin(r), startTwin(r), startNamesake(r), startNamesake(r),
	)
	a.beforeEdit = !chance(r, 4)
	return a
}

// cannotFinish says that something is held back or refused, which makes a drain telling.
func (d database) cannotFinish() bool {
	return d.quorum && (d.traits().stalls || d.gigs > maxGigs)
}

// drain prefers a pod that only Hold keeps.
func (d database) drain(r *rand.Rand) act {
	return onOne(r, "drain a held or serving pod", func(w *world) []reconcilekit.Object {
		held := slices.DeleteFunc(pods(w), func(pod reconcilekit.Object) bool { return !d.holds(pod.GetName()) || !d.drops(pod.(*corev1.Pod)) })
		if len(held) > 0 {
			return held
		}
		return servingPods(w)
	}, remove)
}

// befall brings a trouble on as many as n pods.
func befall(r *rand.Rand, kind troubleKind, n int, lasts time.Duration) act {
	pick := r.IntN(60)
	return act{name: fmt.Sprintf("for %v, up to %d pods %s (pick %d)", lasts, n, kind, pick), harmless: true, contested: true, do: func(w *world) error {
		w.trouble = trouble{kind: kind, since: w.Clock().Now(), until: w.Clock().Now().Add(lasts), made: map[string]int{}}
		all := slices.DeleteFunc(pods(w), func(pod reconcilekit.Object) bool { return isForeign(pod) })
		for i := range min(n, len(all)) {
			pod := all[(pick+i)%len(all)]
			if w.trouble.pods = append(w.trouble.pods, pod.GetUID()); kind == noRoom {
				w.must(remove(w, pod))
			}
		}
		// The kubelet's report comes before whatever follows.
		_, err := w.Step(w.ctx)
		return err
	}}
}

func (w *world) troubleLeft() time.Duration { return max(0, w.trouble.until.Sub(w.Clock().Now())) }

func (w *world) suffers(kind troubleKind, pod *corev1.Pod) bool {
	return w.trouble.kind == kind && w.troubleLeft() > 0 && (kind == noRoom && !isForeign(pod) || slices.Contains(w.trouble.pods, pod.UID))
}

func (w *world) allowTroubles() {
	w.NeverReady(func(pod *corev1.Pod) bool { return hasBadImage(pod) || w.suffers(unready, pod) })
	w.LoseNode(func(pod *corev1.Pod) bool { return w.suffers(lostNode, pod) })
	w.FailAtOnce(func(pod *corev1.Pod) bool { return w.suffers(noRoom, pod) })
	w.AddStandIn("trouble", func(context.Context, *reconciletest.Client) (time.Duration, error) { return w.troubleLeft(), nil })
}

// deleteClaim counts as an intrusion, since its pod can go no further until someone steps in.
func deleteClaim(r *rand.Rand) act {
	a := contested(onOne(r, "delete a PVC", claims, func(w *world, claim reconcilekit.Object) error {
		w.intruded = true
		return remove(w, claim)
	}))
	a.harmless = false
	return a
}

// stepIn does what the conditions tell a user to do. It deletes the pods whose PVC
// is going, and makes the PVCs for instances that first ran under a renamed template.
func (d database) stepIn(w *world) {
	for _, claim := range list[corev1.PersistentVolumeClaimList](w).Items {
		m := w.member(claim.Labels[instanceKey])
		if claim.DeletionTimestamp != nil && m.pod != nil && claimOf(m.pod) == claim.Name {
			w.must(remove(w, m.pod))
		}
		name, renamed := "data-"+m.name, strings.HasPrefix(claim.Name, "store-")
		if old := w.claim(name); renamed && old != nil && isForeign(old) && old.DeletionTimestamp != nil {
			w.must(ignoreNotFound(w.Patch(w.ctx, old, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		}
		if renamed && w.claim(name) == nil {
			copied := d.owner().(*instanceset.InstanceSet).Spec.VolumeClaimTemplates[0]
			copied.ObjectMeta = named(name)
			copied.Labels = map[string]string{instanceset.SetLabelKey: ownerName}
			w.must(w.Create(w.ctx, &copied))
		}
	}
}
