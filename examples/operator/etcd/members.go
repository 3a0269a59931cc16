package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

// view is an etcd as its leader sees it. Without a leader, members is nil.
type view struct {
	domain   string
	peers    map[string]string     // the peer URL of each member or, without a leader, of each pod
	members  map[string]*pb.Member // by instance
	leaderID uint64
	client   *clientv3.Client // of the leader
}

// ask tries all pods at once, so that one which is down delays nothing. The connections end with ctx.
func ask(ctx context.Context, domain string, instances []instanceset.InstanceStatus) *view {
	pods := slices.DeleteFunc(slices.Clone(instances), func(in instanceset.InstanceStatus) bool { return in.CurrentRevision == "" })
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	v, answers := &view{domain: domain, peers: map[string]string{}}, make(chan *view, len(pods))
	for _, pod := range pods {
		v.peers[pod.PodName] = v.url(pod.PodName, 2380)
		go func() { answers <- askLeader(ctx, asking, domain, v.url(pod.PodName, 2379)) }()
	}
	for range pods {
		if answer := <-answers; answer != nil {
			return answer
		}
	}
	return v
}

// askLeader returns nil unless the endpoint leads.
func askLeader(pass, ctx context.Context, domain, endpoint string) *view {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
	if err != nil {
		return nil
	}
	context.AfterFunc(pass, func() { client.Close() })
	status, err := client.Status(ctx, endpoint)
	if err != nil || status.Leader != status.Header.MemberId {
		return nil
	}
	_, stale := client.Get(ctx, "health") // before etcd 3.5, only a read proves that the list after it is current
	list, err := client.MemberList(ctx)
	if stale != nil || err != nil {
		return nil
	}
	v := &view{domain, map[string]string{}, map[string]*pb.Member{}, status.Leader, client}
	for _, m := range list.Members {
		name, _, _ := strings.Cut(strings.TrimPrefix(m.PeerURLs[0], "http://"), ".") // a new member has no other
		v.peers[name], v.members[name] = m.PeerURLs[0], m
	}
	return v
}

func (v *view) url(instance string, port int) string {
	return fmt.Sprintf("http://%s.%s:%d", instance, v.domain, port)
}

func (v *view) membership() *instanceset.Membership {
	membership := &instanceset.Membership{FreshVolumes: true}
	if v.members != nil {
		membership.Members = map[string]instanceset.MemberState{}
	}
	for name, m := range v.members {
		if membership.Members[name] = instanceset.MemberJoined; m.IsLearner || m.Name == "" {
			membership.Members[name] = instanceset.MemberPrepared
		}
	}
	return membership
}

func (v *view) role(pod *corev1.Pod) string {
	switch m := v.members[pod.Name]; {
	case m == nil:
		return ""
	case m.IsLearner:
		return learner
	case m.ID == v.leaderID:
		return leader
	}
	return follower
}

// firstBoot is what etcd needs to found a cluster or to join one. With data, it ignores them.
func (v *view) firstBoot(boot instanceset.Boot, token string) []corev1.EnvVar {
	self, state := v.url(boot.Instance, 2380), "existing"
	if boot.Founder {
		state = "new"
	}
	peers := []string{boot.Instance + "=" + self}
	for _, name := range slices.Sorted(maps.Keys(v.peers)) {
		if name != boot.Instance {
			peers = append(peers, name+"="+v.peers[name])
		}
	}
	return []corev1.EnvVar{
		{Name: "ETCD_INITIAL_ADVERTISE_PEER_URLS", Value: self}, {Name: "ETCD_INITIAL_CLUSTER", Value: strings.Join(peers, ",")},
		{Name: "ETCD_INITIAL_CLUSTER_STATE", Value: state}, {Name: "ETCD_INITIAL_CLUSTER_TOKEN", Value: token},
	}
}

// do has a new member catch up as a learner, so that it counts for the quorum only once it can vote.
func (v *view) do(ctx context.Context, action instanceset.Action) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch id := v.members[action.Instance].GetID(); action.Kind {
	case instanceset.Prepare:
		_, err = v.client.MemberAddAsLearner(ctx, []string{v.url(action.Instance, 2380)})
	case instanceset.Join:
		_, err = v.client.MemberPromote(ctx, id)
	case instanceset.Switchover:
		_, err = v.client.MoveLeader(ctx, v.members[action.To].GetID())
	case instanceset.Leave:
		_, err = v.client.MemberRemove(ctx, id)
	}
	return err
}
