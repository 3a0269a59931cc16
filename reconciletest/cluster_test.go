package reconciletest_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func untyped(apiVersion, kind, name string, spec any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"namespace": namespace, "name": name}, "spec": spec,
	}}
}

func TestSeedsKeepWhatTheyAreGiven(t *testing.T) {
	given := deployment("web", 2)
	given.UID, given.ResourceVersion, given.Generation, given.Status.ReadyReplicas = "given", "41", 7, 2
	given.CreationTimestamp = metav1.Unix(1000, 0)
	given.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "a", VolumeSource: corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: resource.NewQuantity(8<<30, resource.BinarySI)},
	}}}
	original, bare := given.DeepCopy(), widget("bare")
	c := reconciletest.NewCluster(given, bare)
	assert.Equal(t, original, given)
	assert.Empty(t, c.Writes())

	got := reread(t, c, deployment("web", 0))
	assert.Equal(t, given.ObjectMeta, got.ObjectMeta)
	assert.Equal(t, given.Status, got.Status)
	assert.EqualValues(t, 600, *got.Spec.ProgressDeadlineSeconds)

	assert.NotEmpty(t, reread(t, c, bare).UID)
	assert.EqualValues(t, 1, bare.Generation)
	assert.Equal(t, "42", bare.ResourceVersion)
	assert.True(t, bare.CreationTimestamp.Time.Equal(c.Clock().Now()))
}

func TestBadSeedsFailEveryCall(t *testing.T) {
	for want, seed := range map[string]reconcilekit.Object{
		"non-nil pointer":     (*corev1.Pod)(nil),
		"got <nil>":           nil,
		"metadata.name":       configMap(""),
		"already exists":      configMap("first"),
		"set its TypeMeta":    &Widget{ObjectMeta: named("a")},
		"well-formed Pod":     untyped("v1", "Pod", "a", 5),
		"apiVersion and kind": &unstructured.Unstructured{},
	} {
		c := reconciletest.NewCluster(configMap("first"), seed)
		assert.ErrorContains(t, c.Get(t.Context(), key("first"), configMap("")), want)
		assert.ErrorContains(t, c.Settle(t.Context(), nil), "objects[1]")
		assert.Len(t, reconciletest.Diff(c, c, nil), 1)
	}
}

