package children_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestAGeneratedSecretGainsAKey(t *testing.T) {
	const pem = "-----BEGIN CERTIFICATE-----"
	for policy, restarts := range map[string]bool{"it only names it": false, "it restarts on it": true} {
		for name, c := range map[string]struct {
			prefix, token      string // of the password, and what is generated
			immutable, refused bool
			byHand             bool
			reason, says       string
		}{
			"it is added":                  {token: "new"},
			"someone has added it":         {token: "other", byHand: true},
			"the Secret is immutable":      {token: "new", immutable: true, reason: children.ReasonImmutable, says: "token"},
			"it has a discarded password":  {token: "db://shop:second@db", reason: children.ReasonImmutable, says: "token"},
			"it is half of a key pair":     {prefix: pem, token: pem + "new", reason: children.ReasonImmutable, says: "token"},
			"the server refuses the write": {token: "new", refused: true, reason: children.ReasonWriteFailed},
		} {
			t.Run(policy+", "+name, func(t *testing.T) {
				list := func(image, password, token string) []children.Child {
					login, app, key := secret("login", c.prefix+password), deployment("app", image), "password"
					if login.Immutable = ptr.To(c.immutable); token != "" {
						login.StringData["token"], key = token, "token"
					}
					app.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "KEY", ValueFrom: &corev1.EnvVarSource{
						SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: "login"}, Key: key}}}}
					l := []children.Child{{Object: app}, {Object: login, CreateOnce: true}}
					if restarts {
						l[0].RestartOn = []object{login}
					}
					return l
				}
				w, login, want := newWorld(t), secret("login", ""), list("app:2", "second", c.token)
				digest, err := w.settle(list("app:1", "first", "")...).Digest(login)
				require.NoError(t, err)
				pods := w.podUIDs()
				if c.byHand {
					w.edit(login, `{"stringData":{"token":"new"}}`)
				}
				w.AddWebhook(func(obj, _ object) error {
					if s, ok := obj.(*corev1.Secret); ok && c.refused && len(s.Data) > 1 {
						return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("against the policy"))
					}
					return nil
				})
				result := w.persist(w, want...)
				assert.Equal(t, c.prefix+"first", string(get(w, login).Data["password"]))
				if c.reason != "" {
					assert.Equal(t, c.reason, result.Condition.Reason)
					assert.Contains(t, result.Condition.Message, c.says)
					assert.Equal(t, pods, w.podUIDs())
					kept, _ := result.Digest(login)
					assert.Equal(t, digest, kept)
					return
				}
				assert.Equal(t, metav1.ConditionTrue, result.Condition.Status)
				assert.NotEqual(t, pods, w.podUIDs())
				w.silent(list("app:2", "third", "newer")...)
				assert.Equal(t, "new", string(get(w, login).Data["token"]))

				w.edit(login, `{"data":{"token":null}}`)
				assert.Equal(t, children.ReasonLost, w.settle(want...).Condition.Reason)
			})
		}
	}
}
