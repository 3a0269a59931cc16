package ctrlkit

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestALostPodComesBackInAPassThatCannotCompleteTheSpec(t *testing.T) {
	r := newRig(t, newStore("db", 2))
	r.settle(licensed(syncMembers), "db")
	lost, back := &corev1.Pod{}, &corev1.Pod{}
	require.NoError(t, r.Get(t.Context(), key("db-1"), lost))
	require.NoError(t, errors.Join(r.Delete(t.Context(), lost), r.Advance(t.Context(), time.Minute)))

	_, _ = r.pass(licensed(func(ctx context.Context, p *Pass, _ *store) error {
		return p.StandBy(ctx, &instanceset.InstanceSet{}, instanceset.Options{}, errors.New("no digest"))
	}), "db")
	require.NoError(t, r.Get(t.Context(), key("db-1"), back))
	require.NotEqual(t, lost.UID, back.UID)
	require.Equal(t, lost.Spec.Containers, back.Spec.Containers)
	require.Regexp(t, "^Unknown .*no digest", r.condition("db", conditions.Ready))
}
