//go:build e2e

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
)

// All tests share one control plane.
var (
	plane       *envtest.Environment
	adminConfig *rest.Config
	admin       client.WithWatch // uncached, for the built-in kinds and the example's
	serverMinor uint             // 31 for Kubernetes 1.31
	scratch     string           // a folder that lasts as long as the control plane
)

const howToGetAControlPlane = `Run "make e2e" in the repository's root, or install one yourself:
  micromamba create -y -p "$DIR" -c conda-forge kubernetes-server=1.34.3 etcd=3.4.16
  export KUBEBUILDER_ASSETS="$DIR/bin"`

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if err := tetherToParent(); err != nil {
		return err
	}
	// The tests mostly wait, so more than one a core can run. A flag still wins.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return err
	}
	if onRealNode() {
		if err := flag.Set("test.run", "^TestNode"); err != nil {
			return err
		}
	}
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		if _, err := os.Stat(asset(name)); err != nil {
			return fmt.Errorf("no control plane in KUBEBUILDER_ASSETS: %w\n%s", err, howToGetAControlPlane)
		}
	}
	if scratch, err = os.MkdirTemp("", "reconcilekit-e2e-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	if err := startAPIServer(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	stop, err := startControllers()
	if err != nil {
		return err
	}
	defer stop()
	if onRealNode() {
		if realNode, err = bootGuest(); err != nil {
			return err
		}
		defer realNode.kill()
	}
	if m.Run() != 0 {
		return errors.New("the end-to-end tests failed")
	}
	return nil
}

func asset(name string) string { return filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name) }

func startAPIServer() error {
	// The garbage collector is slow to notice kinds that are installed after it starts.
	crds, err := bootCRDs()
	if err != nil {
		return err
	}
	plane = &envtest.Environment{
		UseExistingCluster: new(false), CRDs: crds, Scheme: newScheme(),
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: patience},
		ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: time.Minute,
	}
	plane.ControlPlane.Etcd = &envtest.Etcd{DataDir: filepath.Join(scratch, "etcd")}
	server := plane.ControlPlane.GetAPIServer()
	server.CertDir = scratch
	server.Configure().
		Append("disable-admission-plugins", "TaintNodesByCondition").                        // nothing here would remove the not-ready taint
		Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").          // the strictest RBAC that users meet
		Append("advertise-address", "127.0.0.1").Append("endpoint-reconciler-type", "none"). // boots without a default route
		Append("feature-gates", "WatchList=false")                                           // this etcd cannot stream lists
	if benchmarking() {
		if err := enableAudit(server); err != nil {
			return err
		}
	}
	if plane.ControlPlane.Etcd.Path, err = tethered("etcd"); err != nil {
		return err
	}
	if server.Path, err = tethered("kube-apiserver"); err != nil {
		return err
	}
	if adminConfig, err = plane.Start(); err != nil {
		return err
	}
	if serverMinor, err = minorVersion(adminConfig); err != nil {
		return err
	}
	admin, err = client.NewWithWatch(adminConfig, client.Options{Scheme: newScheme(v1alpha1.AddToScheme)})
	return err
}

func minorVersion(config *rest.Config) (uint, error) {
	c, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return 0, err
	}
	info, err := c.ServerVersion()
	if err != nil {
		return 0, err
	}
	v, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return 0, err
	}
	return v.Minor(), nil
}

// startControllers starts all that makes objects move: the scheduler, the
// controller manager, and the stand-ins for what needs a real machine.
func startControllers() (stop func(), err error) {
	if err := os.WriteFile(filepath.Join(scratch, "kubeconfig"), plane.KubeConfig, 0o600); err != nil {
		return nil, err
	}
	scheduler, err := startComponent("kube-scheduler")
	if err != nil {
		return nil, err
	}
	// Without the node lifecycle controller, Nodes need no heartbeat to stay Ready.
	enabled := "deployment,replicaset,statefulset,disruption,garbagecollector,namespace,persistentvolume-binder,pvc-protection,pv-protection,resourcequota"
	if forKro() {
		enabled += kroControllers
	}
	controllers, err := startComponent("kube-controller-manager",
		"--pvclaimbinder-sync-period=2s", "--flex-volume-plugin-dir="+filepath.Join(scratch, "flex"), "--controllers="+enabled)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	stop = func() {
		cancel()
		scheduler.kill()
		controllers.kill()
	}
	if err := startStandIns(ctx); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// startComponent starts a scheduler or a controller manager that listens on no port.
func startComponent(name string, args ...string) (*process, error) {
	return startProcess(asset(name), append(args, "--kubeconfig="+filepath.Join(scratch, "kubeconfig"), "--leader-elect=false",
		"--bind-address=127.0.0.1", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000")...)
}
