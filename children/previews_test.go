package children_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// sharing is configured, with a migration that reads both sources too.
func sharing(version, password string, policy func(job *children.Child, sources []object)) []children.Child {
	l := configured(version, password)
	pod := &l[2].Object.(*batchv1.Job).Spec.Template.Spec
	pod.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
		LocalObjectReference: corev1.LocalObjectReference{Name: "config"}, Items: []corev1.KeyToPath{{Key: "v", Path: "config"}}}}}}
	pod.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "login"}}}}
	policy(&l[2], []object{l[0].Object, l[1].Object})
	return l
}

// migrationReads returns what a pod of the stored Job would find.
func (w *world) migrationReads() string {
	pod := get(w, job("migrate", "")).Spec.Template.Spec
	assert.Equal(w.t, "config", pod.Volumes[0].ConfigMap.Items[0].Path)
	return get(w, configMap(pod.Volumes[0].ConfigMap.Name)).Data["v"] + " " + string(get(w, secret(pod.Containers[0].EnvFrom[0].SecretRef.Name, "")).Data["password"])
}

func TestAMigrationReadsNewDataWhileThePodsKeepTheOld(t *testing.T) {
	for policyName, policy := range map[string]func(*children.Child, []object){
		"it only names them":  func(*children.Child, []object) {},
		"it comes after them": func(job *children.Child, sources []object) { job.After = sources },
		"it restarts on them": func(job *children.Child, sources []object) { job.RestartOn = sources },
	} {
		second := sharing("2", "b", policy)
		for name, c := range map[string]struct {
			mishap func(w *world)
			last   []children.Child
			want   string
		}{
			"it passes":                 {last: second, want: "2 b"},
			"it is run again":           {mishap: func(w *world) { w.remove(job("migrate", "")) }, last: second, want: "2 b"},
			"the ConfigMap is deleted":  {mishap: func(w *world) { w.remove(configMap("config")) }, last: second, want: "2 b"},
			"the ConfigMap is edited":   {mishap: func(w *world) { w.edit(configMap("config"), `{"data":{"v":"x"}}`) }, last: second, want: "2 b"},
			"the Deployment is deleted": {mishap: func(w *world) { w.remove(deployment("app", "")) }, last: second, want: "2 b"},
			"a preview is deleted": {mishap: func(w *world) {
				w.remove(configMap(get(w, job("migrate", "")).Spec.Template.Spec.Volumes[0].ConfigMap.Name))
			}, last: second, want: "2 b"},
			"a fix follows":  {last: sharing("3", "c", policy), want: "3 c"},
			"it is reverted": {last: sharing("1", "a", policy), want: "1 a"},
		} {
			t.Run(policyName+", "+name, func(t *testing.T) {
				w := newWorld(t)
				w.release(sharing("1", "a", policy), jobPassed)
				pods := w.podUIDs()
				w.release(second, jobFailed)
				if c.mishap != nil {
					c.mishap(w)
					w.settle(second...)
				}
				assert.Len(t, w.silent(second...).Children, len(second))
				assert.Equal(t, "1 a", w.configuration())
				assert.Equal(t, "2 b", w.migrationReads())
				assert.Equal(t, "app:1", get(w, deployment("app", "")).Spec.Template.Spec.Containers[0].Image)

				w.settle(c.last...)
				assert.Equal(t, c.want, w.migrationReads())
				ran := get(w, job("migrate", "")).UID
				require.Equal(t, metav1.ConditionTrue, w.release(c.last, jobPassed).Condition.Status)
				w.silent(c.last...)
				assert.Equal(t, c.want, w.configuration())
				assert.Equal(t, ran, get(w, job("migrate", "")).UID, "it runs once")
				assert.Equal(t, c.want == "1 a", pods[0] == w.podUIDs()[0])
				assert.Len(t, w.stored(), 1+len(second), "no preview is left")
			})
		}
	}
}

func TestAChangeThatNeedsNoMigrationNeedsNoPreview(t *testing.T) {
	w, plain := newWorld(t), func(*children.Child, []object) {}
	w.release(sharing("1", "a", plain), jobPassed)
	w.settle(sharing("1", "b", plain)...)
	assert.Equal(t, "1 b", w.configuration())
	for _, write := range w.Writes() {
		assert.NotContains(t, write.Key.Name, "-next-")
	}
}

