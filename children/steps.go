package children

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
)

// sequence orders the writes, so that a crash after any of them leaves no child that the
// record does not lead to: the record grows, children are written, others are pruned,
// and the record shrinks.
func (s *scope) sequence(owner metav1.Object, proposed proposal, pruned pruning, grown, final record) decision {
	stored := s.recordOf(owner)
	d := decision{grows: !grown.equal(stored), states: proposed.states, remaining: pruned.remaining, capped: proposed.capped || pruned.capped, final: final}
	var made []int
	add := func(step reconcilekit.Step, w *write, needs []int) {
		step.Needs = slices.Clone(needs)
		made, d.writes = append(made, d.plan.Add(step)), append(d.writes, w)
	}
	// A child that a lagging cache hides would never be found again once the record has shrunk.
	note := func(r record, needs []int) {
		step := s.recordStep(owner, r)
		step.Disruptive = !final.equal(grown)
		add(step, nil, needs)
	}
	if d.grows {
		note(grown, nil)
	}
	recorded := slices.Clone(made)
	for i, w := range pruned.adoptions {
		add(w.Step, &pruned.adoptions[i], recorded)
	}
	needsOf := func(w write) []int {
		needs := slices.Clone(recorded)
		for _, earlier := range w.needs {
			needs = append(needs, len(recorded)+len(pruned.adoptions)+earlier)
		}
		return needs
	}
	for i, w := range proposed.writes {
		add(w.Step, &proposed.writes[i], needsOf(w))
	}
	for i, w := range pruned.writes {
		add(w.Step, &pruned.writes[i], needsOf(w))
	}
	// A second patch of the owner needs the answer to the first, so Sync or the next pass makes it.
	if len(recorded) == 0 && !final.equal(stored) {
		note(final, made)
	}
	batch(d.plan.Steps, d.writes)
	return d
}

// withStep puts a write before or after those of the children. A last step of the owner's needs it, as do those that rely on it.
func (d decision) withStep(w *write, last bool, relies func(*write) bool) decision {
	var at int
	if last {
		if at = len(d.writes); !d.grows && at > 0 && d.writes[at-1] == nil {
			at--
		}
	} else if d.grows {
		at = 1
	}
	for earlier := range at {
		w.Needs = append(w.Needs, earlier)
	}
	d.plan.Steps, d.writes = slices.Insert(slices.Clone(d.plan.Steps), at, w.Step), slices.Insert(slices.Clone(d.writes), at, w)
	for i := at + 1; i < len(d.writes); i++ {
		needs := slices.Clone(d.plan.Steps[i].Needs)
		for j := range needs {
			if needs[j] >= at {
				needs[j]++
			}
		}
		if d.writes[i] == nil || relies(d.writes[i]) {
			needs = append(needs, at)
		}
		d.plan.Steps[i].Needs = needs
	}
	return d
}

// withFirst moves the picked writes, and those that they need, ahead of the others.
func (d decision) withFirst(picked func(*write) bool) decision {
	early := make([]bool, len(d.writes))
	for i, w := range slices.Backward(d.writes) {
		if early[i] = early[i] || w != nil && picked(w); early[i] {
			for _, earlier := range d.plan.Steps[i].Needs {
				early[earlier] = true
			}
		}
	}
	steps, writes, movedTo := d.plan.Steps, d.writes, make([]int, len(d.writes))
	d.plan.Steps, d.writes = nil, nil
	for _, turn := range []bool{true, false} {
		for i, step := range steps {
			if early[i] != turn {
				continue
			}
			step.Needs = slices.Clone(step.Needs)
			for j, earlier := range step.Needs {
				step.Needs[j] = movedTo[earlier]
			}
			movedTo[i], d.plan.Steps, d.writes = len(d.writes), append(d.plan.Steps, step), append(d.writes, writes[i])
		}
	}
	return d
}

// batch lets a long run of like steps be made at once, and share an event. A few
// children are unlikely to be refused together, and each deserves its own.
func batch(steps []reconcilekit.Step, writes []*write) {
	const least = 10
	alike := func(a, b *write) bool {
		return a != nil && b != nil && a.Reason == b.Reason && a.id.kind == b.id.kind && a.stamp.Wave == b.stamp.Wave
	}
	for start, end := 0, 1; start < len(steps); start, end = end, end+1 {
		for end < len(steps) && alike(writes[start], writes[end]) {
			end++
		}
		for i := start; i < end && end-start >= least; i++ {
			steps[i].Batch = strconv.Itoa(start)
		}
	}
}
