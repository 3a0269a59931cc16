package watched

import (
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	firstListTimeout = 2 * time.Minute
	// restartAfter keeps a thousand owners from each trying a watch that was just refused.
	restartAfter = time.Second
)

// feed keeps s current until the cache ends, or the watch fails in a way that a
// reader must hear of. The next read then starts another.
func (c *Cache) feed(s *store) {
	ctx, stop := context.WithCancel(c.ctx)
	defer stop()
	var failures streak
	check := func(err error) error {
		lasting := isRefusal(err) || failures.add(err, time.Now()) > c.patience.failure
		if wasCurrent := s.current(); err != nil && (lasting || !wasCurrent) {
			stop()
			if s.fail(err); wasCurrent {
				c.wake(c.readers.ofKind(s.kind.GroupKind()))
			}
		}
		return err
	}
	selector, err := labels.Parse(strings.Join(s.filter, ","))
	if check(err) != nil {
		return
	}
	empty, err := s.emptyList(c.config.Server.Scheme())
	if check(err) != nil {
		return
	}
	request := func(raw metav1.ListOptions) (client.ObjectList, client.ListOption) {
		list, _ := empty.DeepCopyObject().(client.ObjectList)
		return list, &client.ListOptions{Namespace: s.namespace, LabelSelector: selector, Limit: raw.Limit, Continue: raw.Continue, Raw: &raw}
	}
	source := listThenWatch{&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			if raw.ResourceVersion == "0" {
				raw.ResourceVersion = "" // "0" may be answered with a state from before our own writes
			}
			list, opts := request(raw)
			return list, check(c.patience.insist(ctx, s, func() error { return c.config.Server.List(ctx, list, opts) }))
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (w watch.Interface, err error) {
			list, opts := request(raw)
			err = c.patience.insist(ctx, s, func() error {
				w, err = c.config.Server.Watch(ctx, list, opts)
				return err
			})
			if check(err) == nil {
				s.start()
			}
			return w, err
		},
	}}
	name := s.kind.Kind + " " + selector.String()
	toolscache.NewReflectorWithOptions(source, nil, s, toolscache.ReflectorOptions{Name: name, TypeDescription: s.kind.String()}).RunWithContext(ctx)
	s.fail(context.Cause(ctx))
}

// listThenWatch opts out of streamed lists, so that an open watch means a full store.
type listThenWatch struct{ *toolscache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

func (s scope) emptyList(scheme *runtime.Scheme) (runtime.Object, error) {
	kind := s.kind.GroupVersion().WithKind(s.kind.Kind + "List")
	var list runtime.Object
	switch s.form {
	case typed:
		return scheme.New(kind)
	case untyped:
		list = &unstructured.UnstructuredList{}
	case namesOnly:
		list = &metav1.PartialObjectMetadataList{}
	}
	list.GetObjectKind().SetGroupVersionKind(kind)
	return list, nil
}
