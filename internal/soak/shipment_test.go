package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// A shipment models a delivery to clusters, with its PlacementDecisions.
type shipment struct {
	// These stay the same throughout a plot.
	soak, judged, canary bool
	// aftermath picks the plots and rules of that name. hangs says that what comes to fail is never Degraded.
	aftermath, hangs bool

	cargo
	strategy                        rollout.Type
	window                          int
	rollsBack, abort, paused, gated bool
	misspelt                        bool

	// chosen has a letter for each cluster: d is in the group dev, s in staging, and the
	// rest in prod. It always has d and p.
	chosen string
	lost   string // the cluster that the hub has no contact with
	rotten string // an image and a cluster, as in "2p", for each that has come to fail
}

// A cargo is what is rolled out. Three images are fine in dev, and fail elsewhere: "bad"
// degrades, "slow" never finishes, and "leaky" looks healthy to all but the judge.
type cargo struct {
	Image string `json:"image"`
	Extra bool   `json:"extra,omitempty"` // a second ManifestWork
}

func (c cargo) isBroken() bool { return c.Image == "bad" || c.Image == "slow" || c.Image == "leaky" }

func (c cargo) failsOn(cluster string) bool { return c.isBroken() && cluster != "d" }

const (
	shipmentSoak   = 2 * time.Minute
	shipmentRecord = bundleRecord + "-" + placement.DefaultName
)

var (
	shipmentGroups = []string{"dev", "staging", "prod"}

	workKind     = schema.GroupVersionKind{Group: "work.open-cluster-management.io", Version: "v1", Kind: "ManifestWork"}
	managedKind  = schema.GroupVersionKind{Group: placement.GroupVersion.Group, Version: "v1", Kind: "ManagedCluster"}
	decisionKind = placement.GroupVersion.WithKind("PlacementDecision")
)

func groupOf(cluster string) int {
	if i := strings.Index("ds", cluster); i >= 0 {
		return i
	}
	return 2
}

func firstShipment(r *rand.Rand) spec {
	s := shipment{soak: chance(r, 2), judged: chance(r, 2), canary: chance(r, 2), cargo: cargo{Image: "1"}, rollsBack: !chance(r, 3)}
	s.strategy = oneOf(r, rollout.ProgressivePerGroup, rollout.ProgressivePerGroup, rollout.Progressive, rollout.All)
	s.window, s.chosen = r.IntN(3), oneOf(r, "dspq", "dspqr", "dpqr")
	return s
}

func (s shipment) String() string { return brief(shipmentFields(s)) }

type shipmentFields shipment

func (s shipment) edit(r *rand.Rand) spec {
	s.misspelt = false
	// The scheduler drops the cluster that a rollout has halted on.
	if s.Image == "bad" && !s.rollsBack && s.strategy == rollout.ProgressivePerGroup && strings.Contains(s.chosen, "s") && chance(r, 2) {
		s.chosen = strings.Replace(s.chosen, "s", "", 1)
		return s
	}
	for range 1 + r.IntN(2) {
		switch r.IntN(16) {
		case 0, 1, 2:
			s.Image = another(r, s.Image, "1", "2", "3")
		case 3, 4, 5, 6:
			s.Image = oneOf(r, "bad", "slow", map[bool]string{true: "leaky", false: "bad"}[s.judged])
		case 7:
			s.Extra = !s.Extra
		case 8, 9, 10:
			s.chosen = another(r, s.chosen, "dp", "dsp", "dspq", "dspqr", "dpqr")
		case 11:
			s.abort = !s.abort
		case 12:
			s.paused = !s.paused
		case 13:
			s.Image, s.gated = another(r, s.Image, "1", "2", "3"), !s.gated
		case 14:
			s.Image, s.lost = another(r, s.Image, "1", "2", "3"), another(r, s.lost, "", "d", "p")
		default:
			s.rollsBack, s.window = !s.rollsBack, r.IntN(3)
		}
	}
	return s
}

