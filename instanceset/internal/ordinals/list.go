package ordinals

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/interval"
	"github.com/reconcilekit/reconcilekit/internal/limits"
)

// List names instances by template and ordinal. Its text is stored on revisions:
// "0-2 5 ro:3-4" is four instances of the default template and two of ro.
type List []Entry

// Entry is consecutive instances of one template.
type Entry struct {
	Template string
	interval.Span
}

// With appends an instance.
func (l List) With(template string, ordinal int32) List {
	if last := len(l) - 1; last >= 0 && l[last].Hi == ordinal-1 && l[last].Template == template {
		l[last].Hi = ordinal
		return l
	}
	return append(l, Entry{template, interval.Span{Lo: ordinal, Hi: ordinal}})
}

func (l List) String() string { return string(l.AppendText(nil, math.MaxInt)) }

// AppendText appends the list's text, and stops once buf is longer than limit.
func (l List) AppendText(buf []byte, limit int) []byte {
	for i := 0; i < len(l) && len(buf) <= limit; i++ {
		if i > 0 {
			buf = append(buf, ' ')
		}
		if l[i].Template != "" {
			buf = append(append(buf, l[i].Template...), ':')
		}
		if buf = strconv.AppendInt(buf, int64(l[i].Lo), 10); l[i].Hi != l[i].Lo {
			buf = strconv.AppendInt(append(buf, '-'), int64(l[i].Hi), 10)
		}
	}
	return buf
}

// maxWidth is more than any entry that a set could have written.
const maxWidth = 2 * limits.Instances

// Parse skips a malformed entry, and one that is too wide: the pass then knows less, and writes the list afresh.
func Parse(text string) List { return AppendParsed(nil, text) }

// AppendParsed is Parse into an existing list.
func AppendParsed(l List, text string) List {
	for word := range strings.FieldsSeq(text) {
		template, span, named := strings.Cut(word, ":")
		if !named {
			template, span = "", word
		}
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		lo, loErr := strconv.ParseInt(first, 10, 32)
		hi, hiErr := strconv.ParseInt(last, 10, 32)
		if loErr == nil && hiErr == nil && lo <= hi && hi-lo < maxWidth {
			l = append(l, Entry{template, interval.Span{Lo: int32(lo), Hi: int32(hi)}})
		}
	}
	return l
}

// Exceeds reports whether l has an instance that other lacks.
func (l List) Exceeds(other List) bool { return len(l.Without(other)) > 0 }

// Without returns the instances of l that other lacks, in order.
func (l List) Without(other List) (rest List) {
	groups, gone := l.grouped(), other.grouped()
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		for _, span := range groups[name].Without(gone[name]) {
			rest = append(rest, Entry{name, span})
		}
	}
	return rest
}

func (l List) grouped() ByTemplate {
	groups := ByTemplate{}
	for _, e := range l {
		groups[e.Template] = append(groups[e.Template], e.Span)
	}
	for name, spans := range groups {
		groups[name] = interval.Union(spans)
	}
	return groups
}

// Disjoint sorts l, and groups the ordinals that are not in except. One that is
// listed under several templates goes to one of them, whatever the order of l.
func (l List) Disjoint(except interval.Set) ByTemplate {
	slices.SortFunc(l, func(a, b Entry) int { return cmp.Or(cmp.Compare(a.Lo, b.Lo), strings.Compare(a.Template, b.Template)) })
	groups := ByTemplate{}
	next := int64(0)
	for _, e := range l {
		if int64(e.Hi) >= next {
			groups[e.Template] = append(groups[e.Template], interval.Span{Lo: max(e.Lo, int32(next)), Hi: e.Hi})
			next = int64(e.Hi) + 1
		}
	}
	for name, spans := range groups {
		groups[name] = interval.Union(spans).Without(except)
	}
	return groups
}
