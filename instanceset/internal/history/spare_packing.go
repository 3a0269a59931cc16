package history

import (
	"compress/gzip"
	"encoding/base64"
	"io"
	"strings"
)

const (
	packedPrefix = "gzip:"
	// largestRevision is more than etcd stores by default, and bounds what a mangled spare costs.
	largestRevision = 2 << 20
)

// pack compresses a revision's data if it is too long for an annotation.
func pack(data []byte) string {
	if len(data) <= spareData {
		return string(data)
	}
	var text strings.Builder
	encoder := base64.NewEncoder(base64.StdEncoding, &text)
	zipper := gzip.NewWriter(encoder)
	_, _ = zipper.Write(data) // a builder takes all
	_, _ = zipper.Close(), encoder.Close()
	return packedPrefix + text.String()
}

// unpack undoes [pack]. What it makes of damaged text lacks the revision's hash.
func unpack(text string) string {
	packed, isPacked := strings.CutPrefix(text, packedPrefix)
	if !isPacked {
		return text
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err != nil {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(unzipped, largestRevision))
	return string(data)
}
