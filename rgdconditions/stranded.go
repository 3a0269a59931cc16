package rgdconditions

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
)

// serveStranded registers, with no graph, the kinds whose instances would otherwise have no
// controller. They would stay Ready whatever became of their objects, and could not be deleted.
func (p *pass) serveStranded(ctx context.Context) error {
	entries := p.entries()
	untried := slices.ContainsFunc(entries, func(e Entry) bool { return !e.active() && e.State != RevisionFailed })
	why := p.whyUnserved(entries)
	if !p.cfg.RegisterWithoutGraph || untried || why == nil {
		return nil
	}
	crds, errs := p.listCRDs(ctx)
	uid := p.definition.GetUID()
	for _, crd := range crds {
		if crd.GetLabels()[DefinitionIDLabel] != string(uid) || !established(crd) ||
			p.registrations.isRunning(uid, resourceOf(crd), "") || entryWithHash(entries, crd.GetAnnotations()[acceptedAnnotation]) != nil {
			continue
		}
		found, err := p.hasInstances(ctx, crd)
		if found {
			if !p.registered {
				p.mark.ControllerFailedToStart("the instances of " + crd.GetName() + " can only be deleted: " + why.Error())
			}
			err = p.register(ctx, Entry{Definition: p.definition.GetName(), State: RevisionFailed, Err: why}, crd, nil)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// whyUnserved returns nil if nothing suggests that a kind lacks its graph.
func (p *pass) whyUnserved(entries []Entry) error {
	for _, entry := range entries {
		if entry.Err != nil {
			return entry.Err
		}
	}
	if p.definition.GetDeletionTimestamp() != nil || !p.registered && meta.IsStatusConditionFalse(p.updated.Status.Conditions, GraphAccepted) {
		return errors.New("no revision that fits them is left: restore the spec that they were made with")
	}
	return nil
}
