package rgdconditions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/internal/child"
)

// finalize is the pass of a definition that is being deleted. It serves the
// instances until they are gone, and then removes the finalizer. The revisions
// are left to the garbage collector, and their entries to the Compiler.
func (p *pass) finalize(ctx context.Context) (Result, error) {
	name := p.definition.GetName()
	if checkName(name) == nil { // or else nothing was ever made for it
		inUse, err := p.drain(ctx)
		if len(inUse) > 0 {
			p.mark.marker.MarkUnknown(KindReady, ReasonWaitingForInstances, "the definition is being deleted, and waits until no instance of "+
				strings.Join(slices.Sorted(maps.Keys(inUse)), " or ")+" is left")
			return p.finish(ctx, errors.Join(err, p.serveStranded(ctx), p.requeue()))
		}
		if err != nil {
			return Result{}, err
		}
	}
	if err := p.registrations.deregister(ctx, name, keepNone); err != nil {
		return Result{}, err
	}
	if err := p.removeKroFinalizers(ctx, slices.Concat(p.revisions, p.terminating)); err != nil {
		return Result{}, err
	}
	return Result{}, child.IgnoreNotFound(p.setFinalizer(ctx, p.definition, false))
}

// drain returns the names of the definition's CRDs that still have instances.
func (p *pass) drain(ctx context.Context) (crdNames, error) {
	// Uninstalling may have removed the kind GraphRevision first.
	if err := child.IgnoreNotFound(p.loadRevisions(ctx)); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	crds, err := p.listCRDs(ctx)
	if err != nil {
		return nil, err
	}
	inUse, _, err := p.serveRemaining(ctx, crds)
	if err != nil {
		return inUse, err
	}
	if p.cfg.AllowCRDDeletion {
		err = p.deleteDeclaredCRD(ctx, crds)
	}
	return inUse, errors.Join(err, p.registrations.deregister(ctx, p.definition.GetName(), keepCRDs(inUse)))
}

// deleteDeclaredCRD finds the CRD by its kind, and not by name: the plural is the
// builder's choice, and a definition that is being deleted need not build.
func (p *pass) deleteDeclaredCRD(ctx context.Context, crds []*unstructured.Unstructured) error {
	declared := nested(p.definition.Object, "spec", "schema")
	for _, crd := range crds {
		spec := nested(crd.Object, "spec")
		if stringAt(spec, "group") != cmp.Or(stringAt(declared, "group"), defaultGroup) ||
			stringAt(nested(spec, "names"), "kind") != stringAt(declared, "kind") || crd.GetDeletionTimestamp() != nil {
			continue
		}
		if err := p.confirmUnchanged(ctx); err != nil {
			return err
		}
		if err := child.IgnoreNotFound(p.Delete(ctx, crd)); err != nil {
			return fmt.Errorf("deleting CRD %s: %w", crd.GetName(), err)
		}
	}
	return nil
}
