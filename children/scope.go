package children

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// maxNameLength leaves room in the name of a finalizer.
const maxNameLength = 40

// A scope is one list of one owner. It does not change during a pass.
type scope struct {
	owner   child.Owner
	ownerID id
	opts    Options
	label   string // the value of OwnerLabel
	now     time.Time
	hint    map[string][]string // for stamps
}

func newScope(owner reconcilekit.Object, opts Options, now time.Time) (*scope, error) {
	ref, err := ownerRef(owner, opts)
	if err != nil {
		return nil, err
	}
	if opts.Name != "" && (len(opts.Name) > maxNameLength || len(validation.IsDNS1123Label(opts.Name)) > 0) {
		return nil, invalid(field.Invalid(field.NewPath("options", "name"), opts.Name, "must be a DNS label of at most 40 characters"))
	}
	if opts.Finalizer != "" && (!strings.Contains(opts.Finalizer, "/") || len(validation.IsQualifiedName(opts.Finalizer)) > 0) {
		return nil, invalid(field.Invalid(field.NewPath("options", "finalizer"), opts.Finalizer, "must be a name with a domain, such as example.com/children"))
	}
	s := &scope{owner: ref, opts: opts, now: now}
	s.ownerID = id{schema.FromAPIVersionAndKind(ref.Ref.APIVersion, ref.Ref.Kind).GroupKind(), child.KeyOf(owner)}
	s.label = hashOf(s.ownerID.text(), opts.Name)
	return s, nil
}

func ownerRef(owner reconcilekit.Object, opts Options) (child.Owner, error) {
	if nilcheck.IsNil(owner) {
		return child.Owner{}, invalid(field.Required(field.NewPath("owner"), "got nil"))
	}
	if owner.GetName() == "" {
		return child.Owner{}, invalid(field.Required(field.NewPath("owner", "metadata", "name"), ""))
	}
	// An owner of a built-in kind needs no Scheme either.
	described := owner
	if kind, err := kinds.Of(owner, opts.Scheme); err == nil && kind.BuiltIn {
		described = kind.New()
		described.SetName(owner.GetName())
		described.SetUID(owner.GetUID())
	}
	ref, err := child.OwnerRef(described, opts.Scheme)
	return child.Owner{Object: owner, Ref: ref, Namespace: owner.GetNamespace()}, err
}

func (s *scope) terminating() bool { return s.owner.Object.GetDeletionTimestamp() != nil }

func (s *scope) selector() labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{OwnerLabel: s.label})
}

// canReference reports whether an object in a namespace can have a reference to the owner.
func (s *scope) canReference(namespace string) bool {
	return s.owner.Namespace == "" || namespace == s.owner.Namespace
}

// An id names an object, in whatever version it is read.
type id struct {
	kind schema.GroupKind
	key  types.NamespacedName
}

// text is stored in clusters.
func (i id) text() string { return i.kind.String() + "/" + i.key.Namespace + "/" + i.key.Name }

func (i id) String() string {
	if i.key.Namespace == "" {
		return i.kind.Kind + " " + i.key.Name
	}
	return i.kind.Kind + " " + i.key.String()
}

func (i id) compare(other id) int { return cmp.Compare(i.text(), other.text()) }

func kindOf(obj reconcilekit.Object, opts Options, path *field.Path) (kinds.Kind, *field.Error) {
	if nilcheck.IsNil(obj) {
		return kinds.Kind{}, field.Required(path, "got nil")
	}
	kind, err := kinds.Of(obj, opts.Scheme)
	if err != nil {
		return kind, field.Invalid(path.Child("kind"), field.OmitValueType{}, "unknown kind: "+err.Error())
	}
	return kind, nil
}

// namespaced gives the scope of a kind, if that is known.
func (s *scope) namespaced(kind kinds.Kind) (namespaced, known bool) {
	if namespaced, known = kind.Namespaced(); known || s.opts.Mapper == nil {
		return namespaced, known
	}
	mapping, err := s.opts.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return false, false // reading the kind will fail in the same way
	}
	return mapping.Scope.Name() == "namespace", true
}

// identify says which object of the cluster obj stands for.
func (s *scope) identify(obj reconcilekit.Object, path *field.Path) (kinds.Kind, id, *field.Error) {
	kind, fault := kindOf(obj, s.opts, path)
	if fault != nil {
		return kind, id{}, fault
	}
	key := child.KeyOf(obj)
	switch namespaced, known := s.namespaced(kind); {
	case key.Name == "":
		fault = field.Required(path.Child("metadata", "name"), "a child is found again by its name")
	case known && !namespaced:
		key.Namespace = ""
	case known && key.Namespace == "":
		if key.Namespace = s.owner.Namespace; key.Namespace == "" {
			fault = field.Required(path.Child("metadata", "namespace"), "the owner has none to give")
		}
	}
	return kind, id{kind.GroupKind(), key}, fault
}

func invalid(faults ...*field.Error) error { return &reconcilekit.InvalidSpecError{Errs: faults} }
