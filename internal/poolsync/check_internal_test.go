package poolsync

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestAPlainNameIsADNSLabel(t *testing.T) {
	for _, text := range []string{"", "a", "0", "z9", "a-b", "-", "-a", "a-", "A", "a.b", "a_b", "a/", "a:", "`", "{", "é", strings.Repeat("a", 63), strings.Repeat("a", 64)} {
		assert.Equal(t, len(validation.IsDNS1123Label(text)) == 0, isPlainName(text), text)
	}
}
