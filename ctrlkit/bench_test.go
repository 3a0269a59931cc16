package ctrlkit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// BenchmarkSettledAmongOwners times whole reconciles behind a manager: of one owner
// alone, and of each of 10,000 in turn. An owner has a ConfigMap and an instance set of
// three. The two take turns, so that both meet the same heap and the same load.
func BenchmarkSettledAmongOwners(b *testing.B) {
	const owners = 10_000
	alone := settledReconciler(b, settledObjects(b, "db0"), 1)
	var all []reconcilekit.Object
	for i := range owners {
		all = append(all, settledObjects(b, fmt.Sprint("db", i))...)
	}
	among := settledReconciler(b, all, owners)
	var aloneTime, amongTime time.Duration
	for i := 0; b.Loop(); i++ {
		aloneTime += alone("db0")
		amongTime += among(fmt.Sprint("db", i%owners))
	}
	ratio := float64(amongTime) / float64(aloneTime)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(aloneTime)/float64(b.N), "ns/alone")
	b.ReportMetric(float64(amongTime)/float64(b.N), "ns/among")
	b.ReportMetric(ratio, "among/alone")
	if ratio > 2 {
		b.Errorf("a reconcile among %d owners takes %.1f times as long as one alone", owners, ratio)
	}
}

// settledObjects makes an owner's children in a cluster of their own, where a list is quick.
func settledObjects(b *testing.B, name string) (objects []reconcilekit.Object) {
	s := newStore(name, 3)
	s.UID, s.Spec.PodManagementPolicy = types.UID("uid-"+name), "Parallel"
	r := reconciletest.NewCluster(asData(b, s))
	require.NoError(b, r.Get(b.Context(), key(name), s))
	_, err := children.Sync(b.Context(), r, s, children.Of(configMap(name)), children.Options{})
	require.NoError(b, err)
	set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: s.Spec}
	for steps := 1; steps > 0; {
		result, err := instanceset.Sync(b.Context(), r, set, instanceset.Options{Owner: s})
		require.NoError(b, errors.Join(err, r.Advance(b.Context(), 0)))
		steps = len(result.Steps)
	}
	for _, kind := range []schema.GroupVersionKind{
		storeKind, {Version: "v1", Kind: "Pod"}, {Version: "v1", Kind: "ConfigMap"}, {Group: "apps", Version: "v1", Kind: "ControllerRevision"},
	} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		require.NoError(b, r.List(b.Context(), "", nil, list))
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects
}

// settledReconciler returns once the manager has reconciled every owner.
func settledReconciler(b *testing.B, objects []reconcilekit.Object, owners int64) func(name string) time.Duration {
	r := newRig(b, objects...)
	reconciler := r.manage(For(storeKind, syncStore), manager.Options{})
	require.Eventually(b, func() bool { return r.passes.Load() >= owners }, 10*time.Minute, 10*time.Millisecond)
	r.rest()
	r.Take()
	for _, write := range r.Writes() {
		require.Equal(b, reconciletest.UpdateStatus, write.Verb, "the children were not settled: %v", write)
	}
	require.Equal(b, "True Ready: ", r.condition("db0", conditions.Ready))
	b.Cleanup(func() {
		require.Empty(b, slices.DeleteFunc(r.Take(), func(r testserver.Request) bool { return r.Verb == "watch" }))
	})
	return func(name string) time.Duration {
		before, start := r.passes.Load(), time.Now()
		_, err := reconciler.Reconcile(context.Background(), reconcile.Request{NamespacedName: key(name)})
		took := time.Since(start)
		require.NoError(b, err)
		require.Equal(b, before+1, r.passes.Load())
		return took
	}
}
