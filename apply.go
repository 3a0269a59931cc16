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
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// ApplyOptions tunes [Plan.Apply]. The zero value writes serially, and reports no events.
type ApplyOptions struct {
	// Recorder, if set, gets a Normal event for each step made, with the step's
	// reason or else "Write", and a Warning for each that failed, with "Failed"
	// after that reason. Steps of one batch share their events, and so do the waits
	// of one reason that are warnings. Bookkeeping that succeeds gets none. Nor does
	// losing a race (Conflict, AlreadyExists), which is routine behind a cache, or an
	// eviction that a disruption budget puts off.
	Recorder EventRecorder
	// Owner is the object that events are about. If nil, each is about the
	// object of its step.
	Owner Object
	// Status makes the [UpdateStatus] steps. If nil, the Writer must be able to.
	Status StatusWriter
	// Evictor and Resizer make the [Evict] and [Resize] steps, likewise.
	Evictor PodEvictor
	Resizer PodResizer
	// Concurrency is the most steps of one batch to make at once. Above 1, the
	// Writer must be safe for concurrent use.
	Concurrency int
	// Seed picks the step that is tried at random after a batch has failed. Vary it
	// between passes, so that every step gets its turn.
	Seed int64
}

// Outcome is what became of one [Step]. If both fields are nil, the step was
// not tried: one that it needs was not made, its batch had failed, or the context had ended.
type Outcome struct {
	// Object is set if the step was made. It is what the server returned or, for
	// a delete, a copy of the step's object.
	Object Object
	// Err is set if the step failed. It names the object and wraps the cause. Of an
	// Invalid error it keeps the fields at fault and not their values, which may be secrets.
	Err error
}

// Apply makes the steps in order, and returns an [Outcome] for each.
//
// A failure holds back the steps that need the failed one. The error joins every
// failure, and the context's error if that ended first. Deleting an object that is
// already gone succeeds. The plan is left as it was. A malformed plan is an
// [InvalidSpecError], and none of it is applied.
//
// The steps of a [Step.Batch] are made together, as soon as the first is reached
// and their needs allow: one, then two at once, then four, up to the concurrency.
// After a failure, the last of them is tried, and then one at random. If those
// fail too, the rest are left for another pass, and the random one counts as not tried.
func (p Plan) Apply(ctx context.Context, w Writer, opts ApplyOptions) ([]Outcome, error) {
	if opts.Status == nil {
		opts.Status, _ = w.(StatusWriter)
	}
	if opts.Evictor == nil {
		opts.Evictor, _ = w.(PodEvictor)
	}
	if opts.Resizer == nil {
		opts.Resizer, _ = w.(PodResizer)
	}
	a := &applier{steps: p.Steps, writer: w, opts: opts, outcomes: make([]Outcome, len(p.Steps)), taken: make([]bool, len(p.Steps))}
	if faults := p.validate(w, opts); len(faults) > 0 {
		return a.outcomes, &InvalidSpecError{Errs: faults}
	}
	batches := batchesOf(p.Steps)
	for i, step := range p.Steps {
		switch {
		case step.Batch == "":
			a.make(ctx, unit{i})
		case !a.taken[i]:
			a.makeBatch(ctx, batches[step.Batch])
		}
	}
	opts.report(p, a.outcomes)
	return a.outcomes, a.err(ctx)
}

// applier is the state of one call of Apply.
type applier struct {
	steps    []Step
	writer   Writer
	opts     ApplyOptions
	outcomes []Outcome
	taken    []bool // made, failed, or given up for this pass
}

// unit holds the indexes of steps that are made one after another.
type unit []int

func (a *applier) make(ctx context.Context, u unit) {
	for _, i := range u {
		if a.taken[i] = true; ctx.Err() == nil && !slices.ContainsFunc(a.steps[i].Needs, a.notMade) {
			a.outcomes[i] = a.steps[i].apply(ctx, a.writer, &a.opts)
		}
	}
}

func (a *applier) notMade(i int) bool { return a.outcomes[i].Object == nil }

func (a *applier) failed(i int) bool { return a.outcomes[i].Err != nil }

func (a *applier) err(ctx context.Context) error {
	var errs []error
	var stopped error
	for i, step := range a.steps {
		if errs = append(errs, a.outcomes[i].Err); stopped == nil && ctx.Err() != nil && a.notMade(i) && !a.failed(i) {
			stopped = fmt.Errorf("stopped before %s: %w", step.action(), ctx.Err())
		}
	}
	return errors.Join(append(errs, stopped)...)
}

func (p Plan) validate(w Writer, opts ApplyOptions) (faults field.ErrorList) {
	if w == nil && len(p.Steps) > 0 {
		faults = append(faults, field.Required(field.NewPath("writer"), ""))
	}
	verbs := []Verb{Create, Update, Patch, Delete, UpdateStatus, Evict, Resize}
	for i, step := range p.Steps {
		path := field.NewPath("steps").Index(i)
		if !slices.Contains(verbs, step.Verb) {
			faults = append(faults, field.NotSupported(path.Child("verb"), step.Verb, verbs))
		}
		if step.Verb == UpdateStatus && opts.Status == nil {
			faults = append(faults, field.Invalid(path.Child("verb"), step.Verb, "needs a StatusWriter"))
		}
		if _, isPod := step.Object.(*corev1.Pod); step.Verb == Evict && (!isPod || opts.Evictor == nil) || step.Verb == Resize && (!isPod || opts.Resizer == nil) {
			faults = append(faults, field.Invalid(path.Child("verb"), step.Verb, "needs a *corev1.Pod, and a PodEvictor or a PodResizer"))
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

func (s Step) apply(ctx context.Context, w Writer, opts *ApplyOptions) Outcome {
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
		err = opts.Status.UpdateStatus(ctx, obj)
	case Patch:
		err = w.Patch(ctx, obj, s.PatchType, s.Patch)
	case Delete:
		if err = w.Delete(ctx, obj); apierrors.IsNotFound(err) {
			err = nil
		}
	case Evict:
		if err = opts.Evictor.EvictPod(ctx, obj.(*corev1.Pod)); apierrors.IsNotFound(err) {
			err = nil
		}
	case Resize:
		err = opts.Resizer.ResizePod(ctx, obj.(*corev1.Pod), s.Patch) // validate has checked the type
	}
	if err != nil {
		return Outcome{Err: fmt.Errorf("%s: %w", s.action(), redact.Refusal(err))}
	}
	return Outcome{Object: obj}
}
