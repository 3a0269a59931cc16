package ctrlkit

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
)

// SyncChildren is [children.Sync] for the owner, and marks the condition ChildrenReady.
// Of several lists, each with an Options.Name, the worst gives that condition.
// A child that has failed, or cannot be changed as it is wanted, makes the owner Stalled.
func (p *Pass) SyncChildren(ctx context.Context, want []children.Child, opts children.Options) (children.Result, error) {
	if err := p.claimName(childList, field.NewPath("options", "Name"), "", opts.Name); err != nil {
		return children.Result{}, err
	}
	opts.Scheme, opts.Mapper, opts.Clock = cmp.Or(opts.Scheme, p.scheme), cmp.Or(opts.Mapper, p.mapper), cmp.Or(opts.Clock, p.clock)
	opts.Live, opts.Recorder = cmp.Or(opts.Live, p.Live), cmp.Or(opts.Recorder, p.Recorder)
	result, err := children.Sync(ctx, p.client, p.owner, want, opts)
	c := result.Condition
	if earlier := meta.FindStatusCondition(p.found.marks, children.ConditionChildrenReady); earlier != nil {
		c = children.JoinConditions(*earlier, c)
	}
	meta.SetStatusCondition(&p.found.marks, metav1.Condition{Type: children.ConditionChildrenReady, Status: c.Status, Reason: c.Reason, Message: c.Message})
	if i := slices.IndexFunc(result.Children, needsHelp); i >= 0 && p.found.failedChild == nil {
		p.found.failedChild = &metav1.Condition{Reason: result.Children[i].Reason, Message: result.Condition.Message}
	}
	p.found.parts[listPart+part(opts.Name)] = extentOf(hasChildren(p.owner, opts.Name), err)
	p.found.changedConfig = p.found.changedConfig || changesConfig(result)
	p.record(result.Plan, err)
	return result, err
}

const childList = "list of children"

// needsHelp leaves out a refused write, which is retried, and a stranger's object, which
// may be an earlier owner's on its way out.
func needsHelp(child children.Status) bool {
	return child.Reason == string(children.Failed) || child.Reason == children.ReasonImmutable
}

// finalize lets a deleted owner go although the pass did not get as far as its
// children, as for an invalid spec. It waits for any finalizer of the user's, whose
// work may need them.
func (p *Pass) finalize(ctx context.Context) {
	if p.owner.GetDeletionTimestamp() == nil {
		return
	}
	var lists []string
	for _, finalizer := range p.owner.GetFinalizers() {
		name := strings.TrimPrefix(strings.TrimPrefix(finalizer, children.Finalizer(children.Options{})), "-")
		switch {
		case finalizer == metav1.FinalizerDeleteDependents, finalizer == metav1.FinalizerOrphanDependents:
		case finalizer != children.Finalizer(children.Options{Name: name}):
			return
		case !p.names.Has(p.nameKey(childList, "", name)):
			lists = append(lists, name)
		}
	}
	for _, name := range lists {
		p.finalizeList(ctx, name)
	}
}

// finalizeList leaves a delivery to package placement, which alone can tell whether it is orphaned.
func (p *Pass) finalizeList(ctx context.Context, name string) {
	isDelivered := func(obj reconcilekit.Object) bool { return obj.GetAnnotations()[placement.ClusterAnnotation] != "" }
	switch seen, err := children.Observe(ctx, p.Live, p.owner, nil, children.Options{Name: name, Scheme: p.scheme, Mapper: p.mapper}); {
	case err != nil:
		p.fail(err)
	case name != "" && slices.ContainsFunc(seen.Objects, isDelivered):
		_, _ = p.SyncPlacement(ctx, placement.Delivery{Name: name}, &placement.Status{}, placement.Options{}) // the pass keeps the error
	default:
		_, _ = p.SyncChildren(ctx, nil, children.Options{Name: name})
	}
}
