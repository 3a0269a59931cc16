package placement

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// DeliveryLabel is on the ConfigMap and the ControllerRevisions of a delivery, with
// one value for each owner and [Delivery.Name]. It is fit to filter a cache.
const DeliveryLabel = "reconcilekit.io/delivery"

const (
	maxClusters   = 10_000
	maxNameLength = 40 // as for a list of children
	// recheck is for what no watch reports.
	recheck = 30 * time.Second
)

// scope is a delivery that has been checked. It does not change during a pass.
type scope struct {
	Delivery
	// owner has the namespace in which the ConfigMap and the ControllerRevisions are.
	owner    child.Owner
	opts     Options
	id       string // the value of DeliveryLabel
	revision string
	now      time.Time
	renderer *renderer
	// unstored, unless nil, is the wanted revision. The Template and revision are then an earlier one's.
	unstored *unstored
}

func newScope(owner reconcilekit.Object, d Delivery, opts Options, now time.Time) (*scope, error) {
	s, err := identify(owner, d, opts)
	if err != nil {
		return nil, err
	}
	if errs := append(s.check(), opts.check()...); len(errs) > 0 {
		return nil, invalid(errs...)
	}
	s.revision, s.now = revision.Hash(d.Template.data), now.Round(0).UTC()
	s.renderer = newRenderer(d.Template, opts.forChildren(d.Name))
	return s, nil
}

// identify returns as much of a scope as names the delivery's own objects.
func identify(owner reconcilekit.Object, d Delivery, opts Options) (*scope, error) {
	if nilcheck.IsNil(owner) {
		return nil, invalid(field.Required(field.NewPath("owner"), "got nil"))
	}
	ref, err := child.OwnerRef(owner, opts.Scheme)
	if err != nil {
		return nil, err
	}
	d.Name, d.Placement.Namespace = cmp.Or(d.Name, DefaultName), cmp.Or(d.Placement.Namespace, owner.GetNamespace())
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	return &scope{
		Delivery: d, opts: opts.withDefaults(),
		owner: child.Owner{Object: owner, Ref: ref, Namespace: cmp.Or(owner.GetNamespace(), d.Placement.Namespace)},
		id:    revision.Hash([]byte(kind.String() + "/" + owner.GetNamespace() + "/" + owner.GetName() + "/" + d.Name)),
	}, nil
}

func (d Delivery) check() field.ErrorList {
	errs := append(checkPlacement(d.Placement), d.Strategy.Validate(field.NewPath("rolloutStrategy"))...)
	if len(d.Name) > maxNameLength || len(validation.IsDNS1123Label(d.Name)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("name"), d.Name, "must be a DNS label of at most 40 characters"))
	}
	if ns := d.Placement.Namespace; ns != "" && len(validation.IsDNS1123Label(ns)) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("placement", "namespace"), ns, "must be a DNS label"))
	}
	if d.Template.render == nil {
		errs = append(errs, cmp.Or(d.Template.fault, field.Required(field.NewPath("template"), "make it with Render and a function")))
	}
	return errs
}

func (o Options) forChildren(name string) children.Options {
	return children.Options{Name: cmp.Or(name, DefaultName), Scheme: o.Scheme, Mapper: o.Mapper, Live: o.Live, Clock: o.Clock, Recorder: o.Recorder}
}

// canStore reports whether a scope that has not been checked has a place for its own objects.
func (s *scope) canStore() bool { return len(validation.IsDNS1123Label(s.owner.Namespace)) == 0 }

func (s *scope) selector() labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{DeliveryLabel: s.id})
}

// nameOf names the ControllerRevision of a revision or, for "", the ConfigMap.
func (s *scope) nameOf(revision string) string {
	prefix := s.owner.Ref.Name
	if len(validation.IsDNS1123Subdomain(prefix)) > 0 {
		prefix = s.Name
	}
	name := names.Hashed(prefix, validation.DNS1123LabelMaxLength, s.id)
	if revision == "" {
		return name
	}
	return name + "-" + revision
}

func invalid(faults ...*field.Error) error { return &reconcilekit.InvalidSpecError{Errs: faults} }
