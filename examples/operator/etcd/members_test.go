package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestStandingOfAMember(t *testing.T) {
	for name, c := range map[string]struct {
		member *pb.Member
		state  instanceset.MemberState
		role   string
	}{
		"the leader":                    {&pb.Member{ID: 1, Name: "db-0"}, instanceset.MemberJoined, leader},
		"a follower":                    {&pb.Member{ID: 2, Name: "db-0"}, instanceset.MemberJoined, follower},
		"a learner that is catching up": {&pb.Member{ID: 2, Name: "db-0", IsLearner: true}, instanceset.MemberPrepared, learner},
		"a voter that has never run":    {&pb.Member{ID: 2}, instanceset.MemberPrepared, follower},
	} {
		t.Run(name, func(t *testing.T) {
			v := &view{leaderID: 1, members: map[string]*pb.Member{"db-0": c.member}}
			assert.Equal(t, map[string]instanceset.MemberState{"db-0": c.state}, v.membership().Members)
			assert.Equal(t, c.role, v.role(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-0"}}))
			assert.Empty(t, v.role(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-1"}}))
		})
	}
}

func TestNoAnswerIsNotAnEmptyCluster(t *testing.T) {
	v := ask(t.Context(), "db.shop.svc", []instanceset.InstanceStatus{{PodName: "db-0"}})
	assert.Nil(t, v.membership().Members)
	assert.Empty(t, v.peers, "an instance without a pod is no peer")
}

func TestFirstBoot(t *testing.T) {
	for name, c := range map[string]struct {
		peers          map[string]string
		founder        bool
		cluster, state string
	}{
		"the founder": {nil, true, "db-1=http://db-1.d:2380", "new"},
		"a newcomer beside an adopted member": {
			map[string]string{"db-0": "http://db-0.other:2380", "db-1": "http://db-1.d:2380"}, false,
			"db-1=http://db-1.d:2380,db-0=http://db-0.other:2380", "existing",
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, []corev1.EnvVar{
				{Name: "ETCD_INITIAL_ADVERTISE_PEER_URLS", Value: "http://db-1.d:2380"}, {Name: "ETCD_INITIAL_CLUSTER", Value: c.cluster},
				{Name: "ETCD_INITIAL_CLUSTER_STATE", Value: c.state}, {Name: "ETCD_INITIAL_CLUSTER_TOKEN", Value: "uid"},
			}, (&view{domain: "d", peers: c.peers}).firstBoot(instanceset.Boot{Instance: "db-1", Founder: c.founder}, "uid"))
		})
	}
}
