package poolsync

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/nilcheck"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// A spec that is invalid as a whole reaches no workload, but the data that its digest stands for is
// stored all the same, and pods read it. So its [config] is still kept: see config.go.

// unknownDigest is no [shortHash]. Whichever digest the pool is given next, its pods are looked at.
const unknownDigest = "unknown"

// withDigests returns as much of an invalid request as tells its digests, or nil if it has none.
// Without a valid list of pools, only the template's is known. Input past a limit is not read again.
func (r *Request) withDigests(fault error) *spec {
	s := &spec{Request: r}
	if s.identify() != nil || s.findKinds() != nil || s.isTerminating() {
		return nil
	}
	err := s.findTemplate()
	if s.Template.Parts.Template == nil {
		return nil
	}
	if err != nil || isTooMany(fault) || s.findPools() != nil {
		s.pools, s.index = nil, nil
	}
	if s.templateDigest() == "" && !slices.ContainsFunc(s.pools, func(p Pool) bool { return p.maySetDigest() }) {
		return nil
	}
	return s
}

func isTooMany(fault error) bool {
	var invalid *reconcilekit.InvalidSpecError
	return errors.As(fault, &invalid) && slices.ContainsFunc(invalid.Errs, func(e *field.Error) bool { return e.Type == field.ErrorTypeTooMany })
}

// noteDigests marks the pools for which such a spec has another digest.
func (s *spec) noteDigests(seen *Observed) (plan pass.Decision) {
	inv := inventory{pools: make([]poolMembers, len(s.pools))}
	inv.addRevisions(s, seen.Revisions)
	c, changed := parseConfig(inv.config), false
	if inv.config == nil {
		c.digest = shortHash(s.templateDigest())
	}
	for kind, obj := range s.workloads(seen) {
		if kind == nil || nilcheck.IsNil(obj) || !s.owner.Controls(obj) || obj.GetLabels()[setIDKey] != s.id || kind.Parts(obj).Template == nil {
			continue
		}
		name, digest, annotations := s.poolOf(kind, obj), s.templateDigest(), kind.Parts(obj).Template.Annotations
		if i, wanted := s.index[name]; wanted {
			var known bool
			if digest, known = s.digestFor(s.pools[i]); !known && s.pools[i].mayLeave(annotations, c.of(name).number) {
				digest = unknownDigest
			}
		} else if s.index != nil {
			continue
		}
		switch has, _ := numberAfter(digest, annotations); {
		case digest == "" || annotations[children.DigestAnnotation] == "" || c.of(name).digest == shortHash(digest) && (has || inv.config != nil):
		case has && inv.config == nil: // its own, which stays
			put(&c.pools, configKey(name), poolConfig{digest: shortHash(digest)})
		default:
			put(&c.pools, configKey(name), poolConfig{digest: unknownDigest, number: c.of(name).number})
			changed = true
		}
	}
	if changed {
		c.since = cmp.Or(c.since, seen.Now)
		out := schedule{budget: budget{left: 1}}
		out.add(noPool, nil, nil, s.writeConfig(&inv.history, c))
		plan = out.Decision
	}
	return plan
}

// planInvalid and syncInvalid are all that Plan and Sync do for a request that is invalid as a whole.
func (r *Request) planInvalid(seen *Observed, fault error, validated bool) (plan reconcilekit.Plan) {
	if s := r.withDigests(fault); s != nil {
		plan = s.noteDigests(seen).Plan
	}
	if s := r.withCounts(fault, validated); s != nil {
		plan = appendPlan(plan, s.growAll(seen).Plan)
	}
	return plan
}

func (r *Request) syncInvalid(ctx context.Context, c reconcilekit.Client, now time.Time, fault error, validated bool) (Result, error) {
	result := Result{Status: r.lastStatus(now, fault)}
	var err error
	if s := r.withDigests(fault); s != nil {
		result.Plan, err = s.syncDigests(ctx, c, now)
	}
	if s := r.withCounts(fault, validated); s != nil {
		plan, growErr := s.syncGrowth(ctx, c, now)
		result.Plan, err = appendPlan(result.Plan, plan), errors.Join(err, growErr)
	}
	if err != nil {
		return result, errors.Join(fault, err) // which is tried again
	}
	return result, fault
}

func (s *spec) syncDigests(ctx context.Context, c reconcilekit.Client, now time.Time) (reconcilekit.Plan, error) {
	run := pass.Pass{Client: c, Writer: writer{c}, Live: s.Options.Live, Owner: s.owner.Object, Scheme: s.Options.Scheme, Now: now}
	plan, _, err := run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (pass.Decision, error) {
		seen := Observed{Now: now}
		find := search{spec: s, reader: reader, empty: sets.New[string](), seen: &seen}
		for _, kind := range s.kinds {
			if err := find.list(ctx, kind, having(setIDKey, selection.Equals, s.id), false); err != nil {
				return pass.Decision{}, err
			}
		}
		if err := find.revisions(ctx); err != nil {
			return pass.Decision{}, err
		}
		return s.noteDigests(&seen), nil
	})
	return plan, err
}
