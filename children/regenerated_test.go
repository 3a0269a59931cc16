package children_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestASecretThatIsGeneratedAgainGetsAWarning(t *testing.T) {
	for name, c := range map[string]struct {
		mounted     string
		once, warns bool
	}{
		"generated and in use": {"login", true, true},
		"not in use":           {"other", true, false},
		"not generated":        {"login", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, login, web := newWorld(t), secret("login", "a"), deployment("web", "web:1")
			web.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "login", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: c.mounted}}}}
			want := []children.Child{{Object: login, CreateOnce: c.once}, {Object: web}}
			warned := func() bool { return strings.Contains(strings.Join(w.events, "\n"), "Warning Create Secret prod/login") }
			w.settle(want...)
			assert.False(t, warned())
			w.remove(login)
			w.settle(want...)
			assert.Equal(t, c.warns, warned())
			assert.Empty(t, w.silent(want...).Waits)
		})
	}
}
