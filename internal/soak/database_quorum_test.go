package soak

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

const (
	// banned is an image that admission refuses.
	banned = "banned"
	// maxGigs is as far as admission lets a PVC grow.
	maxGigs   = 2
	configKey = "checksum/config"
	everyone  = "all"
)

// stakes are the parts of a database that only the subject quorum uses. Its plots
// have voters with data, and more of what could cost them either.
type stakes struct {
	// These stay the same throughout a plot. gated gives Options.PodStatus, blind is
	// a client with no dry run, and tagged makes the images 2 and 3 one.
	quorum, gated, blind, tagged bool

	inPlace bool   // podUpgradePolicy is PreferInPlace
	config  string // a checksum on the pods
	held    string // by Options.Hold: an instance, or everyone
	renamed bool   // the PVC template, by mistake
}

func firstQuorum(r *rand.Rand) spec {
	d := database{
		stakes: stakes{quorum: true, gated: chance(r, 2), blind: chance(r, 4), tagged: chance(r, 2), inPlace: chance(r, 3)},
		flat:   chance(r, 4), webhook: chance(r, 6), embedded: chance(r, 3), customized: chance(r, 8),
		program: program{image: oneOf(r, "1", "2")}, plain: oneOf(r, 3, 3, 4), gigs: 1, ordered: chance(r, 2),
		deleteWithOwner: chance(r, 4), deleteWhenScaled: chance(r, 3),
		members: oneOf(r, "", instanceset.SerialUpdateStrategy, instanceset.SerialUpdateStrategy, instanceset.BestEffortParallelUpdateStrategy),
	}
	if chance(r, 3) {
		d.editPolicy(r)
	}
	if chance(r, 4) || d.flat && chance(r, 2) {
		d.plain, d.variant = r.IntN(3), variant{name: "a", replicas: 2, from: oneOf[int32](r, 0, 1, 1)}
	}
	return d
}

// raiseStakes makes an edit that takes members down, for each cause alike.
func (d database) raiseStakes(r *rand.Rand) database {
	switch r.IntN(14) {
	case 0, 1, 2:
		d.image = another(r, d.image, "1", "2", "3", "bad")
	case 3:
		// With no dry run, a gate closes every few minutes to try again, so it is never quiet.
		if !d.blind || !d.gated {
			d.image = banned
		}
	case 4:
		d.config = another(r, d.config, "", "c1", "c2")
	case 5, 6:
		d.plain = another(r, d.plain, 0, 1, 2, 3)
	case 7, 8:
		if d.flat {
			d.variant.from, d.offline = 1, "app-3" // with no ordinal to spare, both instances must move
		}
		d.variant.name, d.variant.replicas = another(r, d.variant.name, "a", "b"), cmp.Or(d.variant.replicas, 2)
	case 9:
		d.offline = another(r, d.offline, "app-0", "app-1", "app-a-1")
	case 10:
		d.stop = true
	case 11:
		d.renamed = true
	case 12:
		d.gigs = maxGigs + 1
	default:
		d.inPlace = !d.inPlace
	}
	if chance(r, 3) {
		d.held = another(r, d.held, "", everyone, everyone, "app-1", "app-2", "app-a-1")
	}
	return d
}

func (d database) holds(instance string) bool { return d.held == everyone || d.held == instance }

// hold is Options.Hold. The owner says who is held, as it would in a user's operator.
func (w *world) hold(disruption instanceset.Disruption) string {
	if w.check(keepsQuorum, disruption.Pod != nil, "Hold was asked about no pod"); disruption.Pod != nil && w.pass.spec.(database).holds(disruption.Pod.Name) {
		return "it has the only copy of a shard"
	}
	return ""
}

func (d database) volume() string {
	if d.renamed {
		return "store"
	}
	return "data"
}

// admit is a webhook that refuses one image, and PVCs that grow too large.
func admit(obj, old reconcilekit.Object) error {
	switch obj := obj.(type) {
	case *corev1.Pod:
		if strings.HasSuffix(imageOf(obj), ":"+banned) {
			return errors.New("the image is not signed")
		}
	case *corev1.PersistentVolumeClaim:
		size := obj.Spec.Resources.Requests.Storage().Value()
		if was, ok := old.(*corev1.PersistentVolumeClaim); ok && size > max(maxGigs<<30, was.Spec.Resources.Requests.Storage().Value()) {
			return errors.New("there is no room to grow")
		}
	}
	return nil
}
