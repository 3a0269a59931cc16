//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/bridge"
	"github.com/reconcilekit/reconcilekit/conditions"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// enforceBaseline has Pod Security refuse, among others, pods on the host's network.
func enforceBaseline(t *testing.T, name string) {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	edit(t, namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = "baseline" })
}

// amounts parses text such as "pods=3 cpu=1".
func amounts(text string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(pair, "=")
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// awaitRefusal waits until admission refuses a pod with some text in its message.
func awaitRefusal(t *testing.T, namespace string, spec corev1.PodSpec, text string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "probe"}, Spec: *spec.DeepCopy()}
		err := admin.Create(t.Context(), pod, client.DryRunAll)
		assert.True(c, apierrors.IsForbidden(err))
		assert.ErrorContains(c, err, text)
	})
}

// Each of three pods has 1 cpu and 1Gi. A quota or a policy is added, and then a new
// image comes with another edit. instanceset reads the quota's figures from the refusal.
func TestAPodGoesOnlyIfItsSuccessorCanBeMade(t *testing.T) {
	t.Parallel()
	limits := func(text string) corev1.ResourceRequirements {
		return corev1.ResourceRequirements{Limits: amounts(text)}
	}
	resize := func(text string) func(*corev1.PodSpec) {
		return func(pod *corev1.PodSpec) { pod.Containers[0].Resources = limits(text) }
	}
	addInit := func(text string, restart *corev1.ContainerRestartPolicy) func(*corev1.PodSpec) {
		return func(pod *corev1.PodSpec) {
			pod.InitContainers = []corev1.Container{{Name: "init", Image: "init:1", Resources: limits(text), RestartPolicy: restart}}
		}
	}
	const overQuota = "exceeded quota: team"
	wholePod := overQuota
	if serverMinor < 34 {
		wholePod = "" // the server drops a pod's own resources, so the successor fits
	}
	for _, tt := range []struct {
		name, quota string // no quota means Pod Security
		edit        func(*corev1.PodSpec)
		refusal     string // none means that the update completes
	}{
		{"the same size in a full quota", "pods=3 count/pods=3 cpu=3 requests.cpu=3 limits.memory=3Gi", func(*corev1.PodSpec) {}, ""},
		{"a smaller one", "requests.cpu=3", resize("cpu=500m memory=1Gi"), ""},
		{"a larger one that just fits", "requests.cpu=3300m", resize("cpu=1100m memory=1Gi"), ""},
		{"an init container that adds nothing", "requests.cpu=3", addInit("cpu=1", nil), ""},
		{"a larger one", "pods=3 requests.cpu=3 limits.memory=3Gi", resize("cpu=1 memory=1025Mi"), overQuota},
		{"a larger init container", "requests.cpu=3", addInit("cpu=2", nil), overQuota},
		{"a sidecar", "requests.cpu=3", addInit("cpu=100m", new(corev1.ContainerRestartPolicyAlways)), overQuota},
		{"larger limits for the whole pod", "limits.cpu=3", func(pod *corev1.PodSpec) { pod.Resources = new(limits("cpu=2")) }, wholePod},
		{"a quota that is overdrawn", "pods=2", func(*corev1.PodSpec) {}, overQuota},
		{"no limit where the quota needs one", "limits.cpu=3", resize("memory=1Gi"), "must specify limits.cpu"},
		{"what Pod Security allows", "", func(*corev1.PodSpec) {}, ""},
		{"what Pod Security forbids", "", func(pod *corev1.PodSpec) { pod.HostNetwork = true }, "violates PodSecurity"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			set := &instanceset.InstanceSet{Spec: instanceset.InstanceSetSpec{Replicas: new(int32(3)), Template: podTemplate("db", "db:1")}}
			set.TypeMeta, set.ObjectMeta = newOwner(t, "db")
			ns, spec := set.Namespace, &set.Spec.Template.Spec
			resize("cpu=1 memory=1Gi")(spec)
			sync := func(ctx context.Context, c reconcilekit.Client) ([]metav1.Condition, error) {
				result, err := instanceset.Sync(ctx, c, set, instanceset.Options{})
				return result.Status.Conditions, err
			}
			converge(t, sync)
			before, probe := podUIDs(t, ns), *spec.DeepCopy()
			if probe.HostNetwork = tt.quota == ""; probe.HostNetwork {
				enforceBaseline(t, ns)
				awaitRefusal(t, ns, probe, "violates PodSecurity")
			} else {
				require.NoError(t, admin.Create(t.Context(), &corev1.ResourceQuota{
					ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: "team"}, Spec: corev1.ResourceQuotaSpec{Hard: amounts(tt.quota)},
				}))
				awaitRefusal(t, ns, probe, overQuota)
			}

			var deleted []string
			c := bridge.NewClient(newClient(t, intercept(adminConfig, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				answer, err := next.RoundTrip(r)
				if _, name, isPod := strings.Cut(r.URL.Path, "/pods/"); isPod && r.Method == http.MethodDelete && err == nil && answer.StatusCode == http.StatusOK {
					deleted = append(deleted, name)
				}
				return answer, err
			}), newScheme()))
			spec.Containers[0].Image = "db:2"
			tt.edit(spec)

			if tt.refusal != "" {
				for range 3 {
					list, err := sync(t.Context(), c)
					require.Empty(t, deleted)
					require.ErrorContains(t, err, tt.refusal)
					require.True(t, meta.IsStatusConditionTrue(list, conditions.Stalled), "%v", list)
					assert.Contains(t, meta.FindStatusCondition(list, conditions.Stalled).Message, tt.refusal)
				}
				assert.Equal(t, before, podUIDs(t, ns))
				return
			}
			eventually(t, func(collect *assert.CollectT) {
				list, err := sync(t.Context(), c)
				require.NoError(collect, err)
				assert.True(collect, meta.IsStatusConditionTrue(list, conditions.Ready), "%v", list)
			})
			assert.Equal(t, []string{"db-2", "db-1", "db-0"}, deleted)
			awaitPods(t, ns, " db:2", " db:2", " db:2")
		})
	}
}
