package restapi

import (
	"context"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

var podKind = schema.GroupKind{Kind: "Pod"}

func (t *Transport) evict(ctx context.Context, r request) error {
	var eviction policyv1.Eviction
	if err := json.Unmarshal(r.body, &eviction); err != nil || eviction.Kind != "Eviction" || eviction.Name != r.key.Name {
		return apierrors.NewBadRequest("the body is not an Eviction with the pod's name")
	}
	call, err := r.write(reconciletest.Create)
	if err != nil {
		return err
	}
	remove := deletion(r.object(), ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{}))
	remove.Verb, remove.Subresource, remove.DryRun = call.Verb, call.Subresource, call.DryRun || remove.DryRun
	return t.client.Send(ctx, remove)
}
