package instanceset_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

type eventLog []string

func (l *eventLog) Eventf(_ runtime.Object, eventtype, reason, format string, args ...any) {
	*l = append(*l, eventtype+" "+reason+": "+fmt.Sprintf(format, args...))
}

func TestAShortSetWarnsAndIsTemporary(t *testing.T) {
	set := newSet(flat, replicas(1), templates(named("b", 1, 0)))
	set.Status.AssignedOrdinals = map[string]instanceset.Ordinals{"a": {Discrete: []int32{0}}}
	var events eventLog
	names, err := builderFor(t, set, &instanceset.PodNameBuilderOpts{EventLogger: &events}).GenerateAllInstanceNames()
	require.NoError(t, err)
	require.Empty(t, names)
	require.Equal(t, eventLog{`Warning OrdinalsNotEnough: template "b" has ordinals for 0 of its 1 replicas`}, events)

	_, _, err = instanceset.BuildAssignments(nil, set)
	require.ErrorIs(t, err, reconcilekit.ErrNotYet)
	require.False(t, reconcilekit.IsTerminal(err))
}

func TestOrdinalsFromARange(t *testing.T) {
	from300 := func(s *spec) { s.Ordinals.Ranges = []instanceset.Range{{Start: 300, End: 304}} }
	for n, want := range map[int32][]string{2: {"db-300", "db-301"}, 0: {}} {
		names, err := builderFor(t, newSet(from300, replicas(n)), nil).GenerateAllInstanceNames()
		require.NoError(t, err)
		require.Equal(t, want, names)
	}
	// No later pass can find a sixth ordinal, so this is not ErrOrdinalsNotEnough.
	_, err := builderFor(t, newSet(from300, replicas(6)), nil).GenerateAllInstanceNames()
	require.True(t, reconcilekit.IsTerminal(err))
}

func TestNamesMapBackToTemplatesThatLookAlike(t *testing.T) {
	set := newSet(replicas(6), templates(named("zone-a", 2), named("zone-a-1", 2), named("1", 1)))
	set.Name = "my-db"
	assignments, known, err := instanceset.BuildAssignments(nil, set)
	require.NoError(t, err)
	require.Len(t, assignments, 6)
	for _, a := range assignments {
		template, found, err := instanceset.ResolveHistoricalTemplate(set, a.InstanceName, known)
		require.NoError(t, err)
		require.True(t, found)
		require.Equal(t, a.TemplateName, template, a.InstanceName)
	}
}

func TestALongSetNameMakesNoLongLabel(t *testing.T) {
	set := newSet(storage("1Gi"), parallel)
	set.Name = strings.Repeat("a", 57)
	cluster := reconciletest.NewCluster(set)
	_, err := instanceset.Sync(t.Context(), cluster, set, instanceset.Options{})
	require.NoError(t, err)
	pods := (&world{Cluster: cluster}).pods()
	require.Len(t, pods, 3)
	service, err := instanceset.HeadlessService(set, instanceset.Options{})
	require.NoError(t, err)
	require.Equal(t, service.Name, pods[0].Spec.Subdomain)
	require.Empty(t, validation.IsDNS1035Label(service.Name))
}

func TestTheLargestSetIsNamed(t *testing.T) {
	assignments, _, err := instanceset.BuildAssignments(nil, newSet(replicas(150_000)))
	require.NoError(t, err)
	require.Len(t, assignments, 150_000)
	require.True(t, slices.IsSortedFunc(assignments, func(a, b instanceset.Assignment) int { return strings.Compare(a.InstanceName, b.InstanceName) }))
	require.Equal(t, "db-99999", assignments[149_999].InstanceName)
}

func uncompressed(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(r), nil }

func referring(set *instanceset.InstanceSet, text string) *corev1.ConfigMap {
	set.Annotations = map[string]string{instanceset.TemplateRefAnnotationKey: `{"db":"templates"}`}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "templates", Namespace: namespace}, BinaryData: map[string][]byte{"instances": []byte(text)}}
}

func TestLimitsOfCompressedTemplates(t *testing.T) {
	padded := func(size int) string { return "[" + strings.Repeat(" ", size-2) + "]" }
	for want, text := range map[string]string{
		"":                            padded(16 << 20),
		"more than 16777216 bytes":    padded(16<<20 + 1),
		"more than 150000 templates":  "[" + strings.Repeat("{},", 150_000) + "{}]",
		"replicas: got a JSON string": `[{"replicas":"two"}]`,
		`.instances[A].name`:          `[{"name":"A"}]`,
	} {
		set := newSet()
		tree := &instanceset.ObjectTree{ConfigMaps: []corev1.ConfigMap{*referring(set, text)}, Decompress: uncompressed}
		if err := instanceset.ValidateInstanceTemplates(set, tree); want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}

func TestSyncReadsCompressedTemplates(t *testing.T) {
	set := newSet(replicas(2))
	source := referring(set, `[{"name":"ro","images":{"db":"db:ro"}}]`)
	s := begin(t, set, source)
	s.opts.Decompress = uncompressed
	s.settle()
	s.requireImages("db-0=db:1 db-ro-0=db:ro")

	require.NoError(t, s.Delete(t.Context(), source))
	err := s.Settle(t.Context(), s.reconcile)
	require.ErrorContains(t, err, `Not found: "templates"`)
	require.False(t, reconcilekit.IsTerminal(err), "the ConfigMap may come back with no edit to the set")
	s.requireImages("db-0=db:1 db-ro-0=db:ro")
}
