package poolsync

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/drift"
	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/internal/revision"
	"github.com/reconcilekit/reconcilekit/pool"
)

// stamp is what a write records on a workload, so that later passes need not
// render it. Every write has a precondition, so it knows the generation that it
// will produce. As long as the workload has that generation, nobody has edited its spec.
//
// If a stamp does not match, the pass only renders the workload and compares it.
// So losing one restarts no pod, and a later release may change how
// any digest is taken, at the cost of one write that restarts nothing.
type stamp struct {
	// revision is the hash of the pod template.
	revision string
	// label is the value of the revision label, where it is not revision: a
	// workload that was taken over keeps the label that its pods have.
	label string
	// inputs is a hash of all that the workload was rendered from, except the replica
	// count. It is zero if we never rendered the workload.
	inputs digest
	// replicas is the count that was asked for, or "".
	replicas string
	// shortage is that for which the count was chosen.
	shortage shortage
	// outgrew says that a stateful workload is updated with more pods than are known to have had a node, which placed counts.
	outgrew bool
	placed  int32
	// handsOver says that the count has replicas which the workload ran before it was adopted.
	handsOver bool
	// interim is [Pool.interim].
	interim bool
	// fixed is a hash of the immutable fields, as they were rendered.
	fixed digest
	// settings is a hash of the other fields, except the pod template and the replica count.
	settings digest
	// selector is a hash of the owner's selector, if the workload's labels matched it.
	// It is stored as "claim".
	selector   digest
	generation int64
	// values is a hash of what can change with no new generation: see [valuesOf].
	values digest
	// accepted has a hash of each change that the server made to our write, such as
	// an image that a webhook rewrote. These are not undone.
	accepted child.Keys
	// replaces are the pools that were being removed when the workload, or the one of another kind before it, was created.
	// Their workloads stay until this one is available.
	replaces child.Keys
	// without are the pools that were vacant at the write.
	without child.Keys
	// deadline is a time, or "": see [newDeadline].
	deadline string
	// sizes are those to which a StatefulSet's PVCs grow.
	sizes sizes
	// podSpec is what we set in the pod spec.
	podSpec podPaths
}

func parseStamp(workload metav1.Object) (s stamp) {
	for name, value := range entries(workload.GetAnnotations()[stampKey]) {
		switch name {
		case "revision":
			s.revision = value
		case "label":
			s.label = value
		case "inputs":
			s.inputs = parseDigest(value)
		case "replicas":
			s.replicas = value
		case "room":
			s.shortage.short, s.shortage.room = parseCount(value)
		case "least":
			s.shortage.yielded, s.shortage.least = parseCount(value)
		case "untried":
			s.shortage.untried = value
		case "placed":
			s.outgrew, s.placed = parseCount(value)
		case "hands-over":
			s.handsOver = value == "true"
		case "interim":
			s.interim = value == "true"
		case "fixed":
			s.fixed = parseDigest(value)
		case "settings":
			s.settings = parseDigest(value)
		case "claim":
			s.selector = parseDigest(value)
		case "generation":
			s.generation, _ = strconv.ParseInt(value, 10, 64) // malformed, it matches nothing
		case "values":
			s.values = parseDigest(value)
		case "accepted":
			s.accepted = child.Keys(value)
		case "replaces":
			s.replaces = child.Keys(value)
		case "without":
			s.without = child.Keys(value)
		case "sizes":
			s.sizes = sizes(value)
		case "deadline":
			s.deadline = value
		case "pod-spec":
			s.podSpec = podPaths(value)
		}
	}
	return s
}

func (s stamp) String() string {
	return joinEntries("revision", s.revision, "label", s.label, "inputs", s.inputs.String(), "replicas", s.replicas,
		"fixed", s.fixed.String(), "settings", s.settings.String(), "claim", s.selector.String(), "generation", strconv.FormatInt(s.generation, 10),
		"values", s.values.String(), "accepted", string(s.accepted), "replaces", string(s.replaces), "deadline", s.deadline, "sizes", string(s.sizes),
		"room", formatCount(s.shortage.short, s.shortage.room), "least", formatCount(s.shortage.yielded, s.shortage.least), "untried", s.shortage.untried,
		"hands-over", flag(s.handsOver), "interim", flag(s.interim), "without", string(s.without), "placed", formatCount(s.outgrew, s.placed), "pod-spec", string(s.podSpec))
}

