package children_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

func (w *world) replaceOwner() {
	w.edit(w.owner, `{"metadata":{"annotations":null,"finalizers":null}}`)
}

func (w *world) publish(result children.Result) {
	status, err := json.Marshal(map[string]any{"conditions": []metav1.Condition{result.Condition}})
	require.NoError(w.t, err)
	w.report(w.owner, string(status))
}

func TestAReplacedOwnerGeneratesNoSecretAgain(t *testing.T) {
	login, config := children.Child{Object: secret("login", "generated"), CreateOnce: true}, children.Child{Object: configMap("config")}
	type list = []children.Child
	for name, c := range map[string]struct {
		passes    []list
		last      list
		published bool
		lost      bool
	}{
		"beside another child":          {passes: []list{{login, config}}, last: list{login, config}, lost: true},
		"it was added later":            {passes: []list{{config}, {login, config}, {login, config}}, last: list{login, config}, lost: true},
		"the other child leaves":        {passes: []list{{login, config}}, last: list{login}, published: true, lost: true},
		"alone":                         {passes: []list{{login}}, last: list{login}, published: true, lost: true},
		"alone, after an invalid list":  {passes: []list{{login}, {login, login}}, last: list{login}, published: true, lost: true},
		"it comes with the replacement": {passes: []list{{config}}, last: list{login, config}, published: true},
		"it had left the list":          {passes: []list{{login, config}, {config}}, last: list{login, config}, published: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			for _, want := range c.passes {
				if result, _ := w.try(w, want...); c.published {
					w.publish(result)
				}
			}
			w.replaceOwner()
			if w.has(login.Object) {
				w.remove(login.Object)
			}
			for range 2 {
				assert.Equal(t, c.lost, w.sync(c.last...).Condition.Reason == children.ReasonLost)
				assert.Equal(t, c.lost, !w.has(login.Object))
			}
			w.edit(w.owner, forgetNotes)
			assert.Equal(t, metav1.ConditionTrue, w.settle(c.last...).Condition.Status)
			w.silent(c.last...)
		})
	}
}

func TestSparesCostTheFirstPassNoWrite(t *testing.T) {
	w, want := newWorld(t), append(of(configMap("config")), children.Child{Object: secret("login", "a"), CreateOnce: true})
	w.sync(want...)
	w.silent(want...)
}

func TestASecretThatWasRefusedIsNotLost(t *testing.T) {
	w, want, refusing := newWorld(t), append(of(configMap("config")), children.Child{Object: secret("refused", "a"), CreateOnce: true}), true
	w.AddWebhook(func(obj, old object) error {
		if !refusing {
			return nil
		}
		return refuseByName(obj, old)
	})
	w.endure(want...)
	w.replaceOwner()
	refusing = false
	assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
}

func TestAReplacedOwnerRunsNoJobAgain(t *testing.T) {
	for name, c := range map[string]struct {
		want   []children.Child
		reason string
	}{
		"beside other children": {migrated("1"), "Ready"},
		"alone":                 {migrated("1")[:1], children.ReasonLost},
	} {
		t.Run(name, func(t *testing.T) {
			w, migrate := newWorld(t), job("migrate", "")
			w.AddWebhook(forceTTL)
			w.settle(c.want...)
			w.report(migrate, jobPassed)
			w.settle(c.want...)
			w.remove(migrate)
			w.publish(w.settle(c.want...))
			w.replaceOwner()
			w.sync(c.want...)
			assert.Equal(t, c.reason, w.sync(c.want...).Condition.Reason)
			assert.False(t, w.has(migrate))
		})
	}
}

func TestJoinConditions(t *testing.T) {
	const a, b = "; made only once: Secret prod/a", "; made only once: Secret prod/b"
	long := strings.Repeat("x", 32768-len(a))
	is := func(status metav1.ConditionStatus, message string) metav1.Condition {
		return metav1.Condition{Status: status, Reason: string(status), Message: message}
	}
	for name, c := range map[string]struct{ first, second, want metav1.Condition }{
		"the first of two alike":  {is("True", "one"), is("True", "two"+b), is("True", "one"+b)},
		"Unknown before True":     {is("True", "one"+a), is("Unknown", "two"+b), is("Unknown", "two"+b+a)},
		"False before Unknown":    {is("False", "one"), is("Unknown", "two"), is("False", "one")},
		"the names are never cut": {is("False", long+a), is("True", b), is("False", long[len(b):]+a+b)},
	} {
		assert.Equal(t, c.want, children.JoinConditions(c.first, c.second), name)
	}
}
