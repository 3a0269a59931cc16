package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// clustersPerMark fits the fleet, and a message, on one line.
const clustersPerMark = 5

// timeline prints a line for each pass that has news.
type timeline struct {
	out   io.Writer
	fleet *fleet
	pause time.Duration
	last  string
	err   error // the first failure to print
}

func newTimeline(out io.Writer, f *fleet, pause time.Duration) *timeline {
	t := &timeline{out: out, fleet: f, pause: pause}
	var groups []string
	for _, g := range f.groups {
		groups = append(groups, fmt.Sprintf("%s (%d)", g.name, len(g.clusters)))
	}
	t.printf("%d clusters: %s\n", len(f.byName), strings.Join(groups, ", "))
	t.printf("A mark is the worst of %d clusters:  X failed  > updating  . pending  # updated\n", clustersPerMark)
	return t
}

func (t *timeline) printf(format string, args ...any) {
	if t.err == nil {
		_, t.err = fmt.Fprintf(t.out, format, args...)
	}
}

func (t *timeline) note(text string) {
	t.printf("\n%s  %s\n", t.fleet.clock.Now().Format("15:04"), text)
}

func (t *timeline) pass(r rollout.Result) {
	var line strings.Builder
	for _, g := range t.fleet.groups {
		for clusters := range slices.Chunk(g.clusters, clustersPerMark) {
			line.WriteByte(mark(clusters, r.Progress.Revision))
		}
		line.WriteByte(' ')
	}
	fmt.Fprintf(&line, " %s: %s", r.Reason, r.Message)
	if line.String() == t.last {
		return
	}
	t.last = line.String()
	time.Sleep(t.pause)
	t.printf("%s  %s\n", t.fleet.clock.Now().Format("15:04"), t.last)
}

func mark(clusters []*cluster, revision string) byte {
	has := func(is func(*cluster) bool) bool { return slices.ContainsFunc(clusters, is) }
	switch {
	case has(func(c *cluster) bool { return c.State == rollout.Failed }):
		return 'X'
	case has(func(c *cluster) bool { return c.State == rollout.Progressing }):
		return '>'
	case has(func(c *cluster) bool { return c.Revision != revision }):
		return '.'
	default:
		return '#'
	}
}
