// Package bridge plugs controller-runtime into reconcilekit, one line for each
// thing that a manager hands out:
//
//	c := bridge.NewClient(mgr.GetClient())
//	opts := instanceset.Options{
//		Live:     bridge.NewReader(mgr.GetAPIReader()),
//		Recorder: bridge.NewRecorder(mgr.GetEventRecorder("database")),
//	}
//
// Live may be left out: a Sync then reads through [Client.Live], which costs more
// decoding than the manager's API reader does.
//
// The package does not import controller-runtime, so it forces no version of it
// on you. Its constructors are generic over the framework's types instead. The
// compiler infers every type argument; never write them out.
// The unexported interfaces in their signatures are the shapes of client.Client,
// client.Reader and events.EventRecorder, which you never need to name.
//
// # What the manager's client needs
//
// Typed objects must be in the client's Scheme, and unstructured ones must carry
// their apiVersion and kind. The first cached read of a kind starts an informer,
// which needs the list and watch verbs. Unless the manager's Client.Cache options
// say otherwise, unstructured reads skip the cache and go to the API server.
//
// # Without controller-runtime
//
// [reconcilekit.Client] has six methods. The dynamicclient package of
// examples/operator implements them over client-go and is short enough to copy.
// The recorder of client-go's tools/record is a [reconcilekit.EventRecorder] as it is.
package bridge

import "github.com/reconcilekit/reconcilekit"

var (
	_ reconcilekit.Reader       = (*Reader)(nil)
	_ reconcilekit.Client       = (*Client)(nil)
	_ reconcilekit.StatusWriter = (*Client)(nil)
	_ reconcilekit.PodEvictor   = (*Client)(nil)
	_ reconcilekit.PodResizer   = (*Client)(nil)
)
