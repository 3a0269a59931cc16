//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/conditions"
)

var buildQuickstart = sync.OnceValues(func() (string, error) {
	binary := filepath.Join(scratch, "quickstart")
	return binary, runToEnd("go", "build", "-o", binary, "../quickstart")
})

// rulesOfTheManual reads the role that docs/operator.md gives the quickstart.
func rulesOfTheManual(t *testing.T) []rbacv1.PolicyRule {
	page, err := os.ReadFile("../../../docs/operator.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)Grant the rights.*?```yaml\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block)
	var role rbacv1.ClusterRole
	require.NoError(t, yaml.UnmarshalStrict(block[1], &role))
	return role.Rules
}

// startQuickstart runs it as a user who is named after the namespace, and has the
// role in that namespace or, without -namespace, everywhere.
func startQuickstart(t *testing.T, ns string, role *rbacv1.ClusterRole, mayBeRefused bool, args ...string) (*process, *callLog) {
	binary, err := buildQuickstart()
	require.NoError(t, err)
	role.Name = ns
	ref, user := rbacv1.RoleRef{Kind: "ClusterRole", Name: ns}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: ns}}
	var binding client.Object = &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: ns}, RoleRef: ref, Subjects: user}
	if slices.Contains(args, "-namespace="+ns) {
		binding = &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: ns}, RoleRef: ref, Subjects: user}
	}
	require.NoError(t, errors.Join(admin.Create(t.Context(), role), admin.Create(t.Context(), binding)))
	config, calls := countCalls(adminConfig)
	return startBinary(t, binary, proxyAs(t, config, ns, mayBeRefused), args...), calls
}

func createCache(t *testing.T, ns string) *unstructured.Unstructured {
	created, err := createManifests("../config/samples/cache.yaml", ns)
	require.NoError(t, err)
	return created[0]
}

func awaitCache(t *testing.T, cache *unstructured.Unstructured, want status.Status, message string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		require.NoError(c, admin.Get(context.Background(), client.ObjectKeyFromObject(cache), cache))
		found, err := reconcilekit.Convert[conditions.Status](cache.Object["status"])
		require.NoError(c, err)
		ready := meta.FindStatusCondition(found.Conditions, conditions.Ready)
		require.NotNil(c, ready)
		assert.Equal(c, want, kstatusOf(c, cache), ready.Message)
		assert.Contains(c, ready.Message, message)
	})
}

