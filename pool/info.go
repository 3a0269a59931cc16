package pool

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit/internal/names"
)

// Info is what you need to render objects for one pool, such as a Service or a ConfigMap.
type Info struct {
	// Set and Name are the names of the set and of the pool.
	Set, Name string
	// PodLabels are on every pod of the pool, and so are the selector of its Service. For a
	// workload that was adopted they are those of its own selector, which the pods of other
	// pools may have too, until its first update has finished.
	PodLabels map[string]string
}

// ObjectName returns a name for the pool's objects that even a Service may have. It is
// "<set>-<pool>" where that is valid, and otherwise a likeness of that with a hash, which no
// release changes.
func (i Info) ObjectName() string {
	name := i.Set + "-" + i.Name
	if len(validation.IsDNS1035Label(name)) == 0 {
		return name
	}
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(name))
	if name[0] < 'a' {
		name = "pool-" + name
	}
	return names.Hashed(name, validation.DNS1035LabelMaxLength, i.Set, i.Name)
}