func TestBadCalls(t *testing.T) {
	ctx, c := t.Context(), reconciletest.NewCluster(widget("a"), configMap("a"), untyped("example.com/v1", "Widget", "odd", "text"))
	c.AddScheme(nil)
	c.AddWebhook(nil)
	c.AddStandIn("none", nil)
	c.Watch(nil)
	var zero reconciletest.Cluster
	badLabels := untyped("example.com/v1", "Widget", "b", nil)
	badLabels.Object["metadata"].(map[string]any)["labels"] = map[string]any{"a": 1}
	for want, err := range map[string]error{
		"got <nil>":                   c.Get(ctx, key("a"), nil),
		"got *v1.Pod":                 c.Create(ctx, (*corev1.Pod)(nil)),
		"got *v1.PodList":             c.List(ctx, "", nil, (*corev1.PodList)(nil)),
		"is not a list":               c.List(ctx, "", nil, &corev1.Pod{}),
		"are not API objects":         c.List(ctx, "", nil, &metav1.List{}),
		"apiVersion and kind":         c.List(ctx, "", nil, &unstructured.UnstructuredList{}),
		"reading Widget odd":          c.List(ctx, "", nil, &WidgetList{}),
		"unsupported type":            c.Create(ctx, untyped("example.com/v1", "Widget", "b", func() {})),
		"metadata:":                   c.Create(ctx, badLabels),
		"no matches for kind":         c.Create(ctx, untyped("apps/v1beta1", "Deployment", "b", nil)),
		"well-formed ConfigMap":       c.Update(ctx, &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": namespace, "name": "a"}, "data": 1}}),
		"must come from NewCluster":   zero.Lagging().Delete(ctx, configMap("a")),
		"Lagging: kinds[0]: want":     c.Lagging(nil).List(ctx, "", nil, &corev1.PodList{}),
		"Lagging: kinds[0]: the kind": c.Lagging(&autoscalingv1.Scale{}).List(ctx, "", nil, &corev1.PodList{}),
		"cannot advance":              c.Advance(ctx, -time.Second),
		`pods "none" not found`:       c.Evict(ctx, key("none")),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NoError(t, c.Advance(ctx, time.Second))
}

func TestHowACustomKindIsKnown(t *testing.T) {
	stored := untyped("example.com/v1", "Widget", "a", map[string]any{"size": 1})
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1"}, &Widget{}, &WidgetList{})
	withScheme := reconciletest.NewCluster(stored, untyped("other.example.com/v1", "Widget", "b", nil))
	withScheme.AddScheme(scheme)

	for name, tt := range map[string]struct {
		cluster *reconciletest.Cluster
		kind    string
	}{
		"from an earlier TypeMeta": {reconciletest.NewCluster(widget("a")), "Widget"},
		"from the type's name":     {reconciletest.NewCluster(stored), "Widget"},
		"from a scheme":            {withScheme, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var list WidgetList
			require.NoError(t, tt.cluster.List(t.Context(), namespace, nil, &list))
			require.Len(t, list.Items, 1)
			assert.Equal(t, tt.kind, list.Items[0].Kind)
			assert.NoError(t, tt.cluster.Create(t.Context(), &Widget{ObjectMeta: named("c")}))
		})
	}

	empty := reconciletest.NewCluster()
	assert.NoError(t, empty.List(t.Context(), namespace, nil, &WidgetList{}))
	assert.True(t, apierrors.IsNotFound(empty.Get(t.Context(), key("a"), &Widget{})))
	assert.ErrorContains(t, empty.Create(t.Context(), &Widget{ObjectMeta: named("a")}), "AddScheme")
}

func TestUnknownFieldsSurviveAllButATypedUpdate(t *testing.T) {
	whole := untyped("example.com/v1", "Widget", "a", map[string]any{"size": 1})
	whole.Object["extra"] = "kept"
	c := reconciletest.NewCluster(whole)

	w := reread(t, c, widget("a"))
	w.Spec["size"], w.Status.Seen = "scribbled", 1
	require.NoError(t, c.UpdateStatus(t.Context(), w))
	require.NoError(t, c.Patch(t.Context(), w, types.MergePatchType, []byte(`{"spec":{"colour":"red"}}`)))
	assert.Equal(t, map[string]any{"size": int64(1), "colour": "red"}, w.Spec)
	assert.Equal(t, "kept", reread(t, c, whole).Object["extra"])

	require.NoError(t, c.Update(t.Context(), w))
	assert.NotContains(t, reread(t, c, whole).Object, "extra")
}

func TestOtherViewsOfAnObject(t *testing.T) {
	c := reconciletest.NewCluster(widget("a"), configMap("a"))
	newer := reread(t, c, untyped("example.com/v2", "Widget", "a", nil))
	assert.Equal(t, "example.com/v2", newer.GetAPIVersion())
	require.NoError(t, c.Update(t.Context(), newer))

	for _, kind := range []metav1.TypeMeta{{APIVersion: "v1", Kind: "ConfigMap"}, widget("").TypeMeta} {
		partial := &metav1.PartialObjectMetadata{TypeMeta: kind, ObjectMeta: named("a")}
		assert.NotEmpty(t, reread(t, c, partial).UID)
	}
	assert.Equal(t, []string{"update Widget shop/a (no change)"}, texts(c.Writes()))
}

func TestClusterScopedKinds(t *testing.T) {
	c := reconciletest.NewCluster()
	node := &corev1.Node{ObjectMeta: named("a"), Status: corev1.NodeStatus{Phase: corev1.NodeRunning}}
	space := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	require.NoError(t, errors.Join(c.Create(t.Context(), node), c.Create(t.Context(), space)))
	assert.Empty(t, node.Namespace)
	assert.Equal(t, corev1.NodeRunning, node.Status.Phase)
	assert.Equal(t, "a", space.Labels[corev1.LabelMetadataName])
	assert.Equal(t, corev1.NamespaceActive, space.Status.Phase)

	child := configMap("child")
	child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: "a", UID: node.UID}}
	require.NoError(t, c.Create(t.Context(), child))
	require.NoError(t, c.Advance(t.Context(), 0))
	reread(t, c, child)
	require.NoError(t, c.Delete(t.Context(), node))
	reread(t, c, child)
	require.NoError(t, c.Advance(t.Context(), 0))
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), key("child"), child)))
}

func TestDefaultStorageClass(t *testing.T) {
	c := reconciletest.NewCluster(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{
		Name: "fast", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"},
	}})
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("data")}
	require.NoError(t, c.Create(t.Context(), claim))
	assert.Equal(t, ptr.To("fast"), claim.Spec.StorageClassName)
	require.NoError(t, c.Delete(t.Context(), claim))
	assert.True(t, apierrors.IsNotFound(c.Get(t.Context(), key("data"), claim)), "it was never bound")
}

