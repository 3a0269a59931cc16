package rgdconditions

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	ipass "github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

var revisionConditions = conditions.Set{Dependents: []string{graphrevision.GraphVerified}}

// report writes to a revision's status what the registry knows of it, unless that is there.
func (c *Compiler) report(ctx context.Context, rev storedRevision) error {
	entry, known := rev.entryIn(c.registry)
	if !known || nilcheck.IsNil(c.Status) {
		return nil
	}
	stored, err := reconcilekit.Convert[graphrevision.Status](nested(rev.Object, "status"))
	if err != nil {
		stored = &graphrevision.Status{} // what does not decode is replaced
	}
	status := graphrevision.Status{Conditions: stored.DeepCopy().Conditions}
	mark := revisionConditions.For(&status.Conditions, rev.GetGeneration(), ipass.Now(c.clock))
	if entry.active() {
		mark.MarkTrue(graphrevision.GraphVerified, graphrevision.ReasonVerified, "the snapshot builds into a graph")
		status.TopologicalOrder, status.Resources = describeRevision(entry.Graph)
	} else {
		mark.MarkFalse(graphrevision.GraphVerified, graphrevision.ReasonInvalidGraph, fmt.Sprint(entry.Err))
	}
	if equality.Semantic.DeepEqual(*stored, status) {
		return nil
	}
	if rev.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&status); err != nil {
		return err
	}
	// NotFound is also the answer of a CRD that has no status.
	if err := child.IgnoreNotFound(c.Status.UpdateStatus(ctx, rev.Unstructured)); err != nil {
		return fmt.Errorf("writing the status of GraphRevision %s: %w", rev.GetName(), redactWrite(err))
	}
	return nil
}

func describeRevision(graph Graph) (order []string, resources []graphrevision.Resource) {
	order, nodes := describe(graph)
	for _, node := range nodes {
		resource := graphrevision.Resource{ID: node.ID}
		for _, dependency := range node.Dependencies {
			resource.Dependencies = append(resource.Dependencies, graphrevision.Dependency(dependency))
		}
		resources = append(resources, resource)
	}
	return order, resources
}
