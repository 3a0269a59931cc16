//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/reconcilekit/reconcilekit/children"
)

// BenchmarkChildrenRequests counts the requests of one pass over the common kinds, behind a warm cache.
func BenchmarkChildrenRequests(b *testing.B) {
	for _, way := range []struct {
		name string
		pass func(p *parent, want []children.Child) error
	}{
		{"children", func(p *parent, want []children.Child) error { _, err := p.sync(want...); return err }},
		{"CreateOrUpdate", eachChild(createOrUpdate)},
		{"server-side apply", eachChild(serverSideApply)},
	} {
		b.Run(way.name, func(b *testing.B) {
			counts := map[string]float64{}
			for b.Loop() {
				p := newParent(b, cache.Options{})
				first, second := p.want(firstVersion, true), p.want(firstVersion, true)
				second[0] = p.want(secondVersion, true)[0]
				for _, stage := range []struct {
					name string
					want []children.Child
				}{{"create", first}, {"settled", first}, {"one-change", second}} {
					p.awaitCache(first)
					p.calls.take()
					require.NoError(b, way.pass(p, stage.want))
					reads, writes := p.calls.take()
					counts[stage.name+"-reads"], counts[stage.name+"-writes"] = float64(len(reads)), float64(len(writes))
				}
			}
			for unit, n := range counts {
				b.ReportMetric(n, unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func eachChild(write func(p *parent, wanted client.Object) error) func(*parent, []children.Child) error {
	return func(p *parent, want []children.Child) error {
		for _, c := range want {
			// A controller that writes a status at the same moment costs no second request here.
			if err := write(p, c.Object); err != nil && !apierrors.IsConflict(err) {
				return err
			}
		}
		return nil
	}
}

// createOrUpdate assigns the whole spec, as most mutate functions do, unless that is immutable.
func createOrUpdate(p *parent, wanted client.Object) error {
	obj := wanted.DeepCopyObject().(client.Object)
	_, err := controllerutil.CreateOrUpdate(p.tb.Context(), p.client, obj, func() error {
		if kind := reflect.TypeOf(obj).Elem().Name(); kind == "Job" || kind == "PersistentVolumeClaim" {
			return nil
		}
		live, liveErr := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
		if err = errors.Join(liveErr, err); err != nil {
			return err
		}
		maps.DeleteFunc(fields, func(name string, _ any) bool {
			return name == "metadata" || name == "status" || name == "kind" || name == "apiVersion"
		})
		maps.Copy(live, fields)
		return runtime.DefaultUnstructuredConverter.FromUnstructured(live, obj)
	})
	return err
}

func serverSideApply(p *parent, wanted client.Object) error {
	obj := wanted.DeepCopyObject().(client.Object)
	kind, err := p.client.GroupVersionKindFor(obj)
	if err != nil {
		return err
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	body, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	return p.client.Patch(p.tb.Context(), obj, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("operator"), client.ForceOwnership)
}