func TestWebhooks(t *testing.T) {
	c := reconciletest.NewCluster()
	var held *corev1.Pod
	c.AddWebhook(func(obj, old reconcilekit.Object) error {
		switch {
		case obj.GetName() == "plain":
			return errors.New("not today")
		case obj.GetName() == "status":
			return apierrors.NewTooManyRequests("slow down", 1)
		case obj.GetName() == "renamed":
			obj.SetName("other")
		case old == nil:
			held = obj.(*corev1.Pod)
			held.Spec.Containers = append(held.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
		default:
			obj.SetAnnotations(map[string]string{"was": old.(*corev1.Pod).Spec.Containers[0].Image})
		}
		return nil
	})
	assert.True(t, apierrors.IsForbidden(c.Create(t.Context(), pod("plain", "db:1"))))
	assert.True(t, apierrors.IsTooManyRequests(c.Create(t.Context(), pod("status", "db:1"))))
	assert.True(t, apierrors.IsBadRequest(c.Create(t.Context(), pod("renamed", "db:1"))))

	p := pod("db", "db:1")
	require.NoError(t, c.Create(t.Context(), p))
	held.Spec.Containers = nil
	assert.Equal(t, corev1.PullIfNotPresent, reread(t, c, p).Spec.Containers[1].ImagePullPolicy)
	apply(t, c, p, func() { p.Spec.Containers[0].Image = "db:2" })
	assert.Equal(t, "db:1", p.Annotations["was"])
}

func TestWrites(t *testing.T) {
	ctx, c := t.Context(), reconciletest.NewCluster()
	var watched int
	c.Watch(func(reconciletest.Write) { watched++ })
	p := pod("db", "db:1")
	require.NoError(t, c.Create(ctx, p))
	require.Error(t, c.Create(ctx, pod("db", "db:1")))
	require.NoError(t, c.Update(ctx, p))
	require.NoError(t, c.Advance(ctx, time.Minute))
	require.NoError(t, c.Patch(ctx, p, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"1","b":"2","c":"3","d":"4"}}}`)))
	require.NoError(t, c.Delete(ctx, p))

	writes := c.Writes()
	assert.Equal(t, []string{
		"create Pod shop/db",
		`create Pod shop/db (refused: pods "db" already exists)`,
		"update Pod shop/db (no change)",
		"patch Pod shop/db (metadata.labels.a, metadata.labels.b, metadata.labels.c, ...)",
		"delete Pod shop/db",
	}, texts(writes))
	assert.Equal(t, 5, watched, "three of those, and two of the kubelet's")
	assert.Equal(t, reconciletest.Test, writes[0].By)
	assert.Equal(t, time.Minute, writes[3].Time.Sub(writes[0].Time))
	assert.Nil(t, writes[0].Before())
	writes[4].After().SetLabels(nil)
	assert.Len(t, reread(t, c, p).Labels, 4)
}

func TestConcurrentUse(t *testing.T) {
	const writers, each = 4, 25
	d := deployment("web", 2)
	d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "a", VolumeSource: corev1.VolumeSource{
		EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: ptr.To(resource.MustParse("8Gi"))},
	}}}
	c := reconciletest.NewCluster(widget("shared"), d)
	var group sync.WaitGroup
	for writer := range writers {
		group.Add(1)
		go func() {
			defer group.Done()
			for i := range each {
				patch := fmt.Appendf(nil, `{"spec":{"%d-%d":true}}`, writer, i)
				assert.NoError(t, c.Patch(t.Context(), widget("shared"), types.MergePatchType, patch))
				assert.NoError(t, c.Lagging().List(t.Context(), "", nil, &corev1.PodList{}))
				assert.NoError(t, c.Advance(t.Context(), time.Second))
			}
		}()
	}
	group.Wait()
	assert.Len(t, reread(t, c, widget("shared")).Spec, writers*each)
	assert.Len(t, c.Writes(), writers*each)
	require.NoError(t, c.Advance(t.Context(), 0))
	assert.EqualValues(t, 2, reread(t, c, d).Status.AvailableReplicas)
}

func FuzzPatch(f *testing.F) {
	for _, patch := range []string{`null`, `[]`, `[null]`, `{"metadata":null}`, `{"spec":{"$patch":"replace"}}`, `[{"op":"test","path":""}]`, `[{"op":"replace","path":"","value":null}]`} {
		f.Add([]byte(patch))
	}
	f.Fuzz(func(t *testing.T, patch []byte) {
		for _, kind := range []types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType} {
			for _, obj := range []reconcilekit.Object{widget("a"), deployment("a", 1), statefulSet("a", 1)} {
				c := reconciletest.NewCluster(obj)
				if err := c.Patch(t.Context(), obj, kind, patch); c.Writes()[0].Err != nil {
					assert.NotEmpty(t, apierrors.ReasonForError(err), "%v", err)
					assert.False(t, c.Writes()[0].Changed())
				}
				_, err := c.Step(t.Context())
				assert.NoError(t, err)
			}
		}
	})
}
