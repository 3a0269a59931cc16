package workload_test

import (
	"context"
	"fmt"
	"log"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload"
)

// Pods that may have read withdrawn data restart, though no Sync saw its digest.
func ExampleNoteConfigChange() {
	var daemon workload.YurtAppDaemon
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata: {name: dns, namespace: net, uid: 0b0e7d0c}
spec:
  selector: {matchLabels: {app: dns}}
  nodepoolSelector: {}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: dns}, annotations: {reconcilekit.io/config-digest: old}}
          spec: {containers: [{name: cache, image: "dns-cache:1"}]}
`), &daemon); err != nil {
		log.Fatal(err)
	}
	ctx, cluster := context.Background(), reconciletest.NewCluster(&daemon)
	opts := workload.Options{Clock: cluster.Clock()}
	pools := workload.PoolsFromNodes([]corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "n1", Labels: map[string]string{"zone": "north"}}}}, "zone")
	settle := func() {
		var deployments appsv1.DeploymentList
		if err := cluster.Settle(ctx, func(ctx context.Context) (time.Duration, error) {
			result, err := workload.Sync(ctx, cluster, &daemon, pools, opts)
			return result.RequeueAfter, err
		}); err != nil {
			log.Fatal(err)
		}
		if err := cluster.List(ctx, "net", nil, &deployments); err != nil {
			log.Fatal(err)
		}
		fmt.Println(deployments.Items[0].Spec.Template.Annotations[children.DigestAnnotation])
	}
	settle()

	// A reconcile has stored new data in a Secret, and has to end before any Sync.
	if err := workload.NoteConfigChange(ctx, cluster, &daemon, nil, opts); err != nil {
		log.Fatal(err)
	}

	// The old data is put back. The pods have just started, and may have read the new.
	settle()
	// Output:
	// old
	// old-2
}
