package graphrevision_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/rgdconditions/graphrevision"
)

// These names are stored in users' clusters, and may never change.
func TestGoldenNames(t *testing.T) {
	a := func(n int) string { return strings.Repeat("a", n) }
	assert.Equal(t, "app-r123456", graphrevision.Name("app", 123456))
	assert.Equal(t, a(246)+"-r00007", graphrevision.Name(a(246), 7))
	assert.Equal(t, a(237)+"-r00007-15da3d4f", graphrevision.Name(a(250), 7))
	assert.Regexp(t, "^a{235}-r00007-[0-9a-f]{8}$", graphrevision.Name(a(235)+"-."+a(13), 7))
	assert.Regexp(t, "^gr-r00007-[0-9a-f]{8}$", graphrevision.Name(strings.Repeat("-", 250), 7))
}

func ExampleName() {
	fmt.Println(graphrevision.Name("webapp", 7))
	// Output: webapp-r00007
}
