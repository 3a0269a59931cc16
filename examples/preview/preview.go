package main

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

type previewer struct {
	*input
	now       time.Time
	poolLabel string
}

var previews = map[schema.GroupVersionKind]func(*previewer, *manifest) (view, error){
	instanceset.GroupVersion.WithKind("InstanceSet"):               (*previewer).instanceSet,
	adapter.GroupVersion.WithKind("YurtAppSet"):                    (*previewer).appSet,
	v1beta1.GroupVersion.WithKind("YurtAppSet"):                    (*previewer).tweakedAppSet,
	workload.GroupVersion.WithKind("YurtAppDaemon"):                (*previewer).appDaemon,
	placement.GroupVersion.WithKind("Placement"):                   (*previewer).placement,
	rgdconditions.GroupVersion.WithKind("ResourceGraphDefinition"): (*previewer).definition,
}

// views previews each manifest that it can, and accounts for the others.
func (p *previewer) views() (views []view) {
	for _, m := range p.manifests {
		preview, known := previews[m.GroupVersionKind()]
		if !known {
			continue
		}
		m.used = true
		v, err := preview(p, m)
		if err != nil {
			p.errs = append(p.errs, m.wrap(err))
			continue
		}
		v.title = m.String()
		views = append(views, v)
	}
	for _, m := range p.manifests {
		if !m.used {
			p.notes = append(p.notes, fmt.Sprintf("%s: skipped %s (%s): nothing to preview", m.file, m, m.APIVersion))
		}
	}
	if len(p.manifests)+len(p.errs) == 0 {
		p.notes = append(p.notes, "the input holds no manifest")
	}
	return views
}

// object is a pointer to the API type T.
type object[T any] interface {
	*T
	reconcilekit.Object
}

// decode reads m, in the namespace that kubectl would give it.
func decode[T any, P object[T]](m *manifest) (P, error) {
	if m.Name == "" {
		return nil, field.Required(field.NewPath("metadata", "name"), "")
	}
	obj, err := reconcilekit.Convert[T](m.raw)
	if err == nil {
		P(obj).SetNamespace(m.namespace())
	}
	return obj, err
}

// lookUp returns the input's objects of one kind, in any version, from one
// namespace or from all. It reports each bad one once, and leaves it out.
func lookUp[T any, P object[T]](in *input, kind schema.GroupKind, namespace string) (found []T) {
	for _, m := range in.manifests {
		if m.kind() != kind || m.failed || namespace != metav1.NamespaceAll && namespace != m.namespace() {
			continue
		}
		m.used = true
		if obj, err := decode[T, P](m); err != nil {
			m.failed, in.errs = true, append(in.errs, m.wrap(err))
		} else {
			found = append(found, *obj)
		}
	}
	return found
}
