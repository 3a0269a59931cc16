package soak

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

const (
	namespace = "shop"
	ownerName = "app"
	// theirs begins every key that is not the library's.
	theirs = "other.example/"
	// versionKey tells which of the plot's specs an owner holds.
	versionKey = theirs + "version"
)

// A world is the cluster of one history, and what the checks remember of it.
type world struct {
	*reconciletest.Cluster
	ctx  context.Context
	plot *plot
	err  error // the first broken promise

	version int    // of the spec in force
	taken   int    // steps
	due     []step // racing ones, and those that go with them
	writes  int    // since the last step
	// target is the write that a step is racing.
	target reconciletest.Call
	// beforeWrite, if set, is called before each write of the reconciler's.
	beforeWrite func()

	// before is what ran at the last quiet point, under the spec previous, if exactly
	// one step has been taken since. edited says that it may have changed what should run.
	before   map[string]string
	previous spec
	edited   bool
	// intruded says that someone else's object has taken a child's name.
	intruded bool
	// bornInOutage says that the owner was made anew while no pod was ready.
	bornInOutage bool
	// deniedRestore says that the user has told such an owner to start empty.
	deniedRestore bool

	// status is what the last Sync returned, for the owner statusOwner.
	status       any
	statusOwner  types.UID
	statusDoomed bool

	pass pass
	raft raft
	databaseNotes
	majorityNotes
	fleetNotes
	definitionNotes
	shipmentNotes
}

// newWorld begins with the given version of the spec, in owner if that is not nil.
func newWorld(ctx context.Context, p *plot, version int, owner reconcilekit.Object) *world {
	s := p.specs[version]
	if owner == nil {
		owner = s.owner()
	}
	w := &world{ctx: ctx, plot: p, version: version, Cluster: reconciletest.NewCluster(versioned(owner, version), neighbour())}
	w.NeverReady(hasBadImage)
	s.furnish(w)
	w.must(s.arrange(w))
	return w
}

func hasBadImage(pod *corev1.Pod) bool { return strings.HasSuffix(imageOf(pod), ":bad") }

func versioned(owner reconcilekit.Object, version int) reconcilekit.Object {
	owner.SetAnnotations(with(owner.GetAnnotations(), versionKey, strconv.Itoa(version)))
	return owner
}

func (w *world) spec() spec { return w.plot.specs[w.version] }

func (w *world) specOf(owner metav1.Object) spec {
	version, err := strconv.Atoi(owner.GetAnnotations()[versionKey])
	w.must(err)
	return w.plot.specs[version]
}

// stored returns the owner, or nil.
func (w *world) stored() *unstructured.Unstructured {
	owner, stored := w.spec().owner(), &unstructured.Unstructured{}
	stored.SetGroupVersionKind(owner.GetObjectKind().GroupVersionKind())
	if !w.get(keyOf(owner), stored) {
		return nil
	}
	return stored
}

func (w *world) exists() bool {
	stored := w.stored()
	return stored != nil && stored.GetDeletionTimestamp() == nil
}

// apply edits the owner, or creates it anew if it was deleted.
func (w *world) apply(version int) error {
	w.version = version
	owner, stored := versioned(w.spec().owner(), version), w.stored()
	if stored != nil && stored.GetDeletionTimestamp() != nil {
		w.must(w.Advance(w.ctx, time.Minute))
		w.must(ignoreNotFound(w.Patch(w.ctx, stored, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		stored = nil
	}
	if err := w.spec().arrange(w); err != nil {
		return err
	}
	if stored == nil {
		w.bornInOutage = !slices.ContainsFunc(list[corev1.PodList](w).Items, func(pod corev1.Pod) bool {
			return !isForeign(&pod) && pod.DeletionTimestamp == nil && hasCondition(&pod, corev1.PodReady, corev1.ConditionTrue)
		})
		return w.Create(w.ctx, owner)
	}
	owner.SetResourceVersion(stored.GetResourceVersion())
	owner.SetFinalizers(stored.GetFinalizers())
	owner.SetLabels(stored.GetLabels())
	return w.Update(w.ctx, owner)
}

func (w *world) loseStatusIfDoomed() {
	if !w.statusDoomed {
		return
	}
	w.status, w.statusDoomed = nil, false
	if stored := w.stored(); stored != nil {
		delete(stored.Object, "status")
		w.must(w.UpdateStatus(w.ctx, stored))
	}
}

// must fails the history for an error of the test's own.
func (w *world) must(err error) {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("the test itself failed: %w", err)
	}
}

func (w *world) get(key types.NamespacedName, into reconcilekit.Object) (found bool) {
	err := w.Get(w.ctx, key, into)
	w.must(ignoreNotFound(err))
	return err == nil
}

func list[L any, P interface {
	*L
	runtime.Object
}](w *world) P {
	all := P(new(L))
	w.must(w.List(w.ctx, "", nil, all))
	return all
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

var zeroField = regexp.MustCompile(`\b\w+:(false|0|\{\})?( |(\}))`)

// brief prints a model without the fields that are zero.
func brief(model any) string {
	return strings.ReplaceAll(zeroField.ReplaceAllString(fmt.Sprintf("%+v", model), "$3"), " }", "}")
}
