package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/reconcilekit/reconcilekit/placement"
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
	t.printf("A mark is the worst of %d clusters:  X failed  < going back  > updating  . pending  # updated\n", clustersPerMark)
	return t
}

func (t *timeline) printf(format string, args ...any) {
	if t.err == nil {
		_, t.err = fmt.Fprintf(t.out, format, args...)
	}
}

func (t *timeline) note(text string) {
	t.printf("\n%s  %s\n", t.fleet.Clock().Now().Format("15:04"), text)
}

func (t *timeline) pass(r placement.Result) {
	marks := map[string]byte{}
	for _, c := range r.Status.Clusters {
		marks[c.Name] = mark(c, r.Status.Rollout.Revision)
	}
	var line strings.Builder
	for _, g := range t.fleet.groups {
		for clusters := range slices.Chunk(g.clusters, clustersPerMark) {
			line.WriteByte(worst(clusters, marks))
		}
		line.WriteByte(' ')
	}
	fmt.Fprintf(&line, " %s: %s", r.Rollout.Reason, r.Rollout.Message)
	if line.String() == t.last {
		return
	}
	t.last = line.String()
	time.Sleep(t.pause)
	t.printf("%s  %s\n", t.fleet.Clock().Now().Format("15:04"), t.last)
}

func mark(c placement.ClusterStatus, revision string) byte {
	switch isPresent := c.Revision == revision; {
	case c.State == rollout.Failed:
		return 'X'
	case c.State == rollout.Progressing && !isPresent:
		return '<'
	case c.State == rollout.Progressing:
		return '>'
	case !isPresent:
		return '.'
	default:
		return '#'
	}
}

func worst(clusters []string, marks map[string]byte) byte {
	const order = "X<>.#"
	rank := func(name string) int { return strings.IndexByte(order, marks[name]) }
	return marks[slices.MinFunc(clusters, func(a, b string) int { return rank(a) - rank(b) })]
}
