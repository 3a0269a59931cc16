package rgdconditions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

// crdNames is a set of names such as webapps.kro.run.
type crdNames = sets.Set[string]

// serveFormerKinds goes on serving the kinds that earlier specs declared, while
// they have instances. It reports whether each of those has its revision.
func (p *pass) serveFormerKinds(ctx context.Context) (resolved bool, err error) {
	entries := p.entries()
	newest := slices.IndexFunc(entries, Entry.active)
	if newest < 0 {
		return false, nil
	}
	crds, err := p.listCRDs(ctx)
	if err != nil {
		return false, err
	}
	current := entries[newest].Graph.CRD().GetName()
	inUse, resolved, err := p.serveRemaining(ctx, slices.DeleteFunc(crds, func(crd *unstructured.Unstructured) bool { return crd.GetName() == current }))
	if err == nil && p.registered {
		err = p.registrations.deregister(ctx, p.definition.GetName(), keepCRDs(inUse.Insert(current)))
	}
	return resolved && err == nil, err
}

// listCRDs returns the CRDs that were generated for a definition of this name.
func (p *pass) listCRDs(ctx context.Context) (crds []*unstructured.Unstructured, _ error) {
	items, err := listByDefinition(ctx, p.reader(), crdKind, p.definition.GetName())
	if err != nil {
		return nil, fmt.Errorf("listing CRDs: %w", err)
	}
	for i := range items {
		if checkOwnership(&items[i], p.definition.GetName()) == nil {
			crds = append(crds, &items[i])
		}
	}
	return crds, nil
}

// serveRemaining serves, and returns, those of the CRDs that this definition has
// served and that still have instances. With no controller, nothing would remove
// an instance's finalizer. It changes no CRD.
func (p *pass) serveRemaining(ctx context.Context, crds []*unstructured.Unstructured) (inUse crdNames, resolved bool, errs error) {
	inUse, resolved = crdNames{}, true
	uid := p.definition.GetUID()
	for _, crd := range crds {
		served := crd.GetLabels()[DefinitionIDLabel] == string(uid) || p.registrations.isRunning(uid, resourceOf(crd), "")
		if !served || !established(crd) {
			continue
		}
		found, err := p.hasInstances(ctx, crd)
		if found || err != nil {
			inUse.Insert(crd.GetName())
		}
		if found && !p.registrations.isRunning(uid, resourceOf(crd), crd.GetAnnotations()[acceptedAnnotation]) {
			var waiting bool
			waiting, err = p.serveAsAccepted(ctx, crd)
			resolved = resolved && !waiting
		}
		errs = errors.Join(errs, err)
	}
	return inUse, resolved, errs
}

func (p *pass) hasInstances(ctx context.Context, crd *unstructured.Unstructured) (bool, error) {
	kind := stringAt(nested(crd.Object, "spec", "names"), "kind")
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(resourceOf(crd).GroupVersion().WithKind(kind + "List"))
	if err := p.reader().List(ctx, "", nil, list); err != nil {
		return false, fmt.Errorf("listing the instances of %s: %w", crd.GetName(), err)
	}
	return len(list.Items) > 0, nil
}

// serveAsAccepted registers the revision that the CRD was made from or, if that
// is lost and nothing is being served, the newest that needs no change to it.
func (p *pass) serveAsAccepted(ctx context.Context, crd *unstructured.Unstructured) (waiting bool, err error) {
	entries, accepted := p.entries(), crd.GetAnnotations()[acceptedAnnotation]
	entry := entryWithHash(entries, accepted)
	if entry == nil && slices.ContainsFunc(entries, func(e Entry) bool { return !e.compileFinished() }) {
		return true, p.requeue()
	}
	if entry == nil {
		if entry, err = p.compileSpec(ctx, crd); err != nil {
			return false, err
		}
	}
	if entry == nil && !p.registrations.isRunning(p.definition.GetUID(), resourceOf(crd), "") {
		if entry = newestMatching(entries, crd, nil); entry == nil && p.definition.GetDeletionTimestamp() != nil {
			p.mark.ControllerFailedToStart("the instances of " + crd.GetName() + " have no controller, since no revision that fits them is left: " +
				"restore the spec that they were made with")
		}
	}
	if entry == nil {
		return false, nil
	}
	labels, err := p.cfg.instanceLabels(p.definition)
	if err != nil {
		return false, err
	}
	if err = p.register(ctx, *entry, crd, labels); err == nil && p.definition.GetDeletionTimestamp() != nil {
		p.mark.ControllerRunning()
	}
	return false, err
}

// compileSpec returns an entry for the definition's own spec, if the CRD was made
// from that. A foreground deletion removes the revisions before the definition.
func (p *pass) compileSpec(ctx context.Context, crd *unstructured.Unstructured) (*Entry, error) {
	spec, hash, err := readSpec(nested(p.definition.Object, "spec"))
	if err != nil || hash != crd.GetAnnotations()[acceptedAnnotation] {
		return nil, nil // the spec is of no use to these instances, whatever is wrong with it
	}
	name := p.definition.GetName()
	graph, err := build(ctx, p.builder, name, p.definition.GetGeneration(), spec, p.cfg.RGDConfig)
	if err != nil {
		return nil, err
	}
	return &Entry{Definition: name, Revision: p.updated.Status.LastIssuedRevision, Hash: hash, State: RevisionActive, Graph: graph}, nil
}
