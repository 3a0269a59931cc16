package rollout

import (
	"math"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// Validate returns what is wrong with the strategy, which is at path in your
// spec. [Decide] checks the same, under the path "rolloutStrategy".
func (s Strategy) Validate(path *field.Path) field.ErrorList {
	_, errs := s.parse(path)
	return errs
}

// rules is a Strategy parsed, with its defaults filled in.
type rules struct {
	strategyType   Type
	deadline       *time.Duration
	soak           time.Duration
	maxFailures    amount
	maxConcurrency amount
	mandatory      []GroupKey
	paused         bool
	gates          []Gate
	rollsBack      bool
	aborted        bool
}

func (s Strategy) parse(path *field.Path) (rules, field.ErrorList) {
	p := parser{rules: rules{strategyType: s.Type, paused: s.Paused, gates: s.Gates, rollsBack: s.RollbackOnFailure, aborted: s.Abort}}
	switch s.Type {
	case All:
		settings, at := ptr.Deref(s.All, AllSettings{}), path.Child("all")
		p.parseDeadline(settings.ProgressDeadline, at)
		if s.RollbackOnFailure {
			p.maxFailures = p.parseAmount(settings.MaxFailures, at.Child("maxFailures"))
		}
	case Progressive:
		settings, at := ptr.Deref(s.Progressive, ProgressiveSettings{}), path.Child("progressive")
		p.parseHealth(settings.Health, at)
		p.maxConcurrency = p.parseAmount(settings.MaxConcurrency, at.Child("maxConcurrency"))
	case ProgressivePerGroup:
		settings, at := ptr.Deref(s.ProgressivePerGroup, PerGroupSettings{}), path.Child("progressivePerGroup")
		p.parseHealth(settings.Health, at)
		p.maxConcurrency = p.parseAmount(settings.MaxConcurrency, at.Child("maxConcurrency"))
		if n := settings.MaxConcurrency; n != nil && n.Type == intstr.Int && n.IntVal < 0 {
			p.reject(field.Invalid(at.Child("maxConcurrency"), n.IntVal, "must not be negative"))
		}
	default:
		p.reject(field.NotSupported(path.Child("type"), string(s.Type), []Type{All, Progressive, ProgressivePerGroup}))
	}
	p.checkGates(path.Child("gates"))
	return p.rules, append(p.errs, s.misplacedSettings(path)...)
}

// parser fills in rules and collects every complaint on the way.
type parser struct {
	rules
	errs field.ErrorList
}

func (p *parser) reject(err *field.Error) { p.errs = append(p.errs, err) }

func (p *parser) parseHealth(h Health, path *field.Path) {
	p.parseDeadline(h.ProgressDeadline, path)
	p.maxFailures = p.parseAmount(h.MaxFailures, path.Child("maxFailures"))
	p.mandatory = h.MandatoryDecisionGroups
	if h.MinSuccessTime == "" {
		return
	}
	var err error
	if p.soak, err = time.ParseDuration(h.MinSuccessTime); err != nil {
		p.reject(field.Invalid(path.Child("minSuccessTime"), h.MinSuccessTime, `must be a duration such as "90s" or "1h30m"`))
	}
}

// afterNumber returns what follows the digits at the start of text, and whether there are any.
func afterNumber(text string) (string, bool) {
	rest := strings.TrimLeft(text, "0123456789")
	return rest, rest != text
}

func (p *parser) parseDeadline(text string, parent *field.Path) {
	if text == "" || text == "None" {
		return
	}
	deadline, err := time.ParseDuration(text)
	if unit, ok := afterNumber(text); err != nil || !ok || strings.IndexAny(unit, "hms") != 0 {
		p.reject(field.Invalid(parent.Child("progressDeadline"), text,
			`must be "None" or a duration that begins with whole hours, minutes or seconds, such as "90s" or "1h30m"`))
	}
	p.deadline = &deadline
}

func (p *parser) parseAmount(v *intstr.IntOrString, path *field.Path) amount {
	switch {
	case v == nil:
		return amount{}
	case v.Type == intstr.Int:
		return amount{n: max(0, int64(v.IntVal))}
	}
	if unit, ok := afterNumber(v.StrVal); !ok || unit != "" && unit != "%" {
		p.reject(field.Invalid(path, v.StrVal, `must be a whole number or a percentage, such as 2 or "25%"`))
		return amount{}
	}
	digits, percent := strings.CutSuffix(v.StrVal, "%")
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		n = math.MaxInt64 // Digits fail only by being too many, and any total is less.
	}
	return amount{n: n, percent: percent}
}

func (p *parser) checkGates(path *field.Path) {
	seen := sets.New[string]()
	for i, gate := range p.gates {
		switch {
		case gate.GroupName == "":
			p.reject(field.Required(path.Index(i).Child("groupName"), "a gate stands before a named group"))
		case seen.Has(gate.GroupName):
			p.reject(field.Duplicate(path.Index(i).Child("groupName"), gate.GroupName))
		}
		seen.Insert(gate.GroupName)
	}
}

// amount is a count or a percentage. intstr's own scaling goes through floating
// point, where 28% of 25 rounds up to 8.
type amount struct {
	n       int64
	percent bool
}

// of returns the amount as a number between 0 and total.
func (a amount) of(total int) int {
	if a.percent {
		return int((min(a.n, 100)*int64(total) + 99) / 100)
	}
	return int(min(a.n, int64(total)))
}
