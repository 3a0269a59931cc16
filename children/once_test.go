package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
)

const forgetNotes = `{"metadata":{"annotations":{"reconcilekit.io/children.notes":"{}"}}}`

func TestADeletedSecretIsNotGeneratedAgain(t *testing.T) {
	login := func(password string) children.Child {
		return children.Child{Object: secret("login", password), CreateOnce: true}
	}
	for name, c := range map[string]struct {
		then func(w *world)
		want string
	}{
		"it is restored by hand":    {func(w *world) { require.NoError(t, w.Create(t.Context(), secret("login", "first"))) }, "first"},
		"new values are asked for":  {func(w *world) { w.edit(w.owner, forgetNotes) }, "third"},
		"it leaves the list, first": {func(w *world) { w.settle() }, "third"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sync(login("first"))
			w.remove(secret("login", ""))
			result := w.sync(login("second"))
			assert.Equal(t, "False Lost", string(result.Condition.Status)+" "+result.Condition.Reason)
			assert.Contains(t, strings.Join(w.events, "\n"), "Warning Lost Secret prod/login")
			assert.False(t, w.has(secret("login", "")))

			c.then(w)
			assert.Equal(t, metav1.ConditionTrue, w.settle(login("third")).Condition.Status)
			assert.Equal(t, c.want, string(get(w, secret("login", "")).Data["password"]))
			w.silent(login("fourth"))
		})
	}
}

func TestACopyOfTheOwnerGetsASecretOfItsOwn(t *testing.T) {
	w, login := newWorld(t), children.Child{Object: secret("login", "a"), CreateOnce: true}
	w.sync(login)
	twin := custom("Shop", "prod", "twin", `{}`)
	twin.SetAnnotations(get(w, w.owner).GetAnnotations())
	assert.Equal(t, metav1.ConditionTrue, worldOf(t, twin).sync(login).Condition.Status)
}

func TestAJobThatIsMadeToExpireDoesNotRunAgain(t *testing.T) {
	for outcome, want := range map[string]metav1.ConditionStatus{jobPassed: metav1.ConditionTrue, jobFailed: metav1.ConditionFalse} {
		t.Run(string(want), func(t *testing.T) {
			w, migrate := newWorld(t), job("migrate", "")
			w.AddWebhook(func(obj, _ object) error {
				if j, ok := obj.(*batchv1.Job); ok {
					j.Spec.TTLSecondsAfterFinished = ptr.To[int32](60)
				}
				return nil
			})
			w.migrate("1", outcome)
			w.remove(migrate)
			w.settle(migrated("1")...)
			assert.Equal(t, want, w.silent(migrated("1")...).Condition.Status)
			assert.False(t, w.has(migrate))

			assert.Equal(t, metav1.ConditionTrue, w.migrate("2", jobPassed).Condition.Status)
		})
	}
}

func TestADeletedVolumeDoesNotComeBackEmpty(t *testing.T) {
	data := claim("data", "1Gi")
	for name, c := range map[string]struct {
		policy                  children.Child
		unbound, replaced, lost bool
	}{
		"by default":            {lost: true},
		"it is not retained":    {policy: children.Child{Retention: children.Delete}, lost: true},
		"the owner is replaced": {replaced: true, lost: true},
		"it never was bound":    {unbound: true},
		"it may be recreated":   {policy: children.Child{Retention: children.Delete, Recreate: true}},
	} {
		for remedy, do := range map[string]func(w *world){
			"restored":  func(w *world) { require.NoError(w.t, w.Create(w.t.Context(), claim("data", "1Gi"))) },
			"forgotten": func(w *world) { w.edit(w.owner, forgetNotes) },
		} {
			t.Run(name+", "+remedy, func(t *testing.T) {
				c.policy.Object = data
				w, want := newWorld(t), append(of(configMap("config")), c.policy)
				if w.sync(want...); !c.unbound {
					w.settle(want...)
				}
				if w.remove(data); c.replaced {
					w.replaceOwner()
				}
				assert.Equal(t, c.lost, w.settle(want...).Condition.Reason == children.ReasonLost)
				if require.Equal(t, c.lost, !w.has(data)); c.lost {
					do(w)
				}
				assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
				w.silent(want...)
			})
		}
	}
}
