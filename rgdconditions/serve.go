package rgdconditions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

// serveLatest serves the revision that holds the current spec, and reports
// whether the CRD accepted it.
func (p *pass) serveLatest(ctx context.Context, entry Entry) (accepted bool, err error) {
	labels, err := p.cfg.instanceLabels(p.definition)
	if err != nil {
		p.mark.FailedLabelerSetup(err.Error())
		return false, err
	}
	crd, err := p.ensureCRD(ctx, entry, labels, allowsBreakingChanges(p.definition))
	if err != nil {
		return false, p.kindUnready(err)
	}
	if crd.GetDeletionTimestamp() != nil && crd.GetAnnotations()[acceptedAnnotation] != entry.Hash {
		return false, errors.Join(p.markKind(crd), p.requeue())
	}
	return true, p.registerInstances(ctx, entry, crd, labels, p.markKind(crd))
}

// serveEarlier goes on serving the revision that the CRD last accepted, and
// returns it. rejected is the latest revision if it was tried, in which case
// KindReady already says why it failed. needsEdit is whether only an edit can
// fix the current spec.
func (p *pass) serveEarlier(ctx context.Context, rejected *Entry, needsEdit bool) (*Entry, error) {
	entries := p.entries()
	entry, err := p.findAccepted(ctx, entries, rejected, needsEdit)
	if entry == nil {
		// It may be one that is yet to be compiled, and no event will tell when it is.
		if slices.ContainsFunc(entries, func(e Entry) bool { return !e.compileFinished() }) {
			err = errors.Join(err, p.requeue())
		}
		return nil, err
	}
	labels, err := p.cfg.instanceLabels(p.definition)
	if err != nil {
		p.mark.FailedLabelerSetup(err.Error())
		return nil, err
	}
	// The latest may succeed on a retry, but not once the CRD is put back to this one.
	if rejected != nil && !needsEdit && rejected.Revision != entry.Revision && p.registrations.isServing(p.definition.GetName(), entry.Revision) {
		return entry, nil
	}
	crd, err := p.ensureCRD(ctx, *entry, labels, false)
	switch {
	case rejected == nil && err == nil:
		err = p.markKind(crd)
	case rejected == nil:
		err = p.kindUnready(err)
	case rejected.Revision == entry.Revision && crd != nil:
		err = nil // it has been reported once
	case err != nil:
		err = fmt.Errorf("serving revision %d instead: %w", entry.Revision, err)
	}
	if crd == nil {
		return nil, err
	}
	// A CRD that has drifted and cannot be repaired still has instances to serve.
	return entry, p.registerInstances(ctx, *entry, crd, labels, err)
}

// entries has an entry for each revision, newest first. That of one which the
// registry lacks is empty.
func (p *pass) entries() (entries []Entry) {
	for _, rev := range p.revisions {
		entries = append(entries, p.known[rev.revision])
	}
	return entries
}

// entryWithHash returns the newest Active entry of that spec, or nil.
func entryWithHash(entries []Entry, hash string) *Entry {
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.active() && e.Hash == hash }); i >= 0 {
		return &entries[i]
	}
	return nil
}

// findAccepted returns nil rather than guess: serving too old a revision, even
// for a moment, would roll every instance back.
func (p *pass) findAccepted(ctx context.Context, entries []Entry, rejected *Entry, needsEdit bool) (*Entry, error) {
	newest := slices.IndexFunc(entries, Entry.active)
	if newest < 0 {
		return nil, p.leaveTakenKinds(ctx)
	}
	crd, err := p.storedCRD(ctx, entries[newest].Graph)
	if err != nil {
		return nil, err
	}
	if crd != nil {
		if taken := checkOwnership(crd, p.definition.GetName()); taken != nil {
			return nil, p.stopServing(ctx, crd, taken)
		}
		if entry := entryWithHash(entries, crd.GetAnnotations()[acceptedAnnotation]); entry != nil {
			return entry, nil
		}
	}
	// The CRD is gone, or kro made it, or its revision is gone or does not
	// compile. Choose another only if the current spec cannot be served, as it
	// cannot by a CRD that is being deleted.
	if !needsEdit && (crd == nil || crd.GetDeletionTimestamp() == nil) {
		return nil, nil
	}
	if name := p.definition.GetName(); crd != nil && p.registrations.hasRevision(name) {
		// An earlier pass may have chosen one, and failed to record that on the CRD.
		entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !p.registrations.isServing(name, e.Revision) })
	}
	if !needsEdit {
		rejected = nil // the CRD did not refuse it
	}
	return newestMatching(entries, crd, rejected), nil
}

