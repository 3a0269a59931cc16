package instanceset

import (
	"strconv"
	"strings"

	"github.com/reconcilekit/reconcilekit/internal/interval"
)

// roll is a list of instances. Its text is stored on revisions, as entries with
// a space between them: "0-2 5 ro:3-4" is four instances of the default template
// and two of the template ro.
type roll []entry

type entry struct {
	template string
	interval.Span
}

// maxRollBytes lets two rolls fit in an object's 256 KiB of annotations. It
// takes some ten thousand gaps to pass it, and a longer roll is cut short.
const maxRollBytes = 100 << 10

func (r roll) with(template string, ordinal int32) roll {
	if last := len(r) - 1; last >= 0 && r[last].Hi == ordinal-1 && r[last].template == template {
		r[last].Hi = ordinal
		return r
	}
	return append(r, entry{template, interval.Span{Lo: ordinal, Hi: ordinal}})
}

func (r roll) appendText(buf []byte) []byte {
	for i, e := range r {
		if len(buf) > maxRollBytes {
			break
		}
		if i > 0 {
			buf = append(buf, ' ')
		}
		if e.template != DefaultTemplateName {
			buf = append(append(buf, e.template...), ':')
		}
		buf = strconv.AppendInt(buf, int64(e.Lo), 10)
		if e.Hi != e.Lo {
			buf = strconv.AppendInt(append(buf, '-'), int64(e.Hi), 10)
		}
	}
	return buf
}

// parseRoll appends the entries of text to r. It skips a malformed one: the
// pass then knows less, and writes the roll afresh.
func parseRoll(r roll, text string) roll {
	for word := range strings.FieldsSeq(text) {
		template, span, named := strings.Cut(word, ":")
		if !named {
			template, span = DefaultTemplateName, word
		}
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		lo, loErr := strconv.ParseInt(first, 10, 32)
		hi, hiErr := strconv.ParseInt(last, 10, 32)
		if loErr == nil && hiErr == nil && lo <= hi {
			r = append(r, entry{template, interval.Span{Lo: int32(lo), Hi: int32(hi)}})
		}
	}
	return r
}

func (r roll) grouped() byTemplate {
	groups := byTemplate{}
	for _, e := range r {
		groups[e.template] = append(groups[e.template], e.Span)
	}
	for name, spans := range groups {
		groups[name] = interval.Union(spans)
	}
	return groups
}
