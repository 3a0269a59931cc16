package pass

import (
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
)

// Live returns the reader that does not lag: given, or else the one that c offers
// for reading past its cache, or else c, which is then taken to have none.
func Live(c, given reconcilekit.Reader) reconcilekit.Reader {
	if live := Uncached(c, given); live != nil {
		return live
	}
	return c
}

// Uncached is [Live], but returns nil if c is current.
func Uncached(c, given reconcilekit.Reader) reconcilekit.Reader {
	if cached, ok := c.(interface{ Live() reconcilekit.Reader }); ok && given == nil {
		return cached.Live()
	}
	return given
}

// ownerIsStale reads the owner again, and reports whether it was edited, replaced
// or deleted since the caller did. What the caller's copy lacks is not compared,
// so a test may pass one that it built by hand.
//
// To adopt, the owner must really exist, or the garbage collector would delete the orphan.
func (p Pass) ownerIsStale(ctx context.Context, adopts bool) (bool, error) {
	ref, err := child.OwnerRef(p.Owner, p.Scheme)
	if err != nil {
		return false, err
	}
	current, err := child.ReadOwner(ctx, Live(p.Client, p.Live), p.Owner.GetNamespace(), ref)
	knownToGo := p.Owner.GetDeletionTimestamp() != nil
	switch {
	case apierrors.IsNotFound(err) && !adopts:
		return p.Owner.GetResourceVersion() != "" && !knownToGo, nil
	case err != nil:
		return false, fmt.Errorf("reading %s %s again before acting for it: %w", ref.Kind, ref.Name, err)
	case adopts:
		if err := child.CanAdopt(current, ref); err != nil {
			return false, err
		}
	}
	generation := p.Owner.GetGeneration()
	return ref.UID != "" && current.GetUID() != ref.UID || current.GetDeletionTimestamp() != nil && !knownToGo ||
		generation > 0 && current.GetGeneration() > generation || metadataChanged(p.Owner, current), nil
}

// metadataChanged looks at the annotations and labels, which raise no generation though a hook may go by them.
func metadataChanged(read, current metav1.Object) bool {
	if version := read.GetResourceVersion(); version == "" || version == current.GetResourceVersion() {
		return false
	}
	// The library writes its own in mid-pass, and a cache may drop kubectl's.
	ofUser := func(all map[string]string) map[string]string {
		all = maps.Clone(all)
		maps.DeleteFunc(all, func(key, _ string) bool {
			return strings.Contains(key, "reconcilekit.io/") || key == corev1.LastAppliedConfigAnnotation
		})
		return all
	}
	return !maps.Equal(ofUser(read.GetAnnotations()), ofUser(current.GetAnnotations())) || !maps.Equal(ofUser(read.GetLabels()), ofUser(current.GetLabels()))
}
