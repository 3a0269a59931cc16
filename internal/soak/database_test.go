package soak

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// A database models an InstanceSet.
type database struct {
	// These stay the same throughout a plot.
	flat, webhook, embedded, customized bool

	program
	colour  string // a label of the pods
	plain   int    // instances of the default template
	variant variant
	offline string
	gigs    int // of each claim; with 0 there are none

	deleteWithOwner, deleteWhenScaled bool

	members                     instanceset.MemberUpdateStrategy // "" for no roles
	maxUnavailable, canary      int                              // 0 for unset
	minReady                    int32
	ordered, recreate, onDelete bool
	stop, paused                bool
	flaw                        string

	stakes
}

// A variant is the one named template.
type variant struct {
	name, image string
	replicas    int
	from        int32 // its first ordinal; with 0 it names none
}

func firstDatabase(r *rand.Rand) spec {
	d := database{
		flat: chance(r, 3), webhook: chance(r, 4), embedded: chance(r, 3), customized: chance(r, 5),
		program: program{image: "1"}, plain: oneOf(r, 1, 2, 2, 3, 3, 4), gigs: r.IntN(2), ordered: chance(r, 4),
		deleteWithOwner: chance(r, 3), deleteWhenScaled: chance(r, 2),
	}
	for range r.IntN(4) {
		d.editPolicy(r)
	}
	if chance(r, 6) {
		// Only the quorum stands between an update and most of these pods.
		d.plain, d.maxUnavailable, d.members = 4, 3, instanceset.BestEffortParallelUpdateStrategy
	} else if chance(r, 4) {
		d.editVariant(r)
	}
	return d
}

func (d database) edit(r *rand.Rand) spec {
	d.flaw, d.paused, d.stop = "", chance(r, 25), chance(r, 25)
	if d.renamed = false; d.quorum && !chance(r, 3) {
		return d.raiseStakes(r)
	}
	for range 1 + r.IntN(2) {
		switch n := r.IntN(16); {
		case n < 6:
			d.program = d.program.edit(r)
		case n < 7:
			d.colour = another(r, d.colour, "", "red", "blue")
		case n < 10:
			d.plain = another(r, d.plain, 0, 1, 2, 3, 4)
		case n < 11:
			d.offline = another(r, d.offline, "", "app-0", "app-1", "app-a-0")
		case n < 13:
			d.editVariant(r)
		case n < 14:
			d.gigs, d.deleteWithOwner, d.deleteWhenScaled = min(d.gigs, 1)*(1+r.IntN(3)), chance(r, 2), chance(r, 2)
		default:
			d.editPolicy(r)
		}
	}
	return d
}

func (d *database) editVariant(r *rand.Rand) {
	d.variant = variant{name: oneOf(r, "a", "a", "b"), image: oneOf(r, "", "", "7", "8"), replicas: oneOf(r, 1, 1, 2), from: oneOf[int32](r, 0, 0, 1, 2)}
	if chance(r, 4) {
		d.variant = variant{}
	}
}

func (d *database) editPolicy(r *rand.Rand) {
	switch r.IntN(10) {
	case 0, 1, 2:
		d.members = another(r, d.members, "", instanceset.SerialUpdateStrategy, instanceset.ParallelUpdateStrategy, instanceset.BestEffortParallelUpdateStrategy)
	case 3, 4:
		d.maxUnavailable = another(r, d.maxUnavailable, 0, 2, 3)
	case 5, 6:
		d.canary = another(r, d.canary, 0, 1, 2)
	case 7:
		d.minReady = 10 - d.minReady
	case 8:
		d.recreate = !d.recreate
	default:
		d.ordered, d.onDelete = chance(r, 2), chance(r, 3)
	}
}

func (d database) spoil(r *rand.Rand) spec {
	d.plain, d.program = d.plain/2, d.program.edit(r)
	d.flaw = oneOf(r, "negative", "excess", "repeated", "inverted", "budget", "policy")
	return d
}

