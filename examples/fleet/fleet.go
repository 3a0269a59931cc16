package main

import (
	"context"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	// badImage fails on the fragile clusters, none of which is a canary.
	badImage = "checkout:v2"
	// An update takes a cluster one tick or two.
	tick = 2 * time.Minute

	workVersion = "work.open-cluster-management.io/v1"
)

// fleet is a hub in memory, with stand-ins for the scheduler and the clusters' agents.
type fleet struct {
	*reconciletest.Cluster
	groups []group
	byName map[string]*cluster
}

type group struct {
	name     string
	clusters []string
}

type cluster struct {
	updateTicks int
	fragile     bool

	generation int64 // of the ManifestWork that it is applying
	ticks      int   // that it has spent on that
}

func newFleet(ctx context.Context) (*fleet, error) {
	f := &fleet{Cluster: reconciletest.NewCluster(), byName: map[string]*cluster{}}
	for i, name := range []string{"canary", "asia", "europe", "americas"} {
		if err := f.addGroup(ctx, name, []int{5, 45, 60, 90}[i]); err != nil {
			return nil, err
		}
	}
	for _, name := range f.groups[2].clusters[50:] {
		f.byName[name].fragile = true
	}
	return f, nil
}

func object(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// addGroup writes a PlacementDecision, as the scheduler would.
func (f *fleet) addGroup(ctx context.Context, name string, size int) error {
	g, decisions := group{name: name}, []any{}
	for i := range size {
		clusterName := fmt.Sprintf("%s-%02d", name, i+1)
		f.byName[clusterName] = &cluster{updateTicks: 1 + i%2}
		g.clusters, decisions = append(g.clusters, clusterName), append(decisions, map[string]any{"clusterName": clusterName})
	}
	d := object(placement.GroupVersion.String(), "PlacementDecision", checkout.Namespace, name)
	d.SetLabels(map[string]string{
		placement.PlacementLabel: checkout.Name, placement.DecisionGroupIndexLabel: strconv.Itoa(len(f.groups)), placement.DecisionGroupNameLabel: name,
	})
	f.groups = append(f.groups, g)
	if err := f.Create(ctx, d); err != nil {
		return err
	}
	d.Object["status"] = map[string]any{"decisions": decisions}
	return f.UpdateStatus(ctx, d)
}

// wait lets a tick pass, and has the agents report the updates that end in it.
func (f *fleet) wait(ctx context.Context) error {
	works := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": workVersion, "kind": "ManifestWorkList"}}
	if err := f.List(ctx, "", nil, works); err != nil {
		return err
	}
	for _, work := range works.Items {
		c := f.byName[work.GetNamespace()]
		if c.generation != work.GetGeneration() {
			c.generation, c.ticks = work.GetGeneration(), 0
		}
		if c.ticks++; c.ticks != c.updateTicks {
			continue
		}
		is := func(condition string, isTrue bool) any {
			return map[string]any{"type": condition, "status": map[bool]string{true: "True", false: "False"}[isTrue], "observedGeneration": c.generation}
		}
		workload, _, _ := unstructured.NestedFieldNoCopy(work.Object, "spec", "workload")
		fails := c.fragile && reflect.DeepEqual(workload, workSpec(badImage)["workload"])
		work.Object["status"] = map[string]any{"conditions": []any{is("Applied", true), is("Progressing", fails), is("Degraded", fails)}}
		if err := f.UpdateStatus(ctx, &work); err != nil {
			return err
		}
	}
	return f.Advance(ctx, tick)
}
