package child

import (
	"cmp"

	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// Allowance counts the objects that one pass creates. The zero value has all of
// [limits.CreatesPerPass] left.
type Allowance struct {
	// Limit replaces that number, unless it is zero.
	Limit int
	taken int
	// Exceeded says that a Take was refused, so another pass must follow soon.
	Exceeded bool
}

// Take reserves n creates, or none if there are not as many left.
func (a *Allowance) Take(n int) bool {
	if a.taken+n > cmp.Or(a.Limit, limits.CreatesPerPass) {
		a.Exceeded = true
		return false
	}
	a.taken += n
	return true
}
