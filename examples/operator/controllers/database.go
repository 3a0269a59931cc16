package controllers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=databases,verbs=get;list;watch
// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=databases/status;databases/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch

// RoleLabel is where a member's pod reports its role. Whatever knows the roles,
// such as a sidecar, sets it; the operator only reads it.
const RoleLabel = "example.reconcilekit.io/role"

// databaseKeys keeps our children apart from those of a KubeBlocks in the same cluster.
var databaseKeys = instanceset.Keys{
	ManagedBy: "example.reconcilekit.io/managed-by",
	Set:       "example.reconcilekit.io/database",
	Instance:  "example.reconcilekit.io/member",
	Template:  "example.reconcilekit.io/template",
	Claim:     "example.reconcilekit.io/claim",
	Role:      RoleLabel,
}

// CacheFilters keeps other people's pods and claims out of the manager's cache.
func CacheFilters() map[client.Object]cache.ByObject {
	ours := cache.ByObject{Label: instanceset.ChildSelector(instanceset.Options{Keys: databaseKeys})}
	return map[client.Object]cache.ByObject{&corev1.Pod{}: ours, &corev1.PersistentVolumeClaim{}: ours}
}

// Databases reconciles [v1alpha1.Database].
type Databases struct {
	client  client.Client
	options instanceset.Options
}

// NewDatabases returns a reconciler on the clients of mgr.
func NewDatabases(mgr ctrl.Manager) *Databases {
	return &Databases{
		client: mgr.GetClient(),
		options: instanceset.Options{
			Scheme:     mgr.GetScheme(),
			Live:       bridge.NewReader(mgr.GetAPIReader()),
			Recorder:   bridge.NewRecorder(mgr.GetEventRecorder("database")),
			Keys:       databaseKeys,
			Decompress: decompress,
		},
	}
}

// SetupWithManager has mgr call Reconcile when a database, a child of it or its
// templates change.
func (r *Databases) SetupWithManager(mgr ctrl.Manager) error {
	kind := v1alpha1.GroupVersion.WithKind("Database").GroupKind()
	builder := ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.Database{}).
		Owns(&corev1.Service{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.usersOfTemplates))
	for _, child := range instanceset.ChildKinds(r.options) {
		builder = builder.Watches(child, enqueueOwner(kind, instanceset.OwnerOf))
	}
	return builder.Complete(reconcile.AsReconciler(r.client, r))
}

// Reconcile makes one pass over a database's members.
func (r *Databases) Reconcile(ctx context.Context, db *v1alpha1.Database) (ctrl.Result, error) {
	set, opts := instanceSetOf(db), r.options
	opts.Owner = db

	result, err := instanceset.Sync(ctx, bridge.NewClient(r.client), set, opts)
	if serviceErr := r.syncService(ctx, set, opts); serviceErr != nil && err == nil {
		err = serviceErr
		markUnreachable(&result.Status, db, err)
	}

	if equality.Semantic.DeepEqual(db.Status, result.Status) {
		return requeue(result.Plan, err)
	}
	db.Status = result.Status
	return requeue(result.Plan, err, ignoreStale(r.client.Status().Update(ctx, db)))
}

func instanceSetOf(db *v1alpha1.Database) *instanceset.InstanceSet {
	set := &instanceset.InstanceSet{Spec: db.Spec.InstanceSetSpec, Status: db.Status}
	set.Namespace, set.Name = db.Namespace, db.Name
	if db.Spec.TemplatesFrom != "" {
		ref, _ := json.Marshal(map[string]string{set.Name: db.Spec.TemplatesFrom}) // strings always encode
		set.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: string(ref)}
	}
	return set
}

// syncService keeps the headless Service that gives each member its DNS name.
func (r *Databases) syncService(ctx context.Context, set *instanceset.InstanceSet, opts instanceset.Options) error {
	if set.Spec.Paused || opts.Owner.GetDeletionTimestamp() != nil {
		return nil
	}
	want, err := instanceset.HeadlessService(set, opts)
	if err != nil {
		return err
	}
	service := want.DeepCopy()
	_, err = controllerutil.CreateOrPatch(ctx, r.client, service, func() error {
		if !metav1.IsControlledBy(service, opts.Owner) {
			return errors.New("it belongs to someone else")
		}
		service.Spec.Selector, service.Spec.Ports = want.Spec.Selector, want.Spec.Ports
		return nil
	})
	if ignoreStale(err) != nil {
		return fmt.Errorf("writing service %s: %w", want.Name, err)
	}
	return nil
}

// markUnreachable keeps a database without its Service from being called Ready.
func markUnreachable(status *instanceset.InstanceSetStatus, db *v1alpha1.Database, err error) {
	parts := conditions.Set{Dependents: []string{instanceset.ConditionInstancesReady, instanceset.ConditionInstancesUpdated}}
	parts.For(&status.Conditions, db.Generation, time.Now()).Since(db.Status.Conditions).Conclude(err)
}

func (r *Databases) usersOfTemplates(ctx context.Context, configMap client.Object) (users []ctrl.Request) {
	var databases v1alpha1.DatabaseList
	if err := r.client.List(ctx, &databases, client.InNamespace(configMap.GetNamespace())); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "listing databases")
	}
	for _, db := range databases.Items {
		if db.Spec.TemplatesFrom == configMap.GetName() {
			users = append(users, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&db)})
		}
	}
	return users
}
