package rgdconditions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// A ResourceGraphDefinitionReconciler turns definitions into served kinds. It is
// safe for concurrent use on different definitions.
type ResourceGraphDefinitionReconciler struct {
	reconcilekit.Client

	status        reconcilekit.StatusWriter
	live          reconcilekit.Reader
	registrations registrations
	builder       Builder
	registry      RevisionRegistry
	cfg           Config
	semaphore     chan struct{} // limits how many passes run at once
}

// Result is the outcome of a pass, and is valid even with an error.
type Result struct {
	// RequeueAfter is when to run another pass, if no event comes. Zero is never.
	RequeueAfter time.Duration
	// Status is what the pass found, and has already written. It is empty if the
	// definition is gone, or is being deleted and has no instances to wait for.
	Status ResourceGraphDefinitionStatus
	// PruneErr says why an old revision could not be deleted. That fails no pass
	// and is tried again after RequeueAfter, so it only needs logging.
	PruneErr error
}

// NewResourceGraphDefinitionReconciler returns a reconciler. A [Compiler] with
// the same builder must be filling the registry, or every definition waits.
func NewResourceGraphDefinitionReconciler(client APIClient, dynamicController DynamicController, builder Builder,
	revisionsRegistry RevisionRegistry, cfg Config,
) *ResourceGraphDefinitionReconciler {
	cfg = cfg.withDefaults()
	return &ResourceGraphDefinitionReconciler{
		Client:        client.Client,
		status:        client.Client,
		live:          client.Live,
		registrations: registrations{controller: dynamicController},
		builder:       builder,
		registry:      revisionsRegistry,
		cfg:           cfg,
		semaphore:     make(chan struct{}, cfg.MaxConcurrentReconciles),
	}
}

// Config returns the configuration in effect, with its defaults filled in.
func (r *ResourceGraphDefinitionReconciler) Config() Config {
	cfg := r.cfg
	cfg.Labels = maps.Clone(cfg.Labels)
	return cfg
}

// Reconcile runs one pass over the definition that o names, and writes its
// status. It reads the definition again, since our type may lack fields that the
// stored one has: only the name of o is used, and o is left as it was.
//
// Waiting is a [Result.RequeueAfter] with a nil error. An error is worth
// retrying with backoff, unless it is terminal ([reconcilekit.IsTerminal]).
// Honour a RequeueAfter beside a terminal error too: the spec is bad, and the
// pass is waiting to serve an earlier one.
func (r *ResourceGraphDefinitionReconciler) Reconcile(ctx context.Context, o *ResourceGraphDefinition) (Result, error) {
	if err := r.check(o); err != nil {
		return Result{}, err
	}
	select {
	case r.semaphore <- struct{}{}:
		defer func() { <-r.semaphore }()
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}

	definition, err := r.read(ctx, o.Name)
	switch {
	case apierrors.IsNotFound(err): // someone else removed our finalizer
		return Result{}, r.registrations.deregister(ctx, o.Name, keepNone)
	case err != nil:
		return Result{}, err
	}
	if err := r.registrations.deregister(ctx, o.Name, keepUID(definition.GetUID())); err != nil {
		return Result{}, err
	}
	status, statusErr := statusOf(definition)
	if definition.GetDeletionTimestamp() != nil { // which a malformed status must not prevent
		return r.newPass(definition, status).finalize(ctx)
	}
	if err := errors.Join(statusErr, r.setFinalizer(ctx, definition, true)); err != nil {
		return Result{}, err
	}
	p := r.newPass(definition, status)
	return p.finish(ctx, p.run(ctx))
}

func (r *ResourceGraphDefinitionReconciler) check(o *ResourceGraphDefinition) error {
	switch {
	case r.Client == nil || r.status == nil || r.registrations.controller == nil || r.builder == nil || r.registry == nil:
		return invalid(field.Required(field.NewPath("NewResourceGraphDefinitionReconciler"),
			"needs a client, a dynamic controller, a builder and a registry"))
	case o == nil || o.Name == "":
		return invalid(field.Required(field.NewPath("metadata", "name"), ""))
	}
	return nil
}

func (r *ResourceGraphDefinitionReconciler) reader() reconcilekit.Reader {
	if r.live != nil {
		return r.live
	}
	if c, ok := r.Client.(interface{ Live() reconcilekit.Reader }); ok {
		if live := c.Live(); !nilcheck.IsNil(live) {
			return live
		}
	}
	return r.Client
}

func (r *ResourceGraphDefinitionReconciler) read(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	definition := newObject(definitionKind)
	if err := r.reader().Get(ctx, types.NamespacedName{Name: name}, definition); err != nil {
		return nil, fmt.Errorf("reading ResourceGraphDefinition %s: %w", name, err)
	}
	return definition, nil
}

// setFinalizer adds Finalizer to a definition or revision, or removes it.
func (r *ResourceGraphDefinitionReconciler) setFinalizer(ctx context.Context, obj *unstructured.Unstructured, want bool) error {
	finalizers := obj.GetFinalizers()
	if slices.Contains(finalizers, Finalizer) == want {
		return nil
	}
	finalizers = slices.DeleteFunc(finalizers, func(f string) bool { return f == Finalizer })
	if want {
		finalizers = append(finalizers, Finalizer)
	}
	if err := patch(ctx, r.Client, obj, func(u *unstructured.Unstructured) { u.SetFinalizers(finalizers) }); err != nil {
		return fmt.Errorf("changing the finalizers of %s: %w", obj.GetName(), redactWrite(err))
	}
	return nil
}