// newestMatching returns the newest revision that needs no change to the CRD's
// spec, unless a newer one may yet turn out to.
func newestMatching(entries []Entry, crd *unstructured.Unstructured, rejected *Entry) *Entry {
	for i, entry := range entries {
		switch {
		case rejected != nil && entry.Revision == rejected.Revision:
		case entry.active():
			if crd == nil || crdMatches(crd, entry.Graph) {
				return &entries[i]
			}
		case !entry.compileFinished():
			return nil
		}
	}
	return nil
}

// compileFinished reports whether compiling the revision again would change nothing.
func (e Entry) compileFinished() bool {
	return e.active() || e.State == RevisionFailed && (e.Err == nil || reconcilekit.IsTerminal(e.Err))
}

// markKind marks what the API server makes of the CRD. A clash of names is an
// error even if the kind is still served under those it had.
func (p *pass) markKind(crd *unstructured.Unstructured) error {
	if names := crdCondition(crd, "NamesAccepted"); names["status"] == "False" {
		return p.kindUnready(fmt.Errorf("the names of CRD %s were refused: %s", crd.GetName(), stringAt(names, "message")))
	}
	if crd.GetDeletionTimestamp() != nil {
		p.mark.marker.MarkUnknown(KindReady, ReasonWaitingForEstablishment, "CRD "+crd.GetName()+" is being deleted, and is made again once its instances are gone")
	} else if established(crd) {
		p.mark.KindReady(stringAt(nested(crd.Object, "status", "acceptedNames"), "kind"))
	} else {
		p.mark.marker.MarkUnknown(KindReady, ReasonWaitingForEstablishment, "CRD "+crd.GetName()+" is not being served yet")
	}
	return nil
}

func (p *pass) kindUnready(err error) error {
	p.markFailure(KindReady, p.mark.KindUnready, err)
	// Only a person can fix this, yet it is retried: we watch nothing that shows when they have.
	if errors.Is(err, errKindTaken) {
		p.mark.marker.MarkStalled(ReasonKindConflict, err.Error())
	}
	return err
}

// stopServing stops reconciling the instances of a CRD that now belongs to someone else.
func (p *pass) stopServing(ctx context.Context, crd *unstructured.Unstructured, why error) error {
	name := p.definition.GetName()
	err := p.registrations.deregister(ctx, name, func(r schema.GroupVersionResource, _ types.UID) bool {
		return r.GroupResource().String() != crd.GetName()
	})
	if len(p.registrations.ofDefinition(name)) == 0 && meta.IsStatusConditionTrue(p.updated.Status.Conditions, ControllerReady) {
		p.mark.ControllerFailedToStart(why.Error())
	}
	return err
}

// leaveTakenKinds is for a definition that has no revision left to name its CRD, and may still be serving one.
func (p *pass) leaveTakenKinds(ctx context.Context) (errs error) {
	name := p.definition.GetName()
	for resource := range p.registrations.ofDefinition(name) {
		crd, err := p.getCRD(ctx, resource.GroupResource().String())
		if crd != nil {
			if taken := checkOwnership(crd, name); taken != nil {
				err = p.stopServing(ctx, crd, taken)
			}
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// registerInstances registers the instances once their CRD is established, and returns
// kindErr joined with any failure of its own.
func (p *pass) registerInstances(ctx context.Context, entry Entry, crd *unstructured.Unstructured, labels map[string]string, kindErr error) error {
	p.setGraphStatus(entry.Graph)
	if !established(crd) || crd.GetDeletionTimestamp() != nil {
		kindErr = errors.Join(kindErr, p.requeue())
	}
	if !established(crd) {
		return kindErr
	}
	err := p.register(ctx, entry, crd, labels)
	if p.registered = err == nil; p.registered {
		p.mark.ControllerRunning()
	}
	return errors.Join(kindErr, err)
}

func (p *pass) register(ctx context.Context, entry Entry, crd *unstructured.Unstructured, labels map[string]string) error {
	name, registry, spec := p.definition.GetName(), p.registry, nested(crd.Object, "spec")
	resolve := func(revision int64) (Entry, bool) {
		if revision == entry.Revision { // even if its GraphRevision is gone
			return entry, true
		}
		return registry.Get(name, revision)
	}
	err := p.registrations.register(ctx, p.definition.GetUID(), resourceOf(crd), Registration{
		Definition:      name,
		Kind:            stringAt(nested(spec, "names"), "kind"),
		Scope:           Scope(stringAt(spec, "scope")),
		Serving:         entry,
		OnlyWithGraph:   !p.cfg.RegisterWithoutGraph,
		Resolve:         resolve,
		Labels:          labels,
		RequeueInterval: p.cfg.InstanceRequeueInterval,
		RGDConfig:       p.cfg.RGDConfig,
		RecorderName:    recorderName(crd.GetName()),
	})
	if err != nil {
		p.markFailure(ControllerReady, p.mark.ControllerFailedToStart, err)
	}
	return err
}
