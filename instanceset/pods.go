package instanceset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/edit"
)

// writePod turns the decision about an instance into at most one step.
func (p *planner) writePod(in *instance, claims claimWork) error {
	switch in.action {
	case createPod:
		step := reconcilekit.Step{Verb: reconcilekit.Create, Object: p.newPod(in), Disruptive: true}
		step.Needs = slices.Concat(claims.steps, p.history.neededFor(in.next.hash))
		p.add(step, ReasonCreate, pick(in.next.hash == in.target, "the instance has no pod",
			"the instance has no pod, and keeps its old revision "+pick(in.admitted, "until an updated pod is available", "because of the canary limit")))
	case deletePod:
		step := reconcilekit.Step{Verb: reconcilekit.Delete, Object: in.pod, Disruptive: true}
		if in.reason != ReasonReplace {
			step.Needs = slices.Concat(claims.steps, p.history.written)
		}
		p.add(step, in.reason, deletionMessage(in))
	case editPod:
		step, err := edit.Strategic(in.pod, p.updatedPod(in))
		if err != nil {
			return err
		}
		step.Needs, step.Disruptive = p.history.written, true
		if in.next == nil {
			p.add(step, ReasonUpdate, "restores an image that was edited")
		} else {
			p.add(step, ReasonUpdate, fmt.Sprintf("moves in place from revision %s to %s", in.current, in.target))
		}
	default:
		if in.template != nil && in.live() {
			return p.mendPod(in, claims.settled)
		}
	}
	return nil
}

func deletionMessage(in *instance) string {
	switch in.reason {
	case ReasonUpdate:
		return fmt.Sprintf("needs a new pod to move from revision %s to %s", in.current, in.target)
	case ReasonReplace:
		return "the pod has ended: " + cmp.Or(in.pod.Status.Reason, string(in.pod.Status.Phase))
	case ReasonMove:
		return "the instance moves to another template"
	case ReasonOffline:
		return "the instance is offline"
	case ReasonStop:
		return "the set is stopped"
	}
	return "the instance has left the set"
}

func (p *planner) newPod(in *instance) *corev1.Pod {
	b := in.next
	pod := &corev1.Pod{ObjectMeta: p.childMeta(in.name), Spec: *b.Template.Spec.DeepCopy()}
	pod.Finalizers = slices.Clone(b.Template.Finalizers)
	pod.Spec.Hostname = in.name
	volumes := make([]corev1.Volume, len(b.Claims))
	for i, v := range b.Claims {
		volumes[i].Name = v.Name
		volumes[i].PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.claimName(p.set.Name, in.name)}
	}
	pod.Spec.Volumes = upsert(pod.Spec.Volumes, volumes, func(v *corev1.Volume) string { return v.Name })
	if role, ok := b.Template.Labels[p.keys.Role]; ok {
		pod.Labels[p.keys.Role] = role
	}
	a := freshlyApplied(b)
	p.dress(pod, in, b, a)
	a.stamp(pod, b.hash)
	return pod
}

func freshlyApplied(b *blueprint) *applied {
	images := imagesOf(&b.Template.Spec)
	return &applied{Images: images, Unconfirmed: sortedKeys(images), Generation: 1}
}

// dress gives a pod the labels and annotations of b, in place of those that a
// lists, and then its identity.
func (p *planner) dress(pod *corev1.Pod, in *instance, b *blueprint, a *applied) {
	a.dropKeys(&pod.ObjectMeta)
	templateLabels := maps.Clone(b.Template.Labels)
	delete(templateLabels, p.keys.Role)
	for _, l := range p.identityOf(in, b.hash) {
		delete(templateLabels, l.key)
	}
	pod.Labels = withLabels(overlay(pod.Labels, templateLabels), p.identityOf(in, b.hash)...)
	pod.Annotations = overlay(pod.Annotations, b.Template.Annotations)
	a.Labels, a.Annotations = sortedKeys(templateLabels), sortedKeys(b.Template.Annotations)
}

func (p *planner) identityOf(in *instance, revision string) []label {
	return slices.Concat(in.template.podLabels, []label{{p.keys.Instance, in.name}, {revisionLabelKey, revision}})
}

// appliedTo returns the pod's record for editing. A pod that has lost its
// annotations is taken as just created from its revision.
func appliedTo(in *instance, b *blueprint) *applied {
	if in.applied == nil {
		return freshlyApplied(b).confirmed(in.pod)
	}
	return in.applied.confirmed(in.pod)
}

