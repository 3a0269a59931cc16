package rgdconditions

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
)

var errKindTaken = errors.New("the kind is taken")

// crdOf returns a copy of the parts of a graph's CRD that are the builder's to choose.
func crdOf(graph Graph) (*unstructured.Unstructured, error) {
	built := graph.CRD()
	if built == nil {
		return nil, errors.New("the builder's graph has no CRD")
	}
	// Through JSON, since DeepCopy panics on the []string or int of a hand-made map.
	content, err := reconcilekit.Convert[object](built.Object)
	if err != nil {
		return nil, fmt.Errorf("copying the builder's CRD: %w", err)
	}
	copied := unstructured.Unstructured{Object: *content}
	crd := newObject(crdKind)
	crd.SetName(copied.GetName())
	crd.SetLabels(copied.GetLabels())
	crd.SetAnnotations(copied.GetAnnotations())
	crd.Object["spec"] = copied.Object["spec"]
	if resource := resourceOf(crd); resource.Resource == "" || resource.Version == "" || crd.GetName() != resource.Resource+"."+resource.Group {
		return nil, fmt.Errorf("the builder's CRD %q needs a storage version, and <plural>.<group> for its name", crd.GetName())
	}
	return crd, nil
}

func resourceOf(crd *unstructured.Unstructured) schema.GroupVersionResource {
	spec := nested(crd.Object, "spec")
	resource := schema.GroupVersionResource{Group: stringAt(spec, "group"), Resource: stringAt(nested(spec, "names"), "plural")}
	for _, version := range objectsAt(spec, "versions") {
		if version["storage"] == true {
			resource.Version = stringAt(version, "name")
		}
	}
	return resource
}

// ensureCRD has the CRD of a revision stored, and returns it. It does not wait
// for it to be established. If it exists and is ours but could not be changed,
// it is returned beside the error.
func (p *pass) ensureCRD(ctx context.Context, entry Entry, labels map[string]string, allowBreaking bool) (*unstructured.Unstructured, error) {
	wanted, err := crdOf(entry.Graph)
	if err != nil {
		return nil, err
	}
	addOurMetadata(wanted, labels, entry.Hash)
	crd, err := p.getCRD(ctx, wanted.GetName())
	if err != nil {
		return nil, err
	}
	if crd == nil && p.seenCRDs.Has(wanted.GetName()) { // the revision may have been chosen to fit it
		return nil, apierrors.NewConflict(crdKind.GroupVersion().WithResource("customresourcedefinitions").GroupResource(),
			wanted.GetName(), errors.New("it was deleted during the pass"))
	}
	if crd == nil {
		if err := p.confirmUnchanged(ctx); err != nil {
			return nil, err
		}
		if err := p.Create(ctx, wanted); err != nil {
			return nil, crdWriteError("creating", wanted.GetName(), err)
		}
		return wanted, nil
	}
	if err := checkOwnership(crd, p.definition.GetName()); err != nil {
		return nil, errors.Join(err, p.stopServing(ctx, crd, err))
	}
	// The annotation differs for a new revision; the fields, after someone's edit or with a new builder.
	sameSpec := crd.GetAnnotations()[acceptedAnnotation] == entry.Hash && containsFields(crd.Object["spec"], wanted.Object["spec"])
	if crd.GetDeletionTimestamp() != nil || sameSpec && hasMetadata(crd, wanted) {
		return crd, nil
	}
	before := crd
	if crd.GetAnnotations()[acceptedAnnotation] == entry.Hash {
		before = withStatusOf(wanted, crd) // only the builder has changed, and its controller writes the status anew
	}
	if errs := breakingChanges(before, wanted); !sameSpec && !allowBreaking && len(errs) > 0 {
		return crd, fmt.Errorf("CRD %s would break its instances (to allow that, set the annotation %s to \"true\"): %w",
			crd.GetName(), AllowBreakingChangesAnnotation, invalid(errs...))
	}
	if err := p.confirmUnchanged(ctx); err != nil {
		return crd, err
	}
	return crd, crdWriteError("patching", crd.GetName(), patch(ctx, p.Client, crd, func(u *unstructured.Unstructured) {
		setMetadata(u, wanted)
		if !sameSpec { // what the builder does not set, such as a conversion webhook, stays
			maps.Copy(nested(u.Object, "spec"), nested(wanted.Object, "spec"))
		}
	}))
}

// storedCRD returns the CRD of a graph's kind as it stands, or nil if there is none.
func (p *pass) storedCRD(ctx context.Context, graph Graph) (*unstructured.Unstructured, error) {
	wanted, err := crdOf(graph)
	if err != nil {
		return nil, err
	}
	return p.getCRD(ctx, wanted.GetName())
}

// getCRD returns nil if there is none.
func (p *pass) getCRD(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	crd := newObject(crdKind)
	switch err := p.reader().Get(ctx, types.NamespacedName{Name: name}, crd); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading CRD %s: %w", name, err)
	case nested(crd.Object, "spec") == nil:
		return nil, fmt.Errorf("CRD %s has no spec", name)
	}
	p.seenCRDs.Insert(name)
	return crd, nil
}

// crdWriteError makes the API server's Invalid a terminal error in spec.schema.
func crdWriteError(verb, name string, err error) error {
	if apierrors.IsInvalid(err) {
		err = invalid(field.Invalid(field.NewPath("spec", "schema"), field.OmitValueType{}, err.Error()))
	}
	if err != nil {
		return fmt.Errorf("%s CRD %s: %w", verb, name, err)
	}
	return nil
}

func checkOwnership(crd metav1.Object, definition string) error {
	switch owner, ok := DefinitionOfCRD(crd); {
	case !ok:
		return fmt.Errorf("%w: CRD %s was not generated from a ResourceGraphDefinition", errKindTaken, crd.GetName())
	case owner != definition:
		return fmt.Errorf("%w: CRD %s belongs to ResourceGraphDefinition %s", errKindTaken, crd.GetName(), owner)
	}
	return nil
}

// crdMatches reports whether the CRD already is what the graph asks for.
func crdMatches(crd *unstructured.Unstructured, graph Graph) bool {
	wanted, err := crdOf(graph)
	return err == nil && containsFields(crd.Object["spec"], wanted.Object["spec"]) && len(breakingChanges(crd, wanted)) == 0
}

// established reports whether the API server has the kind, as it does until a
// deleted CRD's instances are gone.
func established(crd *unstructured.Unstructured) bool {
	return crdCondition(crd, "Established")["status"] == "True"
}

func crdCondition(crd *unstructured.Unstructured, conditionType string) object {
	for _, c := range objectsAt(nested(crd.Object, "status"), "conditions") {
		if c["type"] == conditionType {
			return c
		}
	}
	return nil
}
