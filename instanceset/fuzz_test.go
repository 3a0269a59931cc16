package instanceset_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// FuzzNames checks that a name is offline exactly when it is spelt as generated,
// and resolves only to the template that it spells.
func FuzzNames(f *testing.F) {
	for _, name := range []string{"db-1", "db-01", "db-+1", "db-a-0", "db-a-1-0", "db--1", "db-4294967297", "-", ""} {
		f.Add(name, false)
		f.Add(name, true)
	}
	f.Fuzz(func(t *testing.T, name string, isFlat bool) {
		set := newSet(replicas(6), templates(named("a", 2), named("a-1", 2)), func(s *spec) { s.FlatInstanceOrdinal = isFlat })
		all, known, err := instanceset.BuildAssignments(nil, set)
		require.NoError(t, err)
		if template, found, _ := instanceset.ResolveHistoricalTemplate(set, name, known); found {
			require.True(t, strings.HasPrefix(name, "db-"+template), "%q resolves to %q", name, template)
		}

		set.Spec.OfflineInstances = []string{name}
		rest, _, err := instanceset.BuildAssignments(nil, set)
		if err != nil {
			require.True(t, isFlat && reconcilekit.IsTerminal(err), "%v", err)
			return
		}
		isName := func(a instanceset.Assignment) bool { return a.InstanceName == name }
		require.False(t, slices.ContainsFunc(rest, isName))
		require.Equal(t, slices.ContainsFunc(all, isName), !slices.Equal(all, rest))
	})
}

// FuzzOrdinals takes two ranges from anywhere in int32, and races small sets
// against the slow twin.
func FuzzOrdinals(f *testing.F) {
	f.Add(int32(0), int32(math.MaxInt32), int32(5), int32(5), uint64(0))
	f.Add(int32(math.MaxInt32-1), int32(math.MaxInt32), int32(0), int32(2), uint64(1))
	f.Add(int32(-1), int32(3), int32(9), int32(8), uint64(2))
	f.Fuzz(func(t *testing.T, a, b, c, d int32, seed uint64) {
		checkAgainstTwin(t, drawSet(rand.New(rand.NewPCG(seed, 0))))

		names, err := builderFor(t, newSet(func(s *spec) {
			s.FlatInstanceOrdinal, s.Ordinals.Ranges = seed%2 == 1, []instanceset.Range{{Start: a, End: b}, {Start: c, End: d}}
		}), nil).GenerateAllInstanceNames()
		lowest := sets.New[int64]()
		for i := range int64(3) {
			for _, r := range [][2]int32{{a, b}, {c, d}} {
				if n := int64(r[0]) + i; n <= int64(r[1]) {
					lowest.Insert(n)
				}
			}
		}
		if a < 0 || c < 0 || a > b || c > d || len(lowest) < 3 {
			require.True(t, reconcilekit.IsTerminal(err), "%v", err)
			return
		}
		want := sets.List(lowest)
		require.Equal(t, []string{fmt.Sprint("db-", want[0]), fmt.Sprint("db-", want[1]), fmt.Sprint("db-", want[2])}, names)
	})
}

// FuzzPlan plans any spec and status against the children of a running set, with
// any text in place of one of our annotations.
func FuzzPlan(f *testing.F) {
	running := newSet(flat, parallel, storage("1Gi"), templates(named("a", 1)), retention("Delete", ""))
	children := settledChildren(f, running, instanceset.Options{})
	for i, set := range []*instanceset.InstanceSet{
		running,
		newSet(postgres, roles(bestEffort), canary("50%"), maxUnavailable("2"), offline("db-1")),
		newSet(flat, image("db:2"), storage("2Gi"), templates(named("b", 1, 2)), concurrency("1"), stopped(false)),
		newSet(flat, image("db:2"), storage("1Gi"), templates(named("a", 1)), canary("2"), roles(serial)),
	} {
		data, err := json.Marshal(set)
		require.NoError(f, err)
		f.Add(data, uint8(i), `{"db":{"image":"db:0"}}`)
		f.Add(data, uint8(4+i), "0-2147483647 a:1 :-3")
	}
	f.Fuzz(func(t *testing.T, data []byte, which uint8, text string) {
		set := &instanceset.InstanceSet{}
		if json.Unmarshal(data, set) != nil || ptr.Deref(set.Spec.Replicas, 0) > 2000 && *set.Spec.Replicas <= 150_000 {
			t.Skip("undecodable, or valid and slow")
		}
		set.TypeMeta, set.Name, set.Namespace, set.UID = running.TypeMeta, running.Name, running.Namespace, running.UID
		seen := copyOf(children)
		annotation := "reconcilekit.io/" + []string{"applied", "stamp", "restarting", "inputs", "instances", "planned"}[which%6]
		for _, child := range []*metav1.ObjectMeta{&seen.Pods[0].ObjectMeta, &seen.Claims[0].ObjectMeta, &seen.Revisions[0].ObjectMeta} {
			metav1.SetMetaDataAnnotation(child, annotation, text)
		}
		if which%5 == 0 {
			seen.Pods = seen.Pods[:2]
		}
		requirePure(t, set, seen, instanceset.Options{})
	})
}

func copyOf(seen instanceset.Observed) instanceset.Observed {
	seen.Pods = (&corev1.PodList{Items: seen.Pods}).DeepCopy().Items
	seen.Claims = (&corev1.PersistentVolumeClaimList{Items: seen.Claims}).DeepCopy().Items
	seen.Revisions = (&appsv1.ControllerRevisionList{Items: seen.Revisions}).DeepCopy().Items
	return seen
}

// requirePure checks what holds of every plan: it leaves its input alone, ignores
// the order of the children, explains each step, and guards each write.
func requirePure(t *testing.T, set *instanceset.InstanceSet, seen instanceset.Observed, opts instanceset.Options) {
	pristineSet, pristine := set.DeepCopy(), copyOf(seen)
	result, err := instanceset.Plan(set, seen, opts)
	require.True(t, reflect.DeepEqual(pristineSet, set) && reflect.DeepEqual(pristine, seen), "Plan changed its input")
	// Conditions of other types are kept as they are, valid or not.
	if path := field.NewPath("conditions"); len(metav1validation.ValidateConditions(set.Status.Conditions, path)) == 0 {
		require.Empty(t, metav1validation.ValidateConditions(result.Status.Conditions, path))
	}
	require.True(t, err == nil || len(result.Steps) == 0)

	slices.Reverse(pristine.Pods)
	slices.Reverse(pristine.Claims)
	slices.Reverse(pristine.Revisions)
	again, _ := instanceset.Plan(set, pristine, opts)
	require.Equal(t, result, again)

	written := sets.New[string]()
	for i, step := range result.Steps {
		object := fmt.Sprintf("%T %s", step.Object, step.Object.GetName())
		require.False(t, written.Has(object) && step.Verb != reconcilekit.Create, "two writes to %s", object)
		written.Insert(object)
		require.NotEmpty(t, step.Reason)
		require.NotEmpty(t, step.Message)
		require.False(t, slices.ContainsFunc(step.Needs, func(need int) bool { return need >= i }))
		require.True(t, step.Verb != reconcilekit.Delete || step.Disruptive)
		if version := step.Object.GetResourceVersion(); step.Verb == reconcilekit.Patch && version != "" {
			require.Contains(t, string(step.Patch), `"resourceVersion":"`+version+`"`)
		}
	}
}
