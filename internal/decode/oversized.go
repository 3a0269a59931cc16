package decode

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// maxDigits bounds a quantity's length and its exponent. Parsing or comparing
// one works on every digit that it stands for, which for "1e-999999999" is a hang.
const maxDigits = 1000

var errOversized = fmt.Errorf("must have at most %d digits, and an exponent between -%[1]d and %[1]d", maxDigits)

// Unmarshal is apimachinery's, into a non-nil pointer, but lets no oversized
// number reach a quantity. As text, such as the commit "12e45678", one is
// harmless, and only the decoder knows which it is. So a trial run sees each
// with a letter in front, which a string accepts and a quantity refuses.
//
// The error's text quotes no value.
func Unmarshal(data []byte, into any) error { return redact(unmarshal(data, into), data) }

func unmarshal(data []byte, into any) error {
	if trial := spoilOversized(data); trial != nil {
		if err := utiljson.Unmarshal(trial, reflect.New(reflect.TypeOf(into).Elem()).Interface()); err != nil {
			return err
		}
	}
	return utiljson.Unmarshal(data, into)
}

// spoilOversized returns a copy of data in which each oversized number begins
// with an x, or nil if there is none.
func spoilOversized(data []byte) (spoilt []byte) {
	for start := 0; start < len(data); {
		end := start
		for end < len(data) && inWord(data[end]) {
			end++
		}
		if isOversized(data[start:end]) {
			if spoilt == nil {
				spoilt = slices.Clone(data)
			}
			spoilt[start] = 'x'
		}
		start = end + 1
	}
	return spoilt
}

// inWord includes letters, so that the end of an escape such as \u003e is not
// taken for the start of a number.
func inWord(c byte) bool {
	return inMantissa(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func inMantissa(c byte) bool { return '0' <= c && c <= '9' || c == '.' || c == '+' || c == '-' }

func isOversized(word []byte) bool {
	n := 0
	for n < len(word) && inMantissa(word[n]) {
		n++
	}
	if n > maxDigits {
		return true
	}
	if n == len(word) || word[n] != 'e' && word[n] != 'E' {
		return false
	}
	exponent := 0
	for _, c := range bytes.TrimLeft(word[n+1:], "+-") {
		if c < '0' || c > '9' {
			return false
		}
		exponent = min(10*exponent+int(c-'0'), maxDigits+1)
	}
	return exponent > maxDigits
}
