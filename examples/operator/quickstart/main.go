// Command quickstart is a whole operator, for a replicated cache.
package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/ctrlkit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func main() {
	ctrlkit.Main(ctrlkit.For(cacheKind, reconcile))
}

func reconcile(ctx context.Context, pass *ctrlkit.Pass, cache *Cache) error {
	set, config := members(cache), configMap(cache)
	headless, err := instanceset.HeadlessService(set, instanceset.Options{Owner: cache})
	if err != nil {
		return err
	}
	want := children.Of(config, headless, service(cache), budget(cache))
	synced, _ := pass.SyncChildren(ctx, want, children.Options{}) // the pass reports and retries any error
	digest, err := synced.Digest(config)                          // a new one restarts the members, one at a time
	if err != nil {
		return pass.StandBy(ctx, set, instanceset.Options{}, err) // a lost pod still comes back
	}
	metav1.SetMetaDataAnnotation(&set.Spec.Template.ObjectMeta, children.DigestAnnotation, digest)
	_, err = pass.SyncInstanceSet(ctx, set, &cache.Status.Members, instanceset.Options{Evictor: pass.Evictor})
	return err
}
