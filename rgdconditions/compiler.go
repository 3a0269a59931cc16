package rgdconditions

import (
	"context"
	"errors"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/clock"

	"github.com/reconcilekit/reconcilekit"
)

// A Compiler keeps a [Registry] in step with the cluster's GraphRevisions. Run it
// as a second controller, whose first list of them refills the registry after a
// restart. It is safe for concurrent use on different names.
type Compiler struct {
	// Status, if set before the first call, writes each revision's status. That takes the
	// right to update graphrevisions/status. Without it, nothing is written to the cluster.
	Status reconcilekit.StatusWriter

	reader   reconcilekit.Reader
	builder  Builder
	registry *Registry
	cfg      RGDConfig
	clock    clock.PassiveClock

	// keys maps an object's name to its registryKey, which a deleted object can no longer tell.
	keys sync.Map
}

type registryKey struct {
	definition string
	revision   int64
}

// NewCompiler returns a compiler that reads revisions from reader, which may be
// a cache. Give it the builder and the Config that the reconciler has.
func NewCompiler(reader reconcilekit.Reader, builder Builder, registry *Registry, cfg Config) *Compiler {
	return &Compiler{reader: reader, builder: builder, registry: registry, cfg: cfg.RGDConfig.withDefaults(), clock: cfg.Clock}
}

// Reconcile compiles the GraphRevision of that name, unless that is done, or
// forgets it if it is gone or being deleted. Call it for every event of one. A copy that
// someone saved under another name is refused, and the reconciler ignores it.
//
// It returns the revision's definition, if known, even beside an error: a pass
// for it now saves waiting out [Config.ProgressRequeueDelay]. An error is worth
// retrying unless it is terminal ([reconcilekit.IsTerminal]).
func (c *Compiler) Reconcile(ctx context.Context, name string) (definition string, err error) {
	if c.reader == nil || c.builder == nil || c.registry == nil {
		return "", invalid(field.Required(field.NewPath("NewCompiler"), "needs a reader, a builder and a registry"))
	}
	obj := newObject(revisionKind)
	switch err := c.reader.Get(ctx, types.NamespacedName{Name: name}, obj); {
	case apierrors.IsNotFound(err), err == nil && obj.GetDeletionTimestamp() != nil:
		return c.forget(name), nil
	case err != nil:
		return "", fmt.Errorf("reading GraphRevision %s: %w", name, err)
	}
	rev := readRevision(obj)
	if name != rev.expectedName() {
		return c.forget(name), invalid(field.Invalid(field.NewPath("metadata", "name"), name,
			"is ignored, since the revision that its spec describes is named "+rev.expectedName()))
	}
	c.keys.Store(name, rev.registryKey)
	err = c.compile(ctx, rev)
	if statusErr := c.report(ctx, rev); statusErr != nil {
		err = errors.Join(err, statusErr)
	}
	return rev.definition, err
}

func (c *Compiler) forget(name string) (definition string) {
	stored, _ := c.keys.LoadAndDelete(name)
	key, ok := stored.(registryKey)
	if ok {
		c.registry.Delete(key.definition, key.revision)
	}
	return key.definition
}

func (c *Compiler) compile(ctx context.Context, rev storedRevision) error {
	entry, known := rev.entryIn(c.registry)
	if known && (entry.State == RevisionActive || reconcilekit.IsTerminal(entry.Err)) {
		return entry.Err
	}
	generation, _, _ := unstructured.NestedInt64(rev.Object, "spec", "snapshot", "generation")
	spec, hash, err := readSpec(nested(rev.Object, "spec", "snapshot", "spec"))
	// A retry keeps the state Failed, or the definition's status would flicker.
	if !known {
		entry = Entry{Definition: rev.definition, Revision: rev.revision, UID: rev.GetUID(), Hash: hash, State: RevisionPending}
		c.registry.Put(entry)
	}
	if err == nil {
		entry.Graph, err = build(ctx, c.builder, rev.definition, generation, spec, c.cfg)
	}
	entry.State, entry.Err = RevisionActive, err
	if err != nil {
		entry.State = RevisionFailed
	}
	c.registry.Put(entry)
	return err
}

// build gives the builder the same input whether it is validating a spec or
// compiling its snapshot, so that the two cannot disagree.
func build(ctx context.Context, b Builder, name string, generation int64, spec []byte, cfg RGDConfig) (Graph, error) {
	definition := newObject(definitionKind)
	definition.SetName(name)
	definition.SetGeneration(generation)
	content, err := decodeObject(spec)
	if err != nil {
		return nil, err
	}
	definition.Object["spec"] = content
	graph, err := b.Build(ctx, definition, cfg)
	if err != nil {
		return nil, redactBuild(err)
	}
	if graph == nil {
		return nil, errors.New("the builder returned no graph")
	}
	if _, err := crdOf(graph); err != nil {
		return nil, err
	}
	return graph, nil
}
