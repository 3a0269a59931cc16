package instanceset_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARevertRestartsThePodsThatReadTheWithdrawnConfiguration(t *testing.T) {
	for name, c := range map[string]struct {
		key  string
		next string
		want []string
	}{
		"a digest of children": {"reconcilekit.io/config-digest", "b", []string{"db-2", "db-0"}},
		"a chart's checksum":   {"checksum/config", "b", []string{"db-2", "db-0"}},
		"a key that is listed": {"secret-version", "b", []string{"db-2", "db-0"}},
		"another annotation":   {"team", "b", []string{"db-2"}},
		"only a new image":     {"checksum/config", "a", []string{"db-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			config := func(value string) tweak {
				return func(s *spec) { s.Template.Annotations = map[string]string{c.key: value} }
			}
			s := running(t, config("a"))
			s.opts.RestartAnnotations = []string{"secret-version"}
			s.settle(config(c.next), image("db:bad"))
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
