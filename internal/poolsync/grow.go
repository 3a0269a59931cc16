package poolsync

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/patching"
	"github.com/reconcilekit/reconcilekit/pool"
)

// A mistake in the spec must not stop an autoscaler. So a pool that cannot be rendered still
// gets more replicas, on what it runs. It gets no fewer, since an invalid spec deletes nothing.

// grow proposes that for p, whose workload is m or nil.
func (s *spec) grow(p *Pool, m *member) intent {
	if m == nil || m.orphan || m.kind.Parts(m.obj).Replicas == nil {
		return intent{}
	}
	count := ptr.Deref(p.countAfterEdits(m.kind), 0)
	if count <= m.health.Replicas {
		return intent{}
	}
	return s.scaleAlone(m, count, intent{}, "has an invalid spec")
}

// countAfterEdits applies only those parts of the pool's patch or tweaks that may set its count. It returns nil if they fail too.
func (p *Pool) countAfterEdits(kind *pool.Kind) *int32 {
	const word = "replicas"
	if p.interim || !p.mentions(word) {
		return p.Replicas
	}
	workload := kind.New()
	if p.Replicas != nil {
		*kind.Parts(workload).Replicas = ptr.To(*p.Replicas)
	}
	var fault *field.Error
	if p.Patch != nil {
		var patch struct {
			Spec map[string]json.RawMessage `json:"spec"`
		}
		if len(p.Patch.Raw) > limits.PatchBytes || json.Unmarshal(p.Patch.Raw, &patch) != nil || patch.Spec == nil {
			return nil
		}
		maps.DeleteFunc(patch.Spec, func(name string, value json.RawMessage) bool {
			return name == "template" || !strings.Contains(name+string(value), word)
		})
		data, _ := json.Marshal(patch) // it was decoded
		fault = patching.Strategic(workload, data, p.path())
	} else {
		var operations []patching.Operation
		size := 0
		for _, tweak := range p.Tweaks {
			if size += tweak.size; size > limits.PatchBytes {
				return nil
			}
			for _, op := range tweak.Operations {
				if !strings.HasPrefix(op.Path, "/spec/template") && !strings.HasPrefix(op.Path, "/metadata") && strings.Contains(op.Path+string(op.Value), word) {
					operations = append(operations, op)
				}
			}
		}
		fault = patching.JSON(workload, operations, p.path())
	}
	if fault != nil {
		return nil
	}
	return replicasOf(kind.Parts(workload))
}

// withCounts returns as much of an invalid request as tells its pools and their counts, or nil if those are
// not known. So it is if the request was validated: the fault is then in those. Input past a limit is not read again.
func (r *Request) withCounts(fault error, validated bool) *spec {
	request := *r
	s := &spec{Request: &request, onlyCounts: true}
	if validated || isTooMany(fault) || isTooLarge(fault) || s.identify() != nil || s.findKinds() != nil || s.isTerminating() {
		return nil
	}
	if s.findTemplate() != nil {
		request.Source = s.emptyTemplate()
	}
	for _, step := range []func() error{s.findTemplate, s.findPools, s.checkAdoptions, s.checkSpread, s.fingerprint} {
		if step() != nil {
			return nil
		}
	}
	return s
}

// emptyTemplate stands in for one that cannot be read. It has the kind that the status last gave, and no count.
func (s *spec) emptyTemplate() *pool.WorkloadTemplate {
	switch kind := s.kindNamed(string(s.Previous.TemplateType)); kind {
	case nil, Deployment:
		return &pool.WorkloadTemplate{DeploymentTemplate: &pool.DeploymentTemplateSpec{}}
	case StatefulSet:
		return &pool.WorkloadTemplate{StatefulSetTemplate: &pool.StatefulSetTemplateSpec{}}
	default:
		return &pool.WorkloadTemplate{CustomTemplate: &pool.CustomTemplateSpec{Kind: kind.GroupVersionKind.Kind, Spec: runtime.RawExtension{Raw: []byte("{}")}}}
	}
}

// growAll is the plan of such a spec.
func (s *spec) growAll(seen *Observed) pass.Decision {
	inv, err := s.inventory(seen)
	if err != nil {
		return pass.Decision{}
	}
	divided, err := s.spread(inv, seen.Now)
	if err != nil {
		return pass.Decision{}
	}
	out := schedule{budget: s.newBudget()}
	for i := range divided.pools {
		out.add(noPool, nil, nil, s.grow(&divided.pools[i], inv.pools[i].serving()))
	}
	return out.Decision
}

func (s *spec) syncGrowth(ctx context.Context, c reconcilekit.Client, now time.Time) (reconcilekit.Plan, error) {
	run := pass.Pass{Client: c, Writer: writer{c}, Live: s.Options.Live, Recorder: s.Options.Recorder, Owner: s.owner.Object, Scheme: s.Options.Scheme, Now: now}
	plan, _, err := run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (pass.Decision, error) {
		seen := Observed{Now: now}
		if err := s.observe(ctx, reader, pass.Live(c, s.Options.Live), sets.New[string](), &seen); err != nil {
			return pass.Decision{}, err
		}
		return s.growAll(&seen), nil
	})
	return plan, err
}
