package controllers

import (
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds the memory that a frame's header can make the decoder
// allocate. The library bounds the output, at the same size, so no larger window
// is of any use.
const maxWindow = 16 << 20

// decompress is an instanceset.Decompressor.
func decompress(compressed io.Reader) (io.ReadCloser, error) {
	decoder, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindow))
	if err != nil {
		return nil, err
	}
	return decoder.IOReadCloser(), nil
}
