package instanceset_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// manifest is a set as KubeBlocks' users write it, with fields that we do not model.
const manifest = `{
	"apiVersion": "workloads.kubeblocks.io/v1", "kind": "InstanceSet",
	"metadata": {"name": "db", "namespace": "shop"},
	"spec": {
		"replicas": 3, "selector": {"matchLabels": {"app": "db"}}, "enableInstanceAPI": false,
		"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
		"roles": [{"name": "leader", "updatePriority": 2, "participatesInQuorum": true}, {"name": "follower", "updatePriority": 1, "participatesInQuorum": true}],
		"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}}],
		"template": {"metadata": {"creationTimestamp": null, "labels": {"app": "db"}}, "spec": {
			"securityContext": {}, "tolerations": [], "volumes": [{"name": "tmp", "emptyDir": {}}],
			"initContainers": [{"name": "init", "image": "init:1", "command": ["sh", "-c", "a && b > c"]}],
			"containers": [{"name": "db", "image": "db:1", "args": [""], "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}},
				"readinessProbe": {"tcpSocket": {"port": 5432}},
				"env": [{"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}]}]
		}}
	}
}`

// byHand drives a set with zero Options, no stand-ins and no published status.
type byHand struct {
	*reconciletest.Cluster
	t   *testing.T
	set *instanceset.InstanceSet
}

// kubelet writes the least that a kubelet could: no times and no container IDs.
func (h byHand) kubelet() {
	var pods corev1.PodList
	require.NoError(h.t, h.List(h.t.Context(), namespace, nil, &pods))
	for _, pod := range pods.Items {
		ready := corev1.ConditionTrue
		if isBad(&pod) {
			ready = corev1.ConditionFalse
		}
		pod.Status = corev1.PodStatus{
			Phase:             corev1.PodRunning,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: "db", Image: pod.Spec.Containers[0].Image}},
		}
		require.NoError(h.t, h.UpdateStatus(h.t.Context(), &pod))
		pod.Labels[roleKey] = map[bool]string{true: "leader", false: "follower"}[pod.Name == "db-2"]
		require.NoError(h.t, h.Update(h.t.Context(), &pod))
	}
}

// settle returns what was done to pods and claims, metadata apart.
func (h byHand) settle(tweaks ...tweak) string {
	for _, t := range tweaks {
		t(&h.set.Spec)
	}
	var done []string
	for range 20 {
		result, err := instanceset.Sync(h.t.Context(), h.Cluster, h.set, instanceset.Options{})
		require.NoError(h.t, err)
		if len(result.Steps) == 0 {
			return strings.Join(done, ", ")
		}
		for _, step := range result.Steps {
			if step.Reason != instanceset.ReasonRevision && step.Reason != instanceset.ReasonMetadata {
				done = append(done, fmt.Sprint(step.Verb, " ", step.Object.GetName()))
			}
		}
		h.kubelet()
	}
	return "no end: " + strings.Join(done, ", ")
}

func TestAManifestWithAKubeletPlayedByHand(t *testing.T) {
	set := &instanceset.InstanceSet{}
	require.NoError(t, json.Unmarshal([]byte(manifest), set))
	h := byHand{reconciletest.NewCluster(set), t, set}
	require.NoError(t, h.Get(t.Context(), key("db"), set))

	require.Equal(t, "create data-db-0, create db-0, create data-db-1, create db-1, create data-db-2, create db-2", h.settle())
	require.Equal(t, "patch db-1", h.settle(inPlace, image("db:bad")))
	require.Equal(t, "patch db-1", h.settle(image("db:1")))
	require.Equal(t, "patch db-1, patch db-0, patch db-2", h.settle(image("db:2")))
	require.Equal(t, "delete db-1, create db-1, delete db-0, create db-0, delete db-2, create db-2", h.settle(env("new")))
	require.Equal(t, "delete db-1", h.settle(offline("db-1"), replicas(2)))
	require.Equal(t, "create db-1", h.settle(offline(), replicas(3)))
	require.Equal(t, "delete db-2, delete data-db-2", h.settle(replicas(2)))
}
