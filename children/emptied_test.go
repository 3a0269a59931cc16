package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
)

func TestASecretThatLosesAValueIsLost(t *testing.T) {
	const stripped = `"metadata":{"labels":null,"annotations":null}`
	for name, c := range map[string]struct {
		patch                               string
		adopted, passedBack, lost, restarts bool
		gains, drops                        bool // the list, a key
	}{
		"it is emptied":                 {patch: `{"data":null}`, lost: true},
		"a key is removed":              {patch: `{"data":{"password":null}}`, lost: true},
		"a value is blanked":            {patch: `{"data":{"password":""}}`, lost: true},
		"it is replaced without a key":  {patch: `{` + stripped + `,"data":{"password":null}}`, lost: true},
		"an adopted one loses a key":    {patch: `{"data":{"password":null}}`, adopted: true, lost: true},
		"one passed back is emptied":    {patch: `{"data":null}`, passedBack: true, lost: true},
		"a value is rotated":            {patch: `{"data":{"password":"bmV3"}}`, restarts: true},
		"it is replaced with new ones":  {patch: `{` + stripped + `,"data":{"password":"bmV3"}}`, restarts: true},
		"a key that is unwanted goes":   {patch: `{"data":{"user":null}}`, drops: true, restarts: true},
		"the list gains a key":          {patch: `{}`, gains: true, restarts: true},
		"the list gains one, in theirs": {patch: `{}`, adopted: true, gains: true, restarts: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, login := newWorld(t), secret("login", "first")
			login.StringData["user"] = "shop"
			if c.adopted {
				require.NoError(t, w.Create(t.Context(), login.DeepCopy()))
			}
			want := []children.Child{{Object: login, CreateOnce: true, Adopt: c.adopted}, {Object: deployment("app", "app:1"), RestartOn: []object{login}}}
			w.settle(want...)
			before := w.podUIDs()
			w.edit(login, c.patch)
			switch {
			case c.gains:
				login.StringData["token"] = "new"
			case c.drops:
				delete(login.StringData, "user")
			case c.passedBack:
				want[0].Object = get(w, login)
			}
			result := w.settle(want...)
			assert.Equal(t, c.lost, result.Condition.Reason == children.ReasonLost)
			assert.Equal(t, !c.lost, result.Condition.Status == metav1.ConditionTrue)
			assert.Equal(t, c.restarts, before[0] != w.podUIDs()[0])
			if _, err := result.Digest(login); c.lost {
				assert.ErrorIs(t, err, reconcilekit.ErrNotYet)
				w.edit(login, `{"data":{"password":"Zmlyc3Q=","user":"c2hvcA=="}}`)
				assert.Equal(t, metav1.ConditionTrue, w.settle(want...).Condition.Status)
			}
			w.silent(want...)
		})
	}
}
