package reconcilekit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
)

// ApplyOptions tunes [Plan.Apply]. The zero value reports no events.
type ApplyOptions struct {
	// Recorder, if set, gets a Normal event for each step made, with the step's
	// reason or else "Write", and a Warning for each that failed, with "Failed"
	// after that reason. Losing a race (Conflict, AlreadyExists) is routine behind
	// a cache, and gets none.
	Recorder EventRecorder
	// Owner is the object that events are about. If nil, each is about the
	// object of its step.
	Owner Object
	// Status makes the [UpdateStatus] steps. If nil, the Writer must be able to.
	Status StatusWriter
}

// Outcome is what became of one [Step]. If both fields are nil, the step was
// not tried: one that it needs was not made, or the context had ended.
type Outcome struct {
	// Object is set if the step was made. It is what the server returned or, for
	// a delete, a copy of the step's object.
	Object Object
	// Err is set if the step failed. It names the object and wraps the cause.
	Err error
}

// Apply makes the steps in order, and returns an [Outcome] for each.
//
// A failure holds back the steps that need the failed one, and no others. The
// error joins every failure, and the context's error if that ended first.
// Deleting an object that is already gone succeeds. The plan is left as it was.
// A malformed plan is an [InvalidSpecError], and none of it is applied.
func (p Plan) Apply(ctx context.Context, w Writer, opts ApplyOptions) ([]Outcome, error) {
	outcomes := make([]Outcome, len(p.Steps))
	if opts.Status == nil {
		opts.Status, _ = w.(StatusWriter)
	}
	if faults := p.validate(w, opts.Status); len(faults) > 0 {
		return outcomes, &InvalidSpecError{Errs: faults}
	}
	var errs []error
	notMade := func(i int) bool { return outcomes[i].Object == nil }
	for i, step := range p.Steps {
		if err := ctx.Err(); err != nil {
			errs = append(errs, fmt.Errorf("stopped before %s: %w", step.action(), err))
			break
		}
		if slices.ContainsFunc(step.Needs, notMade) {
			continue
		}
		outcomes[i] = step.apply(ctx, w, opts.Status)
		opts.report(step, outcomes[i].Err)
		errs = append(errs, outcomes[i].Err)
	}
	return outcomes, errors.Join(errs...)
}

func (p Plan) validate(w Writer, status StatusWriter) (faults field.ErrorList) {
	if w == nil && len(p.Steps) > 0 {
		faults = append(faults, field.Required(field.NewPath("writer"), ""))
	}
	verbs := []Verb{Create, Update, Patch, Delete, UpdateStatus}
	for i, step := range p.Steps {
		path := field.NewPath("steps").Index(i)
		if !slices.Contains(verbs, step.Verb) {
			faults = append(faults, field.NotSupported(path.Child("verb"), step.Verb, verbs))
		}
		if step.Verb == UpdateStatus && status == nil {
			faults = append(faults, field.Invalid(path.Child("verb"), step.Verb, "needs a StatusWriter"))
		}
		if nilcheck.IsNil(step.Object) {
			faults = append(faults, field.Required(path.Child("object"), ""))
		}
		if step.Verb == Patch && (step.PatchType == "" || len(step.Patch) == 0) {
			faults = append(faults, field.Required(path.Child("patch"), "a patch step needs a patch and its type"))
		}
		for j, need := range step.Needs {
			if need < 0 || need >= i {
				faults = append(faults, field.Invalid(path.Child("needs").Index(j), need, "must be the index of an earlier step"))
			}
		}
	}
	return faults
}

func (s Step) apply(ctx context.Context, w Writer, status StatusWriter) Outcome {
	// A Writer overwrites its argument, which may belong to a cache.
	obj, ok := s.Object.DeepCopyObject().(Object)
	if !ok {
		return Outcome{Err: fmt.Errorf("%s: the copy of a %T has no metadata", s.action(), s.Object)}
	}
	var err error
	switch s.Verb {
	case Create:
		err = w.Create(ctx, obj)
	case Update:
		err = w.Update(ctx, obj)
	case UpdateStatus:
		err = status.UpdateStatus(ctx, obj)
	case Patch:
		err = w.Patch(ctx, obj, s.PatchType, s.Patch)
	case Delete:
		if err = w.Delete(ctx, obj); apierrors.IsNotFound(err) {
			err = nil
		}
	}
	if err != nil {
		return Outcome{Err: fmt.Errorf("%s: %w", s.action(), err)}
	}
	return Outcome{Object: obj}
}

func (o ApplyOptions) report(step Step, err error) {
	if o.Recorder == nil || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return
	}
	about := o.Owner
	if nilcheck.IsNil(about) {
		about = step.Object
	}
	// The events API refuses an event with no reason.
	reason := step.Reason
	if reason == "" {
		reason = "Write"
	}
	if err != nil {
		o.Recorder.Eventf(about, corev1.EventTypeWarning, reason+"Failed", "%s", err)
		return
	}
	o.Recorder.Eventf(about, corev1.EventTypeNormal, reason, "%s", step)
}
