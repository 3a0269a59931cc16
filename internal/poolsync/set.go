package poolsync

import (
	"cmp"
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/pool"
)

// The built-in kinds. Nothing writes to them.
var (
	Deployment  = ptr.To(pool.Deployment())
	StatefulSet = ptr.To(pool.StatefulSet())
)

// Set is what the workloads of one owner have in common.
type Set struct {
	Name, Namespace string
	Owner           metav1.OwnerReference
	Keys            pool.Keys // with the defaults filled in
	Template        Template

	// Selector picks the workloads that are, or may become, the owner's, and its
	// matchLabels join their labels.
	Selector *metav1.LabelSelector
	// PodSelector becomes the selector of a workload, with the pool label.
	PodSelector *metav1.LabelSelector
	// RevisionHistoryLimit replaces the template's, if it is set.
	RevisionHistoryLimit *int32

	// WantsNone says that the spec has an empty list of pools, and not merely none.
	WantsNone bool
	// ListsPools says that the spec names every pool that it wants.
	ListsPools bool
	// NamedPools are the NodePools that the spec picks by name.
	NamedPools []string
	// Tweaks is nil for an owner that can have none.
	Tweaks *Tweaks
	// UnknownContainer is the path of a tweak's image that is for no container, or nil.
	UnknownContainer *field.Path

	// unselected are the NodePools that exist and are not wanted. It is nil if the
	// owner lists its pools itself.
	unselected map[string]bool
}

// Pool is what sets one workload apart. A field that affects the rendering must
// also be in [Pool.digest].
type Pool struct {
	Name   string
	Labels map[string]string
	// Index is the pool's place in the list at [Pool.path].
	Index int
	// Replicas is nil if the count is left to others.
	Replicas *int32
	// OwnReplicas says that Replicas was given for this pool, and so is not
	// subject to a spread.
	OwnReplicas bool
	Tolerations []corev1.Toleration

	// Adopt names a workload to take over, or is "".
	Adopt string

	// Term and Patch are for a pool that the owner lists.
	Term  *corev1.NodeSelectorTerm
	Patch *runtime.RawExtension

	// NodeLabel is set for a NodePool: its nodes have this label, with its name.
	NodeLabel string
	// FromNodes says that the NodePool exists only while it has nodes.
	FromNodes bool
	// Tweaks are applied last, in order.
	Tweaks []*Tweak

	// shortage is set by a spread that overflows, and with it how much of its share
	// the pool has no room for.
	shortage      shortage
	unschedulable int32
	// surplus is how many of Replicas it keeps only until other pools serve in their place.
	surplus int32
	// handsOver says that the surplus dates from an adoption.
	handsOver bool
	// interim says that Replicas stands in for the spec's count for now, even for one that a patch or a tweak sets.
	interim bool
	// config is set by [spec.withConfig].
	config poolConfig
}

// NodePool returns the pool for a NodePool. nodeLabel is empty unless that was
// made from Nodes.
func (s *Set) NodePool(meta *metav1.ObjectMeta, nodeLabel string) Pool {
	return Pool{
		Name: meta.Name, Labels: meta.Labels, Replicas: s.Template.Replicas(),
		NodeLabel: cmp.Or(nodeLabel, s.Keys.NodeLabel), FromNodes: nodeLabel != "",
	}
}

func (p *Pool) path() *field.Path {
	if p.NodeLabel != "" {
		return field.NewPath("nodePools").Key(fmt.Sprintf("%.253s", p.Name))
	}
	return field.NewPath("spec", "topology", "pools").Index(p.Index)
}

// WithDefaults fills in the keys that are empty.
func WithDefaults(k pool.Keys) pool.Keys {
	return pool.Keys{
		PoolLabel:       cmp.Or(k.PoolLabel, pool.PoolLabel),
		RevisionLabel:   cmp.Or(k.RevisionLabel, pool.RevisionLabel),
		NodeLabel:       cmp.Or(k.NodeLabel, pool.NodeLabel),
		SetLabel:        cmp.Or(k.SetLabel, pool.SetLabel),
		PatchAnnotation: cmp.Or(k.PatchAnnotation, pool.PatchAnnotation),
		PoolAnnotation:  cmp.Or(k.PoolAnnotation, pool.PoolAnnotation),
	}
}

