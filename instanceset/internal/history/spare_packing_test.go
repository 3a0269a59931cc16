package history

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUnpack(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"plain":       {`{"a":1}`, `{"a":1}`},
		"as stored":   {"gzip:H4sIAAAAAAAAA6tWSlSyMqwFAK+sG1YHAAAA", `{"a":1}`},
		"not base64":  {"gzip:!", ""},
		"not gzipped": {"gzip:e30=", ""},
	} {
		require.Equal(t, c.want, unpack(c.text), name)
	}
	long := bytes.Repeat([]byte("a"), 2*largestRevision)
	require.Len(t, unpack(pack(long[:spareData+1])), spareData+1)
	require.Len(t, unpack(pack(long)), largestRevision)
}
