package rgd

import (
	"fmt"
	"net/http"
	"path"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/cel/openapi/resolver"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/kubernetes-sigs/kro/pkg/graph"
)

// A cluster tells kro's builder about kinds, as they are at the time of the build. A cache
// that lagged would refuse a definition for using a field that its CRD has just gained.
type cluster struct {
	config    *rest.Config
	http      *http.Client
	discovery discovery.DiscoveryInterface
	schemas   sync.Map // kind to publishedSchema
}

// A publishedSchema is current for as long as its URL is, which holds a hash of the document.
type publishedSchema struct {
	url    string
	schema *spec.Schema
}

// NewBuilder returns a builder that looks up kinds in a cluster.
func NewBuilder(config *rest.Config, httpClient *http.Client) (Builder, error) {
	client, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	return Builder{&cluster{config: config, http: httpClient, discovery: client}}, err
}

func (c *cluster) newBuilder() (*graph.Builder, *lookups, error) {
	mapper, err := apiutil.NewDynamicRESTMapper(c.config, c.http)
	if err != nil {
		return nil, nil, err
	}
	l := &lookups{RESTMapper: mapper, cluster: c}
	builder, err := graph.NewBuilder(c.config, c.http, graph.WithSchemaResolver(l), graph.WithRESTMapper(l))
	return builder, l, err
}

func (c *cluster) schemaOf(kind schema.GroupVersionKind) (*spec.Schema, error) {
	documents, err := c.discovery.OpenAPIV3().Paths()
	if err != nil {
		return nil, err
	}
	prefix := "apis"
	if kind.Group == "" {
		prefix = "api"
	}
	document := documents[path.Join(prefix, kind.Group, kind.Version)]
	if document == nil {
		return nil, fmt.Errorf("the server has no %s: %w", kind.GroupVersion(), resolver.ErrSchemaNotFound)
	}
	stored, _ := c.schemas.Load(kind)
	if known, _ := stored.(publishedSchema); known.url == document.ServerRelativeURL() {
		return known.schema, nil
	}
	found, err := (&resolver.ClientDiscoveryResolver{Discovery: c.discovery}).ResolveSchema(kind)
	if err == nil {
		c.schemas.Store(kind, publishedSchema{document.ServerRelativeURL(), found})
	}
	return found, err
}

// lookups are those of one build. kro's error does not say whether one of them caused it.
type lookups struct {
	meta.RESTMapper

	cluster *cluster
	failed  bool
}

func (l *lookups) ResolveSchema(kind schema.GroupVersionKind) (*spec.Schema, error) {
	found, err := l.cluster.schemaOf(kind)
	l.failed = l.failed || err != nil
	return found, err
}

func (l *lookups) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := l.RESTMapper.RESTMapping(kind, versions...)
	l.failed = l.failed || err != nil
	return mapping, err
}
