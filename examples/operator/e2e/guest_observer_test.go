//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// asMember gives a pod of the image db what the program in ./guest needs. Its container
// takes shutdown to stop. A readiness probe would seldom notice in that time, and would
// cost the guest much of its core, so there is only a startup probe.
func asMember(spec *corev1.PodSpec, shutdown time.Duration) {
	field := func(path string) *corev1.EnvVarSource {
		return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}
	}
	spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "observer", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/run/observer"}}})
	main := &spec.Containers[0]
	main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: "observer", MountPath: "/run/observer"})
	main.Env = []corev1.EnvVar{
		{Name: "NAMESPACE", ValueFrom: field("metadata.namespace")}, {Name: "POD", ValueFrom: field("metadata.name")}, {Name: "SHUTDOWN", Value: shutdown.String()},
	}
	main.StartupProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(7000)}},
		PeriodSeconds: 1, TimeoutSeconds: 10, FailureThreshold: 1000,
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		if c.Args = []string{"exit"}; c.RestartPolicy != nil {
			c.Args = []string{"idle"}
		}
	}
}

// An observation is a member that began or ceased to serve.
type observation struct {
	up           bool
	pod, version string
	data         string // tells one volume's contents from another's
}

func (o observation) String() string {
	if o.up {
		return "+" + o.pod + "@" + o.version
	}
	return "-" + o.pod + "@" + o.version
}

// observations are in the order in which they were made.
type observations []observation

// observed returns what the observer in the guest has seen of a namespace.
func (g *guest) observed(t *testing.T, namespace string) (all observations) {
	t.Helper()
	text, err := os.ReadFile(g.observations)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		words := strings.Fields(line)
		require.Len(t, words, 5, "the observer printed %q", line)
		if words[1] == namespace {
			all = append(all, observation{up: words[0] == "up", pod: words[2], version: words[3], data: words[4]})
		}
	}
	return all
}

// serving returns the members that serve in the end, by pod.
func (all observations) serving() map[string]observation {
	serving := map[string]observation{}
	for _, o := range all {
		if delete(serving, o.pod); o.up {
			serving[o.pod] = o
		}
	}
	return serving
}
