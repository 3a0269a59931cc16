package conditions

import (
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The API server's limits, in bytes.
const (
	maxReason  = 1024
	maxMessage = 32768
)

// sanitize makes the content of c valid, and reports whether that took a change.
func (s *Set) sanitize(c *metav1.Condition) bool {
	if validStatus(c.Status) && validReason(c.Reason) && len(c.Message) <= maxMessage && utf8.ValidString(c.Message) {
		return false
	}
	if !validStatus(c.Status) {
		c.Status = metav1.ConditionUnknown
	}
	if !validReason(c.Reason) {
		c.Reason = s.FallbackReason
		if !validReason(c.Reason) {
			c.Reason = ReasonUnspecified
		}
	}
	c.Message = cut(c.Message, maxMessage)
	return true
}

func valid(c *metav1.Condition) bool {
	return validStatus(c.Status) && validReason(c.Reason) && len(c.Message) <= maxMessage &&
		c.ObservedGeneration >= 0 && !c.LastTransitionTime.IsZero()
}

func decided(s metav1.ConditionStatus) bool {
	return s == metav1.ConditionTrue || s == metav1.ConditionFalse
}

func validStatus(s metav1.ConditionStatus) bool {
	return decided(s) || s == metav1.ConditionUnknown
}

// validReason agrees with apimachinery's regular expression, one match of which
// costs more than a whole settled pass.
func validReason(reason string) bool {
	if reason == "" || len(reason) > maxReason {
		return false
	}
	for i := range len(reason) {
		switch b := reason[i]; {
		case (b|0x20)-'a' < 26: // a letter of either case
		case i > 0 && ('0' <= b && b <= '9' || b == '_'):
		case i > 0 && i < len(reason)-1 && (b == ',' || b == ':'):
		default:
			return false
		}
	}
	return true
}

func validateType(conditionType string) field.ErrorList {
	return validation.ValidateLabelName(conditionType, typePath())
}

func typePath() *field.Path { return field.NewPath("conditions", "type") }

// cut returns at most limit bytes of valid UTF-8. JSON encoding would replace
// stray bytes anyway, after which the stored text would never equal ours.
func cut(text string, limit int) string {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, string(utf8.RuneError))
	}
	if len(text) <= limit {
		return text
	}
	for !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// stamp returns t as it comes back from the API server: whole seconds, in the
// local zone. The zero time would be sent as null and refused.
func stamp(t time.Time) metav1.Time {
	return metav1.Unix(max(t.Unix(), 0), 0)
}
