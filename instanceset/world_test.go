package instanceset_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// world is a cluster with one set in it, the database that runs in its pods, and
// the invariants that no write of ours may break.
type world struct {
	*reconciletest.Cluster
	opts instanceset.Options
	last instanceset.Result
	// assigned is the last status.assignedOrdinals, which a test may erase from the set.
	assigned map[string]instanceset.Ordinals

	// leader is who leads whenever it is up. With "", no pod reports a role.
	leader string
	// batches lists, for each pass that did so, the serving pods that it took down.
	batches [][]string
	// struck holds the pods that others took down since the pass began, which it
	// cannot have known of.
	struck map[string]bool
	fresh  bool // the pass has taken nothing down yet
	// plain hides the optional methods of the client.
	plain bool
	// service, if set, has members that join and leave.
	service *raft

	// useless picks the pods that do not serve although they are ready.
	useless func(*corev1.Pod) bool
	// turnedAway are new instances that the server has no room for, and that so are no members.
	turnedAway []string
}

func newWorld(set *instanceset.InstanceSet, objects ...reconcilekit.Object) *world {
	class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "ssd"}, AllowVolumeExpansion: ptr.To(true)}
	w := &world{Cluster: reconciletest.NewCluster(append(slices.Clone(objects), class, set)...), struck: map[string]bool{}}
	w.NeverReady(isBad)
	w.AddStandIn("database", w.reportRoles)
	return w
}

func isBad(pod *corev1.Pod) bool {
	c := pod.Spec.Containers[0]
	return strings.Contains(c.Image, "bad") || len(c.Env) > 0 && c.Env[0].Value == "bad"
}

// serving is the tests' own idea of a pod that is up.
func serving(pod *corev1.Pod) bool {
	if pod == nil || pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 {
		return false
	}
	return strings.HasSuffix(pod.Status.ContainerStatuses[0].Image, "/"+pod.Spec.Containers[0].Image) &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}

func (w *world) reportRoles(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
	if w.leader == "" {
		return 0, nil
	}
	for _, pod := range w.pods() {
		role := "follower"
		if pod.Name == w.leader {
			role = "LEADER"
		} else if strings.Contains(pod.Name, "learner") {
			role = "learner"
		}
		if serving(&pod) && pod.Labels[roleKey] != role {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, roleKey, role)
			if err := c.Update(ctx, &pod); err != nil {
				return 0, err
			}
		}
	}
	return 0, nil
}

// reconciler is the controller that a user would write.
func (w *world) reconciler(env reconciletest.Env) reconciletest.ReconcileFunc {
	return func(ctx context.Context) (time.Duration, error) {
		clear(w.struck)
		w.fresh = true
		set := &instanceset.InstanceSet{}
		if err := env.Client.Get(ctx, key("db"), set); err != nil {
			return 0, ignoreNotFound(err)
		}
		opts := w.opts
		opts.Live, opts.Clock = env.Live, env.Clock
		if w.service != nil {
			opts.Membership = w.service.membership()
		}
		var c reconcilekit.Client = env.Client
		if w.plain {
			c = struct{ reconcilekit.Client }{c}
		}
		result, err := instanceset.Sync(ctx, c, set, opts)
		w.last, set.Status = result, result.Status
		for _, action := range result.Due {
			w.service.do(action)
		}
		if err == nil {
			w.assigned = result.Status.AssignedOrdinals
		}
		return result.RequeueAfter, errors.Join(err, env.Client.UpdateStatus(ctx, set))
	}
}

func (w *world) set() *instanceset.InstanceSet {
	set := &instanceset.InstanceSet{}
	if w.Get(context.Background(), key("db"), set) != nil {
		return nil
	}
	return set
}

func (w *world) tweak(ctx context.Context, tweaks ...tweak) error {
	set := w.set()
	for _, t := range tweaks {
		t(&set.Spec)
	}
	return w.Update(ctx, set)
}

func (w *world) pods() []corev1.Pod { return w.observed().Pods }

