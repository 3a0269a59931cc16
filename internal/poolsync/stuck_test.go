package poolsync

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A letter is a pod's revision (current, bad or update), by ordinal. A capital is
// ready, and a dash is missing.
func TestWhichPodFreesAStatefulSet(t *testing.T) {
	parallel := func(set *appsv1.StatefulSet) { set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement }
	bare := func(set *appsv1.StatefulSet) {
		set.Spec.UpdateStrategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
	}
	since := time.Unix(1e9, 0)
	for _, test := range []struct {
		reason, pods, want string
		down, recheck      time.Duration
		edit               func(*appsv1.StatefulSet)
	}{
		{reason: "the highest was broken", pods: "CCCb", want: "db-3"},
		{reason: "all broke: the controller waits for the lowest", pods: "cccc", want: "db-0"},
		{reason: "and then for the next", pods: "Uccc", want: "db-1"},
		{reason: "a higher one could not come back", pods: "CcCb", want: "db-1"},
		{reason: "it broke while growing", pods: "Cb--", want: "db-1"},
		{reason: "it never came up", pods: "c---", want: "db-0"},
		{reason: "the fix is proven", pods: "Uc--", want: "db-1"},
		{reason: "the controller is making a lower one", pods: "C-Cb"},
		{reason: "the new revision has a pod down", pods: "cCCu"},
		{reason: "one is being replaced, and this may recover", pods: "CCc-", recheck: time.Minute},
		{reason: "for a minute", pods: "CCc-", down: 40 * time.Second, recheck: 20 * time.Second},
		{reason: "but it has not", pods: "CCc-", down: time.Minute, want: "db-2"},
		{reason: "the set grew while it was down", pods: "Cc--", down: time.Hour, want: "db-1"},
		{reason: "every pod is ready", pods: "CCBB"},
		{reason: "there is none", pods: "----"},
		{reason: "the controller removes a surplus pod itself", pods: "CCCCb"},
		{reason: "it would come back the same", pods: "cccc", edit: bare},
		{reason: "the highest would not", pods: "CCCc", want: "db-3", edit: bare},
		{reason: "a parallel set updates from the top", pods: "ccbU", want: "db-2", edit: parallel},
		{reason: "and takes a ready pod itself", pods: "cCCC", edit: parallel},
		{reason: "it is done", pods: "UUUU", edit: parallel},
	} {
		set := &appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "db"},
			Spec:       appsv1.StatefulSetSpec{Replicas: ptr.To[int32](4)},
			Status:     appsv1.StatefulSetStatus{CurrentRevision: "c", UpdateRevision: "u", CurrentReplicas: int32(strings.Count(strings.ToLower(test.pods), "c"))},
		}
		if test.edit != nil {
			test.edit(set)
		}
		var pods []*corev1.Pod
		for i, letter := range strings.Split(test.pods, "") {
			if letter == "-" {
				continue
			}
			hash := strings.ToLower(letter)
			pods = append(pods, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Name: fmt.Sprint("db-", i), Labels: map[string]string{appsv1.StatefulSetRevisionLabel: hash},
					OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, StatefulSet.GroupVersionKind)},
				},
				Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: StatusOf(letter != hash), LastTransitionTime: metav1.NewTime(since)}}},
			})
		}
		pod, recheck := StuckPod(set, pods, since.Add(test.down))
		assert.Equal(t, test.want, ptr.Deref(pod, corev1.Pod{}).Name, test.reason)
		assert.Equal(t, test.recheck, recheck, test.reason)
	}
}