func (d database) release() spec {
	d.program = d.program.release()
	d.flaw, d.canary, d.onDelete, d.paused, d.stop = "", 0, false, false, false
	if d.held, d.renamed = "", false; d.image == banned {
		d.image = "4"
	}
	if d.quorum {
		d.gigs = min(d.gigs, maxGigs)
	}
	return d
}

func (d database) traits() traits {
	stalls := d.image == "bad" || d.image == banned || d.held != "" || d.renamed
	return traits{invalid: d.flaw != "", stalls: stalls, frozen: d.paused || d.onDelete, adopts: d.quorum}
}

func (d database) String() string {
	type fields database
	return brief(fields(d))
}

func (d database) meddle(r *rand.Rand) act {
	if d.quorum && !chance(r, 4) {
		return d.endanger(r)
	}
	// Beside a bad image, a lost pod must come back on the one that worked.
	if d.traits().stalls && !chance(r, 4) {
		return onOne(r, "drain a serving pod", servingPods, remove)
	}
	return oneOf(r,
		onOne(r, "drain a pod", pods, remove),
		onOne(r, "drain a pod", pods, remove),
		onOne(r, "evict a pod", pods, func(w *world, pod reconcilekit.Object) error { return w.Evict(w.ctx, keyOf(pod)) }),
		onOne(r, "mark a pod", pods, mark),
		onOne(r, "mark a claim", claims, mark),
		onOne(r, "edit a pod's image", pods, patching(types.StrategicMergePatchType, `{"spec":{"containers":[{"name":"main","image":"app:debug"}]}}`)),
		onOne(r, "edit a pod's label", pods, patching(types.MergePatchType, `{"metadata":{"labels":{"app":"other"}}}`)),
		onOne(r, "elect a leader", pods, func(w *world, pod reconcilekit.Object) error {
			w.leader = pod.GetName()
			_, err := w.reportRoles(w.ctx, &w.Client)
			return err
		}),
		intrusion(r, "take a pod's name", pods),
	)
}

func (d database) replicas() int { return d.plain + d.variant.replicas }

func (d database) owner() reconcilekit.Object {
	set := &instanceset.InstanceSet{ObjectMeta: named(ownerName)}
	set.SetGroupVersionKind(instanceset.GroupVersion.WithKind("InstanceSet"))
	s := &set.Spec
	s.Replicas, s.Template = ptr.To(int32(d.replicas())), d.pod(map[string]string{"app": ownerName})
	s.FlatInstanceOrdinal, s.Stop, s.Paused = d.flat, &d.stop, d.paused
	if d.colour != "" {
		s.Template.Labels["colour"] = d.colour
	}
	if d.config != "" {
		s.Template.Annotations = map[string]string{configKey: d.config}
	}
	if d.offline != "" {
		s.OfflineInstances = []string{d.offline}
	}
	if d.variant.name != "" {
		s.Instances = []instanceset.InstanceTemplate{d.variant.template()}
	}
	d.describeClaims(s)
	d.describePolicy(s)
	d.describeFlaw(s)
	return set
}

// variantSpan leaves room for two replicas and an offline instance.
const variantSpan = 3

func (v variant) template() instanceset.InstanceTemplate {
	t := instanceset.InstanceTemplate{Name: v.name, Replicas: ptr.To(int32(v.replicas))}
	if v.image != "" {
		t.Images = map[string]string{"main": "app:" + v.image}
	}
	if v.from > 0 {
		t.Ordinals.Ranges = []instanceset.Range{{Start: v.from, End: v.from + variantSpan - 1}}
	}
	return t
}

func (d database) size() resource.Quantity { return resource.MustParse(fmt.Sprint(d.gigs, "Gi")) }

func (d database) describeClaims(s *instanceset.InstanceSetSpec) {
	if d.gigs > 0 {
		s.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: d.volume()}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: ptr.To("ssd"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: d.size()}},
		}}}
	}
	if d.deleteWithOwner || d.deleteWhenScaled {
		fate := map[bool]instanceset.PersistentVolumeClaimRetentionPolicyType{true: instanceset.DeletePersistentVolumeClaimRetentionPolicyType}
		s.PersistentVolumeClaimRetentionPolicy = &instanceset.PersistentVolumeClaimRetentionPolicy{WhenDeleted: fate[d.deleteWithOwner], WhenScaled: fate[d.deleteWhenScaled]}
	}
}

