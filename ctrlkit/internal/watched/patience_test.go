package watched

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit/ctrlkit/internal/testserver"
)

func TestAServerThatIsStartingFailsNoReader(t *testing.T) {
	notFound := func(testserver.Request) error { return apierrors.NewNotFound(corev1.Resource("secrets"), "") }
	for _, tc := range []struct {
		name, verb string
		answer     func(testserver.Request) error
	}{
		{"a list comes before the roles are read", "list", testserver.Forbidden},
		{"a watch comes before the roles are read", "watch", testserver.Forbidden},
		{"a list comes before the CRDs are read", "list", notFound},
		{"a watch comes before the CRDs are read", "watch", notFound},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, secret("a", "app=x"))
			x := r.view("x")
			names(t, x, "shop", "app=x")
			names(t, r.view("y"), "shop", "app=y")
			var tries atomic.Int32
			r.Before(func(request testserver.Request) error {
				if request.Verb == tc.verb && tries.Add(1) <= 3 {
					return tc.answer(request)
				}
				return nil
			})
			r.Expire()
			require.Eventually(t, func() bool { return tries.Load() > 0 }, time.Minute, time.Millisecond)
			require.NoError(t, r.Create(t.Context(), secret("b", "app=y")))
			require.Eventually(t, func() bool { return assert.Len(t, names(t, x, "shop", "app=x"), 1) && tries.Load() > 3 }, time.Minute, time.Millisecond)
			r.wakes(t, "y")
		})
	}
}

func TestAWatchThatTheServerKeepsFailingIsAnError(t *testing.T) {
	for name, answer := range map[string]error{
		"a conversion webhook is down": apierrors.NewInternalError(errors.New("conversion failed")),
		"an aggregated server is down": apierrors.NewServiceUnavailable("no endpoints"),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, secret("a", ""))
			r.cache.patience.failure = time.Millisecond
			v := r.view("owner")
			list := func() error { return v.List(t.Context(), "shop", nil, &corev1.SecretList{}) }
			require.NoError(t, list())
			r.Before(func(testserver.Request) error { return answer })
			r.Expire()
			r.wakes(t, "owner")
			require.ErrorContains(t, list(), answer.Error())
			r.Before(nil)
			require.Eventually(t, func() bool { return list() == nil }, time.Minute, 50*time.Millisecond)
		})
	}
}

func TestOnlyTheServersOwnErrorsMakeAStreak(t *testing.T) {
	failed, unreachable := apierrors.NewServiceUnavailable("down"), errors.New("connection refused")
	for _, tc := range []struct {
		name     string
		outcomes []error // a minute apart
		want     time.Duration
	}{
		{"one failure", []error{failed}, 0},
		{"failures in a row", []error{failed, failed, failed}, 2 * time.Minute},
		{"a success between them", []error{failed, nil, failed}, 0},
		{"an outage between them", []error{failed, unreachable, unreachable, failed}, 0},
	} {
		var s streak
		var got time.Duration
		for i, err := range tc.outcomes {
			got = s.add(err, time.Unix(int64(60*i), 0))
		}
		assert.Equal(t, tc.want, got, tc.name)
	}
}
