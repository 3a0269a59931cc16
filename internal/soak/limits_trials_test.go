//go:build linux && !race

package soak

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/pool"
	"github.com/reconcilekit/reconcilekit/rollout"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// The documented figures, spelt out so that a change to the library's own fails here.
const (
	maxInstances = 150_000
	maxPools     = 10_000
	maxPatch     = 128 << 10
	maxTemplates = 16 << 20
	maxCreates   = 500
	maxListed    = 1_000
)

// A planned is what a planner made of an input.
type planned struct {
	reconcilekit.Plan
	listed int // children in the status
	err    error
}

// A trial is one side of a limit.
type trial struct {
	name string
	size int
	// prepare builds an input of that size, which is not measured.
	prepare func(size int) func() planned
	// refusal is part of the error, or empty if the input must work.
	refusal string
	// budget is how many bytes the call may allocate in all.
	budget uint64
	// creates and listed are what an input that works must lead to.
	creates, listed int
	// more says that work is left though the pass has fewer than maxCreates steps.
	more bool
}

const mib = 1 << 20

var trials = []trial{
	{name: "instances", size: maxInstances, prepare: manyInstances(false), budget: 96 * mib, creates: maxCreates, listed: maxListed},
	{name: "flat instances", size: maxInstances, prepare: manyInstances(true), budget: 96 * mib, creates: maxCreates, listed: maxListed},
	{name: "instances", size: maxInstances + 1, prepare: manyInstances(false), refusal: "spec.replicas", budget: mib},
	{name: "flat instances", size: math.MaxInt32, prepare: manyInstances(true), refusal: "spec.replicas", budget: mib},
	{name: "templates of 100 KB", size: 2_600, prepare: largeTemplates, budget: 3072 * mib, creates: maxCreates, listed: maxListed, more: true},
	{name: "templates of 100 KB", size: 10_000, prepare: largeTemplates, refusal: "spec.instances", budget: 8 * mib},
	{name: "ordinals in a range", size: math.MaxInt32, prepare: wideRange, budget: mib, creates: 4, listed: 3},

	{name: "adapter pools", size: maxPools, prepare: manyPools(listedPools), budget: 32 * mib, creates: maxCreates, listed: maxListed},
	{name: "adapter pools", size: maxPools + 1, prepare: manyPools(listedPools), refusal: "spec.topology.pools", budget: mib},
	{name: "workload pools", size: maxPools, prepare: manyPools(selectedPools), budget: 32 * mib, creates: maxCreates, listed: maxListed},
	{name: "workload pools", size: maxPools + 1, prepare: manyPools(selectedPools), refusal: "nodePools", budget: 4 * mib},
	{name: "workload pools", size: 20 * maxPools, prepare: manyPools(selectedPools), refusal: "nodePools", budget: 4 * mib},
	{name: "v1beta1 pools", size: maxPools, prepare: manyPools(tweakedPools), budget: 32 * mib, creates: maxCreates, listed: maxListed},
	{name: "v1beta1 pools", size: maxPools + 1, prepare: manyPools(tweakedPools), refusal: "nodePools", budget: 4 * mib},

	// A pass repeats at most 32 MiB of the template.
	{name: "pools of 100 KB", size: maxPools, prepare: largePools(false, false), budget: 256 * mib, creates: 334, listed: maxListed, more: true},
	{name: "updates of 100 KB", size: maxPools, prepare: largePools(false, true), budget: 640 * mib, creates: 334, listed: maxListed, more: true},
	{name: "staged, of 100 KB", size: 2_673, prepare: largePools(true, false), budget: 2048 * mib, creates: 334, listed: maxListed, more: true},
	{name: "staged, of 100 KB", size: 2_700, prepare: largePools(true, false), refusal: "spec.rolloutStrategy", budget: 4 * mib},
	{name: "staged, of 100 KB", size: maxPools, prepare: largePools(true, false), refusal: "spec.rolloutStrategy", budget: 8 * mib},

	{name: "patch bytes", size: maxPatch, prepare: longPatch, budget: 16 * mib, creates: 3, listed: 1},
	{name: "patch bytes", size: maxPatch + 1, prepare: longPatch, refusal: "spec.topology.pools[0].patch", budget: mib},
	{name: "patch bytes", size: 64 * mib, prepare: longPatch, refusal: "spec.topology.pools[0].patch", budget: mib},
	{name: "tweak bytes", size: maxPatch, prepare: longTweak, budget: 16 * mib, creates: 3, listed: 1},
	{name: "tweak bytes", size: maxPatch + 1, prepare: longTweak, refusal: "patches", budget: mib},
	{name: "tweak bytes", size: 64 * mib, prepare: longTweak, refusal: "patches", budget: mib},

	// A stream's length shows only in reading it, so refusing one costs the limit's worth.
	{name: "template bytes", size: maxTemplates, prepare: compressedTemplates, budget: 384 * mib, creates: maxCreates, listed: maxListed},
	{name: "template bytes", size: maxTemplates + 1, prepare: compressedTemplates, refusal: "when decompressed", budget: 128 * mib},
	{name: "template bytes", size: math.MaxInt32, prepare: compressedTemplates, refusal: "when decompressed", budget: 128 * mib},
}

