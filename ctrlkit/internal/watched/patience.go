package watched

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// patience is how long a store is still served once its watch cannot be renewed.
type patience struct {
	// refusal outlasts the start of an API server, which answers Forbidden until it
	// has read the roles, and NotFound until it has read the CRDs.
	refusal time.Duration
	// failure is for any other error that the server gives, as when a conversion webhook is down.
	failure time.Duration
}

var defaultPatience = patience{refusal: 15 * time.Second, failure: time.Minute}

const triesAfterRefusal = 20

func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
}

// insist repeats a request that is refused, if s has worked so far. Believing the first
// refusal would take Ready from every owner that reads the kind.
func (p patience) insist(ctx context.Context, s *store, request func() error) error {
	err := request()
	for try := 0; try < triesAfterRefusal && isRefusal(err) && s.current(); try++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(p.refusal / triesAfterRefusal):
			err = request()
		}
	}
	return err
}

// streak times the errors that the server gives in a row. A server that is out of
// reach ends it: no pass could report that, and all would once it was over.
type streak struct{ since time.Time }

// add takes the outcome of a request, and returns how long the streak has lasted.
func (s *streak) add(err error, now time.Time) time.Duration {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		s.since = time.Time{}
		return 0
	}
	if s.since.IsZero() {
		s.since = now
	}
	return now.Sub(s.since)
}
