package rollout

import (
	"hash/maphash"
	"math/bits"
)

// roster lists the members and finds them by name. It is a hash table with
// four-byte slots, because a Go map of a large fleet outgrows the processor's
// cache and then takes most of a decision's time.
type roster struct {
	members []member // never reallocated, so slices of it stay valid

	// A slot in use holds a member's position plus one in the bits of mask, and
	// part of its hash in the others. At least half of the slots stay free.
	slots []uint32
	mask  uint32
	seed  maphash.Seed
}

// newRoster returns a roster with room for n members.
func newRoster(n int) *roster {
	size := 2 << bits.Len(uint(n))
	return &roster{members: make([]member, 0, n), slots: make([]uint32, size), mask: uint32(size - 1), seed: maphash.MakeSeed()}
}

// add appends a member, unless there is one of that name.
func (r *roster) add(name string) {
	if slot, tag := r.probe(name); *slot == 0 {
		r.members = append(r.members, member{name: name})
		*slot = tag | uint32(len(r.members))
	}
}

// find returns the member of that name, or nil.
func (r *roster) find(name string) *member {
	if slot, _ := r.probe(name); *slot != 0 {
		return r.at(*slot)
	}
	return nil
}

// probe returns the slot that holds name, or else the free one where it belongs.
func (r *roster) probe(name string) (slot *uint32, tag uint32) {
	hash := uint32(maphash.String(r.seed, name))
	tag = hash &^ r.mask
	for i := hash; ; i++ {
		slot = &r.slots[i&r.mask]
		if *slot == 0 || *slot&^r.mask == tag && r.at(*slot).name == name {
			return slot, tag
		}
	}
}

func (r *roster) at(slot uint32) *member { return &r.members[slot&r.mask-1] }
