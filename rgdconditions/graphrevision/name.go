package graphrevision

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Name returns the name of a definition's revision, such as webapp-r00007. One
// that would pass 253 bytes is cut, and ends in a hash of the definition's name.
func Name(definition string, revision int64) string {
	suffix := fmt.Sprintf("-r%05d", revision)
	if len(definition)+len(suffix) <= validation.DNS1123SubdomainMaxLength {
		return definition + suffix
	}
	sum := fnv.New32a()
	sum.Write([]byte(definition))
	suffix += fmt.Sprintf("-%08x", sum.Sum32())
	prefix := strings.TrimRight(definition[:validation.DNS1123SubdomainMaxLength-len(suffix)], ".-")
	return cmp.Or(prefix, "gr") + suffix
}
