package children_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// grant is a ClusterRoleBinding if the namespace is empty.
func grant(namespace, name, roleKind, role, account string) children.Child {
	meta, ref := metav1.ObjectMeta{Namespace: namespace, Name: name}, rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: roleKind, Name: role}
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "prod", Name: account}}
	if namespace == "" {
		return children.Child{Recreate: true, Object: &rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
	}
	return children.Child{Recreate: true, Object: &rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: subjects}}
}

// fixRoles does what a real server does.
func fixRoles(obj, old object) error {
	roleOf := func(obj object) (ref rbacv1.RoleRef) {
		switch binding := obj.(type) {
		case *rbacv1.RoleBinding:
			ref = binding.RoleRef
		case *rbacv1.ClusterRoleBinding:
			ref = binding.RoleRef
		}
		return ref
	}
	if old != nil && roleOf(old) != roleOf(obj) {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "RoleBinding"}, obj.GetName(), field.ErrorList{field.Invalid(field.NewPath("roleRef"), "", "cannot change roleRef")})
	}
	return nil
}

func TestAMistypedRoleReplacesNoBinding(t *testing.T) {
	role := func(name string) object { return &rbacv1.Role{ObjectMeta: named(name)} }
	for name, c := range map[string]struct {
		namespace, kind, name string
		typo                  object
	}{
		"a ClusterRoleBinding":           {"", "ClusterRole", "b", clusterRole("veiw")},
		"a RoleBinding of a ClusterRole": {"prod", "ClusterRole", "b", clusterRole("veiw")},
		"a RoleBinding of a Role":        {"prod", "Role", "b", role("veiw")},
		"one that is renamed with it":    {"", "ClusterRole", "b-veiw", clusterRole("veiw")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, clusterRole("view"), role("view"))
			old, next := grant(c.namespace, "b", c.kind, "view", "app"), grant(c.namespace, c.name, c.kind, "veiw", "app")
			w.AddWebhook(fixRoles)
			w.settle(old)
			require.NoError(t, w.Advance(t.Context(), time.Minute))
			uid := get(w, old.Object).GetUID()
			result := w.persist(w, next)
			require.True(t, w.has(old.Object))
			assert.Equal(t, uid, get(w, old.Object).GetUID())
			assert.NotEqual(t, metav1.ConditionTrue, result.Condition.Status)
			assert.Contains(t, result.Condition.Message, "veiw, which does not exist")

			require.NoError(t, w.Create(t.Context(), c.typo))
			assert.Equal(t, metav1.ConditionTrue, w.settle(next).Condition.Status)
			assert.Equal(t, `"veiw"`, w.field(next.Object, "roleRef", "name"))
			assert.Equal(t, c.name == "b", w.has(old.Object))
			w.silent(next)
		})
	}
}

func TestARevocationIsNotTakenForAMistypedRole(t *testing.T) {
	old := grant("prod", "b", "ClusterRole", "view", "app")
	for name, c := range map[string]struct {
		want   children.Child
		denied bool
	}{
		"roles may not be read":               {grant("prod", "b", "ClusterRole", "edit", "app"), true},
		"the missing role is another account": {grant("prod", "other", "ClusterRole", "optional", "tool"), false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, clusterRole("view"), clusterRole("edit"))
			w.AddWebhook(fixRoles)
			w.settle(old)
			result := w.persist(w.Intercept(func(call reconciletest.Call, do func() error) error {
				if c.denied && call.Kind == "ClusterRole" {
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
				}
				return do()
			}), c.want)
			assert.Equal(t, metav1.ConditionTrue, result.Condition.Status, result.Condition.Message)
			assert.True(t, !w.has(old.Object) || w.field(old.Object, "roleRef", "name") != `"view"`)
		})
	}
}