func TestAMigrationStartsOnlyOnceItsDataIsWritten(t *testing.T) {
	plain := func(*children.Child, []object) {}
	afterThem := func(job *children.Child, sources []object) { job.After = sources }
	for faultName, fault := range map[string]error{
		"refused":    apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("over quota")),
		"unanswered": errors.New("no answer"),
	} {
		for name, c := range map[string]struct {
			earlier []string // the first has passed, and a second has failed
			policy  func(*children.Child, []object)
			once    bool
		}{
			"a new preview":                    {earlier: []string{"1"}, policy: plain},
			"a preview with withdrawn data":    {earlier: []string{"1", "2"}, policy: plain},
			"a preview of what it follows":     {earlier: []string{"1", "2"}, policy: afterThem},
			"a preview of what it restarts on": {earlier: []string{"1", "2"}, policy: func(job *children.Child, sources []object) { job.RestartOn = sources }},
			"a preview, with CreateOnce":       {earlier: []string{"1", "2"}, policy: plain, once: true},
			"the first data":                   {policy: afterThem},
			"the first data, with CreateOnce":  {policy: afterThem, once: true},
		} {
			for _, kind := range []string{"ConfigMap", "Secret"} {
				t.Run(fmt.Sprint(name, ", ", kind, " ", faultName), func(t *testing.T) {
					w, migrate, want := newWorld(t), job("migrate", ""), sharing("3", "3", c.policy)
					for i, version := range c.earlier {
						w.release(sharing(version, version, c.policy), []string{jobPassed, jobFailed}[i])
					}
					if want[2].CreateOnce, want[2].Recreate = c.once, !c.once; c.once && w.has(migrate) {
						w.remove(migrate)
					}
					client := w.Intercept(func(call reconciletest.Call, do func() error) error {
						if call.Kind == kind && call.Verb != reconciletest.Get && call.Verb != reconciletest.List && (c.earlier == nil || strings.Contains(call.Key.Name, "-next-")) {
							return fault
						}
						return do()
					})
					runs := func() bool {
						return w.has(migrate) && get(w, migrate).Spec.Template.Spec.Containers[0].Image == "app:3" && w.field(migrate, "spec", "suspend") != "true"
					}
					for range 6 {
						_, _ = w.try(client, want...)
						require.False(t, runs())
					}
					w.settle(want...)
					require.True(t, runs())
					assert.Equal(t, "3 3", w.migrationReads())
					assert.Equal(t, metav1.ConditionTrue, w.release(want, jobPassed).Condition.Status)
					assert.Len(t, w.stored(), 1+len(want), "no preview is left")
				})
			}
		}
	}
}

func TestAMigrationDoesNotStartOnAPreviewThatIsNoLongerKept(t *testing.T) {
	w, plain := newWorld(t), func(*children.Child, []object) {}
	w.release(sharing("1", "a", plain), jobPassed)
	w.release(sharing("2", "b", plain), jobFailed)
	w.AddWebhook(func(obj, _ object) error {
		if config, ok := obj.(*corev1.ConfigMap); ok && config.Data["v"] == "3" && config.Name != "config" {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("against the policy"))
		}
		return nil
	})
	want := sharing("3", "c", plain)
	w.remove(job("migrate", ""))
	w.endure(want...)
	require.Equal(t, "true", w.field(job("migrate", ""), "spec", "suspend"))
	want[3].RestartOn = nil
	w.settle(want...)
	assert.Equal(t, "3 c", w.migrationReads())
}

func TestAFixReachesAMigrationThatHasNoPreview(t *testing.T) {
	type list = []children.Child
	for policyName, policy := range map[string]func(*children.Child, []object){
		"it only names them":  func(*children.Child, []object) {},
		"it comes after them": func(job *children.Child, sources []object) { job.After = sources },
		"it is made once":     func(job *children.Child, _ []object) { job.CreateOnce, job.Recreate = true, false },
		"it restarts on another": func(job *children.Child, _ []object) {
			job.RestartOn = []object{configMap("outside", "a", "1")}
		},
	} {
		on := func(version, address, password string) list {
			l := sharing(version, password, policy)
			l[0].Object.(*corev1.ConfigMap).Data["v"] = address
			return l
		}
		for name, c := range map[string]struct{ status, address, password string }{
			"it retries on a wrong address":  {`{"active":1}`, "new", "a"},
			"it retries on a wrong password": {`{"active":1}`, "old", "b"},
			"it has yet to start":            {`{}`, "new", "b"},
			"it has given up":                {jobFailed, "new", "b"},
		} {
			for _, version := range []string{"1", "2"} {
				t.Run(policyName+", "+name+", version "+version, func(t *testing.T) {
					w, migrate, fixed := newWorld(t), job("migrate", ""), on(version, c.address, c.password)
					w.release(on("1", "old", "a"), jobPassed)
					w.remove(migrate)
					w.release(on(version, "old", "a"), c.status)
					started, pods := get(w, migrate).UID, w.podUIDs()

					w.settle(fixed...)
					w.silent(fixed...)
					assert.Equal(t, started, get(w, migrate).UID, "it is not interrupted")
					assert.Equal(t, pods, w.podUIDs(), "the Deployment still waits")
					if c.status == jobFailed {
						assert.Equal(t, "old a", w.configuration(), "the change cannot help it, and old pods would get it")
						w.remove(migrate)
						w.settle(fixed...)
						assert.Equal(t, "old a", w.configuration())
					}
					assert.Equal(t, c.address+" "+c.password, w.migrationReads())
					assert.Equal(t, metav1.ConditionTrue, w.release(fixed, jobPassed).Condition.Status)
				})
			}
		}
	}
}

