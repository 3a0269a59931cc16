package casefile

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLackingFields(t *testing.T) {
	type inner struct{ A, B int }
	type outer struct {
		ByName map[string]*inner
		Text   string
	}
	some := outer{ByName: map[string]*inner{"x": {A: 1}, "y": nil}}
	assert.Equal(t, []string{"inner.B", "outer.Text"}, LackingFields(some))
	assert.Empty(t, LackingFields(some, []inner{{B: 1}}, outer{Text: "x"}))
}
