package history

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// The annotations of a PVC that hold a [Spare]. Every later release must read them as they are.
const (
	spareKey       = "reconcilekit.io/spare"
	spareDataKey   = "reconcilekit.io/spare-data"
	spareTargetKey = "reconcilekit.io/spare-target"
	spareOthersKey = "reconcilekit.io/spare-others"
	spareMovedKey  = "reconcilekit.io/spare-moved"

	// SpareKeys lists them.
	SpareKeys child.Keys = spareKey + "," + spareDataKey + "," + spareMovedKey + "," + spareOthersKey + "," + spareTargetKey

	customizedSuffix = "/customized"
)

// An object has 256 KiB for its annotations, and kubectl apply repeats them all in another.
const (
	spareData = 80 << 10
	spareList = 8 << 10
)

// Spare is a copy of a revision that has served, on a PVC of an instance that an update has yet
// to reach. Pods and revisions go with their owner, and may come last in a restore. The zero value is none.
type Spare struct {
	name, data, target, others, moved string
}

// SpareOn returns the spare that a PVC holds.
func SpareOn(pvc *metav1.ObjectMeta) Spare {
	on := pvc.Annotations
	if on[spareKey] == "" {
		return Spare{}
	}
	return Spare{on[spareKey], on[spareDataKey], on[spareTargetKey], on[spareOthersKey], on[spareMovedKey]}
}

// PutOn replaces the spare that a PVC holds.
func (s Spare) PutOn(pvc metav1.Object) {
	child.Annotate(pvc, spareKey, s.name)
	child.Annotate(pvc, spareDataKey, s.data)
	child.Annotate(pvc, spareTargetKey, s.target)
	child.Annotate(pvc, spareOthersKey, s.others)
	child.Annotate(pvc, spareMovedKey, s.moved)
}

// Hash is that of the revision.
func (s Spare) Hash() string { return strings.TrimSuffix(s.name, customizedSuffix) }

// Against returns s as a spare for an update to target, which may be nil. It notes only
// the pod's spec, since a restore changes the digests of Secrets.
func (s Spare) Against(target *Blueprint) Spare {
	if s.target = ""; target != nil {
		s.target, _ = HashOf(&target.Template.Spec) // all of it has been hashed
	}
	return s
}

// Others lists the instances that are on the revision too, and hold no spare of their own.
func (s Spare) Others() ordinals.List { return ordinals.Parse(s.others) }

// Moved lists the instances that a canary limit has let through.
func (s Spare) Moved() ordinals.List { return ordinals.Parse(s.moved) }

// Listing returns s with other lists. No new instance starts on a customized revision, so that needs no Moved.
func (s Spare) Listing(others, moved ordinals.List) Spare {
	if s.name != s.Hash() {
		moved = nil
	}
	s.others, s.moved = string(others.AppendText(nil, spareList)), string(moved.AppendText(nil, spareList))
	return s
}

// SpareOf returns a spare with no lists, or none if the revision is not at hand. It has only the name
// of one that is too large. The one that is held already saves it the decoding.
func (h *History) SpareOf(hash string, held Spare) Spare {
	if r := h.Stored(hash); r != nil && held.Hash() == hash && unpack(held.data) == string(r.Object.Data.Raw) {
		return held.Listing(nil, nil)
	}
	b := h.Load(hash)
	if b == nil {
		return Spare{}
	}
	canonical, _ := revision.Canonical(b) // it has been hashed
	s := Spare{name: hash, data: pack(revision.Data(canonical).Raw)}
	if len(s.data) > spareData {
		s.data = ""
	}
	if b.Customized {
		s.name += customizedSuffix
	}
	return s
}

// AddSpare makes the revision of a spare available, unless that is damaged, and reports whether it is yet to be stored.
func (h *History) AddSpare(s Spare) (unstored bool) {
	if h.Recall(s.Hash()); h.Load(s.Hash()) != nil {
		return false
	}
	b := decodeBlueprint([]byte(unpack(s.data)), s.Hash())
	if b == nil {
		return false
	}
	b.Customized = s.name != s.Hash()
	unstored = h.AddFound(b)
	r := h.byHash[b.Hash]
	r.blueprint, r.recovered = b, true // also if it is Taken, or its object is damaged
	return unstored
}
