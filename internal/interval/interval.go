// Package interval holds sets of integers as sorted spans, so that the cost of
// an operation depends on how many spans there are and never on their width.
package interval

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// Span is the integers from Lo to Hi, both included. Lo must not exceed Hi.
type Span struct{ Lo, Hi int32 }

// Len is the number of integers in the span.
func (s Span) Len() int64 { return int64(s.Hi) - int64(s.Lo) + 1 }

// All yields the span's integers in ascending order.
func (s Span) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		// Counting in 64 bits ends the loop when Hi is the largest int32.
		for n := int64(s.Lo); n <= int64(s.Hi); n++ {
			if !yield(int32(n)) {
				return
			}
		}
	}
}

// Set is a list of ascending spans that neither overlap nor touch. No method
// changes a Set, and results may share memory with the operands.
type Set []Span

// Union returns the set that covers the spans. It takes the slice over.
func Union(spans []Span) Set {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Lo, b.Lo) })
	set := spans[:0]
	for _, s := range spans {
		if last := len(set) - 1; last >= 0 && int64(s.Lo) <= int64(set[last].Hi)+1 {
			set[last].Hi = max(set[last].Hi, s.Hi)
		} else {
			set = append(set, s)
		}
	}
	return set
}

// Of returns the set of the numbers, which may come in any order and repeat.
func Of(numbers []int32) Set {
	var spans []Span
	for i := 0; i < len(numbers); i++ {
		lo := numbers[i]
		for i+1 < len(numbers) && int64(numbers[i+1]) == int64(numbers[i])+1 {
			i++
		}
		spans = append(spans, Span{lo, numbers[i]})
	}
	return Union(spans)
}

// Len is the number of integers in the set.
func (s Set) Len() int64 {
	var n int64
	for _, span := range s {
		n += span.Len()
	}
	return n
}

// Has reports whether n is in the set.
func (s Set) Has(n int32) bool {
	rest := s.from(n)
	return len(rest) > 0 && rest[0].Lo <= n
}

// from drops the spans that end below n. The search keeps an operation between
// a small set and a large one cheap.
func (s Set) from(n int32) Set {
	return s[sort.Search(len(s), func(i int) bool { return s[i].Hi >= n }):]
}

// Within returns the integers of s that are also in other.
func (s Set) Within(other Set) Set {
	var out Set
	for _, a := range s {
		for _, b := range other.from(a.Lo) {
			if b.Lo > a.Hi {
				break
			}
			out = append(out, Span{max(a.Lo, b.Lo), min(a.Hi, b.Hi)})
		}
	}
	return out
}

// Without returns the integers of s that are not in other.
func (s Set) Without(other Set) Set {
	if len(other) == 0 {
		return s
	}
	var out Set
	for _, a := range s {
		next := int64(a.Lo)
		for _, b := range other.from(a.Lo) {
			if b.Lo > a.Hi {
				break
			}
			if int64(b.Lo) > next {
				out = append(out, Span{int32(next), b.Lo - 1})
			}
			next = int64(b.Hi) + 1
		}
		if next <= int64(a.Hi) {
			out = append(out, Span{int32(next), a.Hi})
		}
	}
	return out
}

// Lowest returns the n lowest integers of the set, or all if it has no more.
func (s Set) Lowest(n int64) Set {
	for i, span := range s {
		if n <= 0 {
			return s[:i:i]
		}
		if span.Len() > n {
			return append(s[:i:i], Span{span.Lo, int32(int64(span.Lo) + n - 1)})
		}
		n -= span.Len()
	}
	return s
}

// Queue hands out the integers of a set from the lowest up, each once.
type Queue struct{ rest Set }

// NewQueue returns a queue of the integers of s.
func NewQueue(s Set) *Queue { return &Queue{slices.Clone(s)} }

// Take removes and returns the n lowest integers left, or all if there are no more.
func (q *Queue) Take(n int64) Set {
	taken := slices.Clone(q.rest.Lowest(n))
	if len(taken) == 0 {
		return nil
	}
	q.rest = q.rest[len(taken)-1:]
	if hi := taken[len(taken)-1].Hi; hi < q.rest[0].Hi {
		q.rest[0].Lo = hi + 1
	} else {
		q.rest = q.rest[1:]
	}
	return taken
}
