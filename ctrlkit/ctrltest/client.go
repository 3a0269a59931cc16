package ctrltest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest/internal/ownership"
	"github.com/reconcilekit/reconcilekit/ctrlkit/ctrltest/internal/restapi"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// Options are the settings of a manager that its client depends on. The zero value works.
type Options struct {
	// Scheme has the Go types. Nil means client-go's.
	Scheme *runtime.Scheme
	// DisableCacheFor has the kinds that are read from the server, as in Client.Cache.DisableFor.
	DisableCacheFor []client.Object
	// CacheUnstructured reads unstructured objects from the cache too, as Client.Cache.Unstructured does.
	CacheUnstructured bool
}

// Client is a client.Client and a client.FieldIndexer, made by [NewClient]. It is safe
// for concurrent use.
type Client struct {
	client.Client
	cache *cache
	live  client.Reader
}

var _ client.FieldIndexer = (*Client)(nil)

// NewCluster is [reconciletest.NewCluster] for objects whose kinds are in a scheme, or in
// client-go's if that is nil. They need no TypeMeta, there or in later calls, and the
// cluster keeps managedFields from the start.
func NewCluster(scheme *runtime.Scheme, objects ...client.Object) *reconciletest.Cluster {
	scheme = cmp.Or(scheme, clientgoscheme.Scheme)
	seeds := make([]reconcilekit.Object, len(objects))
	for i, obj := range objects {
		// An object that is left as it is and cannot be stored is the cluster's to report.
		if seeds[i] = obj; isNil(obj) {
			continue
		}
		if kind, err := apiutil.GVKForObject(obj, scheme); err == nil {
			seeds[i] = obj.DeepCopyObject().(client.Object)
			seeds[i].GetObjectKind().SetGroupVersionKind(kind)
		}
	}
	cluster := reconciletest.NewCluster(seeds...)
	cluster.AddScheme(scheme)
	cluster.ManageFields(ownership.New().Write)
	return cluster
}

// NewClient returns a manager's client over c, with c's faults and cache. In a Scenario c is
// Env.Client; otherwise it is &cluster.Client, or what Lagging or Intercept returned.
// The cluster keeps managedFields from then on.
//
// If c is nil or the options are wrong, every call returns an error that says so.
func NewClient(c *reconciletest.Client, opts Options) *Client {
	c = cmp.Or(c, new(reconciletest.Client))
	scheme := cmp.Or(opts.Scheme, clientgoscheme.Scheme)
	if i := slices.IndexFunc(opts.DisableCacheFor, func(obj client.Object) bool { return check(obj, scheme) != nil }); i >= 0 {
		err := fmt.Errorf("ctrltest: Options.DisableCacheFor[%d]: %w", i, check(opts.DisableCacheFor[i], scheme))
		c, opts.DisableCacheFor = c.Intercept(func(reconciletest.Call, func() error) error { return err }), nil
	}
	c.ManageFields(ownership.New().Write)

	// The host is only a name in error messages: the transport dials nothing.
	config := &rest.Config{
		Host: "http://reconciletest.invalid", QPS: -1, WarningHandler: rest.NoWarnings{},
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
	}
	options := client.Options{Scheme: scheme, HTTPClient: &http.Client{Transport: restapi.New(c, scheme)}}
	// Where this option exists, its default complains unless the test has set a global logger.
	if log := reflect.ValueOf(&options).Elem().FieldByName("Log"); log.IsValid() && log.Type() == reflect.TypeFor[klog.Logger]() {
		log.Set(reflect.ValueOf(klog.Background()))
	}
	// Both calls fail only on a bad config or kind, and those are settled above.
	live, err := client.New(config, options)
	utilruntime.Must(err)
	reads := &cache{source: c, kinds: live, indexes: map[indexKey]client.IndexerFunc{}}
	options.Mapper = live.RESTMapper()
	options.Cache = &client.CacheOptions{Reader: reads, DisableFor: opts.DisableCacheFor, Unstructured: opts.CacheUnstructured}
	cached, err := client.New(config, options)
	utilruntime.Must(err)
	return &Client{Client: cached, cache: reads, live: live}
}

// check says why obj stands for no kind.
func check(obj client.Object, scheme *runtime.Scheme) error {
	if isNil(obj) {
		return fmt.Errorf("want an object, got a nil %T", obj)
	}
	_, err := apiutil.GVKForObject(obj, scheme)
	return err
}

// APIReader returns a reader that goes past the cache, as a manager's GetAPIReader does.
// Faults reach it too.
func (c *Client) APIReader() client.Reader {
	return c.live
}

// IndexField lets lists from the cache select on a field, as a manager's GetFieldIndexer
// does. The index is for this client, and for objects of the form of obj: typed,
// unstructured or metadata-only.
func (c *Client) IndexField(_ context.Context, obj client.Object, field string, values client.IndexerFunc) error {
	if err := check(obj, c.Scheme()); err != nil {
		return fmt.Errorf("ctrltest: IndexField: %w", err)
	}
	if values == nil {
		return fmt.Errorf("ctrltest: IndexField: the function for %q is nil", field)
	}
	return c.cache.addIndex(obj, field, values)
}

func isNil(value any) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}