func (w *world) observed() instanceset.Observed {
	var pods corev1.PodList
	var claims corev1.PersistentVolumeClaimList
	var revisions appsv1.ControllerRevisionList
	ctx := context.Background()
	if err := errors.Join(w.List(ctx, namespace, nil, &pods), w.List(ctx, namespace, nil, &claims), w.List(ctx, namespace, nil, &revisions)); err != nil {
		panic(err)
	}
	return instanceset.Observed{Pods: pods.Items, Claims: claims.Items, Revisions: revisions.Items, Now: w.Clock().Now()}
}

// guard checks a write against the invariants, by its own reckoning.
func (w *world) guard(write reconciletest.Write, ours bool) error {
	before, set := write.Before(), w.set()
	if before == nil || set == nil || write.Kind == "InstanceSet" {
		return nil
	}
	if ours && before.GetLabels()["foreign"] != "" {
		return fmt.Errorf("%v touches a foreign object", write)
	}
	switch before := before.(type) {
	case *corev1.PersistentVolumeClaim:
		policy := ptr.Deref(set.Spec.PersistentVolumeClaimRetentionPolicy, instanceset.PersistentVolumeClaimRetentionPolicy{})
		instance := before.Labels["apps.kubeblocks.io/pod-name"]
		asked := metav1.HasAnnotation(before.ObjectMeta, instanceset.RebuildAnnotationKey) || w.service != nil && w.service.spent[before.UID]
		if ours && write.Verb == reconciletest.Delete && !asked && (policy.WhenScaled != "Delete" || slices.Contains(set.Spec.OfflineInstances, instance)) {
			return fmt.Errorf("%v deletes a retained claim", write)
		}
	case *corev1.Pod:
		after, _ := write.After().(*corev1.Pod)
		if !serving(before) || serving(after) || w.useless != nil && w.useless(before) {
			return nil
		}
		if !ours {
			w.struck[before.Name] = true
			return nil
		}
		if w.fresh {
			w.batches, w.fresh = append(w.batches, nil), false
		}
		w.batches[len(w.batches)-1] = append(w.batches[len(w.batches)-1], before.Name)
		return w.checkBudget(set, before.Name)
	}
	return nil
}

func (w *world) checkBudget(set *instanceset.InstanceSet, victim string) error {
	set.Status.AssignedOrdinals = w.assigned
	wanted, _, err := instanceset.BuildAssignments(nil, set)
	if err != nil || ptr.Deref(set.Spec.Stop, false) || !slices.ContainsFunc(wanted, func(a instanceset.Assignment) bool { return a.InstanceName == victim }) {
		return nil // the tests of removals judge those
	}
	up := map[string]bool{}
	for _, pod := range w.pods() {
		up[pod.Name] = serving(&pod) || w.struck[pod.Name] && pod.Name != victim
	}
	var down, voters, votersDown int
	for _, a := range wanted {
		if slices.Contains(w.turnedAway, a.InstanceName) {
			continue
		}
		isDown := !up[a.InstanceName] && !w.struck[a.InstanceName]
		down += one(isDown)
		voters += one(a.TemplateName != "learner")
		votersDown += one(a.TemplateName != "learner" && isDown)
	}
	limit := 1
	if s := set.Spec.InstanceUpdateStrategy; s != nil && s.RollingUpdate != nil && s.RollingUpdate.MaxUnavailable != nil {
		limit, _ = intstr.GetScaledValueFromIntOrPercent(s.RollingUpdate.MaxUnavailable, len(wanted), false)
	}
	if down > max(1, limit) {
		return fmt.Errorf("taking %s down makes %d, with a budget of %d", victim, down, limit)
	}
	careful := len(set.Spec.Roles) > 0 && *set.Spec.MemberUpdateStrategy != instanceset.ParallelUpdateStrategy
	if careful && voters >= 3 && !strings.Contains(victim, "learner") && 2*(voters-votersDown) <= voters {
		return fmt.Errorf("taking %s down leaves %d of %d voters", victim, voters-votersDown, voters)
	}
	return nil
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// images returns "name=image" for each pod, with a ! after one that is not serving.
func (w *world) images() string {
	var list []string
	for _, pod := range w.pods() {
		list = append(list, pod.Name+"="+pod.Spec.Containers[0].Image+strings.Repeat("!", one(!serving(&pod))))
	}
	return strings.Join(list, " ")
}

func (w *world) claimNames() (names []string) {
	for _, claim := range w.observed().Claims {
		names = append(names, claim.Name)
	}
	return names
}
