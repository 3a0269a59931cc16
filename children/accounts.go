package children

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A pod's token ends with its ServiceAccount, and a workload's status counts neither the pods that are stopping nor a
// CronJob's. So an account that has left the list outlasts their grace period, and so do its rights.

// collectionSlack is the seconds that the garbage collector gets to reach the pods of a deleted workload.
const collectionSlack = 10

// lastPods is what the owner notes of such an account, since the templates that named it are replaced.
type lastPods struct {
	// Users has a hash of each child, and each run of a CronJob, that has had pods which ran as it.
	Users []string `json:"users,omitempty"`
	// Grace is the longest of their grace periods, and Until the Unix time at which that ends, once it has begun.
	Grace int64 `json:"grace,omitempty"`
	Until int64 `json:"until,omitempty"`
}

func (p *lastPods) equal(other *lastPods) bool {
	return p == other || p != nil && other != nil && slices.Equal(p.Users, other.Users) && p.Grace == other.Grace && p.Until == other.Until
}

// A retirement is how an account stands that has left the list, and that pods have run as.
type retirement struct {
	lastPods
	why string // it has to stay, or empty
	// wave is the lowest of its users that have left the list too. What comes after those is deleted first.
	wave int
}

type retirements map[id]retirement

func (s *scope) retirementsOf(gone []*member, byID map[id]*wanted, seen view, noted notes) retirements {
	all := retirements{}
	var runners map[string][]*member // by namespace
	for _, m := range gone {
		if !isAccount(m.id) || m.retained() || m.terminating() {
			continue
		}
		if runners == nil {
			runners = runnersIn(seen.inventory)
		}
		r := s.retire(m.id, runners[m.id.key.Namespace], byID, noted[s.keyOf(m.id)].Pods)
		if r.why = cmp.Or(r.why, seen.used[m.id]); r.Users != nil || r.why != "" {
			all[m.id] = r
		}
	}
	return all
}

// runnersIn returns the children that may have pods, in order.
func runnersIn(inv inventory) map[string][]*member {
	runners := map[string][]*member{}
	for _, named := range slices.SortedFunc(maps.Keys(inv), id.compare) {
		m := inv[named]
		ended := named.kind == kinds.Job && health.Of(named.kind, true, m.content).Status != metav1.ConditionUnknown
		if m.tie > unowned && !ended && (named.kind == kinds.Pod || podTemplateOf(m.content) != nil) {
			runners[named.key.Namespace] = append(runners[named.key.Namespace], m)
		}
	}
	return runners
}

func (s *scope) retire(account id, runners []*member, byID map[id]*wanted, noted *lastPods) retirement {
	r := retirement{lastPods: *cmp.Or(noted, &lastPods{}), wave: math.MaxInt}
	used := func(user string) bool { return slices.Contains(r.Users, user) }
	for _, m := range runners {
		w, user, runs := byID[m.id], shortHash(m.id.text()), runsOf(m)
		leaves := w == nil && !s.opts.Partial && m.tie == ours && !m.retained()
		switch {
		case accountOf(m.id, m.content) == account && (leaves || w != nil && accountOf(w.id, w.content) != account):
			r.Users = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Users, runs, []string{user}))))
			r.Grace = max(r.Grace, graceOf(m, w))
			if leaves {
				r.wave = min(r.wave, m.stamp.Wave)
			}
		case slices.ContainsFunc(runs, used):
		case r.Until == 0 && used(user) && w != nil && isWorkload(m.id.kind, m.content) && !isRolledOut(w, judge(w, m.content)):
		default:
			continue
		}
		r.why, r.Until = cmp.Or(r.why, fmt.Sprintf("it is kept for the old pods of %s", m.id)), 0
	}
	if r.why == "" && r.Grace > 0 {
		latest := s.now.Unix() + min(r.Grace, math.MaxInt32) + collectionSlack
		if r.Until = min(cmp.Or(r.Until, latest), latest); r.Until > s.now.Unix() {
			r.why = "it is kept until the old pods have had the time to stop"
		}
	}
	return r
}

func runsOf(m *member) (runs []string) {
	if m.id.kind.String() == "CronJob.batch" {
		for _, run := range mapsAt(m.content, "status", "active") {
			runs = append(runs, shortHash(m.id.text(), textAt(run, "name")))
		}
	}
	return runs
}

// graceOf is 0 where the end of the pods can be seen. It takes a nil w.
func graceOf(m *member, w *wanted) int64 {
	if m.id.kind == kinds.Pod || m.id.kind.String() == "StatefulSet.apps" && w != nil && !w.Recreate {
		return 0
	}
	if grace, set, _ := unstructured.NestedInt64(m.content, append(podTemplateOf(m.content), "spec", "terminationGracePeriodSeconds")...); set {
		return grace
	}
	return corev1.DefaultTerminationGracePeriodSeconds
}

// keeping says for each of gone that is such an account, a binding of one or that binding's role why it stays.
func (all retirements) keeping(gone []*member) map[id]string {
	kept, waves := map[id]string{}, map[id]int{}
	for _, m := range gone {
		waves[m.id] = m.stamp.Wave
	}
	keep := func(named id, r retirement) {
		if waves[named] <= r.wave {
			kept[named] = cmp.Or(kept[named], r.why)
		}
	}
	for _, m := range gone {
		keep(m.id, all[m.id])
		for _, subject := range mapsAt(m.content, "subjects") {
			if r := all[subjectOf(m.id, subject)]; isBinding(m.id.kind) {
				keep(m.id, r)
				keep(roleOf(m.id, m.content), r)
			}
		}
	}
	return kept
}

// noteRetirements adds those of the accounts that remain.
func (s *scope) noteRetirements(noted notes, all retirements, remaining []leftover) {
	for _, m := range remaining {
		if r, has := all[m.id]; has && r.Users != nil {
			n := noted[s.keyOf(m.id)]
			n.Pods = &r.lastPods
			noted[s.keyOf(m.id)] = n
		}
	}
}

// next returns how long it is until the first grace period ends, or 0.
func (all retirements) next(now time.Time) (wait time.Duration) {
	for _, r := range all {
		if left := time.Unix(r.Until, 0).Sub(now); left > 0 {
			wait = min(cmp.Or(wait, left), left)
		}
	}
	return wait
}
