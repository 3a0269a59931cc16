package ctrlkit

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestAnOwnerIsNotReadyUntilItHasHandedBack(t *testing.T) {
	r := newRig(t, newStore("db", 2))
	r.settle(licensed(syncMembers), "db")
	var image string
	handBack := licensed(func(ctx context.Context, p *Pass, s *store) error {
		s.Spec.Template.Spec.Containers[0].Image += image
		set := &instanceset.InstanceSet{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Spec: s.Spec}
		to, err := instanceset.ToStatefulSet(set, instanceset.Options{Owner: s})
		if err == nil {
			_, err = p.HandBack(ctx, set, to, s.Status.Members, instanceset.Options{})
		}
		return err
	})
	_, err := r.pass(handBack, "db")
	require.NoError(t, err)
	require.Regexp(t, "^False HandBack: .*being handed", r.condition("db", conditions.Ready))

	r.settle(handBack, "db")
	require.Equal(t, "True Ready: ", r.condition("db", conditions.Ready))
	require.NotContains(t, statusOf(r.stored("db").Object)["members"], "instanceStatus")
	require.Subset(t, statusOf(r.stored("db").Object)["members"], map[string]any{"unmanagedReplicas": int64(2)})

	image = ".1"
	_, err = r.pass(handBack, "db")
	require.NoError(t, err)
	require.Regexp(t, "^False HandBack: .*differs from the spec in .*image", r.condition("db", conditions.Ready))

	image = ""
	r.NeverReady(func(pod *corev1.Pod) bool { return pod.Name == "db-1" })
	require.NoError(t, r.Advance(t.Context(), time.Minute))
	_, err = r.pass(handBack, "db")
	require.NoError(t, err)
	require.Regexp(t, "^False HandBack: .*1 of 2 are ready", r.condition("db", conditions.Ready))
}
