package soak

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// A bundle is a model of an owner's children. One whose field is zero is not wanted.
type bundle struct {
	config   string  // each letter is a key of a ConfigMap
	web      program // a Deployment that restarts on config, and needs it
	announce bool    // a ConfigMap that names web's image, and comes after it
	password string
	sealed   string // an immutable Secret, which is recreated
	port     int32
	widget   string // each letter is a field of a custom kind
	role     bool   // cluster-scoped
	far      bool   // in another namespace
	claim    bool
	repeats  bool // the list is one child twice
}

const bundleRecord = "reconcilekit.io/children"

var (
	bundleKind  = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Bundle"}
	widgetKind  = bundleKind.GroupVersion().WithKind("Widget")
	bundleKinds = []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("ConfigMap"), corev1.SchemeGroupVersion.WithKind("Secret"),
		corev1.SchemeGroupVersion.WithKind("Service"), corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
		appsv1.SchemeGroupVersion.WithKind("Deployment"), rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), widgetKind,
	}
)

func firstBundle(r *rand.Rand) spec {
	var s spec = bundle{config: "a", web: program{image: "1"}, announce: chance(r, 2)}
	for range r.IntN(4) {
		s = s.edit(r)
	}
	return s.release()
}

func (b bundle) String() string { return brief(bundleFields(b)) }

type bundleFields bundle

func (b bundle) edit(r *rand.Rand) spec {
	b.repeats = false
	for range 1 + r.IntN(3) {
		switch r.IntN(13) {
		case 0, 1:
			b.config = another(r, b.config, "", "a", "b", "ab", "abc")
		case 2, 3:
			b.web = b.web.edit(r)
		case 4:
			b.announce = !b.announce
		case 5:
			b.password = another(r, b.password, "", "hunter1", "hunter2")
		case 6:
			b.sealed = another(r, b.sealed, "", "hunter3", "hunter4")
		case 7:
			b.port = another(r, b.port, 0, 80, 81)
		case 8:
			b.widget = another(r, b.widget, "", "a", "ab")
		case 9:
			b.role = !b.role
		case 10:
			b.far = !b.far
		case 11:
			b.claim = !b.claim
		default:
			b = bundle{config: b.config, web: b.web, announce: b.announce}
		}
	}
	return b
}

func (b bundle) spoil(*rand.Rand) spec {
	b.repeats = true
	return b
}

func (b bundle) release() spec {
	b.repeats, b.web = false, b.web.release()
	return b
}

func (b bundle) traits() traits {
	stalls := b.config != "" && b.web.image == "bad"
	return traits{invalid: b.repeats, stalls: stalls, frozen: stalls, adopts: true, inherits: true}
}

func (b bundle) configMap() *corev1.ConfigMap {
	config := &corev1.ConfigMap{ObjectMeta: named("config")}
	for _, key := range b.config {
		config.Data = with(config.Data, string(key), b.config)
	}
	return config
}

func (b bundle) children() (want []children.Child) {
	if b.repeats {
		return children.Of(b.configMap(), b.configMap())
	}
	add := func(wanted bool, c children.Child) {
		if wanted {
			want = append(want, c)
		}
	}
	labels := map[string]string{"app": "web"}
	web := &appsv1.Deployment{ObjectMeta: named("web"), Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: b.web.pod(labels)}}
	widget := &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": namespace, "name": "widget"}}}
	widget.SetGroupVersionKind(widgetKind)
	for _, key := range b.widget {
		_ = unstructured.SetNestedField(widget.Object, b.widget, "spec", string(key), "value")
	}
	add(b.config != "" && b.announce, children.Child{After: []reconcilekit.Object{web},
		Object: &corev1.ConfigMap{ObjectMeta: named("announce"), Data: map[string]string{"image": b.web.image}}})
	add(b.config != "", children.Child{Object: web, RestartOn: []reconcilekit.Object{b.configMap()}})
	add(b.config != "", children.Child{Object: b.configMap()})
	add(b.password != "", children.Child{Object: &corev1.Secret{ObjectMeta: named("login"), StringData: map[string]string{"password": b.password}}})
	add(b.sealed != "", children.Child{Recreate: true,
		Object: &corev1.Secret{ObjectMeta: named("sealed"), Immutable: ptr.To(true), StringData: map[string]string{"password": b.sealed}}})
	add(b.port != 0, children.Child{Object: &corev1.Service{ObjectMeta: named("front"),
		Spec: corev1.ServiceSpec{ClusterIP: "None", Ports: []corev1.ServicePort{{Port: b.port}}}}})
	add(b.widget != "", children.Child{Object: widget})
	add(b.role, children.Child{Object: &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reader"}}})
	add(b.far, children.Child{Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: "dashboard"}}})
	add(b.claim, children.Child{Object: &corev1.PersistentVolumeClaim{ObjectMeta: named("data"), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}})
	return want
}

