package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// apply makes the steps, and then those that only the server's answers can call for. It
// returns all of them, and how the children stand afterwards.
func (s *scope) apply(ctx context.Context, c reconcilekit.Client, run pass.Pass, d grounded, owner metav1.Object) (reconcilekit.Plan, []state, error) {
	if owner.GetResourceVersion() == "" {
		run.Client = skipOwner{run.Client, s.ownerID}
	}
	plan, states := d.plan, slices.Clone(d.states)
	first, events := run, &heldEvents{}
	if run.Recorder != nil {
		first.Recorder = events
	}
	outcomes, err := first.Apply(ctx, &plan)
	if reconcilekit.IsTerminal(err) || ctx.Err() != nil {
		events.sendTo(run.Recorder)
		return plan, states, err
	}
	var second reconcilekit.Plan
	var errs []error
	final := d.final
	final.notes = final.notes.with(nil)
	answered := func(w *write, answer reconcilekit.Object) {
		if key := w.wanted.key; key != "" && w.Verb != reconcilekit.Delete {
			if content, err := kinds.Content(answer); err == nil {
				final.notes[key] = final.notes[key].of(w.wanted, &member{object: answer, content: content, id: w.id, stamp: w.stamp, tie: ours})
			}
		}
		if w.complete || w.interim {
			st, err := learn(ctx, run, w, answer)
			if errs = append(errs, err); w.complete {
				states[w.wanted.index] = st
			}
		}
	}
	later := map[int]*write{} // by their steps in second
	refused, written := map[id]bool{}, map[id]bool{}
	complete := true
	for i, outcome := range outcomes {
		complete = complete && outcome.Object != nil
		w := d.writes[i]
		if w != nil && w.startsJob() && outcomes[0].Object != nil && isTurnedDown(plan.Steps[i], outcome, outcomes) {
			final.notes[w.wanted.key] = note{Want: w.stamp.Want, Refused: true} // the first step noted it as sent
		}
		if w != nil && w.id == s.markerID() && outcome.Object == nil {
			delete(final.notes, s.keyOf(w.id)) // it stays as it is stored
		}
		switch {
		case w == nil && outcome.Object != nil:
			owner = s.takeBack(owner, outcome.Object)
		case w == nil || w.wanted == nil:
			errs = append(errs, outcome.Err)
		case outcome.Err != nil:
			st, instead, err := s.refused(w, outcome.Err)
			if instead != nil && instead.replaces {
				if err = s.trySuccessor(ctx, c, instead); err != nil {
					st, instead = notWritten(err), nil
				}
			}
			if err == nil {
				events.expected = append(events.expected, outcome.Err)
			}
			if st.status == metav1.ConditionFalse {
				st.message += w.wanted.configurationWarning(w.live, w.wanted.parts)
			}
			st.inForce = states[w.wanted.index].inForce
			states[w.wanted.index], errs = st, append(errs, err)
			refused[w.id], written[w.id] = st.status == metav1.ConditionFalse, instead != nil || w.repairs || w.interim
			if instead != nil && (!instead.replaces || d.seen.unread == nil) {
				at := second.Add(instead.Step)
				if next := s.successor(instead); next != nil {
					next.Needs = []int{at}
					later[second.Add(next.Step)] = next
				}
			}
		case outcome.Object != nil:
			written[w.id] = true
			answered(w, outcome.Object)
		}
	}
	events.sendTo(run.Recorder)
	if len(refused) > 0 {
		for _, next := range s.heldByRefusals(d.decision, states, refused, written, final.notes) {
			later[second.Add(next.Step)] = next
		}
	}
	outcomes, err = run.Apply(ctx, &second)
	for i, outcome := range outcomes {
		if w := later[i]; w != nil && outcome.Object != nil {
			answered(w, outcome.Object)
		}
	}
	// The places could not shrink in the plan if they had to grow first. Only lists from the server can allow it.
	stored := s.recordOf(owner)
	if !complete || !d.disrupts() {
		final = record{stored.places, stored.finalizer, final.notes.with(stored.notes)}
	}
	var third reconcilekit.Plan
	if (complete || s.hasMadeMarker(final) != s.hasMadeMarker(stored) || !maps.EqualFunc(final.notes, d.final.notes, note.equal)) && !final.equal(stored) {
		third.Add(s.recordStep(owner, final))
		outcomes, err := run.Apply(ctx, &third)
		if errs = append(errs, err); outcomes[0].Object != nil {
			s.takeBack(owner, outcomes[0].Object)
		}
	}
	for _, more := range []reconcilekit.Plan{second, third} {
		plan.Steps, plan.Waits = append(plan.Steps, more.Steps...), append(plan.Waits, more.Waits...)
		plan.RecheckAfter(more.RequeueAfter)
	}
	return plan, states, errors.Join(append(errs, err)...)
}

// takeBack copies our patch of the owner into the caller's. The new resourceVersion goes
// only to a copy that was current: on any other it would let an Update undo someone's edit.
func (s *scope) takeBack(before, after metav1.Object) metav1.Object {
	given := s.owner.Object
	if given.GetResourceVersion() == before.GetResourceVersion() && after.GetResourceVersion() != "" {
		given.SetResourceVersion(after.GetResourceVersion())
		given.SetGeneration(after.GetGeneration())
	}
	s.put(s.recordOf(after), given)
	return after
}

// skipOwner is the client for an owner that was never stored, whose record is kept in memory.
type skipOwner struct {
	reconcilekit.Client
	owner id
}

func (c skipOwner) Patch(ctx context.Context, obj reconcilekit.Object, kind types.PatchType, patch []byte) error {
	if (id{obj.GetObjectKind().GroupVersionKind().GroupKind(), child.KeyOf(obj)}) == c.owner {
		return nil
	}
	return c.Client.Patch(ctx, obj, kind, patch)
}

// learn records on a child what the server made of a write, unless that is just what
// was wanted. From then on, anything else is someone's edit.
func learn(ctx context.Context, run pass.Pass, w *write, answer reconcilekit.Object) (state, error) {
	content, err := kinds.Content(answer)
	if err != nil {
		return waiting(ReasonPending, "it has been written"), fmt.Errorf("reading the answer for %s: %w", w.id, err)
	}
	st, learnt := judge(w.wanted, content), w.stamp
	memory := merge.Learn(mergeInput(w.wanted, content, w.stamp.Memory), w.sent)
	learnt.Earlier = withoutTemplate(learnt.Earlier, w.id, content)
	if maps.Equal(memory.Rewrites, learnt.Rewrites) && maps.Equal(memory.Defaults, learnt.Defaults) && len(learnt.Earlier) == len(w.stamp.Earlier) {
		return st, nil
	}
	learnt.Dropped = w.dropAfter(mergeInput(w.wanted, content, memory), run.Now)
	learnt.Rewrites, learnt.Defaults = memory.Rewrites, memory.Defaults
	answer.GetObjectKind().SetGroupVersionKind(w.wanted.kind.GroupVersionKind)
	err = child.RecordAnswer(ctx, run.Client, run.Live, answer, map[string]string{stampAnnotation: learnt.String()}, func(current reconcilekit.Object) bool {
		return current.GetAnnotations()[stampAnnotation] == w.stamp.String()
	})
	// Where other writers win every try, the next pass writes the child again and learns then.
	if err != nil && !apierrors.IsConflict(err) {
		return st, fmt.Errorf("recording what the server made of %s: %w", w.id, err)
	}
	return st, nil
}
