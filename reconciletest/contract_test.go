package reconciletest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/internal/contract"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func TestContract(t *testing.T) {
	contract.Run(t, func(t *testing.T) contract.Backend {
		c := reconciletest.NewCluster(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: contract.ExpandableClass}, AllowVolumeExpansion: ptr.To(true)})
		c.NeverReady(runsBadImage)
		start := c.Clock().Now()
		forbid := func() { c.AddWebhook(refuseHostNetwork) }
		return contract.Backend{Client: c, Namespace: namespace, DeleteWith: c.DeleteWith, ForbidHostNetwork: forbid, Wait: func() bool {
			require.NoError(t, c.Advance(t.Context(), time.Second))
			return c.Clock().Since(start) < time.Minute
		}}
	})
}

func TestKubeletContract(t *testing.T) {
	contract.RunOnNode(t, func(t *testing.T) contract.Node {
		room := resource.MustParse("1Gi")
		c := reconciletest.NewCluster(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "node"}, Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceMemory: room}},
		})
		c.AnswerResizes(func(pod *corev1.Pod) reconciletest.ResizeAnswer {
			answers := map[int]reconciletest.ResizeAnswer{0: reconciletest.ResizeDeferred, 1: reconciletest.ResizeInfeasible}
			return answers[pod.Spec.Containers[0].Resources.Requests.Memory().Cmp(room)]
		})
		c.NeverReady(runsBadImage)
		c.NeverSchedule(func(pod *corev1.Pod) bool { return len(pod.Spec.NodeSelector) > 0 })
		c.FailAtOnce(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() >= 1000 })
		c.TagImage("db:3", "db:3.0")
		start := c.Clock().Now()
		return contract.Node{
			Backend: contract.Backend{Client: c, Namespace: namespace, Wait: func() bool {
				if !step(t, c) {
					require.NoError(t, c.Advance(t.Context(), time.Second))
				}
				return c.Clock().Since(start) < time.Minute
			}},
			NodeName: "node", Prepare: func(*corev1.PodSpec) {}, Serves: c.Serves,
			Lose: func() func() {
				c.LoseNode(func(*corev1.Pod) bool { return true })
				return func() { c.LoseNode(nil) }
			},
		}
	})
}
