package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// member is one target.
type member struct {
	name    string
	status  *Status // nil if it has none
	class   class
	onTrial bool // it needs a verdict before it can succeed
	hasLeft bool // it only stands for a failure
}

// stage is one group, merged and without the targets of earlier ones.
type stage struct {
	key     GroupKey
	members []member
	counts  counts
	// hasDeparted says that a member has left.
	hasDeparted bool
}

// fleet is the working state of one decision: every target, with its class.
type fleet struct {
	rules
	seen   *Observed
	timing timing

	stages          []stage // in the order that a rollout reaches them
	mandatoryStages int     // how many of them, at the front, are mandatory
	size            int
	removed         []string

	failedAndRemoved sets.Set[string]
	departed         *Departures
	countsDeparted   bool // they are among the members

	gate        *Gate // the first closed one
	openStages  int   // how many stages come before it
	unknownGate bool  // it names no group

	noCanary *noCanary
	breach   *breach

	judgements map[string]Judgement // those that have changed
}

// newFleet joins the statuses to the targets in linear time.
func newFleet(r rules, seen *Observed) (*fleet, error) {
	f := &fleet{rules: r, seen: seen, timing: newTiming(seen), failedAndRemoved: sets.New[string]()}
	byName, err := f.addStages()
	if err != nil {
		return nil, err
	}
	if err := f.addStatuses(byName); err != nil {
		return nil, err
	}
	for i := range f.stages {
		s := &f.stages[i]
		f.excuse(s)
		for j := range s.members {
			s.counts[s.members[j].class]++
		}
	}
	f.findGate()
	f.noCanary = f.findNoCanary(byName)
	f.addDeparted(byName)
	return f, nil
}

// walkOrder returns the positions of the groups, mandatory ones first and then
// by key, and how many are mandatory.
func walkOrder(groups []Group, mandatory []GroupKey) (order []int, mandatoryGroups int) {
	order = make([]int, len(groups))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return groups[a].Key.Compare(groups[b].Key) })
	if len(mandatory) == 0 {
		return order, 0
	}
	isMandatory, first, rest := Matcher(mandatory...), order[:0], make([]int, 0, len(groups))
	for _, i := range order {
		if isMandatory(groups[i].Key) {
			first = append(first, i)
		} else {
			rest = append(rest, i)
		}
	}
	return append(first, rest...), len(first)
}

// addStages makes the stages, and returns their members by name.
func (f *fleet) addStages() (map[string]*member, error) {
	groups, listed := f.seen.Groups, 0
	for _, g := range groups {
		listed += len(g.Targets)
	}
	// all never grows past its capacity, so pointers into it stay valid.
	all, byName := make([]member, 0, listed), make(map[string]*member, listed)
	f.stages = make([]stage, 0, len(groups))

	order, mandatoryGroups := walkOrder(groups, f.mandatory)
	from := 0
	for n, i := range order {
		if n == 0 || groups[i].Key != groups[order[n-1]].Key {
			f.stages, from = append(f.stages, stage{key: groups[i].Key}), len(all)
		}
		for j, name := range groups[i].Targets {
			if name == "" {
				return nil, field.Required(field.NewPath("groups").Index(i).Child("targets").Index(j), "a target needs a name")
			}
			if byName[name] == nil {
				all = append(all, member{name: name})
				byName[name] = &all[len(all)-1]
			}
		}
		f.stages[len(f.stages)-1].members = all[from:]
		if n < mandatoryGroups {
			f.mandatoryStages = len(f.stages)
		}
	}
	f.size = len(all)
	return byName, nil
}

func (f *fleet) addStatuses(byName map[string]*member) error {
	at := func(i int, name string) *field.Path { return field.NewPath("statuses").Index(i).Child(name) }
	for i := range f.seen.Statuses {
		s := &f.seen.Statuses[i]
		m := byName[s.Name]
		switch {
		case s.Name == "":
			return field.Required(at(i, "name"), "a status needs its target's name")
		case m == nil:
			if f.removed = append(f.removed, s.Name); f.isFailureOfRevision(s) {
				f.failedAndRemoved.Insert(s.Name)
			}
			continue
		case m.status != nil:
			return field.Duplicate(at(i, "name"), s.Name)
		}
		m.status = s
		f.weigh(m)
		c, ok := f.classify(m)
		if !ok {
			return field.NotSupported(at(i, "state"), string(s.State),
				[]State{ToApply, Progressing, Succeeded, Failed, TimeOut, Skip, Unreachable})
		}
		m.class = c
	}
	slices.Sort(f.removed)
	f.removed = slices.Compact(f.removed)
	return nil
}

// findGate finds the closed gate that the rollout meets first.
func (f *fleet) findGate() {
	f.openStages = len(f.stages)
	if len(f.gates) == 0 {
		return
	}
	firstStage := map[string]int{}
	for i := len(f.stages) - 1; i >= 0; i-- {
		firstStage[f.stages[i].key.GroupName] = i
	}
	for i, gate := range f.gates {
		if f.isOpen(gate) {
			continue
		}
		at, found := firstStage[gate.GroupName]
		if !found {
			f.gate, f.openStages, f.unknownGate = &f.gates[i], 0, true
			return
		}
		if at < f.openStages {
			f.gate, f.openStages = &f.gates[i], at
		}
	}
}

func (f *fleet) isOpen(gate Gate) bool {
	return gate.ApprovedRevision != "" && gate.ApprovedRevision == f.seen.Revision
}

func (f *fleet) isClosedAndEmpty(gate Gate) bool {
	return !f.isOpen(gate) && !slices.ContainsFunc(f.stages, func(s stage) bool { return s.key.GroupName == gate.GroupName && len(s.members) > 0 })
}

// sum adds up the counts of the stages.
func sum(stages []stage) *counts {
	var t counts
	for i := range stages {
		t.add(&stages[i].counts)
	}
	return &t
}