func (s shipment) spoil(*rand.Rand) spec {
	s.misspelt, s.chosen = true, "dp"
	return s
}

func (s shipment) release() spec {
	if s.isBroken() {
		s.Image = "4"
	}
	s.misspelt, s.abort, s.paused, s.gated, s.lost = false, false, false, false, ""
	return s
}

func (s shipment) traits() traits {
	stalls := s.isBroken() || s.abort || s.paused || s.gated || s.lost != ""
	return traits{invalid: s.misspelt, stalls: stalls, adopts: true, orphansUnseen: s.soak, inherits: true, elsewhere: s.chosen + "/" + s.lost}
}

func (s shipment) rolloutStrategy() rollout.Strategy {
	strategy := rollout.Strategy{Type: s.strategy, RollbackOnFailure: s.rollsBack, Abort: s.abort, Paused: s.paused}
	health, window := rollout.Health{ProgressDeadline: "20m"}, ptr.To(intstr.FromInt(s.window))
	if s.soak {
		health.MinSuccessTime = shipmentSoak.String()
	}
	if s.canary {
		health.MandatoryDecisionGroups = []rollout.GroupKey{{GroupName: "dev"}}
	}
	switch s.strategy {
	case rollout.All:
		strategy.All = &rollout.AllSettings{ProgressDeadline: health.ProgressDeadline}
	case rollout.Progressive:
		strategy.Progressive = &rollout.ProgressiveSettings{Health: health, MaxConcurrency: window}
	default:
		strategy.ProgressivePerGroup = &rollout.PerGroupSettings{Health: health, MaxConcurrency: window}
	}
	if s.gated {
		strategy.Gates = []rollout.Gate{{GroupName: "prod"}}
	}
	if s.misspelt {
		strategy.Type = "all"
	}
	return strategy
}

func renderCargo(_ string, c cargo) (want []children.Child, _ error) {
	for _, name := range []string{"web", "extra"}[:1+count(c.Extra)] {
		work := newObject(workKind, "", name)
		work.Object["spec"] = map[string]any{"image": c.Image, "extra": c.Extra}
		want = append(want, children.Child{Object: work})
	}
	return want, nil
}

func cargoOf(work reconcilekit.Object) (c cargo) {
	if work, ok := work.(*unstructured.Unstructured); ok {
		c.Image, _, _ = unstructured.NestedString(work.Object, "spec", "image")
		c.Extra, _, _ = unstructured.NestedBool(work.Object, "spec", "extra")
	}
	return c
}

