package instanceset_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func ExampleSync() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	set.Spec.Instances = []instanceset.InstanceTemplate{{Name: "report", Images: map[string]string{"postgres": "postgis:16"}}}

	ctx := context.Background()
	cluster := reconciletest.NewCluster(set)

	err := cluster.Settle(ctx, func(ctx context.Context) (time.Duration, error) {
		result, err := instanceset.Sync(ctx, cluster, set, instanceset.Options{Clock: cluster.Clock()})
		set.Status = result.Status // a controller writes this to the cluster
		for _, step := range result.Steps {
			if pod, ok := step.Object.(*corev1.Pod); ok {
				fmt.Println(step.Verb, pod.Name, pod.Spec.Containers[0].Image)
			}
		}
		return result.RequeueAfter, err
	})
	if err != nil {
		panic(err)
	}
	fmt.Println("ready:", meta.IsStatusConditionTrue(set.Status.Conditions, "Ready"))
	// Output:
	// create orders-0 postgres:16
	// create orders-1 postgres:16
	// create orders-report-0 postgis:16
	// ready: true
}

// Hold keeps the leader running until the operator has moved the role away.
func ExampleSync_switchover() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	ctx := context.Background()
	set.Spec.Roles = []instanceset.ReplicaRole{
		{Name: "follower", UpdatePriority: 1, ParticipatesInQuorum: true},
		{Name: "leader", UpdatePriority: 2, ParticipatesInQuorum: true},
	}
	cluster, leader := reconciletest.NewCluster(set), "orders-2"
	opts := instanceset.Options{
		Clock: cluster.Clock(),
		Role: func(pod *corev1.Pod) string {
			if pod.Name == leader {
				return "leader"
			}
			return "follower"
		},
		Hold: func(d instanceset.Disruption) string {
			if d.Role == "leader" {
				return "it has yet to hand over"
			}
			return ""
		},
	}
	reconcile := func(ctx context.Context) (time.Duration, error) {
		result, err := instanceset.Sync(ctx, cluster, set, opts)
		for _, step := range result.Steps {
			if step.Reason == instanceset.ReasonUpdate {
				fmt.Println("update", step.Object.GetName())
			}
		}
		for _, held := range result.Held {
			fmt.Println("switch over from", held.Pod.Name)
			leader = "orders-0"
		}
		return result.RequeueAfter, err
	}
	if err := cluster.Settle(ctx, reconcile); err != nil {
		panic(err)
	}

	set.Spec.Template.Spec.Containers[0].Image = "postgres:17"
	if err := cluster.Settle(ctx, reconcile); err != nil {
		panic(err)
	}
	// Output:
	// update orders-1
	// update orders-0
	// switch over from orders-2
	// update orders-2
}

func ExampleStandBy() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	ctx, cluster := context.Background(), reconciletest.NewCluster(set)
	opts := instanceset.Options{Clock: cluster.Clock()}
	if _, err := instanceset.Sync(ctx, cluster, set, opts); err != nil {
		panic(err)
	}
	lost := &corev1.Pod{}
	lost.Namespace, lost.Name = "shop", "orders-0"
	if err := errors.Join(cluster.Delete(ctx, lost), cluster.Settle(ctx, nil)); err != nil {
		panic(err)
	}

	set.Spec.Template.Spec.Containers[0].Image = "" // this pass could not look it up
	plan, err := instanceset.StandBy(ctx, cluster, set, opts)
	pod := plan.Steps[0].Object.(*corev1.Pod)
	fmt.Println(pod.Name, pod.Spec.Containers[0].Image, err)
	// Output: orders-0 postgres:16 <nil>
}

func ExamplePlan() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	set.Spec.Instances = []instanceset.InstanceTemplate{{Name: "report", Images: map[string]string{"postgres": "postgis:16"}}}

	result, err := instanceset.Plan(set, instanceset.Observed{}, instanceset.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Steps[len(result.Steps)-1])
	fmt.Println(meta.FindStatusCondition(result.Status.Conditions, "Ready").Message)
	// Output:
	// create Pod shop/orders-0: the instance has no pod
	// orders-0 has no pod yet; orders-1 has no pod yet; orders-report-0 has no pod yet
}

// Customize gives each instance a secret of its own.
func ExamplePlan_customize() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}

	result, err := instanceset.Plan(set, instanceset.Observed{}, instanceset.Options{
		Customize: func(in *instanceset.Instance) error {
			in.Pod.Spec.Volumes = append(in.Pod.Spec.Volumes, corev1.Volume{Name: "tls", VolumeSource: corev1.VolumeSource{
				Secret: &corev1.SecretVolumeSource{SecretName: in.Name + "-tls"},
			}})
			return nil
		},
	})
	if err != nil {
		panic(err)
	}
	for _, step := range result.Steps {
		if pod, ok := step.Object.(*corev1.Pod); ok {
			fmt.Println(pod.Name, "mounts", pod.Spec.Volumes[0].Secret.SecretName)
		}
	}
	// Output: orders-0 mounts orders-0-tls
}