func (tr trial) judge(t *testing.T, got planned, allocated uint64) {
	require.LessOrEqual(t, allocated, tr.budget, "bytes allocated")
	if tr.refusal != "" {
		require.ErrorContains(t, got.err, tr.refusal)
		require.Empty(t, got.Steps)
		return
	}
	require.NoError(t, got.err)
	require.Len(t, got.Steps, tr.creates)
	require.Equal(t, tr.listed, got.listed)
	require.Equal(t, tr.creates == maxCreates || tr.more, got.RequeueAfter > 0, "a pass asks for another if it leaves work")
}

func planInstances(set *instanceset.InstanceSet, seen instanceset.Observed, opts instanceset.Options) func() planned {
	return func() planned {
		result, err := instanceset.Plan(set, seen, opts)
		return planned{result.Plan, len(result.Status.InstanceStatus), err}
	}
}

func setOf(replicas int, flat bool) *instanceset.InstanceSet {
	return database{program: program{image: "1"}, plain: replicas, flat: flat}.owner().(*instanceset.InstanceSet)
}

func manyInstances(flat bool) func(int) func() planned {
	return func(n int) func() planned {
		return planInstances(setOf(n, flat), instanceset.Observed{}, instanceset.Options{})
	}
}

// largeTemplates has each template differ from the set's pod in one variable of a thousand.
func largeTemplates(n int) func() planned {
	set := setOf(n, false)
	container := &set.Spec.Template.Spec.Containers[0]
	for i := range 1000 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprintf("V%03d", i), Value: strings.Repeat("x", 90)})
	}
	for i := range n {
		set.Spec.Instances = append(set.Spec.Instances, instanceset.InstanceTemplate{Name: fmt.Sprint("t", i), Env: []corev1.EnvVar{{Name: "V000", Value: fmt.Sprint(i)}}})
	}
	return planInstances(set, instanceset.Observed{}, instanceset.Options{})
}

func wideRange(end int) func() planned {
	set := setOf(3, true)
	set.Spec.Ordinals.Ranges = []instanceset.Range{{End: int32(end)}}
	return planInstances(set, instanceset.Observed{}, instanceset.Options{})
}

// compressedTemplates makes size bytes of templates. Any format will do for the
// library, and gzip's members can be repeated without holding what they expand to.
func compressedTemplates(size int) func() planned {
	const templates = 10_000
	var text bytes.Buffer
	for i := range templates {
		fmt.Fprintf(&text, `,{"name":"t%d","annotations":{"filler":%q}}`, i, strings.Repeat("x", maxTemplates/templates-64))
	}
	text.Bytes()[0] = '['
	text.WriteByte(']')
	spaces, rest := bytes.Repeat([]byte{' '}, mib), size-text.Len()
	data := append(zipped(text.Bytes()), zipped(spaces[:rest%mib])...)
	data = append(data, bytes.Repeat(zipped(spaces), rest/mib)...)

	set := setOf(templates, false)
	set.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: `{"app":"templates"}`}
	seen := instanceset.Observed{ConfigMaps: []corev1.ConfigMap{{ObjectMeta: named("templates"), BinaryData: map[string][]byte{"instances": data}}}}
	return planInstances(set, seen, instanceset.Options{Decompress: func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }})
}