func newObject(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func allOf(w *world, kind schema.GroupVersionKind) []unstructured.Unstructured {
	found := &unstructured.UnstructuredList{}
	found.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	w.must(w.List(w.ctx, "", nil, found))
	return found.Items
}

func works(w *world) []reconcilekit.Object { return objects(allOf(w, workKind)) }

func records(w *world) []reconcilekit.Object {
	return slices.DeleteFunc(objects(list[corev1.ConfigMapList](w).Items), func(obj reconcilekit.Object) bool {
		return obj.GetLabels()[placement.DeliveryLabel] == ""
	})
}

func (s shipment) meddle(r *rand.Rand) act {
	switch r.IntN(8) {
	case 0:
		return onOne(r, "delete a work", works, remove)
	case 1:
		return onOne(r, "label a work", works, mark)
	case 2:
		return onOne(r, "edit a work", works, patching(types.MergePatchType, `{"spec":{"image":"debug"}}`))
	case 3, 4:
		a := contested(onOne(r, "delete the record", records, remove))
		a.harmless = s.Image != "slow" // whose deadline begins again
		return a
	case 5:
		return act{name: "the decisions are deleted", contested: true, beforeEdit: true, do: func(w *world) error {
			for _, decision := range objects(allOf(w, decisionKind)) {
				w.must(w.Delete(w.ctx, decision))
			}
			return nil
		}}
	default:
		return act{name: "the scheduler is halfway through moving q and r", contested: true, beforeEdit: true, do: func(w *world) error {
			return decide(w, 2, "p")
		}}
	}
}

// setStatus creates obj if need be.
func setStatus(w *world, obj *unstructured.Unstructured, status map[string]any) error {
	if !w.get(keyOf(obj), obj) {
		w.must(w.Create(w.ctx, obj))
	}
	obj.Object["status"] = status
	return w.UpdateStatus(w.ctx, obj)
}

// decide gives a group those of the clusters that belong to it.
func decide(w *world, group int, clusters string) error {
	decision, listed := newObject(decisionKind, namespace, shipmentGroups[group]), []any{}
	decision.SetLabels(map[string]string{
		placement.PlacementLabel: "web", placement.DecisionGroupIndexLabel: strconv.Itoa(group), placement.DecisionGroupNameLabel: shipmentGroups[group],
	})
	for _, cluster := range strings.Split(clusters, "") {
		if groupOf(cluster) == group {
			listed = append(listed, map[string]any{"clusterName": cluster})
		}
	}
	w.must(setStatus(w, decision, map[string]any{"decisions": listed}))
	// The Placement agrees even with half a rewrite, so that only time tells a move from a departure.
	chosen, _ := chosenNow(w)
	return setStatus(w, newObject(placement.GroupVersion.WithKind("Placement"), namespace, "web"), map[string]any{"numberOfSelectedClusters": int64(len(chosen))})
}

// dropped returns the lost cluster if the Placement does not tolerate that, or "".
func (s shipment) dropped() string {
	if s.lost == "p" && !s.judged {
		return s.lost
	}
	return ""
}

func (s shipment) arrange(w *world) error {
	for group := range shipmentGroups {
		w.must(decide(w, group, strings.Replace(s.chosen, s.dropped(), "", 1)))
	}
	for _, cluster := range strings.Split("dspqr", "") { // a new owner would wait for one that is not registered
		available := map[string]any{"type": "ManagedClusterConditionAvailable", "status": map[bool]string{true: "Unknown", false: "True"}[cluster == s.lost]}
		w.must(setStatus(w, newObject(managedKind, "", cluster), map[string]any{"conditions": []any{available}}))
	}
	return nil
}

func (s shipment) furnish(w *world) {
	w.healthy, w.leftAt, w.proven = map[string]healthyOn{}, map[string]time.Time{}, map[clusterOn]bool{}
	w.lastWritten, w.wasDown, w.inProd = map[types.NamespacedName]cargo{}, map[clusterOn]bool{}, map[cargo]bool{}
	// The plot updates the whole owner. This makes that a kubectl apply, which keeps our annotation.
	w.AddWebhook(func(obj, old reconcilekit.Object) error {
		if old != nil && old.GetAnnotations()[shipmentRecord] != "" && obj.GetAnnotations()[versionKey] != old.GetAnnotations()[versionKey] {
			obj.SetAnnotations(with(obj.GetAnnotations(), shipmentRecord, old.GetAnnotations()[shipmentRecord]))
		}
		return nil
	})
	w.AddStandIn("agents", func(ctx context.Context, c *reconciletest.Client) (time.Duration, error) {
		for _, work := range allOf(w, workKind) {
			if now := w.spec().(shipment); work.GetNamespace() != now.lost && now.report(&work) {
				w.must(c.UpdateStatus(ctx, &work))
			}
		}
		return 0, nil
	})
}

// report takes the status of a work one step on: it is applied, and then has its outcome.
func (s shipment) report(work *unstructured.Unstructured) (changed bool) {
	c, applied := cargoOf(work), fmt.Sprint("applied ", work.GetGeneration())
	step, _, _ := unstructured.NestedString(work.Object, "status", "step")
	conditions, _, _ := unstructured.NestedSlice(work.Object, "status", "conditions")
	fails := s.fails(work.GetNamespace(), c) && c.Image != "leaky"
	hasEnded := step == "" && len(conditions) > 0 && conditions[0].(map[string]any)["observedGeneration"] == work.GetGeneration()
	if hasEnded && fails == (conditions[1].(map[string]any)["status"] == "True") {
		return false
	}
	is := func(kind string, isTrue bool) any {
		return map[string]any{"type": kind, "status": map[bool]string{true: "True", false: "False"}[isTrue], "observedGeneration": work.GetGeneration()}
	}
	ends, degrades := hasEnded || step == applied, c.Image == "bad" || c.Image != "slow" && !s.hangs
	status := map[string]any{"conditions": []any{is("Applied", true), is("Progressing", !ends || fails), is("Degraded", ends && fails && degrades)}}
	if !ends {
		status["step"] = applied
	}
	work.Object["status"] = status
	return true
}

// A shipper is the owner of a shipment.
type shipper struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              string           `json:"spec"`
	Status            placement.Status `json:"status,omitzero"`
}

