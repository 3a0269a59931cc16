package ctrlkit

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
)

func syncElsewhere(ctx context.Context, p *Pass, s *store) error {
	far := configMap(s.Name)
	far.Namespace = "far"
	_, err := p.SyncChildren(ctx, children.Of(far), children.Options{})
	return err
}

func (r *rig) markers(namespace string) []corev1.ConfigMap {
	var all corev1.ConfigMapList
	assert.NoError(r.t, r.List(context.Background(), namespace, children.MarkerSelector(storeKind.GroupKind()), &all))
	return all.Items
}

func TestAMarkerDoesNotOutlastItsOwner(t *testing.T) {
	limited := map[string]cache.Config{"shop": {}}
	for name, c := range map[string]struct {
		namespaces      map[string]cache.Config
		flag            string
		roles, whenDown bool
	}{
		"the operator runs":                  {},
		"it is down":                         {whenDown: true},
		"it runs in some namespaces":         {namespaces: limited, roles: true},
		"it is down, and serves only some":   {namespaces: limited, whenDown: true},
		"it is down, and has a Role for one": {namespaces: limited, flag: "shop", roles: true, whenDown: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, newStore("db", 1))
			r.settle(For(storeKind, syncElsewhere), "db")
			require.Len(t, r.markers("shop"), 1)
			r.Before(func(request testserver.Request) error {
				if c.roles && request.Namespace == "" && request.Resource == "configmaps" {
					return testserver.Forbidden(request)
				}
				return nil
			})
			idle := For(storeKind, func(context.Context, *Pass, *store) error { return nil }) // which puts no finalizer back
			start := func() { r.manage(idle, manager.Options{Cache: cache.Options{DefaultNamespaces: c.namespaces}}) }
			if idle.namespace = c.flag; !c.whenDown {
				start()
				r.eventually(func(c *assert.CollectT) { assert.Positive(c, r.passes.Load()) })
			}
			r.patch("db", `{"metadata":{"finalizers":null}}`)
			require.NoError(t, r.Delete(t.Context(), r.stored("db")))
			if c.whenDown {
				start()
			}
			r.eventually(func(c *assert.CollectT) { assert.Empty(c, r.markers("shop")) })
		})
	}
}
