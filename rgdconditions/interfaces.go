package rgdconditions

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit"
)

// APIClient is the reconciler's way to the API server. Everything goes through
// it as unstructured data, so it needs no Scheme.
type APIClient struct {
	// Client makes the writes. A bridge client and a reconciletest.Cluster both fit.
	Client interface {
		reconcilekit.Client
		reconcilekit.StatusWriter
	}
	// Live makes the reads, past any cache: a stale one would issue a revision
	// twice or roll a CRD back. Nil means what the client's method
	// Live() reconcilekit.Reader returns or, if it has none, that Client is current.
	Live reconcilekit.Reader
}

// A Builder compiles a definition. It must be safe for concurrent use.
type Builder interface {
	// Build is given a ResourceGraphDefinition with its name, generation and
	// whole spec, which it may keep; [reconcilekit.Convert] turns that into this
	// package's type or kro's. For a fault in the spec it should return a
	// [reconcilekit.InvalidSpecError]; any other error is retried. Its text goes
	// into conditions, so it must not quote a template. The value of a field error
	// under a template is left out for you.
	Build(ctx context.Context, definition *unstructured.Unstructured, cfg RGDConfig) (Graph, error)
}

// A Graph is a compiled definition. The reconciler changes nothing that these
// methods return, and hands the value to the [DynamicController] as it was built.
type Graph interface {
	// TopologicalOrder lists the IDs of the nodes, each after its dependencies.
	TopologicalOrder() []string
	// Dependencies lists the nodes that a node refers to.
	Dependencies(id string) []string
	// CRD returns the apiextensions.k8s.io/v1 CustomResourceDefinition of the
	// instances. They are watched at its storage version.
	CRD() *unstructured.Unstructured
}

// A DynamicController reconciles the instances of generated kinds. It must be
// safe for concurrent use.
type DynamicController interface {
	// Register is called in every pass that serves the current kind. A repeat
	// replaces the registration and should requeue the instances. The context is
	// the pass's, so nothing long-lived may run under it.
	Register(ctx context.Context, resource schema.GroupVersionResource, with Registration) error
	// Deregister stops reconciling the resource, and succeeds if it was not.
	Deregister(ctx context.Context, resource schema.GroupVersionResource) error
}

// A Registration is all that the handler of a kind's instances is built from.
type Registration struct {
	// Definition is the name of the ResourceGraphDefinition.
	Definition string
	// Kind is the instances' kind, and Scope says whether they have namespaces.
	Kind  string
	Scope Scope
	// Serving is the revision that instances follow: the newest Active one that
	// the CRD accepted. It lacks a Graph only with [Config.RegisterWithoutGraph].
	Serving Entry
	// OnlyWithGraph says that [Config.RegisterWithoutGraph] is off.
	OnlyWithGraph bool
	// Resolve looks up another revision of the definition by number.
	Resolve func(revision int64) (Entry, bool)
	// Labels belong on every instance.
	Labels map[string]string
	// RequeueInterval is [Config.InstanceRequeueInterval].
	RequeueInterval time.Duration
	// RGDConfig is [Config.RGDConfig].
	RGDConfig RGDConfig
	// RecorderName is the source to give the handler's events.
	RecorderName string
}

// A RevisionRegistry is what the reconciler asks of a [Registry].
type RevisionRegistry interface {
	// Get returns what is known of a definition's revision.
	Get(definition string, revision int64) (Entry, bool)
	// DeleteAll forgets every revision of a definition.
	DeleteAll(definition string)
}
