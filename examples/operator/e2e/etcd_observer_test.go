//go:build e2e

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
)

// dial connects to <pod>.<subdomain>.<namespace>.svc:<port>, for a protocol in which the client speaks first.
func (g *guest) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", g.proxy)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\n\r\n", address)
	if _, err := io.ReadFull(conn, make([]byte, len("HTTP/1.1 200 OK\r\n\r\n"))); err != nil {
		conn.Close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	return conn, nil
}

func etcdNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("etcd-", i))
	}
	return names
}

func etcdHost(namespace, member string) string {
	return member + ".etcd-headless." + namespace + ".svc"
}

func newEtcdClient(t *testing.T, namespace string, members ...string) *clientv3.Client {
	t.Helper()
	config := clientv3.Config{Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
		grpc.WithContextDialer(realNode.dial),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: time.Second, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: time.Minute}),
	}}
	for _, member := range members {
		config.Endpoints = append(config.Endpoints, etcdHost(namespace, member)+":2379")
	}
	client, err := clientv3.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// An etcdObserver asks neither Kubernetes nor the operator. It holds a connection to each
// member, which etcd answers once it has caught up, and closes as soon as it is told to stop.
type etcdObserver struct {
	mu   sync.Mutex
	seen etcdSeen
}

// etcdSeen is a snapshot: its parts are replaced or appended to, and never edited.
type etcdSeen struct {
	serving sets.Set[string]
	voters  map[string]uint64 // their IDs
	stops   []string
	losses  []string // of the quorum, since three members first served
	story   []string

	founded bool
}

func observeEtcd(t *testing.T, namespace string, most int) *etcdObserver {
	o, client := &etcdObserver{}, newEtcdClient(t, namespace, etcdNames(3)...)
	for i, name := range etcdNames(most) {
		go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			if _, votes := o.now().voters[name]; votes || i < 3 {
				o.follow(ctx, name, etcdHost(namespace, name)+":2379")
			}
		}, time.Second/2)
	}
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) { o.listVoters(ctx, client) }, 2*time.Second)
	return o
}

func (o *etcdObserver) follow(ctx context.Context, name, address string) {
	conn, err := realNode.dial(ctx, address)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	fmt.Fprintf(conn, "GET /version HTTP/1.1\r\nHost: %s\r\n\r\n", address)
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return
	}
	answer.Body.Close()
	o.note(name+" serves", func(s *etcdSeen) { s.serving = s.serving.Clone().Insert(name) })
	_, _ = io.Copy(io.Discard, conn) // however it ends, the member is down
	o.note(name+" stops", func(s *etcdSeen) { s.serving, s.stops = s.serving.Clone().Delete(name), append(s.stops, name) })
}

func (o *etcdObserver) listVoters(ctx context.Context, client *clientv3.Client) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := client.MemberList(ctx)
	if err != nil {
		return
	}
	voters := map[string]uint64{}
	for _, m := range list.Members {
		if name, _, _ := strings.Cut(strings.TrimPrefix(m.PeerURLs[0], "http://"), "."); !m.IsLearner {
			voters[name] = m.ID
		}
	}
	if !maps.Equal(voters, o.now().voters) {
		o.note(fmt.Sprint(sets.List(sets.KeySet(voters)), " vote"), func(s *etcdSeen) { s.voters = voters })
	}
}

func (o *etcdObserver) note(what string, change func(*etcdSeen)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.seen
	change(s)
	s.story = append(s.story, time.Now().Format(time.TimeOnly)+" "+what)
	s.founded = s.founded || s.whole(3)
	if up := sets.KeySet(s.voters).Intersection(s.serving); s.founded && 2*len(up) <= len(s.voters) {
		s.losses = append(s.losses, fmt.Sprintf("%s, which leaves %v of %d voters", what, sets.List(up), len(s.voters)))
	}
}

func (o *etcdObserver) now() etcdSeen {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seen
}

// whole reports whether the first n members, and no others, serve and vote.
func (s etcdSeen) whole(n int) bool {
	want := sets.New(etcdNames(n)...)
	return want.Equal(s.serving) && want.Equal(sets.KeySet(s.voters))
}
