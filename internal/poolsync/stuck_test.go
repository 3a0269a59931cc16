package poolsync

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A letter is a pod's revision (current, bad or update), and a capital is ready.
func TestASetOfFourStuckWhileGrowing(t *testing.T) {
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       appsv1.StatefulSetSpec{Replicas: ptr.To[int32](4)},
		Status:     appsv1.StatefulSetStatus{CurrentRevision: "c", UpdateRevision: "u"},
	}
	for letters, want := range map[string]string{"Cb": "db-1", "CCb": "db-2", "c": "db-0", "": "", "Cu": "", "CB": "", "CCc": "", "CCCCb": ""} {
		var pods []*corev1.Pod
		for i, letter := range strings.Split(letters, "") {
			revision := strings.ToLower(letter)
			pods = append(pods, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("db-", i), Labels: map[string]string{appsv1.StatefulSetRevisionLabel: revision}},
				Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: StatusOf(letter != revision)}}},
			})
		}
		assert.Equal(t, want, ptr.Deref(stuckWhileGrowing(set, pods), corev1.Pod{}).Name, letters)
	}
}