func TestDataWaitsForTheSuccessorOfAMigrationThatHasNoPreview(t *testing.T) {
	for name, c := range map[string]struct {
		version string
		policy  func(*children.Child, []object)
	}{
		"its image changes":   {"2", func(*children.Child, []object) {}},
		"it restarts on them": {"1", func(job *children.Child, sources []object) { job.RestartOn = sources }},
	} {
		t.Run(name, func(t *testing.T) {
			w, first := newWorld(t), sharing("1", "a", c.policy)
			w.release(first, jobPassed)
			w.remove(job("migrate", ""))
			w.release(first, jobFailed)
			w.settle(sharing(c.version, "b", c.policy)...)
			assert.Equal(t, "1 a, "+c.version+" b", w.configuration()+", "+w.migrationReads())
		})
	}
}

func TestARefusedPreviewIsAFailure(t *testing.T) {
	w, plain := newWorld(t), func(*children.Child, []object) {}
	w.release(sharing("1", "a", plain), jobPassed)
	w.AddWebhook(func(obj, _ object) error {
		if strings.HasPrefix(obj.GetName(), "config-next-") {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("against the policy"))
		}
		return nil
	})
	want := sharing("2", "b", plain)
	w.endure(want...)
	result, err := w.try(w, want...)
	require.Error(t, err)
	assert.Equal(t, "False "+children.ReasonWriteFailed, string(result.Condition.Status)+" "+result.Condition.Reason)
	assert.Regexp(t, "config-next-.*against the policy", result.Condition.Message)
	assert.Len(t, result.Children, len(want))
}

// limit returns a client behind a quota on the number of ConfigMaps or of Secrets.
func (w *world) limit(kind string, most int) reconcilekit.Client {
	return w.Intercept(func(call reconciletest.Call, do func() error) error {
		if call.Kind == kind && (call.Verb == reconciletest.Create || call.Verb == reconciletest.DryRunCreate) {
			others := slices.DeleteFunc(w.stored(), func(obj *unstructured.Unstructured) bool { return obj.GetKind() != kind })
			if len(others) >= most {
				return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("exceeded quota: objects"))
			}
		}
		return do()
	})
}

