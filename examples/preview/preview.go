package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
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
	instanceset.GroupVersion.WithKind("InstanceSet"): (*previewer).instanceSet,
	statefulSetKind:     (*previewer).statefulSet,
	instanceSetV1alpha1: (*previewer).alphaInstanceSet,
	adapter.GroupVersion.WithKind("YurtAppSet"):     (*previewer).appSet,
	v1beta1.GroupVersion.WithKind("YurtAppSet"):     (*previewer).tweakedAppSet,
	workload.GroupVersion.WithKind("YurtAppDaemon"): (*previewer).appDaemon,
	fleetAppKind: (*previewer).delivery,
	placement.GroupVersion.WithKind("Placement"):                   (*previewer).placement,
	rgdconditions.GroupVersion.WithKind("ResourceGraphDefinition"): (*previewer).definition,
}

// views previews each manifest that it can, and accounts for the others.
func (p *previewer) views() (views []view) {
	partlyRead := len(p.errs) > 0
	for _, m := range p.manifests {
		preview, known := previews[m.GroupVersionKind()]
		if !known || m.failed || isPoolsWorkload(m) {
			continue
		}
		m.used, p.lacking = true, nil
		v, err := preview(p, m)
		if err == nil && p.lacking != nil {
			// A pool that is left out would show as one to delete, and a child as one to create.
			err = fmt.Errorf("not previewed, since it may depend on %s", p.lacking)
		}
		if err != nil {
			p.errs = append(p.errs, m.wrap(err))
			continue
		}
		if v.title = m.String(); partlyRead {
			v.remarks = append(v.remarks, "Part of the input could not be read, and counts as absent here.")
		}
		views = append(views, v)
	}
	for _, m := range p.manifests {
		switch {
		case m.used:
		case isMisspelt(m):
			p.errs = append(p.errs, m.wrap(fmt.Errorf("no cluster has this kind: %s", whySkipped(m))))
		default:
			p.notes = append(p.notes, fmt.Sprintf("%s: skipped %s (%s): %s", m.file, m, m.APIVersion, whySkipped(m)))
		}
	}
	if len(views)+len(p.errs) == 0 {
		p.errs = append(p.errs, errors.New("the input holds no manifest that can be previewed"))
	}
	return views
}

// isMisspelt is true of a kind that cannot be one, or that is ours in another case.
func isMisspelt(m *manifest) bool {
	for kind := range previews {
		if kind.Group == m.kind().Group && kind.Kind != m.Kind && strings.EqualFold(kind.Kind, m.Kind) {
			return true
		}
	}
	return len(validation.IsDNS1035Label(strings.ToLower(m.Kind))) > 0
}

func whySkipped(m *manifest) string {
	var similar []string
	for kind := range previews {
		if strings.EqualFold(kind.Kind, m.Kind) {
			similar = append(similar, kind.Kind+" ("+kind.GroupVersion().String()+")")
		}
	}
	if len(similar) == 0 {
		return "nothing to preview"
	}
	slices.Sort(similar)
	return "want " + strings.Join(similar, " or ")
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
	if problems := validation.IsDNS1123Label(m.namespace()); len(problems) > 0 {
		return nil, field.Invalid(field.NewPath("metadata", "namespace"), m.Namespace, problems[0])
	}
	obj, err := reconcilekit.Convert[T](m.raw)
	if err == nil {
		P(obj).SetNamespace(m.namespace())
	}
	return obj, err
}

// decodeOwner is decode, with a note of the fields that T lacks. They are no error,
// since T is a subset of upstream's type, but a misspelt one changes the result.
func decodeOwner[T any, P object[T]](in *input, m *manifest) (P, error) {
	owner, err := decode[T, P](m)
	if err != nil {
		return nil, err
	}
	content, err := reconcilekit.Convert[map[string]any](m.raw)
	if err != nil {
		return nil, err
	}
	delete(*content, "status") // a controller wrote it
	err = runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(*content, new(T), true)
	if unknown, ok := runtime.AsStrictDecodingError(err); ok {
		in.notes = append(in.notes, fmt.Sprintf("%s: %s: ignored as misspelt or not modelled: %v", m.file, m, utilerrors.NewAggregate(unknown.Errors())))
	}
	return owner, nil
}

// lookUp returns the input's objects of one kind, in any version, from one
// namespace or from all. It reports each bad one once, and sets in.lacking.
func lookUp[T any, P object[T]](in *input, kind schema.GroupKind, namespace string) (found []T) {
	for _, m := range in.manifests {
		if m.kind() != kind || namespace != metav1.NamespaceAll && namespace != m.namespace() {
			continue
		}
		m.used = true
		obj, err := decode[T, P](m)
		if err == nil {
			found = append(found, *obj)
			continue
		}
		if !m.failed {
			in.errs = append(in.errs, m.wrap(err))
		}
		m.failed, in.lacking = true, m
	}
	return found
}
