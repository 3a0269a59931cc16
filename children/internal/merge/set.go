package merge

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// idBytes makes a collision among the fields of one object a chance in millions at worst.
const idBytes = 6

// A place is the hash (FNV-1a) of the path to a field. Places are stored in users'
// clusters, so the way to compute one may never change.
type place uint64

const top place = 14695981039346656037

func (p place) then(step string) place {
	const prime, separator = 1099511628211, 0xff // the separator is in no UTF-8 text
	for i := range len(step) {
		p = (p ^ place(step[i])) * prime
	}
	return (p ^ separator) * prime
}

// whole marks a list that is set as one value.
func (p place) whole() place { return p.then("#") }

func (p place) id() uint64 { return uint64(p^p>>32) & (1<<(8*idBytes) - 1) }

// Set holds short hashes. Its text is their sorted bytes in base 64.
type Set map[uint64]struct{}

func (s Set) has(p place) bool { _, ok := s[p.id()]; return ok }
func (s Set) add(p place)      { s[p.id()] = struct{}{} }

// With returns a new set of what is in either.
func (s Set) With(other Set) Set {
	all := make(Set, len(s)+len(other))
	maps.Copy(all, s)
	maps.Copy(all, other)
	return all
}

// Without returns a new set of what other lacks.
func (s Set) Without(other Set) Set {
	rest := maps.Clone(s)
	maps.DeleteFunc(rest, func(id uint64, _ struct{}) bool { _, has := other[id]; return has })
	return rest
}

// MarshalText never fails.
func (s Set) MarshalText() ([]byte, error) {
	data := make([]byte, 0, len(s)*idBytes)
	for _, id := range slices.Sorted(maps.Keys(s)) {
		var full [8]byte
		binary.BigEndian.PutUint64(full[:], id)
		data = append(data, full[8-idBytes:]...)
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

// UnmarshalText reads what MarshalText wrote.
func (s *Set) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(data)%idBytes != 0 {
		return errors.New("not a set of hashes")
	}
	*s = make(Set, len(data)/idBytes)
	for chunk := range slices.Chunk(data, idBytes) {
		var full [8]byte
		copy(full[8-idBytes:], chunk)
		(*s)[binary.BigEndian.Uint64(full[:])] = struct{}{}
	}
	return nil
}
