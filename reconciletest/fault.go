package reconciletest

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Fault is a way for one of a reconciler's calls to go wrong.
type Fault string

// The faults.
const (
	// Fail refuses a read or a write with ServiceUnavailable.
	Fail Fault = "fail"
	// LoseReply carries out a write, but returns a Timeout error.
	LoseReply Fault = "lose"
	// Crash kills the reconciler once the call has been carried out: its context is
	// cancelled, its further calls fail, and [Scenario.Start] makes a new one.
	Crash Fault = "crash"
	// Lag holds the cache of one kind where the reconciler last saw it, for the rest
	// of the pass and the next two. Other kinds, and [Env.Live], stay current.
	Lag Fault = "lag"
	// Conflict has a third party write to the object just before the reconciler does,
	// changing only its resourceVersion.
	Conflict Fault = "conflict"
	// Overtake gives the stand-ins a turn in the middle of a pass.
	Overtake Fault = "overtake"
)

const (
	undisturbed = "undisturbed"
	lagPasses   = 2
)

func allFaults() []Fault {
	return []Fault{Fail, LoseReply, Crash, Lag, Conflict, Overtake}
}

func (f Fault) known() bool {
	return slices.Contains(allFaults(), f)
}

// A disturbance is a fault or an edit, and when it happens: at the first call
// from the at-th on to which it applies, or at the at-th quiet point.
type disturbance struct {
	fault Fault
	edit  int // counted from 1, if there is no fault
	at    int
	quiet bool
}

// A tracedCall is a call with what decides which faults can matter to it.
type tracedCall struct {
	Call
	opensPass bool
	news      bool // it reads from the cache, which has changed since the last such read
	unsettled bool // the stand-ins have not seen the latest change
}

func (d disturbance) appliesTo(call tracedCall) bool {
	switch d.fault {
	case LoseReply:
		return !call.isRead()
	case Crash:
		// A crash at any other read leaves what one at the call before it does.
		return !call.isRead() || call.opensPass
	case Lag:
		return call.news
	case Conflict:
		return !call.isRead() && call.Verb != Create
	case Overtake:
		return call.unsettled
	default:
		return true
	}
}

func (s *Scenario) disturbances() []disturbance {
	faults := s.Faults
	if len(faults) == 0 {
		faults = allFaults()
	}
	var all []disturbance
	for _, fault := range faults {
		all = append(all, disturbance{fault: fault})
	}
	for i := range s.Edits {
		all = append(all, disturbance{edit: i + 1})
	}
	return all
}

// draw puts half of the faults close behind the one before, since faults far
// apart are little more than single ones.
func draw(random *rand.Rand, kinds []disturbance, calls int) []disturbance {
	const fewest, most, near = 2, 6, 8
	var faults []disturbance
	for range fewest + random.IntN(most-fewest+1) {
		d := kinds[random.IntN(len(kinds))]
		if d.edit > 0 {
			kinds = slices.DeleteFunc(slices.Clone(kinds), func(d disturbance) bool { return d.edit > 0 })
		}
		if d.at = 1 + random.IntN(max(calls, 1)); len(faults) > 0 && random.IntN(2) == 0 {
			d.at = faults[len(faults)-1].at + random.IntN(near)
		}
		faults = append(faults, d)
	}
	slices.SortStableFunc(faults, func(a, b disturbance) int { return a.at - b.at })
	return faults
}

func formatSeed(faults []disturbance) string {
	if len(faults) == 0 {
		return undisturbed
	}
	parts := make([]string, len(faults))
	for i, d := range faults {
		what, when := string(d.fault), strconv.Itoa(d.at)
		if d.edit > 0 {
			what = "edit" + strconv.Itoa(d.edit)
		}
		if d.quiet {
			when = "quiet" + when
		}
		parts[i] = what + "@" + when
	}
	return strings.Join(parts, ",")
}

var seedPart = regexp.MustCompile(`^(?:edit([1-9]\d{0,8})@(quiet)?|([a-z]+)@)([1-9]\d{0,8})$`)

func parseSeed(seed string, edits int) ([]disturbance, error) {
	if seed == undisturbed {
		return nil, nil
	}
	var faults []disturbance
	for part := range strings.SplitSeq(seed, ",") {
		match := seedPart.FindStringSubmatch(part)
		if match == nil {
			return nil, fmt.Errorf("reconciletest: seed: %q is not of the form crash@12", part)
		}
		d := disturbance{fault: Fault(match[3]), quiet: match[2] != ""}
		// The pattern admits only numbers that fit, and an absent one is 0.
		d.edit, _ = strconv.Atoi(match[1])
		d.at, _ = strconv.Atoi(match[4])
		if d.edit > edits || d.edit == 0 && !d.fault.known() {
			return nil, fmt.Errorf("reconciletest: seed: %q names no fault or edit of this scenario", part)
		}
		faults = append(faults, d)
	}
	return faults, nil
}
