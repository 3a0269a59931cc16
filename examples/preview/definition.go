package main

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func (p *previewer) definition(m *manifest) (view, error) {
	rgd, err := decodeOwner[rgdconditions.ResourceGraphDefinition](p.input, m)
	if err != nil {
		return view{}, err
	}
	// A new marker works out Ready if it is missing.
	stored := meta.FindStatusCondition(rgd.Status.Conditions, rgdconditions.Ready)
	meta.RemoveStatusCondition(&rgd.Status.Conditions, rgdconditions.Ready)
	rgdconditions.NewConditionsMarkerFor(rgd, rgdconditions.WithClock(clocktesting.NewFakePassiveClock(p.now)))

	v := view{header: []string{"CONDITION", "STATUS", "GENERATION", "REASON", "MESSAGE"}}
	for _, c := range rgd.Status.Conditions {
		v.rows = append(v.rows, []string{c.Type, string(c.Status), strconv.FormatInt(c.ObservedGeneration, 10), c.Reason, c.Message})
		if c.Type == rgdconditions.Ready && stored != nil && stored.Status != c.Status {
			v.remarks = append(v.remarks, fmt.Sprintf("The manifest has Ready=%s, which its other conditions do not bear out.", stored.Status))
		}
	}
	v.objects = append(v.objects, statusOnly(m, "conditions", rgd.Status.Conditions))
	return v, nil
}
