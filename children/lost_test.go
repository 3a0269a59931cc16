package children_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestAWaitingChildThatCannotBeRestoredIsReported(t *testing.T) {
	for name, child := range map[string]func(version string) object{
		"a Secret":           func(v string) object { return secret("login", v) },
		"a custom kind":      func(v string) object { return widget(`{"k":"` + v + `"}`) },
		"one with no keeper": func(v string) object { return in("far", deployment("app", v)) },
	} {
		for _, obstacle := range []object{job("migrate", "db:2"), configMap("refused")} {
			t.Run(name+", after "+obstacle.GetName(), func(t *testing.T) {
				w, want := newWorld(t), []children.Child{{Object: obstacle}, after(child("2"), obstacle)}
				w.AddWebhook(refuseByName)
				w.settle(of(child("1"))...)
				w.endure(want...)
				w.remove(child("1"))
				result, _ := w.try(w, want...)
				assert.Equal(t, children.ReasonLost, result.Children[1].Reason)
				assert.Equal(t, metav1.ConditionFalse, result.Condition.Status)
				assert.Contains(t, strings.Join(w.events, "\n"), "Warning Lost")
				assert.False(t, w.has(child("1")))

				assert.Equal(t, metav1.ConditionTrue, w.settle(of(child("2"))...).Condition.Status)
			})
		}
	}
}

func TestAChildComesBackThoughAChangeToItsNamespaceIsRefused(t *testing.T) {
	w, far, config := newWorld(t), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "far"}}, in("far", configMap("config"))
	w.AddWebhook(func(obj, _ object) error {
		if obj.GetLabels()["refused"] != "" {
			return apierrors.NewForbidden(schema.GroupResource{}, "far", errors.New("not that label"))
		}
		return nil
	})
	w.settle(of(far, config)...)
	far.Labels = map[string]string{"refused": "yes"}
	w.remove(config)
	w.endure(of(far, config)...)
	assert.True(t, w.has(config))
}

func TestAWaitingRoleKeepsEveryRightThatIsKnown(t *testing.T) {
	// A rule is its verbs, its resources and any names.
	roleOf := func(rules string) *rbacv1.Role {
		r := &rbacv1.Role{ObjectMeta: named("r")}
		for _, rule := range strings.Split(rules, "; ") {
			parts := strings.Fields(rule)
			r.Rules = append(r.Rules, rbacv1.PolicyRule{APIGroups: []string{""},
				Verbs: strings.Split(parts[0], ","), Resources: strings.Split(parts[1], ","), ResourceNames: append([]string(nil), parts[2:]...)})
		}
		return r
	}
	for name, c := range map[string]struct {
		last, next, edited, want string
	}{
		"a verb is added":         {last: "get pods", next: "get,list pods", want: "get pods"},
		"all are added":           {last: "get pods a", next: "* *", want: "get pods a"},
		"a verb is dropped":       {last: "get,list pods", next: "get,watch pods", want: "get pods"},
		"a wildcard is dropped":   {last: "* pods", next: "get *", want: "get pods"},
		"a name is added":         {last: "get pods", next: "get pods a", want: "get pods a"},
		"a star is only a name":   {last: "get pods a; get nodes", next: "get pods *; get nodes", want: "get nodes"},
		"it is widened by hand":   {last: "get pods", next: "list pods", edited: "* *", want: "get pods"},
		"it is rewritten by hand": {last: "get pods; get nodes", next: "get pods", edited: "* secrets", want: "get pods"},
	} {
		t.Run(name, func(t *testing.T) {
			w, migrate := newWorld(t), job("migrate", "db:2")
			w.settle(children.Child{Object: configMap("first")}, after(roleOf(c.last), configMap("first")))
			want := []children.Child{{Object: migrate}, after(roleOf(c.next), migrate)}
			w.settle(want...)
			setRules := func(rules string) {
				stored := get(w, roleOf(rules))
				stored.Rules = roleOf(rules).Rules
				assert.NoError(t, w.Update(t.Context(), stored))
			}
			if c.edited == "" {
				w.remove(roleOf(c.last))
			} else {
				setRules(c.edited)
			}
			w.sync(want...)
			w.sync(want...)
			result := w.sync(want...)
			assert.Empty(t, result.Steps)
			assert.Equal(t, fmt.Sprint(roleOf(c.want).Rules), fmt.Sprint(get(w, roleOf(c.last)).Rules))
			assert.Equal(t, c.want != c.last, result.Condition.Reason == children.ReasonLost)

			setRules(c.last)
			assert.Equal(t, children.ReasonDependency, w.settle(want...).Children[1].Reason, "a right that is put back stays")
			w.report(migrate, jobPassed)
			w.settle(want...)
			assert.Equal(t, fmt.Sprint(roleOf(c.next).Rules), fmt.Sprint(get(w, roleOf(c.last)).Rules))
		})
	}
}
