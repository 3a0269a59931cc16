package controllers

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=databases,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=example.reconcilekit.io,resources=databases/status;databases/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumeclaims;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/status,verbs=update
// +kubebuilder:rbac:groups="",resources=pods/resize,verbs=patch
// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=list
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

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

// Databases returns the controller of [v1alpha1.Database].
func Databases() *ctrlkit.Controller {
	return ctrlkit.For(v1alpha1.GroupVersion.WithKind("Database"), reconcileDatabase)
}

func reconcileDatabase(ctx context.Context, pass *ctrlkit.Pass, db *v1alpha1.Database) error {
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: db.Name}, Spec: db.Spec.InstanceSetSpec}
	if db.Spec.TemplatesFrom != "" {
		ref, _ := json.Marshal(map[string]string{set.Name: db.Spec.TemplatesFrom}) // strings always encode
		set.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: string(ref)}
	}
	opts := instanceset.Options{Owner: db, Keys: databaseKeys, Decompress: decompress}

	_, membersErr := pass.SyncInstanceSet(ctx, set, &db.Status, opts)
	service, err := instanceset.HeadlessService(set, opts)
	if err != nil {
		return membersErr // which says the same of a name that is invalid
	}
	if db.Spec.Paused {
		return watchOnly(ctx, pass, service)
	}
	orphaned, err := isOrphaned(ctx, service, pass.Client, pass.Live)
	if err != nil {
		return err
	}
	_, err = pass.SyncChildren(ctx, []children.Child{{
		Object: service,
		// The members do not follow an invalid spec, so neither does their Service.
		CreateOnce: reconcilekit.IsTerminal(membersErr),
		Adopt:      orphaned,
	}}, children.Options{})
	return err
}

// watchOnly reports on a Service that is already a child, and neither creates nor repairs it.
func watchOnly(ctx context.Context, pass *ctrlkit.Pass, service *corev1.Service) error {
	var have corev1.Service
	err := pass.Client.Get(ctx, client.ObjectKeyFromObject(service), &have)
	if err != nil || have.Labels[children.OwnerLabel] == "" {
		return client.IgnoreNotFound(err)
	}
	_, err = pass.SyncChildren(ctx, []children.Child{{Object: service, CreateOnce: true}}, children.Options{})
	return err
}

// isOrphaned reports whether each reader finds the Service with the set's labels and no
// controller, as --cascade=orphan leaves it. It then goes with the pods that the set adopts.
func isOrphaned(ctx context.Context, want *corev1.Service, readers ...reconcilekit.Reader) (bool, error) {
	for _, r := range readers {
		var have corev1.Service
		err := r.Get(ctx, client.ObjectKeyFromObject(want), &have)
		if err != nil || metav1.GetControllerOf(&have) != nil || !labels.SelectorFromSet(want.Labels).Matches(labels.Set(have.Labels)) {
			return false, client.IgnoreNotFound(err)
		}
	}
	return true, nil
}
