package poolsync

import (
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// These bound the memory of a pass, however many pools share a large template.
// They count bytes of JSON, which take several times as much as Go values.
const (
	// keptBytes is how much of what it rendered a pass keeps for its steps.
	keptBytes = 16 << 20
	// writtenBytes is how much of the template the steps of a pass may repeat.
	writtenBytes = 32 << 20
	// stagedBytes is the most that all pools may come to under a rollout strategy,
	// which hashes each of them on every pass of an update, and stores a copy of each.
	stagedBytes = 256 << 20
)

// budget counts the writes that a round may still make.
type budget struct {
	left int
	// shares limits the workloads that are written by a verb, if it has one.
	shares map[reconcilekit.Verb]int
	// cut says that a write had to be left out.
	cut bool
}

func (s *spec) newBudget() budget {
	most := min(limits.CreatesPerPass, max(writtenBytes/len(s.template), 2)) // a workload, and its record
	return budget{left: most - s.round.made, shares: maps.Clone(s.round.shares)}
}

// take counts one write, and reports whether it may be made. Once it has refused
// one it refuses all, so no step is made without an earlier one that it needs.
func (b *budget) take() bool {
	b.left--
	b.cut = b.cut || b.left < 0
	return b.left >= 0
}

func (b *budget) isSpent() bool { return b.left < 0 }

// admits counts t against the share of its verb, and reports whether that has room.
func (b *budget) admits(t *target) bool {
	verb := reconcilekit.Patch
	if t.current == nil {
		verb = reconcilekit.Create
	}
	share, limited := b.shares[verb]
	if limited {
		b.shares[verb], b.cut = share-1, b.cut || share <= 0
	}
	return !limited || share > 0
}

// sizeOf estimates the JSON of a pool's workload.
func (s *spec) sizeOf(p *Pool) int {
	size := len(s.template)
	if p.Patch != nil {
		size += min(len(p.Patch.Raw), limits.PatchBytes)
	}
	for _, tweak := range p.Tweaks {
		size += tweak.size
	}
	return size
}

// isTooLarge reports whether fault is that of [spec.checkSize].
func isTooLarge(fault error) bool {
	var invalid *reconcilekit.InvalidSpecError
	return errors.As(fault, &invalid) && invalid.Errs[0].Type == field.ErrorTypeForbidden && invalid.Errs[0].Field == rolloutPath.String()
}

func (s *spec) checkSize() error {
	if s.Rollout == nil {
		return nil
	}
	var total int64
	for i := range s.pools {
		total += int64(s.sizeOf(&s.pools[i]))
	}
	if total <= stagedBytes {
		return nil
	}
	return Invalid(field.Forbidden(rolloutPath, fmt.Sprintf("is for at most %d MiB of workloads, and these %d pools come to %d MiB: "+
		"make the template smaller, or split the pools between sets", stagedBytes>>20, len(s.pools), (total+1<<20-1)>>20)))
}
