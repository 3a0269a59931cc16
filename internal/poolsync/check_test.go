package poolsync

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
)

func FuzzNameChecksAgreeWithKubernetes(f *testing.F) {
	for _, text := range []string{"", "a", "A_b", "a.b-c", "-a", "a-", "a..b", "a-.b", "a.-b", "é", strings.Repeat("a", 64), strings.Repeat("a", 254)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		require.Equal(t, text != "" && len(validation.IsValidLabelValue(text)) == 0, isLabelValue(text))
		require.Equal(t, len(validation.IsDNS1123Subdomain(text)) == 0, isSubdomain(text))
	})
}
