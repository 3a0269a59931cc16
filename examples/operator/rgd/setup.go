package rgd

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

// With AllowCRDDeletion, add delete to the rights on CRDs.
//
// +kubebuilder:rbac:groups=kro.run,resources=resourcegraphdefinitions,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=kro.run,resources=resourcegraphdefinitions/status;resourcegraphdefinitions/finalizers,verbs=update
// +kubebuilder:rbac:groups=internal.kro.run,resources=graphrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=internal.kro.run,resources=graphrevisions/status,verbs=update
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch;create;patch

// Whoever can write a definition can use these rights, so they cover only kinds in the default
// group and three kinds of children. config/rbac/rgd/aggregated.yaml takes in what your graphs need.
//
// +kubebuilder:rbac:groups=kro.run,resources=*,verbs=get;list;watch;patch;update
// +kubebuilder:rbac:groups="",resources=configmaps;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=list
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// rebuildAfter is the longest wait before a definition that does not build is tried again.
// The CRD that it needs may have come or changed, and no event tells when its schema is published.
const rebuildAfter = 30 * time.Second

// SetupWithManager adds controllers to mgr: for definitions, for their
// revisions, and for the instances of each kind they generate. It adds the types
// it needs to the manager's Scheme. Instances are served in all namespaces,
// whatever the manager's cache is limited to.
func SetupWithManager(mgr ctrl.Manager, cfg rgdconditions.Config) error {
	cfg.RegisterWithoutGraph = true
	woken := make(chan event.GenericEvent)
	wake := func(ctx context.Context, definition string) {
		select {
		case woken <- event.GenericEvent{Object: definitionNamed(definition)}:
		case <-ctx.Done():
		}
	}
	instances := &dynamicController{parent: mgr, wake: wake, kinds: map[schema.GroupVersionResource]*servedKind{}}
	graphs, err := NewBuilder(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	api := rgdconditions.APIClient{Client: bridge.NewClient(mgr.GetClient()), Live: bridge.NewReader(mgr.GetAPIReader())}
	registry := &rgdconditions.Registry{}
	compiler := rgdconditions.NewCompiler(api.Live, graphs, registry, cfg)
	compiler.Status = api.Client
	reconciler := rgdconditions.NewResourceGraphDefinitionReconciler(api, instances, graphs, registry, cfg)

	if err := errors.Join(rgdconditions.AddToScheme(mgr.GetScheme()), graphrevision.AddToScheme(mgr.GetScheme())); err != nil {
		return err
	}
	return errors.Join(mgr.Add(instances), watchRevisions(mgr, compiler, wake), watchDefinitions(mgr, reconciler, woken))
}

// watchRevisions wakes a definition whenever the registry may have
// changed for it, since that change is no event in the cluster.
func watchRevisions(mgr ctrl.Manager, compiler *rgdconditions.Compiler, wake func(context.Context, string)) error {
	return ctrl.NewControllerManagedBy(mgr).
		WithOptions(inTurn(1)).
		For(&graphrevision.GraphRevision{}).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			name, err := compiler.Reconcile(ctx, req.Name)
			if name != "" {
				wake(ctx, name)
			}
			return ctrl.Result{}, classified(err)
		}))
}

func watchDefinitions(mgr ctrl.Manager, r *rgdconditions.ResourceGraphDefinitionReconciler, woken <-chan event.GenericEvent) error {
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	// The reconciler reads each definition itself, and one that does not decode would stop a typed informer.
	definition := &metav1.PartialObjectMetadata{}
	definition.SetGroupVersionKind(rgdconditions.GroupVersion.WithKind("ResourceGraphDefinition"))
	return ctrl.NewControllerManagedBy(mgr).
		WithOptions(inTurn(r.Config().MaxConcurrentReconciles)).
		For(definition, builder.WithPredicates(predicate.Funcs{
			UpdateFunc: func(e event.UpdateEvent) bool { return rgdconditions.DefinitionChanged(e.ObjectOld, e.ObjectNew) },
		})).
		Watches(&graphrevision.GraphRevision{}, handler.EnqueueRequestsFromMapFunc(ofRevision)).
		WatchesMetadata(crd, handler.EnqueueRequestsFromMapFunc(ofCRD), builder.WithPredicates(predicate.Funcs{
			CreateFunc: func(event.CreateEvent) bool { return false },
		})).
		WatchesRawSource(source.Channel(woken, &handler.EnqueueRequestForObject{})).
		Complete(reconcile.Func(func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
			result, err := r.Reconcile(ctx, definitionNamed(req.Name))
			if result.PruneErr != nil {
				ctrl.LoggerFrom(ctx).Error(result.PruneErr, "pruning revisions")
			}
			if reconcilekit.IsTerminal(err) && meta.IsStatusConditionFalse(result.Status.Conditions, rgdconditions.GraphAccepted) {
				result.RequeueAfter = min(cmp.Or(result.RequeueAfter, rebuildAfter), rebuildAfter)
			}
			if err != nil && (!reconcilekit.IsTerminal(err) || result.RequeueAfter == 0) {
				return ctrl.Result{}, classified(err)
			}
			// A terminal error is in the status, and must not cancel a wait for something else.
			return ctrl.Result{RequeueAfter: result.RequeueAfter}, nil
		}))
}

// inTurn has no priority queue, which would put what exists at the start behind all other
// work. No instance is served until its definition has had that first pass.
func inTurn(workers int) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers, UsePriorityQueue: new(false),
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, rebuildAfter),
	}
}

func ofRevision(_ context.Context, obj client.Object) (requests []ctrl.Request) {
	if revision, ok := obj.(*graphrevision.GraphRevision); ok {
		for _, name := range rgdconditions.DefinitionsOfRevision(revision) {
			requests = append(requests, ctrl.Request{NamespacedName: types.NamespacedName{Name: name}})
		}
	}
	return requests
}

func ofCRD(_ context.Context, crd client.Object) []ctrl.Request {
	if name, ok := rgdconditions.DefinitionOfCRD(crd); ok {
		return []ctrl.Request{{NamespacedName: types.NamespacedName{Name: name}}}
	}
	return nil
}

func definitionNamed(name string) *rgdconditions.ResourceGraphDefinition {
	return &rgdconditions.ResourceGraphDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func classified(err error) error {
	if reconcilekit.IsTerminal(err) {
		return reconcile.TerminalError(err)
	}
	return err
}