// hasCount reports whether the stamp was made for the count of p.
func (s *stamp) hasCount(p *Pool) bool {
	if p.Replicas == nil {
		return s.replicas == ""
	}
	set, n := parseCount(s.replicas)
	return set && n == *p.Replicas && s.shortage == p.shortage && s.handsOver == p.handsOver && s.interim == p.interim
}

// withState adds to st what it records of the workload itself.
func (s *spec) withState(st stamp, kind *pool.Kind, workload reconcilekit.Object) stamp {
	st.values, st.selector = valuesOf(kind, workload), 0
	if s.selector.Matches(labels.Set(workload.GetLabels())) {
		st.selector = s.selectorDigest
	}
	return st
}

func setAnnotation(obj metav1.Object, key, value string) {
	annotations := obj.GetAnnotations()
	put(&annotations, key, value)
	obj.SetAnnotations(annotations)
}

// valuesOf digests the labels and annotations that we manage, whose edits raise
// no generation. It adds the images, which matter too much to rest on the
// generation alone: a restore from a backup resets that.
func valuesOf(kind *pool.Kind, workload reconcilekit.Object) digest {
	labels, annotations := workload.GetLabels(), workload.GetAnnotations()
	text := annotations[managedKey]
	ours := parseManaged(text)
	d := newDigest.text(text).lookup(labels, ours.labels).lookup(annotations, ours.annotations)
	pod := &kind.Parts(workload).Template.Spec
	for _, containers := range [...][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			d = d.text(containers[i].Image)
		}
	}
	return d
}

func (d digest) lookup(set map[string]string, keys child.Keys) digest {
	for key := range keys.All {
		if value, found := set[key]; found {
			d = d.text(value)
		}
		d = d.number(0)
	}
	return d
}

// differenceDigest hashes a difference for [stamp.accepted].
func differenceDigest(d drift.Difference) string {
	return newDigest.text(d.Path).text(d.Want).text(d.Have).String()
}

func digestsOf(differences []drift.Difference) child.Keys {
	digests := make([]string, len(differences))
	for i, d := range differences {
		digests[i] = differenceDigest(d)
	}
	return child.KeyList(digests)
}

// acceptor returns a test for the differences in [stamp.accepted].
func (s *stamp) acceptor() func(drift.Difference) bool {
	accepted := sets.New(slices.Collect(s.accepted.All)...)
	return func(d drift.Difference) bool { return len(accepted) > 0 && accepted.Has(differenceDigest(d)) }
}

// fingerprint digests what all pools share.
func (s *spec) fingerprint() (err error) {
	if s.template, err = revision.Canonical(s.Source); err != nil {
		return Invalid(field.Invalid(s.SourcePath, field.OmitValueType{}, err.Error()))
	}
	rest, err := revision.Canonical(&[]any{s.Name, s.Selector, s.PodSelector, s.RevisionHistoryLimit,
		s.Keys.PoolLabel, s.Keys.RevisionLabel, s.Keys.PatchAnnotation, s.Keys.PoolAnnotation})
	s.shared = newDigest.bytes(s.template).bytes(rest)
	s.selectorDigest = newDigest.text(s.selector.String())
	return err
}

// digest hashes all that the pool's workload is rendered from, except its replica count.
func (p *Pool) digest(shared digest) digest {
	d := shared.text(p.Name).text(p.NodeLabel)
	if p.FromNodes {
		d = d.number(1)
	}
	if p.Adopt != "" {
		d = d.text(p.Adopt)
	}
	if p.config.number > 0 {
		d = d.text(p.config.digest).number(uint64(p.config.number))
	}
	if p.Term != nil {
		d = d.requirements(p.Term.MatchExpressions).requirements(p.Term.MatchFields)
	}
	for i := range p.Tolerations {
		t := &p.Tolerations[i]
		d = d.text(t.Key).text(string(t.Operator)).text(t.Value).text(string(t.Effect))
		if t.TolerationSeconds != nil {
			d = d.number(1).number(uint64(*t.TolerationSeconds))
		}
	}
	if p.Patch != nil {
		d = d.bytes(p.Patch.Raw[:min(len(p.Patch.Raw), limits.PatchBytes+1)]) // a longer one is refused
	}
	for _, tweak := range p.Tweaks {
		d = d.number(uint64(tweak.digest))
	}
	return d
}

func (d digest) requirements(list []corev1.NodeSelectorRequirement) digest {
	for i := range list {
		d = d.text(list[i].Key).text(string(list[i].Operator)).number(uint64(len(list[i].Values)))
		for _, value := range list[i].Values {
			d = d.text(value)
		}
	}
	return d.number(uint64(len(list)))
}