func zipped(text []byte) []byte {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	if _, err := w.Write(text); cmp.Or(err, w.Close()) != nil {
		panic("writing to memory failed")
	}
	return data.Bytes()
}

func planPools(owner reconcilekit.Object, pools []workload.NodePool) func() planned {
	return func() planned {
		switch owner := owner.(type) {
		case *adapter.YurtAppSet:
			result, err := adapter.Plan(owner, adapter.Observed{}, adapter.Options{})
			return planned{result.Plan, len(result.Status.WorkloadSummary), err}
		case *workload.YurtAppDaemon:
			result, err := workload.Plan(owner, workload.Observed{Pools: pools}, workload.Options{})
			return planned{result.Plan, len(result.Status.WorkloadSummary), err}
		}
		result, err := v1beta1.Plan(owner.(*v1beta1.YurtAppSet), workload.Observed{Pools: pools}, workload.Options{})
		return planned{result.Plan, len(result.Status.WorkloadSummary), err}
	}
}

func fleetOf(flavour flavour, n int) (reconcilekit.Object, []workload.NodePool) {
	owner, labels := fleet{flavour: flavour, program: program{image: "1"}, replicas: 1}.owner(), appLabels()
	pools := make([]workload.NodePool, n)
	for i := range pools {
		pools[i].ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprint("p", i), Labels: labels}
		if set, ok := owner.(*adapter.YurtAppSet); ok {
			set.Spec.Topology.Pools = append(set.Spec.Topology.Pools, adapter.Pool{Name: pools[i].Name, Replicas: ptr.To[int32](1)})
		}
	}
	return owner, pools
}

func manyPools(flavour flavour) func(int) func() planned {
	return func(n int) func() planned { return planPools(fleetOf(flavour, n)) }
}

// largePools gives the pools a pod of 100 KB. With update, each has a workload with a small one.
func largePools(staged, update bool) func(int) func() planned {
	return func(n int) func() planned {
		owner, _ := fleetOf(listedPools, n)
		set := owner.(*adapter.YurtAppSet)
		var seen adapter.Observed
		var existing []adapter.Pool
		if update {
			existing = set.Spec.Topology.Pools
		}
		for pools := range slices.Chunk(existing, maxCreates-1) {
			part := *set
			part.Spec.Topology.Pools = pools
			result, _ := adapter.Plan(&part, adapter.Observed{}, adapter.Options{})
			for _, step := range result.Steps[1:] {
				seen.Deployments = append(seen.Deployments, *step.Object.(*appsv1.Deployment))
			}
		}
		main := &set.Spec.WorkloadTemplate.DeploymentTemplate.Spec.Template.Spec.Containers[0]
		for i := range 200 {
			main.Env = append(main.Env, corev1.EnvVar{Name: fmt.Sprintf("V%03d", i), Value: strings.Repeat("x", 473)})
		}
		if staged {
			set.Spec.RolloutStrategy = &pool.Rollout{Strategy: rollout.Strategy{Type: rollout.Progressive}}
		}
		return func() planned {
			result, err := adapter.Plan(set, seen, adapter.Options{})
			return planned{result.Plan, len(result.Status.WorkloadSummary), err}
		}
	}
}

// padded fills the %s of format so that the result has size bytes.
func padded(format string, size int) []byte {
	return fmt.Appendf(nil, format, strings.Repeat("x", size-len(format)+len("%s")))
}

func longPatch(size int) func() planned {
	owner, pools := fleetOf(listedPools, 1)
	patch := padded(`{"spec":{"template":{"spec":{"containers":[{"name":"main","args":["%s"]}]}}}}`, size)
	owner.(*adapter.YurtAppSet).Spec.Topology.Pools[0].Patch = &runtime.RawExtension{Raw: patch}
	return planPools(owner, pools)
}

func longTweak(size int) func() planned {
	const path = "/spec/template/spec/containers/0/args"
	owner, pools := fleetOf(tweakedPools, 1)
	patches := []v1beta1.Patch{{Operation: v1beta1.Add, Path: path, Value: padded(`["%s"]`, size-len(path))}}
	owner.(*v1beta1.YurtAppSet).Spec.Workload.WorkloadTweaks = []v1beta1.WorkloadTweak{{Pools: []string{"p0"}, Tweaks: v1beta1.Tweaks{Patches: patches}}}
	return planPools(owner, pools)
}
