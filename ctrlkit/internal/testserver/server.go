// Package testserver puts an in-memory cluster behind the REST API, watches included,
// so that tests can run a real manager. Nothing in it listens on a port.
package testserver

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// Request is one call to the server.
type Request struct {
	Verb, Resource, Namespace, Name, Selector string
	NamesOnly                                 bool
	Body                                      string // only for [Server.Before]

	kind schema.GroupVersionKind
}

func (r Request) String() string { return strings.TrimSpace(r.Verb + " " + r.Resource + " " + r.Name) }

// Server serves a cluster. Events are kept apart from it.
type Server struct {
	*reconciletest.Cluster
	Mapper meta.RESTMapper

	mu       sync.Mutex
	requests []Request
	events   []string
	before   func(Request) error
	log      *changeLog
}

// New serves some built-in kinds, and more that are namespaced.
func New(cluster *reconciletest.Cluster, more ...schema.GroupVersionKind) *Server {
	mapper := meta.NewDefaultRESTMapper(nil)
	for group, kinds := range map[string]string{
		"": "Pod PersistentVolumeClaim Service ConfigMap Secret", "apps": "ControllerRevision Deployment StatefulSet", "events.k8s.io": "Event",
	} {
		for _, kind := range strings.Fields(kinds) {
			more = append(more, schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind})
		}
	}
	for _, kind := range more {
		mapper.Add(kind, meta.RESTScopeNamespace)
	}
	mapper.Add(schema.GroupVersionKind{Version: "v1", Kind: "Node"}, meta.RESTScopeRoot)
	return &Server{Cluster: cluster, Mapper: mapper, log: follow(cluster)}
}

// Config is for clients of the server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://testserver.invalid", Transport: s, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
}

// Before has each request shown to f, which refuses it with an error.
func (s *Server) Before(f func(Request) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = f
}

// Take returns the requests since it was last called, apart from events.
func (s *Server) Take() (requests []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests, s.requests = s.requests, nil
	return requests
}

// Events returns each that was sent, as "type reason: note".
func (s *Server) Events() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

// Forbidden is RBAC's answer to r.
func Forbidden(r Request) error {
	return apierrors.NewForbidden(schema.GroupResource{Group: r.kind.Group, Resource: r.Resource}, r.Name,
		fmt.Errorf(`the operator cannot %s resource %q in API group %q`, r.Verb, r.Resource, r.kind.Group))
}

// RoundTrip answers a request.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	answer, err := s.serve(req)
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Request: req}
	if err != nil {
		status := apierrors.NewInternalError(err)
		errors.As(err, &status)
		failure := status.Status()
		failure.APIVersion, failure.Kind = "v1", "Status"
		answer, response.StatusCode = failure, int(failure.Code)
	}
	if stream, ok := answer.(io.ReadCloser); ok {
		response.Body = stream
		return response, nil
	}
	data, err := json.Marshal(answer)
	response.Body = io.NopCloser(bytes.NewReader(data))
	return response, err
}

func (s *Server) parse(req *http.Request) (r Request, err error) {
	parts := strings.Split(strings.Replace(req.URL.Path, "/api/", "/apis//", 1), "/")[2:]
	group, version, parts := parts[0], parts[1], parts[2:]
	if parts[0] == "namespaces" {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	r.Resource, r.Name, r.Selector = strings.TrimSuffix(parts[0]+"/"+parts[2], "/"), parts[1], req.URL.Query().Get("labelSelector")
	r.NamesOnly = strings.Contains(req.Header.Get("Accept"), "as=PartialObjectMetadata")
	r.Verb = cmp.Or(map[string]string{"POST": "create", "PUT": "update"}[req.Method], strings.ToLower(req.Method))
	if r.Verb == "get" && r.Name == "" {
		r.Verb = map[bool]string{false: "list", true: "watch"}[req.URL.Query().Has("watch")]
	}
	r.kind, err = s.Mapper.KindFor(schema.GroupVersionResource{Group: group, Version: version, Resource: parts[0]})
	return r, err
}

func (s *Server) serve(req *http.Request) (any, error) {
	r, err := s.parse(req)
	if err != nil {
		return nil, err
	}
	if req.URL.Query().Has("sendInitialEvents") {
		return nil, apierrors.NewBadRequest("lists are not streamed")
	}
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	s.mu.Lock()
	before := s.before
	if r.Resource == "events" {
		var event struct{ Type, Reason, Note string }
		err = stdjson.Unmarshal(body, &event)
		s.events = append(s.events, cmp.Or(event.Type, "Repeated")+" "+event.Reason+": "+event.Note)
		s.mu.Unlock()
		return map[string]string{"apiVersion": "events.k8s.io/v1", "kind": "Event"}, err
	}
	s.requests = append(s.requests, r)
	s.mu.Unlock()
	if before != nil {
		r.Body = string(body)
		if err := before(r); err != nil {
			return nil, err
		}
	}
	return s.act(req, r, body)
}

func (s *Server) act(req *http.Request, r Request, body []byte) (any, error) {
	ctx, obj := req.Context(), &unstructured.Unstructured{}
	if r.Verb == "create" || r.Verb == "update" {
		if err := json.Unmarshal(body, &obj.Object); err != nil {
			return nil, err
		}
	} else {
		obj.SetName(r.Name)
		obj.SetNamespace(r.Namespace)
	}
	obj.SetGroupVersionKind(r.kind)
	selector, err := labels.Parse(r.Selector)
	switch {
	case err != nil, req.URL.Query().Has("dryRun"):
		return obj, err
	case r.Verb == "watch":
		return s.log.watch(ctx, r, selector), nil
	case r.Verb == "list":
		return s.log.list(ctx, s.Cluster, r, selector)
	case r.Verb == "get":
		return obj, s.Get(ctx, types.NamespacedName{Namespace: r.Namespace, Name: r.Name}, obj)
	case r.Verb == "create":
		return obj, s.Create(ctx, obj)
	case r.Verb == "patch":
		return obj, s.Patch(ctx, obj, types.PatchType(req.Header.Get("Content-Type")), body)
	case r.Verb == "update" && strings.HasSuffix(r.Resource, "/status"):
		return obj, s.UpdateStatus(ctx, obj)
	case r.Verb == "update":
		return obj, s.Update(ctx, obj)
	}
	opts, err := reconcilekit.Convert[metav1.DeleteOptions](stdjson.RawMessage(body))
	if err != nil {
		return nil, err
	}
	if p := opts.Preconditions; p != nil {
		obj.SetUID(ptr.Deref(p.UID, ""))
		obj.SetResourceVersion(ptr.Deref(p.ResourceVersion, ""))
	}
	return obj, s.Delete(ctx, obj)
}
