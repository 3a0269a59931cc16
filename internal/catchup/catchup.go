// Package catchup is the rule for targets, pools or clusters, that were away while a rollout
// finished. A rollback gives them the revision that they missed. They have yet to try it, so they
// take it one at a time, and the first that fails on it goes back and stops the rest.
package catchup

import "slices"

// Standing is where a target stands with the revision that it missed.
type Standing uint8

const (
	// Apart has missed nothing, is out of reach, or has nothing more to show.
	Apart Standing = iota
	// Due has yet to get it.
	Due
	// Trying has it, and has neither passed nor failed.
	Trying
	// Refused has failed on it.
	Refused
)

// Trial is how a target that has the revision is doing.
type Trial struct {
	Passed, Failed bool
	// Ailing says that it was down before, so that it shows nothing either way.
	Ailing bool
}

// Standing returns what the trial comes to.
func (t Trial) Standing() Standing {
	switch {
	case t.Ailing:
		return Apart
	case t.Failed:
		return Refused
	case t.Passed:
		return Apart
	}
	return Trying
}

// Next returns the index of the target that is to get the revision now, or -1.
func Next[T any](targets []T, standing func(T) Standing, paused bool) int {
	if paused || slices.ContainsFunc(targets, func(t T) bool { s := standing(t); return s == Trying || s == Refused }) {
		return -1
	}
	return slices.IndexFunc(targets, func(t T) bool { return standing(t) == Due })
}