// updatedPod is the pod with edited images restored and, if the instance moves,
// on its next revision.
func (p *planner) updatedPod(in *instance) *corev1.Pod {
	pod, from := in.pod.DeepCopy(), p.history.load(in.current)
	a := appliedTo(in, from)
	if to := in.next; to != nil {
		// A container whose template has not changed keeps what a webhook gave it.
		before := imagesOf(&from.Template.Spec)
		a.Images = overlay(a.Images, changedImages(before, imagesOf(&to.Template.Spec)))
		added := missingTolerations(from.Template.Spec.Tolerations, to.Template.Spec.Tolerations)
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, missingTolerations(pod.Spec.Tolerations, added)...)
		if deadline := to.Template.Spec.ActiveDeadlineSeconds; deadline != nil {
			pod.Spec.ActiveDeadlineSeconds = ptr.To(min(*deadline, ptr.Deref(pod.Spec.ActiveDeadlineSeconds, *deadline)))
		}
	}
	setImages(pod, a)
	delete(pod.Annotations, inputsAnnotation)
	p.restamp(pod, in, cmp.Or(in.next, from), a)
	return pod
}

func changedImages(before, after map[string]string) map[string]string {
	maps.DeleteFunc(after, func(name, image string) bool { return before[name] == image })
	return after
}

// setImages gives the pod the images of a, and notes which containers must restart.
func setImages(pod *corev1.Pod, a *applied) {
	records := overlay(restarts{}, parseRestarts(pod.Annotations[restartingAnnotation]))
	for c := range containers(&pod.Spec) {
		image, ours := a.Images[c.Name]
		if !ours || image == c.Image {
			continue
		}
		// A container that has not caught up with the last change is still the
		// one from before that.
		status := statusOf(pod, c.Name)
		if before, ok := records[c.Name]; keepsRunning(&pod.Spec, c) && (!ok || !before.pending(c, status)) {
			running := ptr.Deref(status, corev1.ContainerStatus{})
			records[c.Name] = restart{Image: c.Image, ContainerID: running.ContainerID, RestartCount: running.RestartCount}
		}
		c.Image = image
		a.Unconfirmed, a.Generation = append(a.Unconfirmed, c.Name), pod.Generation+1
	}
	if len(records) > 0 {
		setOrDelete(&pod.ObjectMeta, restartingAnnotation, jsonText(records))
	}
}

// restamp brings a pod's metadata in line with b. If the revision was lost, it
// mends the identity and takes the rest as it is.
func (p *planner) restamp(pod *corev1.Pod, in *instance, b *blueprint, a *applied) {
	if b != nil {
		p.dress(pod, in, b, a)
		a.stamp(pod, b.hash)
		return
	}
	pod.Labels = withLabels(pod.Labels, p.identityOf(in, in.current)...)
	if a != nil {
		a.stamp(pod, in.current)
	}
}

// mendPod restores a pod's metadata and tidies our annotations. It restarts
// nothing, so no strategy holds it back.
func (p *planner) mendPod(in *instance, claimsSettled bool) error {
	seen := in.pod
	dressed := in.identified && (in.intact || in.applied == nil && p.history.load(in.current) == nil)
	restarted := in.restarts != "" && in.available
	vouch := in.template.inputs != "" && !in.outdated() && claimsSettled
	if dressed && !in.unconfirmed && !restarted && (vouch && in.hasInputs() || !vouch && in.inputs == "") {
		return nil
	}

	pod := seen.DeepCopy()
	switch b := p.history.load(in.current); {
	case in.applied == nil && b == nil:
		p.restamp(pod, in, nil, nil)
	case in.intact:
		// What a webhook made of the template's metadata stays.
		p.restamp(pod, in, nil, appliedTo(in, b))
	default:
		p.restamp(pod, in, b, appliedTo(in, b))
	}
	if restarted {
		delete(pod.Annotations, restartingAnnotation)
	}
	setOrDelete(&pod.ObjectMeta, inputsAnnotation, pick(vouch, in.inputsText(), ""))
	step, err := edit.Strategic(seen, pod)
	step.Disruptive = !in.intact // a cache may lack the revision to restore from
	p.add(step, ReasonMetadata, pick(dressed, "records the state of the pod", "restores its labels and annotations"))
	return err
}