func (d database) describePolicy(s *instanceset.InstanceSetSpec) {
	rolling := &instanceset.RollingUpdate{}
	s.InstanceUpdateStrategy, s.MinReadySeconds = &instanceset.InstanceUpdateStrategy{RollingUpdate: rolling}, d.minReady
	if d.canary > 0 {
		rolling.Replicas = ptr.To(intstr.FromInt(d.canary))
	}
	if d.maxUnavailable > 0 {
		rolling.MaxUnavailable = ptr.To(intstr.FromInt(d.maxUnavailable))
	}
	if d.onDelete {
		s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{Type: instanceset.OnDeleteStrategyType}
	}
	if !d.ordered {
		s.PodManagementPolicy = appsv1.ParallelPodManagement
	}
	if d.inPlace {
		s.PodUpgradePolicy = instanceset.PreferInPlacePodUpdatePolicyType
	}
	if d.recreate {
		s.PodUpdatePolicy, s.PodUpgradePolicy = instanceset.ReCreatePodUpdatePolicyType, instanceset.ReCreatePodUpdatePolicyType
	}
	if d.members != "" {
		s.MemberUpdateStrategy = &d.members
		s.Roles = []instanceset.ReplicaRole{{Name: "leader", UpdatePriority: 2, ParticipatesInQuorum: true}, {Name: "follower", UpdatePriority: 1, ParticipatesInQuorum: true}}
	}
}

func (d database) describeFlaw(s *instanceset.InstanceSetSpec) {
	switch d.flaw {
	case "negative":
		s.Replicas = ptr.To[int32](-1)
	case "excess":
		s.Instances = append(s.Instances, instanceset.InstanceTemplate{Name: "z", Replicas: ptr.To[int32](9)})
	case "repeated":
		twin := instanceset.InstanceTemplate{Name: "z", Replicas: ptr.To[int32](0)}
		s.Instances = append(s.Instances, twin, twin)
	case "inverted":
		s.Replicas, s.Ordinals.Ranges = ptr.To(*s.Replicas+1), []instanceset.Range{{Start: 5, End: 1}}
	case "budget":
		s.InstanceUpdateStrategy = &instanceset.InstanceUpdateStrategy{RollingUpdate: &instanceset.RollingUpdate{MaxUnavailable: ptr.To(intstr.FromString("some"))}}
	case "policy":
		s.PersistentVolumeClaimRetentionPolicy = &instanceset.PersistentVolumeClaimRetentionPolicy{WhenScaled: "Keep"}
	}
}

func (d database) furnish(w *world) {
	w.leader = cmp.Or(w.stored().GetAnnotations()[leaderKey], "app-1")
	w.Watch(w.observe)
	w.AddStandIn("observer", w.lookAtAll)
	w.AddStandIn("database", w.reportRoles)
	w.AddStandIn("user", w.denyRestore)
	if d.quorum {
		w.allowTroubles()
		w.AddWebhook(admit)
	}
	if d.tagged {
		w.TagImage("app:2", "app:3")
	}
	if d.webhook {
		w.AddWebhook(rewritePods)
	}
	if d.gigs > 0 {
		w.must(w.Create(w.ctx, storageClass()))
		// Another set has retained this one.
		claim := d.owner().(*instanceset.InstanceSet).Spec.VolumeClaimTemplates[0]
		claim.ObjectMeta = unowned("data-app-9", map[string]string{
			instanceset.ManagedByLabelKey: "InstanceSet", instanceset.SetLabelKey: "other",
			instanceKey: "app-9", instanceset.ClaimLabelKey: "data",
		})
		w.must(w.Create(w.ctx, &claim))
	}
}

func storageClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "ssd"}, Provisioner: "ssd", AllowVolumeExpansion: ptr.To(true)}
}

func (database) arrange(*world) error { return nil }

// programFor is what the instances of a template should run.
func (d database) programFor(template string) program {
	if template != "" {
		d.image = cmp.Or(d.variant.image, d.image)
	}
	return d.program
}
