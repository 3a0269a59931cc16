package instances

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

// An outcome is what one evaluation of a graph came to.
type outcome struct {
	evaluation Evaluation // nil if it could not start
	nodes      []node
	want       []children.Child
	excludes   bool
	fields     map[string]any // of the status
	waits      []string
	err        error
}

func evaluate(ctx context.Context, graph Graph, from source, instance *unstructured.Unstructured, with rgdconditions.Registration) outcome {
	evaluation, err := graph.Evaluate(instance.DeepCopy())
	if err != nil {
		return outcome{err: invalid(field.Invalid(field.NewPath("spec"), field.OmitValueType{}, err.Error()))}
	}
	o := outcome{evaluation: evaluation, nodes: walker{graph, evaluation, from, instance.GetNamespace(), commonLabels(instance, with)}.walk(ctx)}
	var errs []error
	for _, n := range o.nodes {
		o.want = append(o.want, n.want...)
		o.excludes = o.excludes || n.excluded
		if errors.Is(n.err, reconcilekit.ErrNotYet) {
			o.waits = append(o.waits, n.id+": "+n.err.Error())
		}
		errs = append(errs, failure(field.NewPath("resources").Key(n.id), n.err))
	}
	o.fields, err = evaluation.Status()
	o.err = errors.Join(append(errs, failure(field.NewPath("status"), err))...)
	return o
}

// failure is nil for a wait. A failed expression is terminal: it fails again until something
// that it read has changed, which brings a pass of its own.
func failure(path *field.Path, err error) error {
	switch {
	case err == nil, errors.Is(err, reconcilekit.ErrNotYet):
		return nil
	case errors.As(err, &readError{}):
		return fmt.Errorf("%s: %w", path, err)
	}
	return invalid(field.Invalid(path, field.OmitValueType{}, err.Error()))
}

// within reports whether the outcome met no failure, and wants no object that list lacks.
func (o outcome) within(list []children.Child) bool {
	listed := identities(list)
	return o.err == nil && !slices.ContainsFunc(o.want, func(c children.Child) bool { return !listed.Has(identityOf(c.Object)) })
}

func identities(list []children.Child) sets.Set[identity] {
	all := make(sets.Set[identity], len(list))
	for _, c := range list {
		all.Insert(identityOf(c.Object))
	}
	return all
}

// firstOf joins the first few texts. The first waits are those that hold up the others.
func firstOf(texts []string) string {
	const most = 3
	if len(texts) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(texts[:most], "; "), len(texts)-most)
	}
	return strings.Join(texts, "; ")
}

func invalid(faults ...*field.Error) error { return &reconcilekit.InvalidSpecError{Errs: faults} }
