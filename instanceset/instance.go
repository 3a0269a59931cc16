package instanceset

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// instance is all that a pass knows and decides about one name.
type instance struct {
	name     string
	ordinal  int32
	template *group    // nil if the spec does not want the instance
	previous *instance // the wanted one before it, if any
	pod      *corev1.Pod
	claims   []*corev1.PersistentVolumeClaim

	stamps
	health
	identified bool // its pod has the labels of Keys, and its revision's
	role       string
	priority   int // set by updateOrder

	current  string     // the revision of its pod or, without one, of its last
	target   string     // the revision that the spec asks for
	rendered *rendering // nil if CustomizeVersion vouches for the pod
	admitted bool       // the update strategy lets it have its target
	moving   bool       // its ordinal passes to another template once its pod has gone
	blocked  bool       // a name that it needs is taken

	action    action
	reason    string
	next      *blueprint // what the action puts it on
	newClaims []*claimTemplate
}

// action is what a pass does to an instance's pod, beyond mending metadata.
type action int

const (
	noAction action = iota
	createPod
	deletePod
	editPod
)

// live reports whether the instance has a pod that is not on its way out.
func (in *instance) live() bool { return in.pod != nil && in.pod.DeletionTimestamp == nil }

// ended reports whether its pod has stopped for good, as after an eviction.
func (in *instance) ended() bool {
	return in.pod != nil && (in.pod.Status.Phase == corev1.PodFailed || in.pod.Status.Phase == corev1.PodSucceeded)
}

func (in *instance) outdated() bool { return in.current != "" && in.current != in.target }

func (in *instance) stem() string { return in.name[:max(0, strings.LastIndexByte(in.name, '-'))] }

func compareNames(a, b *instance) int {
	if order := cmp.Or(strings.Compare(a.stem(), b.stem()), cmp.Compare(a.ordinal, b.ordinal)); order != 0 {
		return order
	}
	return strings.Compare(a.name, b.name)
}

func (p *planner) examine(in *instance) {
	if in.pod == nil {
		return
	}
	in.stamps = p.readStamps(in.pod)
	in.current = in.podRevision
	in.health = p.healthOf(in)
	if in.drifted && runsApplied(in.pod, in.applied) {
		in.available, in.restarting = false, true
	}
	in.identified = in.template != nil && hasLabels(in.pod.Labels, in.template.podLabels) &&
		in.pod.Labels[p.keys.Instance] == in.name && in.pod.Labels[revisionLabelKey] == in.current
	if p.opts.Role != nil {
		in.role = p.opts.Role(in.pod)
	} else {
		in.role = in.pod.Labels[p.keys.Role]
	}
}
