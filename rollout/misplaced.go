package rollout

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// block is the part of a strategy that has the settings of one type. Settings go
// by their JSON names.
type block struct {
	strategyType Type
	name         string
	reads, given []string
}

var (
	windowSettings = []string{"progressDeadline", "minSuccessTime", "maxFailures", "mandatoryDecisionGroups", "maxConcurrency"}
	// A window over all targets is no slip for one within each group, so
	// progressive.maxConcurrency may stay beside the settings of ProgressivePerGroup.
	groupSettings = windowSettings[:4]
)

func (s Strategy) blocks() [3]block {
	all, window := ptr.Deref(s.All, AllSettings{}), ptr.Deref(s.Progressive, ProgressiveSettings{})
	perGroup, allSettings := ptr.Deref(s.ProgressivePerGroup, PerGroupSettings{}), []string{"progressDeadline"}
	if s.RollbackOnFailure {
		allSettings = append(allSettings, "maxFailures")
	}
	ofAll := Health{ProgressDeadline: all.ProgressDeadline, MinSuccessTime: all.MinSuccessTime, MaxFailures: all.MaxFailures}
	return [...]block{
		{All, "all", allSettings, givenSettings(ofAll, nil)},
		{Progressive, "progressive", windowSettings, givenSettings(window.Health, window.MaxConcurrency)},
		{ProgressivePerGroup, "progressivePerGroup", groupSettings, givenSettings(perGroup.Health, perGroup.MaxConcurrency)},
	}
}

// givenSettings leaves out the defaults, which Open Cluster Management's CRDs and
// Go types fill in.
func givenSettings(h Health, maxConcurrency *intstr.IntOrString) (names []string) {
	add := func(name string, given bool) {
		if given {
			names = append(names, name)
		}
	}
	isSet := func(v *intstr.IntOrString) bool { return v != nil && v.String() != "0" && v.String() != "0%" }
	add("progressDeadline", h.ProgressDeadline != "" && h.ProgressDeadline != "None")
	if h.MinSuccessTime != "" {
		soak, err := time.ParseDuration(h.MinSuccessTime)
		add("minSuccessTime", err != nil || soak != 0)
	}
	add("maxFailures", isSet(h.MaxFailures))
	add("mandatoryDecisionGroups", len(h.MandatoryDecisionGroups) > 0)
	add("maxConcurrency", isSet(maxConcurrency))
	return names
}

// misplacedSettings refuses the settings that are given only under another type,
// as when someone has changed the type alone. One that the chosen type could not
// read anyway is allowed if that type has settings of its own.
func (s Strategy) misplacedSettings(path *field.Path) (errs field.ErrorList) {
	if (s.All == nil || s.Type == All) && (s.Progressive == nil || s.Type == Progressive) &&
		(s.ProgressivePerGroup == nil || s.Type == ProgressivePerGroup) {
		return nil
	}
	blocks := s.blocks()
	i := slices.IndexFunc(blocks[:], func(b block) bool { return b.strategyType == s.Type })
	if i < 0 {
		return nil
	}
	own := blocks[i]
	for _, other := range blocks {
		for _, name := range other.given {
			remedy := "change the type"
			switch {
			case slices.Contains(own.given, name):
				continue
			case slices.Contains(own.reads, name):
				remedy = "set it under " + own.name
			case len(own.given) > 0:
				continue
			}
			errs = append(errs, field.Forbidden(path.Child(other.name, name),
				fmt.Sprintf("has no effect while type is %s: %s, or remove it", s.Type, remedy)))
		}
	}
	return errs
}
