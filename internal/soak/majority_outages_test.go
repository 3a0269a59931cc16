package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

type majorityNotes struct {
	blows []*blow
	// rotten holds the images that have stopped working for good, as when a certificate in them expires.
	rotten []string
	// blamed is the image that was asked for when the last of those did. Nothing tells that it is not the cause.
	blamed string
	// quorate says that most members worked at the last look, and founded that the set has been Ready.
	quorate, founded bool
}

// A blow takes members out for a while. Several can overlap.
type blow struct {
	kind        blowKind
	names       []string
	from, until time.Time
	fallen      bool
}

type blowKind string

const (
	cutOff    blowKind = "lose their node"
	unplaced  blowKind = "are drained, and find no node"
	replaying blowKind = "are drained, and replay a log"
)

// strike draws a blow, which may fall only once an edit is under way.
func (m majority) strike(r *rand.Rand) act {
	kind, names := oneOf(r, cutOff, cutOff, unplaced, replaying), m.set.names()
	r.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	names = names[:oneOf(r, 1, 1, 2, 2, len(names))]
	after, lasts := oneOf(r, 0, 0, 0, 20*time.Second, 3*time.Minute), oneOf(r, time.Minute, 4*time.Minute, 8*time.Minute, 30*time.Minute)
	if kind == replaying {
		lasts = min(lasts, 8*time.Minute) // a start gets ten
	}
	return act{name: fmt.Sprintf("in %v and for %v, %v %s", after, lasts, names, kind), do: func(w *world) error {
		from := w.Clock().Now().Add(after)
		w.blows = append(w.blows, &blow{kind: kind, names: names, from: from, until: from.Add(lasts)})
		return w.Advance(w.ctx, 2*time.Second)
	}}
}

func rot(r *rand.Rand) act {
	image := oneOf(r, "1", "1", "2")
	return act{name: "the image " + image + " stops working", do: func(w *world) error {
		w.rotten, w.blamed = append(w.rotten, image), w.spec().(majority).set.image
		return w.Advance(w.ctx, 2*time.Second)
	}}
}

func (w *world) isStruck(kind blowKind, pod *corev1.Pod) bool {
	return slices.ContainsFunc(w.blows, func(b *blow) bool {
		return b.kind == kind && b.fallen && w.Clock().Now().Before(b.until) && slices.Contains(b.names, pod.Name)
	})
}

func neverWorks(image string) bool { return image == "bad" || image == "worse" }

func (w *world) isSound(image string) bool {
	return !neverWorks(image) && !slices.Contains(w.rotten, image)
}

// works reports whether a pod would serve if enough others did.
func (w *world) works(pod *corev1.Pod) bool {
	containers := w.Containers(keyOf(pod))
	return pod.DeletionTimestamp == nil && len(containers) > 0 && containers[0].Image == imageOf(pod) &&
		w.isSound(programOf(&pod.Spec).image) && !w.isStruck(cutOff, pod) && !w.isStruck(replaying, pod)
}

func (w *world) working() (names []string) {
	for _, pod := range list[corev1.PodList](w).Items {
		if w.works(&pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (w *world) allowOutages() {
	w.LoseNode(func(pod *corev1.Pod) bool { return w.isStruck(cutOff, pod) })
	w.NeverSchedule(func(pod *corev1.Pod) bool { return w.isStruck(cutOff, pod) || w.isStruck(unplaced, pod) })
	w.NeverReady(func(pod *corev1.Pod) bool {
		return !w.quorate || !w.isSound(programOf(&pod.Spec).image) || w.isStruck(replaying, pod)
	})
	w.AddStandIn("outages", w.dealBlows)
	w.AddStandIn("database", w.vote)
}

func (w *world) dealBlows(ctx context.Context, c *reconciletest.Client) (next time.Duration, _ error) {
	now := w.Clock().Now()
	for _, b := range w.blows {
		if !b.fallen && !now.Before(b.from) {
			b.fallen, next = true, time.Second
			for _, pod := range pods(w) {
				if b.kind != cutOff && slices.Contains(b.names, pod.GetName()) {
					w.must(c.Delete(ctx, pod))
				}
			}
		}
		for _, left := range []time.Duration{b.from.Sub(now), b.until.Sub(now)} {
			if left > 0 && (next == 0 || left < next) {
				next = left
			}
		}
	}
	return next, nil
}

// vote plays the database. It marks a change of its mind by a write, since a quiet cluster's clock may skip ahead.
func (w *world) vote(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	d := w.spec().(majority).set
	if quorate := 2*len(w.working()) > d.plain; quorate != w.quorate {
		w.quorate = quorate
		mark := &corev1.ConfigMap{ObjectMeta: named("election")}
		return 0, errors.Join(c.Create(ctx, mark), c.Delete(ctx, mark))
	}
	for _, pod := range list[corev1.PodList](w).Items {
		if d.members != "" && pod.Labels[roleKey] == "" && w.Serves(keyOf(&pod)) {
			pod.Labels[roleKey] = map[bool]string{true: "leader", false: "follower"}[pod.Name == "app-1"]
			if err := c.Update(ctx, &pod); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}
