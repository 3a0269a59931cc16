//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	guestName = "guest"
	// guestAPIServer is the one address that the guest can reach. QEMU forwards it to loopback.
	guestAPIServer = "10.0.2.100:6443"
	// kernelOptions spare the emulator. With norandmaps, it need not translate a program
	// anew each time that it starts, and the TSC is the only clock that is cheap to read.
	kernelOptions = "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off norandmaps tsc=reliable preempt=none init_on_alloc=0 apparmor=0 audit=0 ipv6.disable=1"
	// nodePatience is patience for an emulated core that all tests share.
	nodePatience = 10 * time.Minute
)

// realNode is nil unless onRealNode.
var realNode *guest

func onRealNode() bool { return os.Getenv("NODE_ASSETS") != "" }

func needRealNode(t *testing.T) {
	t.Helper()
	if realNode == nil {
		t.Skip(`"make e2e-node" runs this test`)
	}
}

// A guest is QEMU running a kubelet and containerd, which keeps those away from
// the host's cgroups and sysctls. Its output is the guest's console.
type guest struct {
	*process
	observations string // the file that the observer prints to
	proxy        string // the loopback address of an HTTP proxy to the pods, by their DNS names
}

// bootGuest returns once the guest's Node is Ready.
func bootGuest() (*guest, error) {
	server, err := url.Parse(adminConfig.Host)
	if err != nil {
		return nil, err
	}
	inputs, err := makeGuestInputs(server.Hostname())
	if err != nil {
		return nil, err
	}
	built := func(name string) string { return filepath.Join(os.Getenv("NODE_ASSETS"), name) }
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	g := &guest{observations: filepath.Join(scratch, "observations"), proxy: free.Addr().String()}
	if err := free.Close(); err != nil {
		return nil, err
	}
	// With restrict=on, guestfwd is the guest's only way out. Always keep it.
	network := fmt.Sprintf("user,id=n,restrict=on,hostfwd=tcp:%s-10.0.2.15:3128,guestfwd=tcp:%s-cmd:%q nc %s %s",
		g.proxy, guestAPIServer, built("busybox"), server.Hostname(), server.Port())
	g.process, err = startProcess("qemu-system-x86_64", "-accel", "tcg", "-cpu", "qemu64", "-m", "3072", "-smp", "1",
		"-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio", "-serial", "file:"+g.observations,
		"-kernel", built("vmlinuz"), "-initrd", built("initrd"), "-append", kernelOptions,
		"-drive", "format=raw,if=virtio,snapshot=on,file="+built("disk"), "-drive", "format=raw,if=virtio,readonly=on,file="+inputs,
		"-netdev", network, "-device", "virtio-net-pci,netdev=n,romfile=")
	if err != nil {
		return nil, err
	}
	if err := g.awaitReady(context.Background()); err != nil {
		g.kill()
		return nil, fmt.Errorf("booting the guest: %w\n%s", err, g.output())
	}
	return g, nil
}

// makeGuestInputs returns a disk with what hack/node/init expects from the tests.
func makeGuestInputs(serverName string) (string, error) {
	folder := filepath.Join(scratch, "inputs")
	config, err := clientcmd.Load(plane.KubeConfig)
	if err != nil {
		return "", err
	}
	for _, cluster := range config.Clusters {
		cluster.Server, cluster.TLSServerName = "https://"+guestAPIServer, serverName
	}
	if err := clientcmd.WriteToFile(*config, filepath.Join(folder, "kubeconfig")); err != nil {
		return "", err
	}
	program := filepath.Join(folder, "guest")
	if err := runToEnd("env", "CGO_ENABLED=0", "go", "build", "-ldflags=-s", "-o", program, "./guest"); err != nil {
		return "", err
	}
	if err := saveImages(filepath.Join(folder, "images.tar"), guestImages(program)); err != nil {
		return "", err
	}
	return folder + ".disk", runToEnd("mkfs.ext4", "-q", "-d", folder, folder+".disk", "512M")
}

func (g *guest) awaitReady(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, time.Second, nodePatience, true, func(ctx context.Context) (bool, error) {
		if g.hasEnded() {
			return false, errors.New("the guest has ended")
		}
		var node corev1.Node
		err := admin.Get(ctx, client.ObjectKey{Name: guestName}, &node)
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				return condition.Status == corev1.ConditionTrue, nil
			}
		}
		return false, client.IgnoreNotFound(err)
	})
}

func (g *guest) hasEnded() bool {
	select {
	case <-g.exited:
		return true
	default:
		return false
	}
}

// lose freezes the guest, and starts the controllers that deal with a lost node. They
// run for no longer, since on a busy machine they would take a slow node for lost.
// No other test may be using the node.
func (g *guest) lose(t *testing.T) (restore func()) {
	t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: guestName}}
	patch := func(text string) error {
		return admin.Patch(context.Background(), node, client.RawPatch(types.MergePatchType, []byte(text)))
	}
	// Without this, the controller takes the loss of every node for its own fault, and evicts nothing.
	require.NoError(t, patch(`{"metadata":{"labels":{"node.kubernetes.io/exclude-disruption":""}}}`))
	require.NoError(t, g.cmd.Process.Signal(syscall.SIGSTOP))
	controllers, err := startComponent("kube-controller-manager", "--controllers=node-lifecycle-controller,taint-eviction-controller",
		"--node-monitor-period=1s", "--node-monitor-grace-period=3s")
	restore = func() {
		if controllers != nil {
			controllers.kill()
		}
		assert.NoError(t, g.cmd.Process.Signal(syscall.SIGCONT))
		assert.NoError(t, patch(`{"spec":{"taints":null}}`))
		assert.NoError(t, g.awaitReady(context.Background()))
	}
	t.Cleanup(restore)
	require.NoError(t, err)
	return restore
}

// nodeNamespace is newNamespace for a test of the real node. When the test ends, its
// pods are removed, to leave the node to others.
func nodeNamespace(t *testing.T) string {
	t.Helper()
	namespace := newNamespace(t)
	t.Cleanup(func() {
		if t.Failed() {
			console := realNode.output()
			t.Logf("the observer saw %v\nthe guest's console ends:\n%s", realNode.observed(t, namespace), console[max(len(console)-4000, 0):])
		}
		assert.NoError(t, admin.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(namespace), client.GracePeriodSeconds(1)))
	})
	return namespace
}
