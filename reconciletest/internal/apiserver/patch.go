package apiserver

import (
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// Patch applies a patch to the stored object and returns the result. A
// resourceVersion or UID in the patch is a precondition; the server sees no other.
func (s *Server) Patch(req Request, verb string, patchType types.PatchType, patch []byte) (Object, error) {
	return s.modify(req, verb, func(old Object) (Object, error) {
		data, err := req.Kind.encode(old)
		if err != nil {
			return nil, err
		}
		if data, err = req.Kind.applyPatch(data, patchType, patch); err != nil {
			return nil, err
		}
		next, err := req.Kind.decode(data)
		if err != nil {
			return nil, unprocessable(err)
		}
		if req.Kind.Address(KeyOf(next)) != req.Key {
			return nil, apierrors.NewBadRequest("a patch cannot change metadata.name or metadata.namespace")
		}
		return s.prepareUpdate(req, verb, next, old)
	})
}

func (k *Kind) applyPatch(data []byte, patchType types.PatchType, patch []byte) (patched []byte, err error) {
	// The patch libraries panic on some malformed input, which the real server also survives.
	defer func() {
		if cause := recover(); cause != nil {
			patched, err = nil, apierrors.NewBadRequest(fmt.Sprint("malformed patch: ", cause))
		}
	}()
	switch {
	case patchType == types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(patch); err != nil {
			break
		}
		if patched, err = operations.Apply(data); err != nil {
			return nil, unprocessable(err)
		}
	case patchType == types.MergePatchType:
		patched, err = jsonpatch.MergePatch(data, patch)
	case patchType == types.StrategicMergePatchType && k.goType != nil:
		patched, err = strategicpatch.StrategicMergePatch(data, patch, k.newTyped())
	default:
		return nil, failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
			fmt.Sprintf("a %s takes no patch of type %q", k.Kind, patchType))
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("malformed patch: " + err.Error())
	}
	return patched, nil
}

func unprocessable(err error) error {
	return failure(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the patch does not apply: "+err.Error())
}

func failure(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}
