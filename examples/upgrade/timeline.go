package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// timeline prints a line for each pass that has something new to show.
type timeline struct {
	out     io.Writer
	cluster *reconciletest.Cluster
	pause   time.Duration
	start   time.Time

	last string
	err  error // the first that showing ran into
}

func newTimeline(out io.Writer, cluster *reconciletest.Cluster, pause time.Duration) *timeline {
	t := &timeline{out: out, cluster: cluster, pause: pause, start: cluster.Clock().Now()}
	t.print("* leads   ! is not ready   ~ is ready, but not yet for minReadySeconds\n")
	t.print(" time  db-0  db-1  db-2  db-3  db-4")
	return t
}

func (t *timeline) print(line string) {
	_, err := fmt.Fprintln(t.out, line)
	t.err = cmp.Or(t.err, err)
	time.Sleep(t.pause)
}

func (t *timeline) announce(news string) { t.print("\n" + news) }

func (t *timeline) show(ctx context.Context, result instanceset.Result) {
	cells := slices.Repeat([]string{"."}, members)
	var pods corev1.PodList
	t.err = cmp.Or(t.err, t.cluster.List(ctx, "", nil, &pods))
	for i, pod := range pods.Items {
		_, cells[i], _ = strings.Cut(pod.Spec.Containers[0].Image, ":")
		for _, status := range result.Status.InstanceStatus {
			if status.PodName == pod.Name {
				cells[i] += marks(status)
			}
		}
	}
	var line strings.Builder
	for _, cell := range cells {
		fmt.Fprintf(&line, "%-6s", cell)
	}
	line.WriteString(comment(result))
	if line.String() != t.last {
		t.last = line.String()
		t.print(fmt.Sprintf("%4.0fs  %s", t.cluster.Clock().Since(t.start).Seconds(), t.last))
	}
}

func marks(status instanceset.InstanceStatus) (marks string) {
	if status.Role == leader {
		marks = "*"
	}
	switch {
	case !status.Ready:
		marks += "!"
	case !status.Available:
		marks += "~"
	}
	return marks
}

// comment says what the pass did to a pod, or else what it waits for.
func comment(result instanceset.Result) string {
	for _, step := range result.Steps {
		if step.Reason == instanceset.ReasonCreate || step.Reason == instanceset.ReasonUpdate {
			return "-> " + strings.ToLower(step.Reason) + " " + step.Object.GetName()
		}
	}
	ready := meta.FindStatusCondition(result.Status.Conditions, "Ready")
	first, _, _ := strings.Cut(ready.Message, ";")
	return cmp.Or(first, "Ready")
}
