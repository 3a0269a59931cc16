package main

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	roleLabel = "example.com/role"
	leader    = "leader"
	follower  = "follower"
)

// database stands in for what runs in the pods: each member reports its role in
// a label, and the bad image never becomes ready.
type database struct {
	leader string
}

func startDatabase(cluster *reconciletest.Cluster, firstLeader string) *database {
	db := &database{leader: firstLeader}
	cluster.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == badImage })
	cluster.AddStandIn("database", db.reportRoles)
	return db
}

// stepDown passes the lead to db-0. The leader goes last, so db-0 is up to date.
func (db *database) stepDown(member string) {
	if db.leader == member {
		db.leader = "db-0"
	}
}

func (db *database) reportRoles(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	var pods corev1.PodList
	if err := c.List(ctx, "", nil, &pods); err != nil {
		return 0, err
	}
	for _, pod := range pods.Items {
		pod.Labels[roleLabel] = follower
		if pod.Name == db.leader {
			pod.Labels[roleLabel] = leader
		}
		if err := c.Update(ctx, &pod); err != nil {
			return 0, err
		}
	}
	return 0, nil
}