func TestAReleaseNeedsNoRoomInAQuotaForAPreview(t *testing.T) {
	type list = []children.Child
	extra := configMap("extra")
	for policyName, policy := range map[string]func(*children.Child, []object){
		"it only names them":  func(*children.Child, []object) {},
		"it comes after them": func(job *children.Child, sources []object) { job.After = sources },
		"it restarts on them": func(job *children.Child, sources []object) { job.RestartOn = sources },
	} {
		for name, c := range map[string]struct {
			kind      string
			most      int
			change    func(l list) list
			meanwhile string
		}{
			"there is room":       {kind: "ConfigMap", most: 2, meanwhile: "1 a"},
			"ConfigMaps are full": {kind: "ConfigMap", most: 1, meanwhile: "2 a"},
			"Secrets are full":    {kind: "Secret", most: 1, meanwhile: "1 b"},
			"the Job needs the last room": {kind: "ConfigMap", most: 2, meanwhile: "2 a", change: func(l list) list {
				l[2].After = append(l[2].After, extra)
				return append(l, after(extra, service("db")), after(service("db", corev1.ServicePort{Port: 80})))
			}},
			"a later child needs the last room": {kind: "ConfigMap", most: 2, meanwhile: "1 a", change: func(l list) list {
				return append(l, after(extra, l[2].Object))
			}},
		} {
			t.Run(policyName+", "+name, func(t *testing.T) {
				w, want := newWorld(t), sharing("2", "b", policy)
				w.release(sharing("1", "a", policy), jobPassed)
				if c.change != nil {
					want = c.change(want)
				}
				client, pods := w.limit(c.kind, c.most), w.podUIDs()
				result := w.persist(client, want...)
				require.True(t, w.runs(job("migrate", "")), result.Condition.Message)
				assert.Equal(t, "2 b", w.migrationReads())
				assert.Equal(t, c.meanwhile, w.configuration())
				assert.Equal(t, c.meanwhile != "1 a", strings.Contains(result.Condition.Message, "a pod that is replaced gets the new configuration"))
				assert.Equal(t, pods, w.podUIDs())
				w.silent(want...)

				app := want[3].Object.(*appsv1.Deployment)
				app.Spec.Replicas = ptr.To[int32](4)
				w.persist(client, want...)
				assert.Equal(t, c.meanwhile == "1 a", *get(w, app).Spec.Replicas == 4, "no pod is added that has the old code and new data")

				w.report(job("migrate", ""), jobPassed)
				result = w.persist(client, want...)
				assert.Equal(t, metav1.ConditionTrue, result.Condition.Status, result.Condition.Message)
				assert.Equal(t, "2 b", w.configuration())
				assert.Len(t, w.stored(), 1+len(want), "no preview is left")
			})
		}
	}
}

func TestAFullQuotaChangesNoConfigurationForAMigrationThatCannotStart(t *testing.T) {
	for name, c := range map[string]struct {
		refused string // the name of an object that cannot be written
		earlier []object
	}{
		"the Job is refused":        {refused: "migrate"},
		"the ConfigMap is refused":  {refused: "config"},
		"the Deployment is refused": {refused: "app"},
		"it waits for another Job":  {earlier: []object{job("backup", "b")}},
		"it lacks another child":    {earlier: []object{configMap("extra")}},
	} {
		t.Run(name, func(t *testing.T) {
			w, plain := newWorld(t), func(*children.Child, []object) {}
			w.release(sharing("1", "a", plain), jobPassed)
			w.AddWebhook(func(obj, _ object) error {
				if obj.GetName() == c.refused {
					return refuseByName(configMap("refused"), nil)
				}
				return nil
			})
			w.remove(job("migrate", ""))
			want := append(sharing("2", "b", plain), of(c.earlier...)...)
			want[2].After = c.earlier
			w.persist(w.limit("ConfigMap", 1), want...)
			assert.Equal(t, "1 a", w.configuration())
			assert.False(t, w.runs(job("migrate", "")))
		})
	}
}

func TestAPreviewStaysGoneWhileARolloutIsStuck(t *testing.T) {
	for name, password := range map[string]string{"a ConfigMap": "a", "a Secret too": "b"} {
		t.Run(name, func(t *testing.T) {
			account := &corev1.ServiceAccount{ObjectMeta: named("app")}
			list := func(version, password string, port int32) []children.Child {
				l := sharing(version, password, func(*children.Child, []object) {})
				pod := &l[3].Object.(*appsv1.Deployment).Spec.Template.Spec
				pod.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: port}}
				front := service("app", corev1.ServicePort{Port: 80, TargetPort: intstr.FromInt32(port)})
				front.Spec.Selector = map[string]string{"app": "app"}
				if l = append(l, of(front)...); version == "1" {
					pod.ServiceAccountName = "app"
					l = append(l, children.Child{Object: account}, grant("", "app", "ClusterRole", "view", "app"))
				}
				return l
			}
			w, good, bad := newWorld(t, clusterRole("view")), list("1", "a", 8080), list("bad", password, 9090)
			w.NeverReady(func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "app:bad" })
			w.release(good, jobPassed)
			objects := len(w.stored())
			w.release(bad, jobPassed)
			result := w.sync(bad...)
			assert.Empty(t, result.Steps)
			assert.NotEqual(t, children.ReasonLost, result.Condition.Reason)
			assert.Len(t, w.stored(), objects, "the old pods keep their rights, and no preview is left")

			w.settle(good...)
			w.silent(good...)
			assert.Equal(t, "1 a", w.configuration())
			assert.Equal(t, metav1.ConditionTrue, w.release(good, jobPassed).Condition.Status)
			assert.Contains(t, w.field(service("app"), "spec", "ports"), "8080")
			assert.Len(t, w.stored(), objects)
			w.silent(good...)
		})
	}
}
