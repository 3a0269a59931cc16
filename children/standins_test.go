package children_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestTheOldChildOfAWaitingRenameComesBack(t *testing.T) {
	list := func(s site, config string, waits bool) []children.Child {
		l := append(s.children(), of(configMap(config, "name", config), secret(config, "x"))...)
		if l[0].RestartOn = []object{configMap(config)}; waits {
			l, l[0].After = append(l, of(job("migrate", "db:2"))...), []object{job("migrate", "")}
		}
		return l
	}
	for name, c := range map[string]struct {
		to         site
		config     string
		deleted    object
		foreground bool
		comesBack  bool
	}{
		"a Deployment":               {site{workload: "new"}, "web", deployment("web", ""), false, true},
		"a Deployment, pods first":   {site{workload: "new"}, "web", deployment("web", ""), true, true},
		"a ConfigMap":                {site{}, "new", configMap("web"), false, true},
		"a Service":                  {site{workload: "new", service: "new"}, "web", service("web"), false, true},
		"a ServiceAccount":           {site{account: "new"}, "web", &corev1.ServiceAccount{ObjectMeta: named("web")}, false, true},
		"one of which there is none": {site{}, "new", secret("web", ""), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t), list(c.to, c.config, true)
			w.settle(list(site{}, "web", false)...)
			w.settle(want...)
			for range 2 {
				if c.foreground {
					assert.NoError(t, w.DeleteWith(t.Context(), get(w, c.deleted), metav1.DeletePropagationForeground))
				} else if w.has(c.deleted) {
					w.remove(c.deleted)
				}
				w.sync(want...)
				result := w.settle(want...)
				assert.Equal(t, c.comesBack, w.has(c.deleted))
				assert.Equal(t, !c.comesBack, result.Condition.Reason == children.ReasonLost, result.Condition.Message)
				assert.Equal(t, "web web web", w.entry())
			}
			assert.Equal(t, metav1.ConditionTrue, w.release(want, jobPassed).Condition.Status)
			assert.False(t, w.has(c.deleted))
			w.silent(want...)
		})
	}
}

func TestAnOldWorkloadThatIsDeletedForItsSuccessorStaysGone(t *testing.T) {
	w, want := newWorld(t), append(site{workload: "new", image: "bad"}.children(), after(configMap("announce"), deployment("new", "")))
	w.NeverReady(isBad)
	w.settle(site{}.children()...)
	w.settle(want...)
	w.remove(deployment("web", ""))
	assert.NotEqual(t, children.ReasonLost, w.settle(want...).Condition.Reason)
	assert.False(t, w.has(deployment("web", "")))
}

func TestTheOldServiceAccountComesBackWhileARenameWaits(t *testing.T) {
	release := func(name string) []children.Child {
		account, app, migrate := &corev1.ServiceAccount{ObjectMeta: named(name)}, deployment(name, "app:1"), job("migrate", name)
		account.Annotations, app.Spec.Template.Spec.ServiceAccountName = map[string]string{"example.com/identity": name}, name
		return []children.Child{{Object: account}, {Object: migrate, Recreate: true}, after(app, migrate)}
	}
	w, old, renamed := newWorld(t), release("old")[0].Object, release("new")
	w.release(release("old"), jobPassed)
	w.release(renamed, jobFailed)
	w.remove(old)
	w.settle(renamed...)
	assert.Equal(t, "old", get(w, old).GetAnnotations()["example.com/identity"])
	w.silent(renamed...)

	w.remove(job("migrate", ""))
	w.release(renamed, jobPassed)
	assert.False(t, w.has(old))
}

func TestTheOldBindingsComeBackWhileARenameWaits(t *testing.T) {
	role := func(name string, verbs ...string) object {
		return &rbacv1.Role{ObjectMeta: named(name), Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: verbs}}}
	}
	for name, c := range map[string]struct {
		namespace string
		from, to  object
		comesBack bool
	}{
		"a RoleBinding":                   {"prod", role("r", "get"), role("r", "get"), true},
		"a ClusterRoleBinding":            {"", clusterRole("r"), clusterRole("r"), true},
		"its role is renamed too":         {"prod", role("r", "get"), role("s", "get", "list"), true},
		"it has a right that is unwanted": {"prod", role("r", "get", "delete"), role("s", "get"), false},
	} {
		t.Run(name, func(t *testing.T) {
			release := func(name string, role object) []children.Child {
				kind := map[bool]string{true: "ClusterRole", false: "Role"}[role.GetNamespace() == ""]
				app, migrate := deployment(name, "app:1"), job("migrate", name)
				app.Spec.Template.Spec.ServiceAccountName = name
				return append(of(&corev1.ServiceAccount{ObjectMeta: named(name)}, role), grant(c.namespace, name, kind, role.GetName(), name),
					children.Child{Object: migrate, Recreate: true}, after(app, migrate))
			}
			w, old, renamed := newWorld(t), release("old", c.from), release("new", c.to)
			w.release(old, jobPassed)
			w.release(renamed, jobFailed)
			binding := old[2].Object
			before := w.field(binding, "roleRef") + w.field(binding, "subjects")
			w.remove(old[0].Object)
			w.remove(binding)
			result := w.settle(renamed...)
			require.Equal(t, c.comesBack, w.has(binding))
			assert.Equal(t, !c.comesBack, slices.ContainsFunc(result.Leftovers, func(s children.Status) bool { return s.Reason == children.ReasonLost }))
			if c.comesBack {
				assert.Equal(t, before, w.field(binding, "roleRef")+w.field(binding, "subjects"))
				w.silent(renamed...)
			}

			w.remove(job("migrate", ""))
			assert.Equal(t, metav1.ConditionTrue, w.release(renamed, jobPassed).Condition.Status)
			assert.False(t, w.has(binding))
		})
	}
}
