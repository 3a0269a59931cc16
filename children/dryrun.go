package children

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/redact"
)

// tryFirst asks about the recreations that d has planned, and the workloads whose ports or configuration it changes.
// It decides again without the writes that would do harm, since what has to follow them would be refused.
func (s *scope) tryFirst(ctx context.Context, c reconcilekit.Client, list []*wanted, d grounded, owner metav1.Object) grounded {
	byID := index(list)
	errs := append(s.tryEntrances(ctx, c, list, d.decision), s.tryRestarts(ctx, c, byID, d.decision)...)
	for _, w := range d.writes {
		if w != nil && w.replaces {
			byID[w.id].refusal = s.trySuccessor(ctx, c, w)
			errs = append(errs, byID[w.id].refusal)
		}
	}
	if d.refusals = errors.Join(errs...); d.refusals != nil {
		d.decision = s.decide(list, d.seen, owner)
	}
	return d
}

// tryPreviews notes in list the sources whose previews a quota refuses, and reports whether there are any.
// It asks only for a Job that nothing else keeps from starting, since until then a source may as well wait.
func (s *scope) tryPreviews(ctx context.Context, c reconcilekit.Client, list []*wanted, d decision) (found bool) {
	for _, job := range d.writes {
		if job == nil || job.Verb != reconcilekit.Create || job.wanted == nil || job.wanted.previewed == nil || !canStart(job.wanted, list, d) {
			continue
		}
		for _, src := range job.wanted.previewed {
			i := slices.IndexFunc(d.writes, func(w *write) bool { return w != nil && w.id == previewOf(src) && w.Verb == reconcilekit.Create })
			if i >= 0 && isOverQuota(dryRunCreate(ctx, c, d.writes[i], d.writes[i].sent)) && s.tryAsCreate(ctx, c, job.wanted, nil) == nil {
				index(list)[src].previewOverQuota, found = true, true
			}
		}
	}
	return found
}

// tryJobs notes in list the Jobs for which a quota has no room beside those that they replace, and reports whether there are any.
func (s *scope) tryJobs(ctx context.Context, c reconcilekit.Client, list []*wanted, d decision) (found bool) {
	for _, job := range d.writes {
		if job == nil || job.Verb != reconcilekit.Create || job.wanted == nil || job.wanted.follows == nil || !canStart(job.wanted, list, d) {
			continue
		}
		if isOverQuota(dryRunCreate(ctx, c, job, job.sent)) {
			index(list)[job.id].crowdedOut, found = true, true
		}
	}
	return found
}

// canStart reports whether all that a Job comes after is up to date, its previews aside.
func canStart(job *wanted, list []*wanted, d decision) bool {
	return !slices.ContainsFunc(job.after, func(w *wanted) bool { return w.index < len(list) && d.states[w.index].current == nil })
}

// dryRunCreate tries content in place of what w sends.
func dryRunCreate(ctx context.Context, c reconcilekit.Client, w *write, content map[string]any) error {
	dry, ok := c.(reconcilekit.DryRunner)
	if !ok {
		return errors.ErrUnsupported
	}
	obj := w.wanted.kind.Object(content)
	return newDiscreet(c, []*write{w}).guard(obj, func() error { return dry.DryRunCreate(ctx, obj) })
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// trySuccessor returns why the object that w takes down could not be created again.
func (s *scope) trySuccessor(ctx context.Context, c reconcilekit.Client, w *write) error {
	if err := checkRole(ctx, pass.Live(c, s.opts.Live), w.wanted); err != nil {
		return fmt.Errorf("%s is not recreated: %w", w.id, err)
	}
	next := s.create(w.wanted)
	next.live = w.live
	err := dryRunCreate(ctx, c, next, withoutHeld(next.sent, w.live))
	// Admission comes before the server finds that the name is taken.
	if err == nil || apierrors.IsAlreadyExists(err) || errors.Is(err, errors.ErrUnsupported) || fitsOnceFreed(err, w) {
		return nil
	}
	return fmt.Errorf("%s is not recreated, since a dry run of its replacement failed: %w", w.id, redact.Refusal(err))
}

// fitsOnceFreed reports whether err is from a quota, which counts the old object too, and
// the new one takes no more of it. Quotas are asked last, so nothing else has refused.
func fitsOnceFreed(err error, w *write) bool {
	if !isOverQuota(err) {
		return false
	}
	return !slices.ContainsFunc(merged(w.wanted, w.live).Changed, func(path string) bool {
		switch w.id.kind {
		case kinds.Pod, kinds.PVC:
			return strings.Contains(path, ".resources") || strings.HasSuffix(path, "ClassName")
		case kinds.Service:
			return path == "spec.type"
		}
		return false
	})
}

// withoutHeld leaves out the address and the ports that a Service holds until it is deleted.
func withoutHeld(content map[string]any, live *member) map[string]any {
	if live.id.kind != kinds.Service {
		return content
	}
	content = runtime.DeepCopyJSON(content)
	spec, _ := content["spec"].(map[string]any)
	old, _ := live.content["spec"].(map[string]any)
	if ip := textAt(old, "clusterIP"); ip != "None" && ip == textAt(spec, "clusterIP") {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	if spec["healthCheckNodePort"] == old["healthCheckNodePort"] {
		delete(spec, "healthCheckNodePort")
	}
	for _, port := range objectsAt(spec, "ports") {
		if slices.ContainsFunc(objectsAt(old, "ports"), func(held map[string]any) bool { return held["nodePort"] == port["nodePort"] }) {
			delete(port, "nodePort")
		}
	}
	return content
}

func objectsAt(content map[string]any, name string) (objects []map[string]any) {
	list, _ := content[name].([]any)
	for _, item := range list {
		if object, ok := item.(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects
}