func (b bundle) wants(name string) bool {
	return slices.ContainsFunc(b.children(), func(c children.Child) bool { return c.Object.GetName() == name })
}

func (b bundle) meddle(r *rand.Rand) act {
	called := func(name string) victims {
		return func(w *world) []reconcilekit.Object {
			return slices.DeleteFunc(bundled(w), func(obj reconcilekit.Object) bool { return obj.GetName() != name })
		}
	}
	drift := func(name, patch string) act {
		a := onOne(r, "edit "+name, called(name), patching(types.MergePatchType, patch))
		a.beforeEdit = chance(r, 3)
		return a
	}
	switch r.IntN(8) {
	case 0:
		return onOne(r, "delete a child", bundled, removeOrRestore)
	case 1:
		return onOne(r, "label a child", bundled, mark)
	case 2:
		return intrusion(r, "take the Deployment's name", workloads)
	case 3:
		return onOne(r, "copy a child", called("config"), func(w *world, obj reconcilekit.Object) error {
			obj.SetName("copy")
			obj.SetResourceVersion("")
			obj.SetLabels(with(obj.GetLabels(), foreignKey, "copy"))
			w.must(ignoreNotFound(w.Delete(w.ctx, &corev1.ConfigMap{ObjectMeta: named("copy")})))
			return w.Create(w.ctx, obj)
		})
	case 4:
		return onOne(r, "empty the configuration", called("config"), patching(types.MergePatchType, `{"data":null}`))
	case 5:
		return drift("login", `{"stringData":{"password":"theirs"}}`)
	case 6:
		return drift("front", `{"spec":{"ports":[{"port":90}]}}`)
	default:
		return drift("web", `{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:debug"}]}}}}`)
	}
}

// removeOrRestore brings a PVC back from a backup, since only a person can make up for the loss of one.
func removeOrRestore(w *world, obj reconcilekit.Object) error {
	if err := remove(w, obj); err != nil || obj.GetName() != "data" {
		return err
	}
	w.must(w.Advance(w.ctx, time.Minute))
	obj.SetUID("")
	obj.SetResourceVersion("")
	return w.Create(w.ctx, obj)
}

func (b bundle) furnish(w *world) {
	w.AddWebhook(rewriteWorkloads)
	// The plot updates the whole owner. This makes that a kubectl apply, which keeps our annotation.
	w.AddWebhook(func(obj, old reconcilekit.Object) error {
		if old != nil && old.GetAnnotations()[bundleRecord] != "" && obj.GetAnnotations()[versionKey] != old.GetAnnotations()[versionKey] {
			obj.SetAnnotations(with(obj.GetAnnotations(), bundleRecord, old.GetAnnotations()[bundleRecord]))
		}
		return nil
	})
}

func (b bundle) owner() reconcilekit.Object {
	owner := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"model": b.String()}}}
	owner.SetGroupVersionKind(bundleKind)
	owner.SetNamespace(namespace)
	owner.SetName(ownerName)
	return owner
}

func (b bundle) arrange(*world) error                        { return nil }
func (b bundle) identity(*world, reconcilekit.Object) string { return "" }

// A tryingClient makes dry runs, as that of package bridge does.
type tryingClient struct {
	*client
}

func (c tryingClient) DryRunCreate(ctx context.Context, obj reconcilekit.Object) error {
	return c.tried(c.to.DryRunCreate(ctx, obj))
}

func (c tryingClient) DryRunPatch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	return c.tried(c.to.DryRunPatch(ctx, obj, kind, patch))
}

func (c tryingClient) tried(err error) error {
	c.w.pass.dryRunFailed = c.w.pass.dryRunFailed || err != nil
	return err
}

func (b bundle) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	return func(ctx context.Context) (time.Duration, error) {
		owner := b.owner()
		if err := c.Get(ctx, keyOf(owner), owner); err != nil {
			return 0, ignoreNotFound(err)
		}
		w.begin(owner)
		want := w.pass.spec.(bundle).children()
		if owner.GetDeletionTimestamp() != nil {
			w.pass.spec = bundle{}
		}
		result, err := children.Sync(ctx, tryingClient{c}, owner, want, children.Options{Live: live, Clock: env.Clock})
		w.end(result.Plan, err)
		w.checkSummary(result, err)
		return result.RequeueAfter, err
	}
}
