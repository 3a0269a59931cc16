package instanceset_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARevertRestartsThePodsThatReadTheWithdrawnConfiguration(t *testing.T) {
	config := func(digest string) tweak {
		return func(s *spec) { s.Template.Annotations = map[string]string{"reconcilekit.io/config-digest": digest} }
	}
	for name, c := range map[string]struct {
		edit []tweak
		want []string
	}{
		"a new configuration": {[]tweak{config("b"), image("db:bad")}, []string{"db-2", "db-0"}},
		"only a new image":    {[]tweak{image("db:bad")}, []string{"db-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, config("a"))
			s.settle(c.edit...)
			s.drain("db-0")
			s.settle()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
			deleted := s.deletions()
			s.settle(config("a"), image("db:1"))
			require.Equal(t, c.want, *deleted)
			s.requireCondition("Ready", "True", "")
		})
	}
}
