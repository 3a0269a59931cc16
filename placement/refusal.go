package placement

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// lastingRefusal is how long a cluster's objects must be refused for that to be the revision's
// failure. A webhook, a quota or a role may refuse for a moment what it then allows.
const lastingRefusal = 2 * time.Minute

// noteRefusals fails the clusters whose objects the server keeps refusing or a stranger holds.
// No plan can see that, and the rollout would wait for them as for slow ones.
func (s *scope) noteRefusals(ctx context.Context, run pass.Pass, d *decision, configMap *corev1.ConfigMap, plan *reconcilekit.Plan) error {
	next, statuses := d.record, d.delivery.Children
	next.Clusters = maps.Clone(next.Clusters)
	for i := range d.clusters {
		c := &d.clusters[i]
		n := min(len(c.objects), len(statuses))
		if c.State == rollout.Progressing && n == len(c.objects) {
			plan.RecheckAfter(s.noteAnswers(c, statuses[:n]))
			next.Clusters[c.name] = c.entry
		}
		statuses = statuses[n:]
	}
	if maps.Equal(next.Clusters, d.record.Clusters) {
		return nil
	}
	second := reconcilekit.Plan{Steps: []reconcilekit.Step{s.writeRecord(configMap, next, d.store.templates)}}
	_, err := run.Apply(ctx, &second)
	plan.Steps = append(plan.Steps, second.Steps...)
	plan.RecheckAfter(pass.Soon)
	return err
}

// noteAnswers takes the statuses of c's objects after a pass's writes. It returns how soon a refusal will have lasted, or 0.
func (s *scope) noteAnswers(c *cluster, statuses []children.Status) time.Duration {
	h := worstOf(statuses)
	switch {
	case h.state != rollout.Failed:
		if !slices.ContainsFunc(statuses, isUnwritten) {
			c.Denied = time.Time{}
		}
		return 0
	case slices.ContainsFunc(statuses, isRefused):
		if c.Denied.IsZero() || c.Denied.After(s.now.Add(maxSkew)) {
			c.Denied = s.now
		}
		if left := c.Denied.Add(lastingRefusal).Sub(s.now); left > 0 {
			c.message, c.isRefused = h.message, true
			return left
		}
	}
	c.enter(h, s.now)
	return 0
}

func isUnwritten(s children.Status) bool {
	return s.Reason == children.ReasonWriteFailed || s.Reason == children.ReasonPending
}

func isRefused(s children.Status) bool { return s.Health == children.Failed && isUnwritten(s) }

// quoteRefusal adds the server's answer to a rollback that begins now, since no cluster will show it afterwards.
func quoteRefusal(r *rollout.Result, clusters []cluster) {
	i := slices.IndexFunc(clusters, func(c cluster) bool {
		return c.State == rollout.Failed && !c.Denied.IsZero() && c.Digest == c.want.digest
	})
	if i >= 0 && r.Rollback != nil && !r.Rollback.Aborted {
		r.Rollback.Message += "; " + clip(clusters[i].name) + ": " + clusters[i].Why
	}
}