// Invalid returns the error for faults, or nil if they are all nil.
func Invalid(faults ...*field.Error) error {
	var errs field.ErrorList
	for _, fault := range faults {
		if fault != nil {
			errs = append(errs, fault)
		}
	}
	if errs == nil {
		return nil
	}
	return &reconcilekit.InvalidSpecError{Errs: errs}
}

// As returns obj if it is a workload of the given built-in kind, and not nil.
func As(kind *pool.Kind, obj any, name string) (reconcilekit.Object, error) {
	if workload, ok := obj.(reconcilekit.Object); ok && kind.Parts(workload).Template != nil {
		return workload, nil
	}
	return nil, WrongType(kind, obj, name)
}

// WrongType is the error for an argument that should have been of the given kind.
func WrongType(kind *pool.Kind, obj any, name string) error {
	return Invalid(field.TypeInvalid(field.NewPath(name), fmt.Sprintf("%T", obj), "must be a "+kind.GroupVersionKind.Kind+", and not nil"))
}

// Template is a workload template of any kind. It points into the owner.
type Template struct {
	Kind *pool.Kind
	// Parts points into the template's spec, and is only read.
	Parts pool.Parts

	source *pool.WorkloadTemplate
	root   *field.Path
	meta   *metav1.ObjectMeta
	custom reconcilekit.Object // the decoded CustomTemplate
}

// TemplatePath is where both v1alpha1 owners keep their template.
var TemplatePath = field.NewPath("spec", "workloadTemplate")

// TemplateOf returns the template of a built-in kind from source, which is at root.
func TemplateOf(kind *pool.Kind, source *pool.WorkloadTemplate, root *field.Path) (Template, error) {
	t := Template{Kind: kind, source: source, root: root}
	switch d, s := source.DeploymentTemplate, source.StatefulSetTemplate; {
	case kind == Deployment && d != nil:
		t.meta, t.Parts = &d.ObjectMeta, pool.Parts{Template: &d.Spec.Template, Selector: &d.Spec.Selector, Replicas: &d.Spec.Replicas}
	case kind == StatefulSet && s != nil:
		t.meta, t.Parts = &s.ObjectMeta, pool.Parts{Template: &s.Spec.Template, Selector: &s.Spec.Selector, Replicas: &s.Spec.Replicas}
	default:
		return t, Invalid(field.Required(t.path(), ""))
	}
	return t, nil
}

func (t *Template) path() *field.Path {
	switch t.Kind {
	case Deployment:
		return t.root.Child("deploymentTemplate")
	case StatefulSet:
		return t.root.Child("statefulSetTemplate")
	}
	return t.root.Child("customTemplate")
}

// Replicas returns the template's count, or nil.
func (t *Template) Replicas() *int32 { return replicasOf(t.Parts) }

// copySpecTo replaces the spec of workload with a deep copy of the template's.
func (t *Template) copySpecTo(workload reconcilekit.Object) {
	if t.custom != nil {
		specOf(workload).Set(specOf(t.custom.DeepCopyObject()))
		return
	}
	switch workload := workload.(type) {
	case *appsv1.Deployment:
		t.source.DeploymentTemplate.Spec.DeepCopyInto(&workload.Spec)
	case *appsv1.StatefulSet:
		t.source.StatefulSetTemplate.Spec.DeepCopyInto(&workload.Spec)
	}
}

func specOf(workload runtime.Object) reflect.Value {
	return reflect.ValueOf(workload).Elem().FieldByName("Spec")
}

func replicasOf(parts pool.Parts) *int32 {
	if parts.Replicas == nil {
		return nil
	}
	return *parts.Replicas
}

// StatusOf returns True or False.
func StatusOf(is bool) corev1.ConditionStatus {
	if is {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}
