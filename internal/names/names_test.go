package names_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit/internal/names"
)

// These names are stored in users' clusters, and may never change.
func TestGoldenNames(t *testing.T) {
	assert.Equal(t, "a-b-c-aan1m5hc", names.Hashed("a-b-c", 52, "a-b", "c"))
	assert.Equal(t, "a-b-c-atkekk6i", names.Hashed("a-b-c", 52, "a", "b-c"))
	assert.Equal(t, "orders-btdvv6fh", names.Fit("orders.eu-west-headless", 16))
}

func TestFit(t *testing.T) {
	assert.Equal(t, "short", names.Fit("short", 5))
	seen := map[string]bool{}
	for n := 1; n < 70; n++ {
		name := names.Fit(strings.Repeat("a", n)+"."+strings.Repeat("b-c", 20), 52)
		assert.LessOrEqual(t, len(name), 52)
		assert.Empty(t, validation.IsDNS1123Subdomain(name), name)
		assert.False(t, seen[name], name)
		seen[name] = true
	}
}
