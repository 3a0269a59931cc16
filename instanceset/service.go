package instanceset

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/podupdate"
	"github.com/reconcilekit/reconcilekit/internal/names"
)

// HeadlessService returns the Service that gives each instance the DNS name
// <instance>.<service>. [Sync] does not write it: edit it if you like, and
// create it yourself.
//
// It publishes pods that are not ready, since members must find each other in
// order to become so, and has the named ports of spec.template.
//
// With spec.adopt, call it after Sync and keep the Service in step. It selects by spec.adopt
// for as long as pods are yet to be adopted, if that has only matchLabels and every template
// has those labels. It learns that from the set's status, or else from that of Options.Owner.
// Before there is any, it assumes that some are.
func HeadlessService(set *InstanceSet, opts Options) (*corev1.Service, error) {
	s, err := newScope(set, opts)
	if err != nil {
		return nil, err
	}
	return &corev1.Service{
		ObjectMeta: s.childMeta(validServiceName(s.subdomain)),
		Spec: corev1.ServiceSpec{
			ClusterIP:                corev1.ClusterIPNone,
			PublishNotReadyAddresses: true,
			Selector:                 s.podSelector(),
			Ports:                    servicePorts(&set.Spec.Template.Spec),
		},
	}, nil
}

// validServiceName puts a letter first, which a Service's name needs and a set's does
// not. Revisions hold the name without it, since a new hash would restart the pods.
func validServiceName(name string) string {
	if name != "" && name[0] <= '9' {
		return names.Fit("set-"+name, validation.DNS1035LabelMaxLength)
	}
	return name
}

// servicePorts skips a port whose name or number repeats. Containers may do
// that, and a Service may not.
func servicePorts(pod *corev1.PodSpec) (ports []corev1.ServicePort) {
	for c := range podupdate.Containers(pod) {
		for _, port := range c.Ports {
			protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
			repeats := func(p corev1.ServicePort) bool {
				return p.Name == port.Name || p.Port == port.ContainerPort && p.Protocol == protocol
			}
			if port.Name != "" && podupdate.KeepsRunning(pod, c) && !slices.ContainsFunc(ports, repeats) {
				ports = append(ports, corev1.ServicePort{
					Name: port.Name, Protocol: protocol, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
				})
			}
		}
	}
	return ports
}