func ExampleHeadlessService() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Template.Spec.Containers = []corev1.Container{
		{Name: "postgres", Image: "postgres:16", Ports: []corev1.ContainerPort{{Name: "sql", ContainerPort: 5432}}},
	}

	service, err := instanceset.HeadlessService(set, instanceset.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println(service.Name, service.Spec.ClusterIP, service.Spec.Ports[0].Name, service.Spec.Ports[0].Port)
	// Output: orders-headless None sql 5432
}

func ExampleOwnerOf() {
	set := &instanceset.InstanceSet{}
	set.APIVersion, set.Kind = "workloads.kubeblocks.io/v1", "InstanceSet"
	set.Namespace, set.Name, set.UID = "shop", "orders", "7c9e6679"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}

	result, err := instanceset.Plan(set, instanceset.Observed{}, instanceset.Options{})
	if err != nil {
		panic(err)
	}
	child := result.Steps[0].Object

	fmt.Println(instanceset.ChildSelector(instanceset.Options{}).Matches(labels.Set(child.GetLabels())))
	fmt.Println(instanceset.OwnerOf(child, schema.GroupKind{Group: "workloads.kubeblocks.io", Kind: "InstanceSet"}))
	// Output:
	// true
	// shop/orders true
}

func ExampleBuildAssignments() {
	set := &instanceset.InstanceSet{}
	set.Name = "orders"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	set.Spec.Instances = []instanceset.InstanceTemplate{{Name: "report", Images: map[string]string{"postgres": "postgis:16"}}}
	set.Spec.OfflineInstances = []string{"orders-0"}
	assignments, templates, err := instanceset.BuildAssignments(nil, set)
	if err != nil {
		panic(err)
	}
	fmt.Printf("%q\n%q\n", assignments, templates)
	// Output:
	// [{"orders-1" ""} {"orders-2" ""} {"orders-report-0" "report"}]
	// ["" "report"]
}

func ExampleNewPodNameBuilder() {
	set := &instanceset.InstanceSet{}
	set.Name = "orders"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	set.Spec.Instances = []instanceset.InstanceTemplate{{Name: "report", Images: map[string]string{"postgres": "postgis:16"}}}
	set.Spec.FlatInstanceOrdinal = true
	set.Status.AssignedOrdinals = map[string]instanceset.Ordinals{"report": {Discrete: []int32{1}}}

	ext, err := instanceset.BuildInstanceSetExt(set, nil)
	if err != nil {
		panic(err)
	}
	builder, err := instanceset.NewPodNameBuilder(ext, nil)
	if err != nil {
		panic(err)
	}
	names, err := builder.GenerateAllInstanceNames()
	if err != nil {
		panic(err)
	}
	templates, err := builder.BuildInstanceName2TemplateMap()
	if err != nil {
		panic(err)
	}
	for _, name := range names {
		fmt.Println(name, templates[name].Spec.Containers[0].Image)
	}
	// Output:
	// orders-0 postgres:16
	// orders-1 postgis:16
	// orders-2 postgres:16
}

func ExampleBuildInstanceTemplateExt() {
	set := &instanceset.InstanceSet{}
	set.Name = "orders"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	set.Spec.Instances = []instanceset.InstanceTemplate{{Name: "report", Images: map[string]string{"postgres": "postgis:16"}}}

	ext, err := instanceset.BuildInstanceSetExt(set, nil)
	if err != nil {
		panic(err)
	}
	for _, t := range instanceset.BuildInstanceTemplateExt(ext) {
		fmt.Printf("%q: %d of %s\n", t.Name, t.Replicas, t.Spec.Containers[0].Image)
	}
	// Output:
	// "": 2 of postgres:16
	// "report": 1 of postgis:16
}

func ExampleValidateInstanceTemplates() {
	set := &instanceset.InstanceSet{}
	set.Name = "orders"
	set.Spec.Replicas = ptr.To[int32](3)
	set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "postgres", Image: "postgres:16"}}
	set.Spec.Instances = []instanceset.InstanceTemplate{{Name: "report", Images: map[string]string{"postgres": "postgis:16"}}}
	set.Spec.Instances[0].Replicas = ptr.To[int32](4)
	fmt.Println(instanceset.ValidateInstanceTemplates(set, nil))
	// Output: invalid spec: spec.replicas: Invalid value: 3: must be at least 4, the sum of the templates' replicas
}

func ExampleResolveHistoricalTemplate() {
	set := &instanceset.InstanceSet{}
	set.Name = "orders"

	// The template archive has left the spec, and one of its PVCs is still there.
	fmt.Println(instanceset.ResolveHistoricalTemplate(set, "orders-archive-3", []string{"", "archive", "report"}))
	// Output: archive true <nil>
}

func ExampleTemplateNameFromLabels() {
	fmt.Println(instanceset.TemplateNameFromLabels(map[string]string{instanceset.TemplateNameLabelKey: "report"}))
	// Output: report true
}
