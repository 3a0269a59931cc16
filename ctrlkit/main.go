package ctrlkit

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Main is the whole main function of an operator. It parses the command line, runs the
// controllers until SIGINT or SIGTERM, and exits with status 1 if that fails. It logs
// through slog's default logger, and knows the types of client-go's scheme.Scheme.
//
//	-kubeconfig            the cluster; by default $KUBECONFIG, the pod's own, or ~/.kube/config
//	-namespace             the one namespace to serve; by default all
//	-lease                 namespace/name of the Lease by which copies elect a leader, or none
//	-metrics-bind-address  where to serve metrics; by default nowhere
//
// In a pod, copies elect a leader by default, since a Deployment's rollout overlaps two.
// The Lease is in the pod's namespace, and is named after the first controller.
//
// For webhooks, probes or other settings, make a manager of your own and call
// [Controller.SetupWithManager].
func Main(controllers ...*Controller) {
	var f flags
	f.bind(flag.CommandLine)
	flag.Parse()
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	if err := f.run(signals.SetupSignalHandler(), controllers); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type flags struct{ namespace, lease, metricsAddress string }

func (f *flags) bind(set *flag.FlagSet) {
	set.StringVar(&f.namespace, "namespace", "", "the one namespace to serve (default all)")
	set.StringVar(&f.lease, "lease", "", "`namespace/name` of the Lease by which copies elect a leader, or none (default: in a pod, one in its namespace)")
	set.StringVar(&f.metricsAddress, "metrics-bind-address", "0", "where to serve metrics, such as 127.0.0.1:8080; 0 is nowhere")
}

func (f flags) run(ctx context.Context, controllers []*Controller) error {
	opts, err := f.options(controllers, os.Getenv("KUBERNETES_SERVICE_HOST") != "")
	if err != nil {
		return err
	}
	cluster, err := config.GetConfig() // which sets no client-side rate limit
	if err != nil {
		return err
	}
	mgr, err := manager.New(cluster, opts)
	if err != nil {
		return err
	}
	for _, c := range controllers {
		c.namespace = f.namespace
		if err := c.SetupWithManager(mgr); err != nil {
			return fmt.Errorf("setting up %s: %w", c.name(), err)
		}
	}
	return mgr.Start(ctx)
}

func (f flags) options(controllers []*Controller, inPod bool) (manager.Options, error) {
	// Releasing the Lease is safe because the process ends as soon as the manager does.
	opts := manager.Options{Metrics: metrics.Options{BindAddress: f.metricsAddress}, LeaderElectionReleaseOnCancel: true}
	if len(controllers) == 0 {
		return opts, errors.New("ctrlkit: Main needs a controller")
	}
	for _, c := range controllers {
		if err := c.validate(false, ""); err != nil {
			return opts, err
		}
	}
	if f.namespace != "" {
		opts.Cache.DefaultNamespaces = map[string]cache.Config{f.namespace: {}}
	}
	switch namespace, name, _ := strings.Cut(f.lease, "/"); {
	case f.lease == "none", f.lease == "" && !inPod:
	case f.lease == "":
		// Copies that serve different namespaces must not wait for each other.
		first := controllers[0]
		parts := strings.Fields(strings.ToLower(f.namespace + " " + strings.ReplaceAll(first.name(), "_", "-") + " " + first.kind.Group))
		opts.LeaderElection, opts.LeaderElectionID = true, strings.Join(parts, ".")
	case namespace == "" || name == "":
		return opts, fmt.Errorf("-lease: %q is not namespace/name", f.lease)
	default:
		opts.LeaderElection, opts.LeaderElectionNamespace, opts.LeaderElectionID = true, namespace, name
	}
	return opts, nil
}