// It is not parallel, since the operator serves every namespace.
func TestQuickstart(t *testing.T) {
	ns := newNamespace(t)
	operator, calls := startQuickstart(t, ns, &rbacv1.ClusterRole{Rules: rulesOfTheManual(t)}, false)
	cache := createCache(t, ns)
	patch := func(text string) {
		require.NoError(t, admin.Patch(t.Context(), cache, client.RawPatch(types.MergePatchType, []byte(text))))
	}
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: ns, Name: name} }
	config, service := &corev1.ConfigMap{ObjectMeta: named("pages")}, &corev1.Service{ObjectMeta: named("pages")}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: named("pages")}
	others := []client.Object{config, service, &corev1.Service{ObjectMeta: named("pages-headless")}, budget}
	read := func(t require.TestingT) {
		for _, obj := range others {
			require.NoError(t, admin.Get(context.Background(), client.ObjectKeyFromObject(obj), obj))
		}
	}
	awaitCache(t, cache, status.CurrentStatus, "")
	pods := podUIDs(t, ns)
	require.Len(t, pods, 3)
	eventually(t, func(c *assert.CollectT) {
		read(c)
		assert.EqualValues(c, 1, budget.Status.DisruptionsAllowed)
	})

	t.Log("a new configuration restarts every member, one at a time")
	patch(`{"spec":{"config":"maxmemory 1gb"}}`)
	eventually(t, func(c *assert.CollectT) {
		serving, restarted := 0, 0
		for _, pod := range listPods(c, ns) {
			if podIsReady(&pod) {
				serving++
			}
			if pod.UID != pods[pod.Name] {
				restarted++
				read(c)
				assert.Equal(t, "maxmemory 1gb", config.Data["cache.conf"], "a member restarted before its configuration was written")
			}
		}
		assert.GreaterOrEqual(t, serving, 2)
		assert.Equal(c, []int{3, 3}, []int{serving, restarted})
	})
	awaitCache(t, cache, status.CurrentStatus, "")
	pods = podUIDs(t, ns)

	t.Log("what others break is repaired, and scaling restarts nothing")
	edit(t, config, func() { config.Data["cache.conf"] = "theirs" })
	require.NoError(t, admin.Delete(t.Context(), service))
	eventually(t, func(c *assert.CollectT) {
		read(c)
		assert.Equal(c, "maxmemory 1gb", config.Data["cache.conf"])
	})
	patch(`{"spec":{"replicas":4}}`)
	awaitCache(t, cache, status.CurrentStatus, "")
	read(t)
	assert.Equal(t, 3, budget.Spec.MinAvailable.IntValue())
	assert.Subset(t, podUIDs(t, ns), pods)

	t.Log("it says when it is ready, and is then silent")
	eventually(t, func(c *assert.CollectT) {
		var events eventsv1.EventList
		require.NoError(c, admin.List(t.Context(), &events, client.InNamespace(ns)))
		assert.True(c, slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool { return e.Regarding.Kind == "Cache" && e.Note == "Ready is True" }))
	})
	eventually(t, func(c *assert.CollectT) {
		calls.take()
		for i := range settledPasses {
			patch(fmt.Sprintf(`{"metadata":{"annotations":{"example.com/passes":"%d"}}}`, i))
			time.Sleep(pollInterval)
		}
		reads, writes := calls.take()
		assert.Empty(c, append(reads, writes...))
	})

	t.Log("everything goes with the owner")
	require.NoError(t, admin.Delete(t.Context(), cache))
	eventually(t, func(c *assert.CollectT) {
		assert.Empty(c, listPods(c, ns))
		for _, obj := range others {
			assert.True(c, apierrors.IsNotFound(admin.Get(t.Context(), client.ObjectKeyFromObject(obj), obj)), obj.GetName())
		}
	})
	require.NoError(t, operator.cmd.Process.Signal(os.Interrupt))
	<-operator.exited
	assert.True(t, operator.cmd.ProcessState.Success(), operator.output())
}

// The rights are those of a RoleBinding, so no watch can span the cluster.
func TestQuickstartNamesEachMissingRight(t *testing.T) {
	t.Parallel()
	ns, all := newNamespace(t), rulesOfTheManual(t)
	role := &rbacv1.ClusterRole{}
	// They are granted one by one, since a watch that has begun outlasts its right.
	missing := []string{"list poddisruptionbudgets", "update caches/finalizers", "watch pods", "create pods"}
	lacking := func(rights []string) (rules []rbacv1.PolicyRule) {
		for _, rule := range all {
			for _, name := range rule.Resources {
				verbs := slices.DeleteFunc(slices.Clone(rule.Verbs), func(v string) bool { return slices.Contains(rights, v+" "+name) })
				if len(verbs) > 0 {
					rules = append(rules, rbacv1.PolicyRule{APIGroups: rule.APIGroups, Resources: []string{name}, Verbs: verbs})
				}
			}
		}
		return rules
	}
	role.Rules = lacking(missing)
	startQuickstart(t, ns, role, true, "-namespace="+ns)
	cache := createCache(t, ns)
	awaitCache(t, cache, status.InProgressStatus, `the operator needs the right to list poddisruptionbudgets in the API group "policy"`)
	for i := 1; i < len(missing); i++ {
		edit(t, role, func() { role.Rules = lacking(missing[i:]) })
		awaitCache(t, cache, status.InProgressStatus, "needs the right to "+missing[i])
	}
	edit(t, role, func() { role.Rules = all })
	awaitCache(t, cache, status.CurrentStatus, "")
}
