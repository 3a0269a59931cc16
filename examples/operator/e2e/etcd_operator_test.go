//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

var installEtcdOperator = sync.OnceValues(func() (string, error) {
	for _, file := range []string{"role.yaml", "account.yaml"} {
		if _, err := createManifests("../config/rbac/etcd/"+file, ""); err != nil {
			return "", err
		}
	}
	binary := filepath.Join(scratch, "etcd-operator")
	return binary, runToEnd("go", "build", "-o", binary, "../etcd")
})

// A doomedOperator is the etcd operator, started again and again. Each process gets SIGKILL
// at a random time, or just before or after a random write if that comes first.
type doomedOperator struct {
	stop  func()
	kills atomic.Int32
	life  atomic.Pointer[life]
}

type life struct {
	*process
	writesLeft  atomic.Int32
	takesEffect bool // the last write
}

const (
	meanLifetime    = 8 * time.Second
	mostWritesAlive = 12
)

func startDoomedOperator(t *testing.T, config *rest.Config, namespace string) *doomedOperator {
	t.Helper()
	binary, err := installEtcdOperator()
	require.NoError(t, err)
	o := &doomedOperator{}
	kubeconfig := kubeconfigFor(t, proxyAs(t, intercept(config, o.pass), "system:serviceaccount:default:etcd-operator", false))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	var output strings.Builder
	running.Go(func() {
		for random := rand.New(rand.NewPCG(killSeed, 0)); ctx.Err() == nil; o.kills.Add(1) {
			// gRPC takes its way to the pods from the environment.
			p, err := startProcess("env", "-i", "HTTPS_PROXY=http://"+realNode.proxy, binary, "-kubeconfig="+kubeconfig, "-namespace="+namespace)
			if !assert.NoError(t, err) {
				return
			}
			l := &life{process: p, takesEffect: random.IntN(2) == 0}
			l.writesLeft.Store(1 + random.Int32N(mostWritesAlive))
			o.life.Store(l)
			select {
			case <-time.After(time.Duration(random.ExpFloat64() * float64(meanLifetime))):
			case <-p.exited:
			case <-ctx.Done():
			}
			p.kill()
			assert.False(t, p.cmd.ProcessState.Exited(), "the operator ended by itself: %s", p.output())
			for line := range strings.Lines(p.output()) {
				if !strings.Contains(line, "Starting ") {
					output.WriteString(line)
				}
			}
		}
	})
	o.stop = func() { cancel(); running.Wait() }
	t.Cleanup(func() {
		if o.stop(); t.Failed() {
			t.Logf("the operator's last output:\n%s", output.String()[max(0, output.Len()-6000):])
		}
	})
	return o
}

func (o *doomedOperator) pass(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	l := o.life.Load()
	if l == nil || r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/events") || l.writesLeft.Add(-1) != 0 {
		return next.RoundTrip(r)
	}
	if l.takesEffect {
		if answer, err := next.RoundTrip(r); err == nil {
			answer.Body.Close()
		}
	}
	l.kill()
	return nil, fmt.Errorf("killed at %s %s", r.Method, r.URL.Path)
}
