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

// batchSize is how many names a roster takes at a time. It takes all of them
// through one step before the next, so that the processor waits for their cache
// misses together and not in turn.
const batchSize = 64

// newRoster returns a roster with room for n members.
func newRoster(n int) *roster {
	size := 2 << bits.Len(uint(n))
	return &roster{members: make([]member, 0, n), slots: make([]uint32, size), mask: uint32(size - 1), seed: maphash.MakeSeed()}
}

// add appends a member for each name of the batch that has none.
func (r *roster) add(batch []string) {
	var hashes [batchSize]uint32
	for i, name := range batch {
		hashes[i] = r.hash(name)
	}
	for i, name := range batch {
		if slot := r.probe(hashes[i], name); *slot == 0 {
			r.members = append(r.members, member{name: name})
			*slot = hashes[i]&^r.mask | uint32(len(r.members))
		}
	}
}

// find returns the member for each status of the batch, or nil.
func (r *roster) find(batch []Status) (found [batchSize]*member) {
	var hashes [batchSize]uint32
	var names [batchSize]string
	for i := range batch {
		hashes[i] = r.hash(batch[i].Name)
	}
	for i := range batch {
		found[i] = r.at(*r.candidate(hashes[i], hashes[i]))
	}
	for i, m := range found[:len(batch)] {
		if m != nil {
			names[i] = m.name
		}
	}
	for i := range batch {
		if names[i] != batch[i].Name {
			found[i] = r.at(*r.probe(hashes[i], batch[i].Name))
		}
	}
	return found
}

func (r *roster) hash(name string) uint32 { return uint32(maphash.String(r.seed, name)) }

// probe returns the slot that holds name, or else the free one where it belongs.
func (r *roster) probe(hash uint32, name string) *uint32 {
	for i := hash; ; i++ {
		if slot := r.candidate(i, hash); *slot == 0 || r.at(*slot).name == name {
			return slot
		}
	}
}

// candidate returns the first slot from a position on that is free or may have the hash.
func (r *roster) candidate(from, hash uint32) *uint32 {
	for i := from; ; i++ {
		if slot := &r.slots[i&r.mask]; *slot == 0 || (*slot^hash)&^r.mask == 0 {
			return slot
		}
	}
}

// at returns nil for a free slot.
func (r *roster) at(slot uint32) *member {
	if slot == 0 {
		return nil
	}
	return &r.members[slot&r.mask-1]
}
