package ctrlkit

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestAnOwnerIsNotReadyUntilItHasHandedBack(t *testing.T) {
	r := newRig(t, newStore("db", 2))
	r.settle(licensed(syncMembers), "db")
	handBack := licensed(func(ctx context.Context, p *Pass, s *store) error {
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
}
