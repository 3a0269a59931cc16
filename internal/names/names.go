// Package names makes the names of children. They are stored in users'
// clusters, so for a given input the result may never change.
package names

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"strings"
)

// SuffixLength is the length of what [Hashed] adds to a prefix.
const SuffixLength = 9

// Base 32 in lower case, as names must be.
var encoding = base32.NewEncoding("0123456789abcdefghijklmnopqrstuv")

// Hashed returns prefix, a dash and eight characters that stand for identity.
// The prefix is cut so that the whole is at most limit bytes, which must exceed
// [SuffixLength]. The parts of identity are told apart: "a-b", "c" is not "a", "b-c".
func Hashed(prefix string, limit int, identity ...string) string {
	var scratch [128]byte
	data := scratch[:0]
	for _, part := range identity {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(data)
	var suffix [SuffixLength - 1]byte
	encoding.Encode(suffix[:], sum[:5])
	if room := limit - SuffixLength; len(prefix) > room {
		prefix = strings.TrimRight(prefix[:room], ".-")
	}
	return prefix + "-" + string(suffix[:])
}

// Fit returns name if it has at most limit bytes, and otherwise a shortened
// name that differs for different names.
func Fit(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return Hashed(name, limit, name)
}
