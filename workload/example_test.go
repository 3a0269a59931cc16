package workload_test

import (
	"context"
	"fmt"
	"log"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/workload"
)

// One Deployment in each zone of a plain cluster.
func ExampleSync() {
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
          metadata: {labels: {app: dns}}
          spec: {containers: [{name: cache, image: "dns-cache:1"}]}
`), &daemon); err != nil {
		log.Fatal(err)
	}
	ctx, cluster := context.Background(), reconciletest.NewCluster(&daemon)
	nodeIn := func(name, zone string) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
	}
	nodes := []corev1.Node{nodeIn("n1", "north"), nodeIn("n2", "south"), nodeIn("n3", "north")}

	pools := workload.PoolsFromNodes(nodes, corev1.LabelTopologyZone)
	if _, err := workload.Sync(ctx, cluster, &daemon, pools, workload.Options{}); err != nil {
		log.Fatal(err)
	}

	var deployments appsv1.DeploymentList
	if err := cluster.List(ctx, "net", workload.ChildSelector(workload.Options{}), &deployments); err != nil {
		log.Fatal(err)
	}
	for _, d := range deployments.Items {
		fmt.Println(d.Spec.Template.Spec.NodeSelector)
	}
	// Output:
	// map[topology.kubernetes.io/zone:north]
	// map[topology.kubernetes.io/zone:south]
}

func ExamplePlan() {
	var daemon workload.YurtAppDaemon
	if err := yaml.Unmarshal([]byte(`
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata: {name: dns, namespace: net, uid: 0b0e7d0c}
spec:
  selector: {matchLabels: {app: dns}}
  nodepoolSelector: {matchLabels: {tier: edge}}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata: {labels: {app: dns}}
          spec: {containers: [{name: cache, image: "dns-cache:1"}]}
`), &daemon); err != nil {
		log.Fatal(err)
	}
	result, err := workload.Plan(&daemon, workload.Observed{Pools: []workload.NodePool{
		{ObjectMeta: metav1.ObjectMeta{Name: "cloud"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "lyon", Labels: map[string]string{"tier": "edge"}}},
	}}, workload.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Plan)
	// Output:
	// create ControllerRevision net/dns-kjc3emb7: the template is new
	// create Deployment net/dns-lyon-4kjmb0bk: pool lyon has no Deployment
}

func ExamplePoolsFromNodes() {
	nodeIn := func(name, zone string) corev1.Node {
		return corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelTopologyZone: zone}}}
	}
	nodes := []corev1.Node{nodeIn("n3", "north"), nodeIn("n2", "south"), nodeIn("n1", "north"), nodeIn("n4", "")}
	nodes[0].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	for _, p := range workload.PoolsFromNodes(nodes, corev1.LabelTopologyZone) {
		fmt.Printf("%s: %v, %d ready and %d not\n", p.Name, p.Status.Nodes, p.Status.ReadyNodeNum, p.Status.UnreadyNodeNum)
	}
	// Output:
	// north: [n1 n3], 1 ready and 1 not
	// south: [n2], 0 ready and 1 not
}

func ExampleDeploymentControllor() {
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
          metadata: {labels: {app: dns}}
          spec: {containers: [{name: cache, image: "dns-cache:1"}]}
`), &daemon); err != nil {
		log.Fatal(err)
	}
	controllor := (&workload.DeploymentControllor{Client: reconciletest.NewCluster(&daemon)}).WithContext(context.Background())
	lyon := workload.NodePool{
		ObjectMeta: metav1.ObjectMeta{Name: "lyon"},
		Spec:       workload.NodePoolSpec{Taints: []corev1.Taint{{Key: "example.com/edge", Effect: corev1.TaintEffectNoSchedule}}},
	}
	if err := controllor.CreateWorkload(&daemon, lyon, "r1"); err != nil {
		log.Fatal(err)
	}

	loads, err := controllor.GetAllWorkloads(&daemon)
	if err != nil {
		log.Fatal(err)
	}
	for _, load := range loads {
		fmt.Println(load.GetNodePoolName(), load.GetRevision(), load.GetNodeSelector(), load.GetToleration()[0].Key)
	}
	// Output:
	// lyon r1 map[apps.openyurt.io/nodepool:lyon] example.com/edge
}
