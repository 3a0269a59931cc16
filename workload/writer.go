package workload

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/poolsync"
	"github.com/reconcilekit/reconcilekit/pool"
)

const updateAttempts = 5

// writer is a [WorkloadControllor] for either kind.
type writer struct {
	ctx    context.Context
	kind   *pool.Kind
	client Client
	scheme *runtime.Scheme
}

func newWriter(ctx context.Context, kind *pool.Kind, client Client, scheme *runtime.Scheme) writer {
	return writer{cmp.Or(ctx, context.Background()), kind, client, scheme}
}

func (w writer) check(daemon *YurtAppDaemon) error {
	switch {
	case w.client == nil:
		return poolsync.Invalid(field.Required(field.NewPath("client"), "got nil"))
	case daemon == nil:
		return poolsync.Invalid(field.Required(field.NewPath("set"), "got nil"))
	}
	return nil
}

func (w writer) failed(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s %s: %w", verb, w.kind.GroupVersionKind.Kind, name, err)
}

func (w writer) render(into reconcilekit.Object, daemon *YurtAppDaemon, nodepool *NodePool, revision string) error {
	ref, err := child.OwnerRef(daemon, w.scheme)
	if err != nil {
		return err
	}
	template, err := poolsync.TemplateOf(w.kind, &daemon.Spec.WorkloadTemplate, poolsync.TemplatePath)
	if err != nil {
		return err
	}
	set := poolsync.Set{Name: daemon.Name, Namespace: daemon.Namespace, Owner: ref, Keys: poolsync.WithDefaults(pool.Keys{}), Template: template}
	daemon.Spec.describe(&set)
	p := nodepool.describe(&set)
	return set.Render(into, &p, revision)
}

func (s *YurtAppDaemonSpec) describe(set *poolsync.Set) {
	set.Selector, set.PodSelector = s.Selector, s.Selector
	if own := *set.Template.Parts.Selector; own != nil && len(own.MatchLabels)+len(own.MatchExpressions) > 0 {
		set.PodSelector = own
	}
}

func (n *NodePool) describe(set *poolsync.Set) poolsync.Pool {
	p := set.NodePool(&n.ObjectMeta, n.Spec.NodeLabel)
	p.Tolerations = TaintsToTolerations(n.Spec.Taints)
	return p
}

func (w writer) create(daemon *YurtAppDaemon, nodepool *NodePool, revision string) error {
	if err := w.check(daemon); err != nil {
		return err
	}
	obj := w.kind.New()
	if err := w.render(obj, daemon, nodepool, revision); err != nil {
		return err
	}
	return w.failed("creating", obj.GetName(), w.client.Create(w.ctx, obj))
}

func (w writer) update(load *Workload, daemon *YurtAppDaemon, nodepool *NodePool, revision string) (err error) {
	if err := w.check(daemon); err != nil {
		return err
	}
	if key := load.key(); key.Name == "" || key.Namespace != daemon.Namespace {
		return poolsync.Invalid(field.Invalid(field.NewPath("load"), key.String(), "must name a workload in the daemon's namespace"))
	}
	var reader reconcilekit.Reader = w.client
	for range updateAttempts {
		obj := w.kind.New()
		if err := reader.Get(w.ctx, load.key(), obj); err != nil {
			return w.failed("reading", load.Name, err)
		}
		if err := w.render(obj, daemon, nodepool, revision); err != nil {
			return w.failed("rendering", load.Name, err)
		}
		if err = w.client.Update(w.ctx, obj); !apierrors.IsConflict(err) {
			break
		}
		reader = pass.Live(w.client, nil) // a cache would give the same old copy
	}
	return w.failed("updating", load.Name, err)
}

func (w writer) delete(daemon *YurtAppDaemon, load *Workload) error {
	if err := w.check(daemon); err != nil {
		return err
	}
	ref, err := poolsync.As(w.kind, load.orEmpty().Spec.Ref, "load.spec.ref")
	if err != nil {
		return err
	}
	if controller := metav1.GetControllerOfNoCopy(ref); controller != nil && controller.UID != daemon.UID {
		return w.failed("deleting", ref.GetName(), fmt.Errorf("it is controlled by %s %s (uid %q)", controller.Kind, controller.Name, controller.UID))
	}
	// With the resourceVersion too, any write of its status would fail the call.
	obj := w.kind.New()
	obj.SetNamespace(ref.GetNamespace())
	obj.SetName(ref.GetName())
	obj.SetUID(ref.GetUID())
	return w.failed("deleting", ref.GetName(), w.client.Delete(w.ctx, obj))
}

func (w writer) list(daemon *YurtAppDaemon) ([]*Workload, error) {
	if err := w.check(daemon); err != nil {
		return nil, err
	}
	selector, err := poolsync.OwnerSelector(daemon.Spec.Selector)
	if err != nil {
		return nil, err
	}
	listed, err := poolsync.List(w.ctx, w.client, w.kind, daemon.Namespace, selector)
	if err != nil {
		return nil, err
	}
	var loads []*Workload
	var orphans []reconcilekit.Object
	for _, obj := range listed {
		switch {
		case obj.GetNamespace() != daemon.Namespace:
		case child.ControlledBy(daemon.UID, obj):
			loads = append(loads, newWorkload(w.kind, obj))
		case metav1.GetControllerOfNoCopy(obj) == nil && obj.GetDeletionTimestamp() == nil && daemon.DeletionTimestamp == nil:
			orphans = append(orphans, obj)
		}
	}
	if len(orphans) == 0 {
		return loads, nil
	}
	return w.adopt(daemon, orphans, loads)
}

// adopt appends to loads the orphans that it takes over.
func (w writer) adopt(daemon *YurtAppDaemon, orphans []reconcilekit.Object, loads []*Workload) ([]*Workload, error) {
	ref, err := child.OwnerRef(daemon, w.scheme)
	if err != nil {
		return nil, err
	}
	if err := child.ConfirmOwner(w.ctx, pass.Live(w.client, nil), daemon.Namespace, ref); err != nil {
		return nil, err
	}
	for _, obj := range orphans {
		refs, err := child.WithOwner(obj.GetOwnerReferences(), ref)
		if err == nil {
			obj.SetOwnerReferences(refs)
			err = w.client.Update(w.ctx, obj)
		}
		switch {
		case err == nil:
			loads = append(loads, newWorkload(w.kind, obj))
		case !apierrors.IsNotFound(err):
			return nil, w.failed("adopting", obj.GetName(), err)
		}
	}
	return loads, nil
}

func (w *Workload) key() types.NamespacedName {
	return types.NamespacedName{Namespace: w.orEmpty().Namespace, Name: w.orEmpty().Name}
}
