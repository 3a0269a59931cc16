package controllers

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=databases,verbs=get;list;watch
// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=databases/status;databases/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumeclaims,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch

// RoleLabel is where a member's pod reports its role. Whatever knows the roles,
// such as a sidecar, sets it; the operator only reads it.
const RoleLabel = "example.reconcilekit.io/role"

var databaseKind = v1alpha1.GroupVersion.WithKind("Database")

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

// SetupWithManager has mgr call Reconcile when a database, a child of it, its
// Service or its templates change.
func (r *Databases) SetupWithManager(mgr ctrl.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), undecoded(databaseKind), usesIndex, r.uses); err != nil {
		return err
	}
	builder := ctrl.NewControllerManagedBy(mgr).For(undecoded(databaseKind)).WithOptions(retryOptions()).
		Watches(&corev1.Service{}, enqueueUsers(mgr.GetCache(), "Service")).
		Watches(&corev1.ConfigMap{}, enqueueUsers(mgr.GetCache(), "ConfigMap"))
	for _, child := range instanceset.ChildKinds(r.options) {
		builder = builder.Watches(child, enqueueOwner(databaseKind.GroupKind(), instanceset.OwnerOf))
	}
	return builder.Complete(decoding(mgr, databaseKind, r.Reconcile))
}

// Reconcile makes one pass over a database's members.
func (r *Databases) Reconcile(ctx context.Context, db *v1alpha1.Database) (ctrl.Result, error) {
	set, opts := r.instanceSetOf(db)

	result, err := instanceset.Sync(ctx, bridge.NewClient(r.client), set, opts)
	serviceErr := r.syncService(ctx, set, opts, !reconcilekit.IsTerminal(err))
	if serviceErr != nil && err == nil {
		markUnreachable(&result.Status, db, serviceErr)
	}

	if equality.Semantic.DeepEqual(db.Status, result.Status) {
		return requeue(result.Plan, err, serviceErr)
	}
	db.Status = result.Status
	return requeue(result.Plan, err, serviceErr, ignoreStale(r.client.Status().Update(ctx, db)))
}

func (r *Databases) instanceSetOf(db *v1alpha1.Database) (*instanceset.InstanceSet, instanceset.Options) {
	set, opts := &instanceset.InstanceSet{Spec: db.Spec.InstanceSetSpec, Status: db.Status}, r.options
	set.Namespace, set.Name, opts.Owner = db.Namespace, db.Name, db
	if db.Spec.TemplatesFrom != "" {
		ref, _ := json.Marshal(map[string]string{set.Name: db.Spec.TemplatesFrom}) // strings always encode
		set.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: string(ref)}
	}
	return set, opts
}

// usesIndex finds databases by the Kind/name of an object that they need. Unlike
// an owner reference, it also knows a stranger's Service that has the name we want.
const usesIndex = "uses"

func (r *Databases) uses(obj client.Object) (keys []string) {
	db, err := reconcilekit.Convert[v1alpha1.Database](obj)
	if err != nil {
		return nil // only an edit of its own can help it
	}
	if service, err := instanceset.HeadlessService(r.instanceSetOf(db)); err == nil {
		keys = append(keys, "Service/"+service.Name)
	}
	if db.Spec.TemplatesFrom != "" {
		keys = append(keys, "ConfigMap/"+db.Spec.TemplatesFrom)
	}
	return keys
}

func enqueueUsers(cached client.Reader, kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, used client.Object) (users []ctrl.Request) {
		databases := &unstructured.UnstructuredList{}
		databases.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("DatabaseList"))
		err := cached.List(ctx, databases, client.InNamespace(used.GetNamespace()), client.MatchingFields{usesIndex: kind + "/" + used.GetName()})
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "listing databases")
		}
		for _, db := range databases.Items {
			users = append(users, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&db)})
		}
		return users
	})
}
