package poolsync

import "strconv"

// digest is a running FNV-1a hash, by value, so that a settled pass allocates
// nothing for it. It detects changes, and is not cryptographic.
type digest uint64

const (
	newDigest digest = 14695981039346656037
	fnvPrime  digest = 1099511628211
)

func fold[T string | []byte](d digest, data T) digest {
	for i := range len(data) {
		d = (d ^ digest(data[i])) * fnvPrime
	}
	return d.number(uint64(len(data)))
}

func (d digest) text(s string) digest  { return fold(d, s) }
func (d digest) bytes(b []byte) digest { return fold(d, b) }

func (d digest) number(n uint64) digest {
	d = (d ^ digest(n)) * fnvPrime
	// A product carries changes only upwards.
	return d ^ d>>32
}

// String is empty for zero, which means none.
func (d digest) String() string {
	if d == 0 {
		return ""
	}
	return strconv.FormatUint(uint64(d), 16)
}

// parseDigest gives zero for malformed text, which then matches nothing.
func parseDigest(text string) digest {
	n, err := strconv.ParseUint(text, 16, 64)
	if err != nil {
		return 0
	}
	return digest(n)
}
