// Upgrade plays the rolling upgrade of a five-member database on the in-memory
// cluster, as a timeline. A bad image stops at the first member, and its revert
// heals that one. The good image then rolls through, leader last, although the
// leader changes on the way.
//
//	go run ./examples/upgrade
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

func main() {
	pause := flag.Duration("pause", 150*time.Millisecond, "real time between two lines of the timeline")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *pause); err != nil {
		fmt.Fprintln(os.Stderr, "upgrade:", err)
		os.Exit(1)
	}
}

const (
	members  = 5
	oldImage = "db:v1"
	badImage = "db:v2"
	newImage = "db:v3"
)

func newSet() *instanceset.InstanceSet {
	return &instanceset.InstanceSet{
		TypeMeta:   metav1.TypeMeta{APIVersion: instanceset.GroupVersion.String(), Kind: "InstanceSet"},
		ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: "shop", UID: "5b1f0c2e"},
		Spec: instanceset.InstanceSetSpec{
			Replicas:        ptr.To[int32](members),
			MinReadySeconds: 10,
			Template:        corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: oldImage}}}},
			Roles: []instanceset.ReplicaRole{
				{Name: follower, UpdatePriority: 1, ParticipatesInQuorum: true},
				{Name: leader, UpdatePriority: 2, ParticipatesInQuorum: true, IsExclusive: true},
			},
		},
	}
}

// controller is the part that a real operator would have too.
type controller struct {
	cluster *reconciletest.Cluster
	db      *database
	set     *instanceset.InstanceSet
}

// reconcile is one pass.
func (c *controller) reconcile(ctx context.Context) (instanceset.Result, error) {
	result, err := instanceset.Sync(ctx, c.cluster, c.set, instanceset.Options{
		Clock: c.cluster.Clock(),
		Keys:  instanceset.Keys{Role: roleLabel},
		Hold: func(d instanceset.Disruption) string {
			if d.Role == leader {
				return "it has yet to hand over the lead"
			}
			return ""
		},
	})
	c.set.Status = result.Status
	for _, held := range result.Held {
		c.db.stepDown(held.Pod.Name)
	}
	return result, err
}

func run(ctx context.Context, out io.Writer, pause time.Duration) error {
	set := newSet()
	cluster := reconciletest.NewCluster(set)
	c := &controller{cluster: cluster, db: startDatabase(cluster, "db-4"), set: set}
	t := newTimeline(out, cluster, pause)

	electionDue := true
	pass := func(ctx context.Context) (time.Duration, error) {
		result, err := c.reconcile(ctx)
		t.show(ctx, result)
		if electionDue && result.Status.UpdatedReplicas == 1 && set.Spec.Template.Spec.Containers[0].Image == newImage {
			// db-2 would have been next.
			t.announce("An election makes db-2 the leader.")
			c.db.leader, electionDue = "db-2", false
		}
		return result.RequeueAfter, err
	}
	for _, edit := range []struct{ image, news string }{
		{oldImage, "The set is created."},
		{badImage, "v2 is published, and never becomes ready."},
		{oldImage, "It is reverted."},
		{newImage, "v3 is published."},
	} {
		set.Spec.Template.Spec.Containers[0].Image = edit.image
		t.announce(edit.news)
		if err := cluster.Settle(ctx, pass); err != nil {
			return err
		}
	}
	return t.err
}
