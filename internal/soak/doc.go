// Package soak holds only tests. They put every planner, and the reconciler of
// definitions, through generated histories, and try each limit from both sides.
//
// A seed gives a plot: a first spec, then edits to it and acts of third parties.
// A history is one playing of a plot under several faults. Each reconciler has a
// small model of its spec here, written from its documentation, which says what
// may be written and where the cluster must end.
//
// See docs/reliability.md for the commands.
package soak
