package revision

import (
	"bytes"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime"
)

// Data returns canonical JSON as the data of a ControllerRevision.
//
// The API server holds that data immutable byte for byte, yet encodes it anew for
// every patch, the garbage collector's included. Data that was sent as protobuf
// with a bare "&" or ">" in it could never be patched. So this is the form that
// the server's own encoder gives.
func Data(canonical []byte) runtime.RawExtension {
	var plain any
	decoder := json.NewDecoder(bytes.NewReader(canonical))
	decoder.UseNumber()
	if err := decoder.Decode(&plain); err != nil {
		return runtime.RawExtension{Raw: canonical} // for the server to refuse
	}
	data, _ := json.Marshal(plain) // what was decoded encodes
	return runtime.RawExtension{Raw: data}
}
