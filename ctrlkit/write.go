package ctrlkit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// writeGrace is how long the status write may outlast the context of its pass.
	writeGrace = 5 * time.Second
	// writePatience is how long the user's edits wait for a server that is away.
	writePatience = time.Minute
	// mergeTries is how many other writes in a row the status write makes way for.
	mergeTries = 5
)

// withGrace returns a context that ends [writeGrace] after ctx.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(writeGrace, cancel) })
	return graced, func() { stop(); cancel() }
}

// saveEdits is for an operator that is stopping. The errors of such a pass say nothing of
// the owner, but the user's fields may record what the next pass cannot find out.
func (r *reconciler) saveEdits(ctx context.Context, d draft) error {
	if len(d.usersEdits()) == 0 {
		return nil
	}
	_, err := r.writeStatus(ctx, d, d.onlyUsersEdits())
	return err
}

// writeStatus returns nil and no error if the owner is gone. In a manager, it waits for a
// server that is away if the next pass could otherwise miss an edit of the user's.
func (r *reconciler) writeStatus(ctx context.Context, d draft, status map[string]any) (answer *unstructured.Unstructured, err error) {
	if answer, err = r.mergeStatus(ctx, d, status); r.memories != nil && isAway(err) && len(d.usersEdits()) > 0 {
		_ = wait.PollUntilContextTimeout(ctx, firstRetry, writePatience, false, func(context.Context) (bool, error) { // err says more
			answer, err = r.mergeStatus(ctx, d, status)
			return !isAway(err) && !lacksRight(err), nil // a server that has just started has not read its roles
		})
	}
	return answer, err
}

// isAway is true for the errors of an API server that restarts.
func isAway(err error) bool {
	return utilnet.IsConnectionRefused(err) || utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		errors.Is(err, io.EOF) || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
}

// mergeStatus overrides no one's status: after a Conflict it writes what [draft.rebase] allows.
func (r *reconciler) mergeStatus(ctx context.Context, d draft, status map[string]any) (*unstructured.Unstructured, error) {
	answer, err := r.updateStatus(ctx, d.stored, d.version, status)
	for try := 0; try < mergeTries && (apierrors.IsConflict(err) || apierrors.IsNotFound(err)); try++ {
		current := r.undecoded()
		switch readErr := r.live.Get(ctx, client.ObjectKeyFromObject(d.stored), current); {
		case readErr != nil || current.GetUID() != d.stored.GetUID():
			return nil, client.IgnoreNotFound(readErr)
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("%w: the CRD needs the status subresource", err)
		}
		theirs := statusOf(current.Object)
		merged, whole := d.rebase(status, theirs)
		if whole {
			answer, err = r.updateStatus(ctx, current, current.GetResourceVersion(), merged)
			continue
		}
		if reflect.DeepEqual(merged, without(theirs)) {
			return nil, err
		}
		switch _, failed := r.updateStatus(ctx, current, current.GetResourceVersion(), merged); {
		case failed == nil:
			return nil, err // the rest of the status has lost the race
		case !apierrors.IsConflict(failed):
			return nil, client.IgnoreNotFound(failed)
		}
	}
	return answer, err
}

func (r *reconciler) updateStatus(ctx context.Context, over *unstructured.Unstructured, version string, status map[string]any) (*unstructured.Unstructured, error) {
	owner := over.DeepCopy()
	owner.SetResourceVersion(version)
	owner.Object["status"] = runtime.DeepCopyJSON(status)
	if err := r.client.Status().Update(ctx, owner); err != nil {
		return nil, fmt.Errorf("writing the status: %w", err)
	}
	return owner, nil
}
