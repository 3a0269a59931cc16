package main

import (
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// badRevision fails on the fragile clusters, none of which is a canary.
const badRevision = "v2"

// fleet stands in for the scheduler and the clusters, on a clock of its own.
type fleet struct {
	clock  *clocktesting.FakeClock
	groups []group
	byName map[string]*cluster
}

type group struct {
	name     string
	clusters []*cluster
}

type cluster struct {
	rollout.Status
	updateTime time.Duration
	fragile    bool
}

func newFleet() *fleet {
	f := &fleet{clock: clocktesting.NewFakeClock(time.Date(2025, 3, 14, 9, 0, 0, 0, time.UTC)), byName: map[string]*cluster{}}
	f.addGroup("canary", 5)
	f.addGroup("asia", 45)
	f.addGroup("europe", 60)
	f.addGroup("americas", 90)
	for _, c := range f.groups[2].clusters[50:] {
		c.fragile = true
	}
	return f
}

func (f *fleet) addGroup(name string, size int) {
	g := group{name: name}
	for i := range size {
		c := &cluster{
			Status:     rollout.Status{Name: fmt.Sprintf("%s-%02d", name, i+1), Revision: "v1", State: rollout.Succeeded},
			updateTime: time.Duration(2+2*(i%2)) * time.Minute,
		}
		g.clusters, f.byName[c.Name] = append(g.clusters, c), c
	}
	f.groups = append(f.groups, g)
}

// List makes the fleet a placement.PlacementDecisionGetter, for its one placement.
func (f *fleet) List(labels.Selector, string) (decisions []*placement.PlacementDecision, _ error) {
	for i, g := range f.groups {
		d := &placement.PlacementDecision{ObjectMeta: metav1.ObjectMeta{Name: g.name, Labels: map[string]string{
			placement.DecisionGroupIndexLabel: strconv.Itoa(i),
			placement.DecisionGroupNameLabel:  g.name,
		}}}
		for _, c := range g.clusters {
			d.Status.Decisions = append(d.Status.Decisions, placement.ClusterDecision{ClusterName: c.Name})
		}
		decisions = append(decisions, d)
	}
	return decisions, nil
}

func (f *fleet) statuses() (statuses []rollout.Status) {
	for _, c := range f.byName {
		statuses = append(statuses, c.Status)
	}
	return statuses
}

func (f *fleet) deploy(name, revision string) {
	f.byName[name].Status = rollout.Status{Name: name, Revision: revision, State: rollout.Progressing, Since: f.clock.Now()}
}

// wait moves the clock until a cluster finishes its update or requeueAfter has
// passed. It reports false if neither will happen.
func (f *fleet) wait(requeueAfter time.Duration) bool {
	next := requeueAfter
	for _, c := range f.byName {
		if left := c.updateTime - f.clock.Since(c.Since); c.State == rollout.Progressing && (next == 0 || left < next) {
			next = left
		}
	}
	f.clock.Step(next)
	for _, c := range f.byName {
		if c.State == rollout.Progressing && f.clock.Since(c.Since) >= c.updateTime {
			c.State, c.Since = rollout.Succeeded, f.clock.Now()
			if c.fragile && c.Revision == badRevision {
				c.State = rollout.Failed
			}
		}
	}
	return next > 0
}
