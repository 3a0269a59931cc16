package children_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func account(name string) *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: named(name)}
}

func runningAs(name, workload string, grace *int64) []children.Child {
	return of(account(name), with(deployment(workload, "app:1"), func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.ServiceAccountName, d.Spec.Template.Spec.TerminationGracePeriodSeconds = name, grace
	}))
}

func TestAnAccountOutlastsItsPods(t *testing.T) {
	for name, c := range map[string]struct {
		grace *int64
		next  []children.Child
	}{
		"it is renamed":            {nil, runningAs("new", "app", nil)},
		"its workload is too":      {nil, runningAs("new", "next", nil)},
		"both leave":               {nil, nil},
		"the old pods take longer": {ptr.To[int64](600), runningAs("new", "app", nil)},
		"the same, with a rename":  {ptr.To[int64](600), runningAs("new", "next", nil)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.settle(runningAs("old", "app", c.grace)...)
			var stopping metav1.Time // when the last old pod has to be gone
			w.Watch(func(write reconciletest.Write) {
				if pod, ok := write.After().(*corev1.Pod); ok && pod.Spec.ServiceAccountName == "old" && pod.DeletionTimestamp != nil && stopping.IsZero() {
					stopping = *pod.DeletionTimestamp
				}
				if write.Kind == "ServiceAccount" && write.After() == nil {
					assert.False(t, stopping.IsZero() || w.Clock().Now().Before(stopping.Time), "at %v, its pods may run until %v", w.Clock().Now(), stopping)
				}
			})
			assert.Equal(t, metav1.ConditionTrue, w.settle(c.next...).Condition.Status)
			require.False(t, w.has(account("old")))
		})
	}
}

func TestAnAccountKeepsItsRightsWhileItsPodsStop(t *testing.T) {
	const same, renamed = "%.0s", "-%s"
	for name, c := range map[string]struct{ rights, workload string }{
		"the binding stays":       {same, same},
		"it is renamed too":       {renamed, same},
		"the workload is renamed": {same, renamed},
		"all are":                 {renamed, renamed},
	} {
		t.Run(name, func(t *testing.T) {
			bound := func(name string) []children.Child {
				role := &rbacv1.Role{ObjectMeta: named("role" + fmt.Sprintf(c.rights, name))}
				binding := &rbacv1.RoleBinding{ObjectMeta: named("binding" + fmt.Sprintf(c.rights, name)),
					RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
					Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: "prod", Name: name}}}
				return append(runningAs(name, "app"+fmt.Sprintf(c.workload, name), ptr.To[int64](600)), of(role, binding)...)
			}
			w, old, want := newWorld(t), bound("old"), bound("new")
			w.settle(old...)
			for range 60 {
				w.sync(want...)
				require.NoError(t, w.Advance(t.Context(), time.Second))
			}
			assert.InDelta(t, 570, w.silent(want...).RequeueAfter.Seconds(), 30)
			assert.True(t, w.has(old[2].Object))
			assert.Contains(t, w.field(old[3].Object, "subjects"), `"old"`)

			assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
			assert.Zero(t, w.silent(want...).RequeueAfter)
			assert.NotContains(t, w.field(want[3].Object, "subjects"), `"old"`)
			assert.Len(t, w.stored(), 1+len(want))
		})
	}
}

func TestAnAccountOutlastsTheRunsOfACronJob(t *testing.T) {
	nightly := func(name string) []children.Child {
		cron := &batchv1.CronJob{ObjectMeta: named("nightly"), Spec: batchv1.CronJobSpec{Schedule: "@daily"}}
		cron.Spec.JobTemplate.Spec = job("nightly", "app:1").Spec
		cron.Spec.JobTemplate.Spec.Template.Spec.ServiceAccountName = name
		return of(account(name), cron)
	}
	w, want := newWorld(t), nightly("new")
	w.settle(nightly("old")...)
	w.report(want[1].Object, `{"active":[{"name":"nightly-1"}]}`)
	w.settle(want...)
	assert.True(t, w.has(account("old")))
	w.report(want[1].Object, `{"active":[{"name":"nightly-2"}]}`)
	w.settle(want...)
	assert.False(t, w.has(account("old")))
}

func TestNothingIsWrittenWhileAnOldAccountIsKept(t *testing.T) {
	for name, to := range map[string]site{"the account is renamed": {account: "new"}, "so is its workload": {account: "new", workload: "new"}} {
		t.Run(name, func(t *testing.T) {
			w, old := newWorld(t), &corev1.ServiceAccount{ObjectMeta: named("web")}
			w.settle(site{}.children()...)
			for range 6 {
				w.sync(to.children()...)
				w.sync(to.children()...)
				require.NoError(t, w.Advance(t.Context(), 3*time.Second))
			}
			require.True(t, w.has(old))
			w.silent(to.children()...)
			w.settle(to.children()...)
			assert.False(t, w.has(old))
		})
	}
}
