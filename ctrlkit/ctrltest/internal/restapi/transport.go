// Package restapi answers Kubernetes' HTTP API from an in-memory cluster, on the caller's
// goroutine. Each request for objects is one call of the cluster's client; discovery is none.
package restapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// Transport is an http.RoundTripper that is safe for concurrent use.
type Transport struct {
	client *reconciletest.Client
	live   reconcilekit.Reader
	extra  []reconciletest.Kind // served although the cluster has not heard of them

	mu    sync.Mutex
	pages []page // what each continue token stands for
}

// New returns a transport that also serves the kinds of scheme.
func New(c *reconciletest.Client, scheme *runtime.Scheme) *Transport {
	return &Transport{client: c, live: cmp.Or[reconcilekit.Reader](c.Live(), c), extra: schemeKinds(scheme)}
}

// A request addresses an object, a subresource or a collection.
type request struct {
	resource
	key         types.NamespacedName
	subresource string
	query       url.Values
	contentType string
	body        []byte
}

// object returns an object that has only its kind and name.
func (r request) object() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(r.GroupVersionKind)
	obj.SetNamespace(r.key.Namespace)
	obj.SetName(r.key.Name)
	return obj
}

// RoundTrip sends an API error as the server would, and returns any other as it is.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, err := t.serve(r)
	code := http.StatusOK
	if failure := apierrors.APIStatus(nil); errors.As(err, &failure) {
		status := failure.Status()
		status.TypeMeta = success.TypeMeta
		reply, code = status, cmp.Or(int(status.Code), http.StatusInternalServerError)
	} else if err != nil {
		return nil, err
	}
	data, err := json.Marshal(reply)
	if err != nil {
		return nil, err
	}
	// With no Retry-After header, the client does not repeat the call.
	header := http.Header{"Content-Type": {runtime.ContentTypeJSON}}
	return &http.Response{StatusCode: code, Header: header, Body: io.NopCloser(bytes.NewReader(data)), Request: r}, nil
}

var success = metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess}

func (t *Transport) serve(r *http.Request) (reply any, err error) {
	req := request{query: r.URL.Query(), contentType: r.Header.Get("Content-Type")}
	if r.Body != nil {
		defer r.Body.Close()
		if req.body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	served, path := t.resources(), strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	if len(path) == 1 {
		return served.groups(path[0] == "api"), nil
	}
	if path[0] == "api" {
		path = append([]string{"apis", ""}, path[1:]...)
	}
	if len(path) < 3 {
		return nil, errNoResource
	}
	version, path := schema.GroupVersion{Group: path[1], Version: path[2]}, path[3:]
	if len(path) == 0 {
		return served.in(version)
	}
	if len(path) > 2 && path[0] == "namespaces" && (len(path) > 3 || version.Group != "" || path[2] != "status" && path[2] != "finalize") {
		req.key.Namespace, path = path[1], path[2:]
	}
	if req.resource, err = served.named(version.WithResource(path[0])); err != nil {
		return nil, err
	}
	if len(path) > 1 {
		req.key.Name, req.subresource = path[1], strings.Join(path[2:], "/")
	}
	return t.route(r.Context(), r.Method, req)
}

func (t *Transport) route(ctx context.Context, method string, r request) (any, error) {
	switch action := strings.TrimSpace(method + " " + r.subresource); {
	case action == "GET" && r.key.Name == "":
		return t.list(ctx, r)
	case action == "GET", action == "GET status":
		obj := r.object()
		return obj, t.live.Get(ctx, r.key, obj)
	case action == "POST":
		return t.put(ctx, reconciletest.Create, r)
	case action == "PUT", action == "PUT status":
		return t.put(ctx, reconciletest.Update, r)
	case action == "PATCH", action == "PATCH status":
		return t.patch(ctx, r)
	case action == "DELETE" && r.key.Name == "":
		return success, t.deleteAll(ctx, r)
	case action == "DELETE":
		return success, t.delete(ctx, r)
	case action == "GET scale":
		return readScale(ctx, t.live, r)
	case action == "PUT scale", action == "PATCH scale":
		return t.writeScale(ctx, method, r)
	case action == "PUT resize" && r.GroupKind() == podKind:
		return t.put(ctx, reconciletest.Update, r)
	case action == "PATCH resize" && r.GroupKind() == podKind:
		return t.patch(ctx, r)
	case action == "POST eviction" && r.GroupKind() == podKind:
		return success, t.evict(ctx, r)
	}
	return nil, unsupported(fmt.Sprintf("%s of the subresource %q of a %s", method, r.subresource, r.Kind.Kind))
}

// unsupported is not an API error, so that no reconciler takes it for an answer.
func unsupported(what string) error {
	return fmt.Errorf("ctrltest: %s: %w", what, errors.ErrUnsupported)
}
