package poolsync

import (
	"errors"
	"net"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// isOverloaded reports whether any other write would fail as this one did.
func isOverloaded(err error) bool {
	var transport net.Error
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) ||
		apierrors.IsServerTimeout(err) || errors.As(err, &transport)
}

// isRefusal reports whether the server has judged the write itself, by validation, a policy or a quota.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err)
}

func isOverQuota(err error) bool { return namesQuota(err.Error()) }

// namesQuota goes by the text, since a ResourceQuota's refusal has no reason of its own.
func namesQuota(message string) bool { return strings.Contains(message, "exceeded quota") }
