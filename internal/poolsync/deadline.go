package poolsync

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
)

// deadlineExceeded is the Deployment controller's reason.
const deadlineExceeded = "ProgressDeadlineExceeded"

// maxSkew is how far apart two working clocks may be.
const maxSkew = 5 * time.Minute

// A Deployment goes on saying that it passed its deadline after it has observed a
// new pod template, until that makes progress. So a write that replaces the
// template of such a one notes in [stamp.deadline] when the new one's time is up.

// newDeadline returns that time for a write of obj, or "" if obj has not failed so.
func newDeadline(obj reconcilekit.Object, now time.Time) string {
	d, ok := obj.(*appsv1.Deployment)
	if !ok || !slices.ContainsFunc(d.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == deadlineExceeded }) {
		return ""
	}
	return now.Add(progressDeadline(d)).UTC().Format(time.RFC3339)
}

func progressDeadline(d *appsv1.Deployment) time.Duration {
	return time.Duration(ptr.Deref(d.Spec.ProgressDeadlineSeconds, 600)) * time.Second
}

// timeLeft returns how much longer the deadline failure that m reports is that of
// an earlier pod template, or 0. A time that a wrong clock gave counts for nothing.
func (m *member) timeLeft(now time.Time) time.Duration {
	if m.stamp.deadline == "" {
		return 0
	}
	end, _ := time.Parse(time.RFC3339, m.stamp.deadline) // zero has passed
	return m.timeUntil(end, now)
}

// timeUntil is timeLeft for a failure that is excused until end.
func (m *member) timeUntil(end, now time.Time) time.Duration {
	d, ok := m.obj.(*appsv1.Deployment)
	if !ok || m.health.FailureReason != deadlineExceeded {
		return 0
	}
	if left := end.Sub(now); left > 0 && left <= progressDeadline(d)+maxSkew {
		return left
	}
	return 0
}
