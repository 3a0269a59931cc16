// Command operator runs the example controllers against a cluster. It listens on
// no port unless -metrics-bind-address gives one. See README.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/reconcilekit/reconcilekit/examples/operator/api/v1alpha1"
	"github.com/reconcilekit/reconcilekit/examples/operator/controllers"
	"github.com/reconcilekit/reconcilekit/examples/operator/rgd"
	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

//go:generate controller-gen rbac:roleName=example-operator paths=./controllers output:rbac:dir=config/rbac
//go:generate controller-gen rbac:roleName=example-operator-rgd paths=./rgd output:rbac:dir=config/rbac/rgd

// controller-runtime adds -kubeconfig.
var (
	enabled        = flag.String("controllers", "database,pooledapp", "which to run, of database, pooledapp and rgd")
	namespace      = flag.String("namespace", "", "the one namespace to serve (default all)")
	lease          = flag.String("lease", "", "`namespace/name` of the Lease by which copies elect a leader (default no election)")
	deleteCRDs     = flag.Bool("allow-crd-deletion", false, "have rgd delete a deleted definition's CRD, and with it every instance")
	metricsAddress = flag.String("metrics-bind-address", "0", "where to serve metrics, such as 127.0.0.1:8080; 0 is nowhere")
)

var setups = map[string]func(ctrl.Manager) error{
	"database":  controllers.Databases().SetupWithManager,
	"pooledapp": controllers.PooledApps().SetupWithManager,
	"rgd": func(mgr ctrl.Manager) error {
		return rgd.SetupWithManager(mgr, rgdconditions.Config{AllowCRDDeletion: *deleteCRDs})
	},
}

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

func run() error {
	names := strings.Split(*enabled, ",")
	for _, name := range names {
		if setups[name] == nil {
			return fmt.Errorf("-controllers: %q is none of %q", name, slices.Sorted(maps.Keys(setups)))
		}
	}
	if *namespace != "" && slices.Contains(names, "rgd") {
		return errors.New("-namespace: rgd serves the whole cluster, so run it in an operator of its own")
	}
	mgr, err := newManager()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := setups[name](mgr); err != nil {
			return fmt.Errorf("setting up %s: %w", name, err)
		}
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}

func newManager() (ctrl.Manager, error) {
	config, err := ctrl.GetConfig()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	opts := ctrl.Options{
		Scheme:  scheme,
		Metrics: metrics.Options{BindAddress: *metricsAddress},
		// Safe because the process ends as soon as the manager does.
		LeaderElectionReleaseOnCancel: true,
	}
	if *namespace != "" {
		opts.Cache.DefaultNamespaces = map[string]cache.Config{*namespace: {}}
	}
	if *lease != "" {
		opts.LeaderElection = true
		opts.LeaderElectionNamespace, opts.LeaderElectionID, _ = strings.Cut(*lease, "/")
		if opts.LeaderElectionNamespace == "" || opts.LeaderElectionID == "" {
			return nil, fmt.Errorf("-lease: %q is not namespace/name", *lease)
		}
	}
	return ctrl.NewManager(config, opts)
}