func (s *shipper) DeepCopyObject() runtime.Object {
	return &shipper{s.TypeMeta, *s.DeepCopy(), s.Spec, *s.Status.DeepCopy()}
}

func (s shipment) owner() reconcilekit.Object {
	s.chosen, s.lost, s.rotten = "", "", ""
	return &shipper{TypeMeta: metav1.TypeMeta{APIVersion: "example.com/v1", Kind: "Shipper"}, ObjectMeta: named(ownerName), Spec: s.String()}
}

func (shipment) identity(*world, reconcilekit.Object) string { return "" }

func (s shipment) start(w *world, env reconciletest.Env) reconciletest.ReconcileFunc {
	c, live := w.connect(env)
	opts := placement.Options{Live: live, Clock: env.Clock}
	if s.judged {
		opts.Judge = w.judge
	}
	return func(ctx context.Context) (time.Duration, error) {
		owner := s.owner().(*shipper)
		if err := c.Get(ctx, keyOf(owner), owner); err != nil {
			return 0, ignoreNotFound(err)
		}
		w.begin(owner)
		asked := w.pass.spec.(shipment)
		if w.closing = owner.DeletionTimestamp != nil; w.closing {
			w.pass.spec = asked.release()
		}
		if asked.cargo != w.rolledBack || !asked.rollsBack {
			w.rolledBack = cargo{}
		}
		if asked.cargo != w.failedAndLeft.cargo {
			w.failedAndLeft = clusterOn{}
		}
		// Its user does as the warning says, since no record is to come.
		asked.rollsBack = asked.rollsBack && (w.asksToGoOn != owner.UID || len(records(w)) > 0)
		return runSync(ctx, c, owner, &owner.Status, func() (reconcilekit.Plan, placement.Status, error) {
			result, err := placement.Sync(ctx, c, owner, placement.Delivery{
				Placement: types.NamespacedName{Name: "web"}, Strategy: asked.rolloutStrategy(),
				Template: placement.Render(asked.cargo, renderCargo), Status: owner.Status,
			}, opts)
			if !s.aftermath && len(result.Waits) > 0 && result.Waits[0].Reason == placement.ReasonRestoring && result.Waits[0].Warning {
				w.check(converges, w.templateTaken && asked.rollsBack, "it waits without limit, though no template is lost")
				w.asksToGoOn = owner.UID
			}
			return result.Plan, result.Status, err
		})
	}
}

// judge has the error rate of the image that it is asked about.
func (w *world) judge(_ context.Context, target rollout.Trial) (rollout.Verdict, string) {
	switch asked := w.pass.spec.(shipment); {
	case target.Name == w.spec().(shipment).lost:
		return rollout.Unknown, "no metrics"
	case asked.Image == "leaky" && asked.failsOn(target.Name):
		return rollout.Fail, "7% errors"
	}
	return rollout.Pass, ""
}
