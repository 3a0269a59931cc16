package instanceset_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

type stsTweak func(*appsv1.StatefulSetSpec)

// newStatefulSet returns the StatefulSet db: three pods of the image db:1, each with a PVC.
func newStatefulSet(tweaks ...stsTweak) *appsv1.StatefulSet {
	sts := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: namespace}, Spec: appsv1.StatefulSetSpec{
		Replicas: ptr.To[int32](3), ServiceName: "peers", Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
		Template: newSet().Spec.Template, VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claimTemplate("data", "1Gi")},
	}}
	sts.Spec.Template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	for _, t := range tweaks {
		t(&sts.Spec)
	}
	return sts
}

// leftToDefaults has much that the server fills in or spells another way.
func leftToDefaults(s *appsv1.StatefulSetSpec) {
	c := &s.Template.Spec.Containers[0]
	c.Ports = []corev1.ContainerPort{{Name: "sql", ContainerPort: 5432}}
	c.Env = []corev1.EnvVar{{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	c.Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1000m"), "memory": resource.MustParse("1024Mi")}
	c.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromString("sql")}}}
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "tls", MountPath: "/tls"})
	s.Template.Spec.InitContainers = []corev1.Container{{Name: "setup", Image: "setup"}}
	s.Template.Spec.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "tls"}}}}
}

func stsRetention(whenScaled, whenDeleted appsv1.PersistentVolumeClaimRetentionPolicyType) stsTweak {
	return func(s *appsv1.StatefulSetSpec) {
		s.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: whenScaled, WhenDeleted: whenDeleted}
	}
}

func stsImage(name string) stsTweak {
	return func(s *appsv1.StatefulSetSpec) { s.Template.Spec.Containers[0].Image = name }
}

func partition(n int32) stsTweak {
	return func(s *appsv1.StatefulSetSpec) {
		s.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: "RollingUpdate", RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: &n}}
	}
}

func byHelm(s *appsv1.StatefulSetSpec) {
	s.Template.Labels["app.kubernetes.io/managed-by"], s.Selector.MatchLabels["app.kubernetes.io/managed-by"] = "Helm", "Helm"
}

// mesh is a webhook that gives each new pod a proxy, and a token.
func mesh(obj, old reconcilekit.Object) error {
	if pod, ok := obj.(*corev1.Pod); ok && old == nil {
		spec := &pod.Spec
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "certs"}, corev1.Volume{Name: "kube-api-access-x7k2p"})
		spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "kube-api-access-x7k2p", MountPath: "/var/run/secrets"})
		spec.InitContainers = append(spec.InitContainers, corev1.Container{Name: "istio-init", Image: "proxy:1"})
		spec.Containers = append(spec.Containers, corev1.Container{Name: "istio-proxy", Image: "proxy:1", VolumeMounts: []corev1.VolumeMount{{Name: "certs", MountPath: "/certs"}}})
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "sidecar.istio.io/status", "injected")
	}
	return nil
}

// underStatefulSet returns a story in which a StatefulSet runs, and the set that was
// converted from its manifest has yet to be synced.
func underStatefulSet(t *testing.T, sts *appsv1.StatefulSet, webhooks ...func(obj, old reconcilekit.Object) error) *story {
	converted, opts, err := instanceset.FromStatefulSet(sts)
	require.NoError(t, err)
	s := begin(t, newSet(func(s *spec) { *s = converted }))
	s.opts = opts
	for _, webhook := range webhooks {
		s.AddWebhook(webhook)
	}
	require.NoError(t, errors.Join(s.Create(t.Context(), sts.DeepCopy()), s.Settle(t.Context(), nil)))
	return s
}

func (s *story) statefulSet() *appsv1.StatefulSet {
	s.t.Helper()
	sts := &appsv1.StatefulSet{}
	require.NoError(s.t, s.Get(s.t.Context(), key("db"), sts))
	return sts
}

func (s *story) editStatefulSet(tweaks ...stsTweak) {
	s.t.Helper()
	sts := s.statefulSet()
	for _, t := range tweaks {
		t(&sts.Spec)
	}
	require.NoError(s.t, errors.Join(s.Update(s.t.Context(), sts), s.Settle(s.t.Context(), nil)))
}

func (s *story) orphan(owner reconcilekit.Object) {
	s.t.Helper()
	require.NoError(s.t, errors.Join(s.DeleteWith(s.t.Context(), owner, metav1.DeletePropagationOrphan), s.Settle(s.t.Context(), nil)))
}

// loseRevisions leaves nothing to tell from what the pods were made.
func (s *story) loseRevisions() {
	for _, r := range s.observed().Revisions {
		require.NoError(s.t, s.Delete(s.t.Context(), &r))
	}
}

// identities changes with any restart, and with any PVC that is made or deleted.
func (s *story) identities() map[string]string {
	ids := s.processes()
	for _, pvc := range s.observed().Claims {
		ids[pvc.Name] = fmt.Sprint(pvc.UID, pvc.DeletionTimestamp != nil)
	}
	return ids
}

// controllers returns the kinds that control the pods, in order.
func (w *world) controllers() string {
	var kinds []string
	for _, pod := range w.pods() {
		kinds = append(kinds, ptr.Deref(metav1.GetControllerOf(&pod), metav1.OwnerReference{Kind: "none"}).Kind)
	}
	return strings.Join(slices.Compact(kinds), " ")
}

func TestAdoptionRestartsNothing(t *testing.T) {
	type webhooks = []func(obj, old reconcilekit.Object) error
	for name, c := range map[string]struct {
		sts        []stsTweak
		webhooks   webhooks
		noRevision bool
		then       func(*story)
	}{
		"server defaults":                  {sts: []stsTweak{leftToDefaults}},
		"server defaults, and no revision": {sts: []stsTweak{leftToDefaults}, noRevision: true},
		"sidecars":                         {sts: []stsTweak{leftToDefaults}, webhooks: webhooks{mesh}},
		"sidecars, and no revision":        {sts: []stsTweak{leftToDefaults}, webhooks: webhooks{mesh}, noRevision: true},
		"images from a mirror":             {webhooks: webhooks{mirror(false)}},
		"Helm's label in the selector":     {sts: []stsTweak{byHelm}},
		"ordinals from 5":                  {sts: []stsTweak{func(s *appsv1.StatefulSetSpec) { s.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5} }}},
		"no PVCs": {sts: []stsTweak{func(s *appsv1.StatefulSetSpec) {
			s.VolumeClaimTemplates, s.Template.Spec.Volumes = nil, []corev1.Volume{{Name: "data"}}
		}}},
		"a volume that a PVC template replaces": {sts: []stsTweak{func(s *appsv1.StatefulSetSpec) { s.Template.Spec.Volumes = []corev1.Volume{{Name: "data"}} }}},
		"a selector with expressions": {sts: []stsTweak{func(s *appsv1.StatefulSetSpec) {
			s.Template.Labels["tier"] = "data"
			s.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Exists"}}
		}}},
		"a PVC that was grown by hand": {then: func(s *story) {
			pvc := s.claim("data-db-1")
			pvc.Spec.Resources.Requests["storage"] = resource.MustParse("5Gi")
			require.NoError(t, s.Update(t.Context(), pvc))
		}},
		"a readiness gate, and variables for the first boot": {sts: []stsTweak{leftToDefaults}, then: func(s *story) {
			s.opts.PodStatus = s.Cluster
			s.opts.FirstBoot = func(instanceset.Boot) []corev1.EnvVar {
				return []corev1.EnvVar{{Name: "POD", Value: "x"}, {Name: "PEERS"}}
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			sts := newStatefulSet(c.sts...)
			s := underStatefulSet(t, sts, c.webhooks...)
			before := s.identities()
			if s.orphan(sts); c.noRevision {
				s.loseRevisions()
			}
			if c.then != nil {
				c.then(s)
			}
			s.settle()
			require.Equal(t, before, s.identities())
			require.Equal(t, "InstanceSet", s.controllers())
			require.EqualValues(t, 3, s.last.Status.UpdatedReplicas)
			s.requireCondition("Ready", "True", "")
			for _, pod := range s.pods() {
				require.Subset(t, pod.Labels, sts.Spec.Template.Labels, "its Services still select it")
			}

			// The selector is needed only once, and a new pod is like the old one.
			s.settle(func(s *spec) { s.Adopt = nil })
			require.Equal(t, before, s.identities())
			old := s.pods()[0]
			s.drain(old.Name)
			s.settle()
			now := s.pod(old.Name)
			require.Equal(t, old.Labels, now.Labels)
			require.ElementsMatch(t, old.Spec.Volumes, now.Spec.Volumes)
			require.Equal(t, old.Name+".peers", now.Spec.Hostname+"."+now.Spec.Subdomain)
		})
	}
}

func TestAPodThatDiffersRollsAndThePlanSaysWhy(t *testing.T) {
	for field, edit := range map[string]tweak{
		"spec.containers[db].image":                    image("db:2"),
		"spec.containers[db].env[MODE]":                func(s *spec) { c := &s.Template.Spec.Containers[0]; c.Env = append(c.Env, corev1.EnvVar{Name: "MODE"}) },
		"spec.containers[db].env[POD]":                 func(s *spec) { s.Template.Spec.Containers[0].Env = nil },
		"spec.containers[db].resources.limits[memory]": func(s *spec) { s.Template.Spec.Containers[0].Resources.Limits["memory"] = resource.MustParse("2Gi") },
		"spec.containers[db].readinessProbe":           func(s *spec) { s.Template.Spec.Containers[0].ReadinessProbe = nil },
		"spec.volumes[tls].secret.secretName":          func(s *spec) { s.Template.Spec.Volumes[0].Secret.SecretName = "other" },
		"spec.volumes[wal]":                            func(s *spec) { s.VolumeClaimTemplates = append(s.VolumeClaimTemplates, claimTemplate("wal", "1Gi")) },
		"metadata.annotations[checksum/config]":        func(s *spec) { s.Template.Annotations = map[string]string{"checksum/config": "1"} },
	} {
		for _, noRevision := range []bool{false, true} {
			t.Run(fmt.Sprint(field, ", no revision ", noRevision), func(t *testing.T) {
				sts := newStatefulSet(leftToDefaults)
				s := underStatefulSet(t, sts, mesh)
				before := s.identities()
				if s.orphan(sts); noRevision {
					s.loseRevisions()
				}
				s.edit(edit)
				first := s.pass()
				require.Equal(t, 3, strings.Count(first.String(), "since it differs in "+field+"\n")+one(strings.HasSuffix(first.String(), field)), first)
				require.Equal(t, before, s.identities(), "the pass that adopts takes nothing down")
				s.settle()
				s.requireBatches("db-2 | db-1 | db-0")
				s.requireCondition("Ready", "True", "")
				require.Equal(t, before["data-db-0"], s.identities()["data-db-0"])
			})
		}
	}
}

func TestAnAdoptedPodComesBackAsItWasIfTheUpdateFails(t *testing.T) {
	sts := newStatefulSet()
	s := underStatefulSet(t, sts, mesh)
	s.orphan(sts)
	s.settle(image("db:bad"))
	s.drain("db-0")
	s.settle()
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
	require.Len(t, s.pod("db-0").Spec.Containers, 2, "its revision does not hold the sidecar")
}

func TestAdoptionKeepsAPartition(t *testing.T) {
	s := underStatefulSet(t, newStatefulSet())
	s.editStatefulSet(partition(2), stsImage("db:2"))
	before, sts := s.identities(), s.statefulSet()
	converted, _, err := instanceset.FromStatefulSet(sts)
	require.NoError(t, err)
	s.orphan(sts)
	s.settle(func(s *spec) { *s = converted })
	require.Equal(t, before, s.identities())
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")

	s.settle(canary("3"))
	s.requireBatches("db-1 | db-0")
}

func TestAdoptionOfKubeBlocksPods(t *testing.T) {
	for want, edit := range map[string]tweak{"": replicas(3), "db-2 | db-1 | db-0": image("db:2")} {
		sts := newStatefulSet(leftToDefaults)
		s := underStatefulSet(t, sts, mesh)
		s.orphan(sts)
		s.loseRevisions()
		seen := s.observed()
		for i, pod := range seen.Pods {
			theirs := map[string]string{setKey: "db", instanceset.ManagedByLabelKey: "InstanceSet", instanceset.InstanceLabelKey: pod.Name}
			pvc := seen.Claims[i]
			maps.Copy(pod.Labels, theirs)
			maps.Copy(pvc.Labels, theirs)
			pod.Labels["controller-revision-hash"], pvc.Labels[instanceset.ClaimLabelKey] = "7d9f8c6b5", "data"
			delete(pod.Labels, appsv1.PodIndexLabel)
			require.NoError(t, errors.Join(s.Update(t.Context(), &pod), s.Update(t.Context(), &pvc)))
		}
		s.settle(edit, func(s *spec) { s.Adopt = nil })
		s.requireBatches(want)
		s.requireCondition("Ready", "True", "")
		require.Equal(t, "InstanceSet", s.controllers())
		require.Equal(t, "1", s.pod("db-1").Labels[appsv1.PodIndexLabel])
	}
}

func TestAdoptionKeepsPVCsUnderEveryPolicy(t *testing.T) {
	fates := []appsv1.PersistentVolumeClaimRetentionPolicyType{"Retain", "Delete"}
	for _, whenScaled := range fates {
		for _, whenDeleted := range fates {
			t.Run(fmt.Sprint(whenScaled, "/", whenDeleted), func(t *testing.T) {
				// An earlier scale-in has left data-db-3 behind.
				s := underStatefulSet(t, newStatefulSet(func(s *appsv1.StatefulSetSpec) { *s.Replicas = 4 }))
				s.editStatefulSet(func(s *appsv1.StatefulSetSpec) { *s.Replicas = 3 })
				s.editStatefulSet(stsRetention(whenScaled, whenDeleted))
				before, sts := s.identities(), s.statefulSet()
				converted, _, err := instanceset.FromStatefulSet(sts)
				require.NoError(t, err)
				s.orphan(sts)
				s.settle(func(s *spec) { *s = converted })
				require.Equal(t, before, s.identities())

				// From here on the policy holds, for the PVCs that were in use.
				s.settle(replicas(2))
				require.Equal(t, whenScaled == "Retain", slices.Contains(s.claimNames(), "data-db-2"))
				require.NoError(t, errors.Join(s.Delete(t.Context(), s.set()), s.Settle(t.Context(), nil)))
				require.Equal(t, whenDeleted == "Retain", slices.Contains(s.claimNames(), "data-db-0"))
				require.Contains(t, s.claimNames(), "data-db-3")
			})
		}
	}
}

func TestTheServiceKeepsItsPodsWhileTheirAdoptionIsRefused(t *testing.T) {
	sts := newStatefulSet()
	s := underStatefulSet(t, sts)
	s.orphan(sts)
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if obj.GetName() == "db-1" && metav1.GetControllerOf(obj) != nil {
			return errors.New("frozen")
		}
		return nil
	})
	for range 3 {
		_, err := s.reconcile(t.Context())
		require.ErrorContains(t, err, "frozen")
		service, err := instanceset.HeadlessService(s.set(), s.opts)
		require.NoError(t, err)
		require.Subset(t, s.pod("db-1").Labels, service.Spec.Selector)
	}
}

func TestALostPodComesBackWhileRecordsOfItsAdoptionAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		kind reconcilekit.Object
		err  error
	}{
		"edits of PVCs":             {&corev1.PersistentVolumeClaim{}, errors.New("against policy")},
		"by a webhook that is down": {&corev1.PersistentVolumeClaim{}, apierrors.NewInternalError(errors.New("failed calling webhook"))},
		"ControllerRevisions":       {&appsv1.ControllerRevision{}, errors.New("against policy")},
	} {
		t.Run(name, func(t *testing.T) {
			sts := newStatefulSet()
			s := underStatefulSet(t, sts)
			s.orphan(sts)
			refusing, data := true, s.claim("data-db-1").UID
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if refusing && reflect.TypeOf(obj) == reflect.TypeOf(c.kind) {
					return c.err
				}
				return nil
			})
			s.persist(2)
			s.drain("db-0", "db-1")
			s.persist(4)
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
			require.Equal(t, data, s.claim("data-db-1").UID)
			before := s.identities()
			refusing = false
			s.settle()
			s.requireCondition("Ready", "True", "")
			require.Equal(t, before, s.identities())
		})
	}
}

func TestInstancesComeBackBesideAStatefulSetThatWasMadeAgain(t *testing.T) {
	for name, lose := range map[string]func(*story){
		"drained": func(s *story) { s.drain("db-2") },
		"ended":   func(s *story) { require.NoError(s.t, s.Evict(s.t.Context(), key("db-2"))) },
	} {
		t.Run(name, func(t *testing.T) {
			sts := newStatefulSet()
			s := underStatefulSet(t, sts)
			s.orphan(sts)
			s.settle()
			s.drain("db-0")
			require.NoError(t, errors.Join(s.Create(t.Context(), newStatefulSet(stsImage("db:bad"))), s.Settle(t.Context(), nil)))
			s.edit(replicas(4))
			lose(s)
			s.run(2 * time.Minute)
			s.requireImages("db-0=db:bad! db-1=db:1 db-2=db:1")
			s.requireCondition("Ready", "False", "the StatefulSet db controls db-0")
		})
	}
}

func TestACopyOfASetThatAdoptsLeavesTheOriginalsPodsAlone(t *testing.T) {
	for name, c := range map[string]struct {
		tweaks []tweak
		pods   int
	}{
		"running": {nil, 3},
		"stopped": {[]tweak{stopped(true)}, 0},
		"paused":  {[]tweak{func(s *spec) { s.Paused = true }}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			theirs := map[string]string{"app": "ledger"}
			original := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ledger-0", Labels: theirs}, Spec: newSet().Spec.Template.Spec}
			s := begin(t, newSet(append(c.tweaks, podLabels(theirs), func(s *spec) { s.Adopt = &metav1.LabelSelector{MatchLabels: theirs} })...), original)
			require.Empty(t, podSteps(s.pass()), "a Service made before the first status would give it the wrong peers")
			for range 3 {
				service, err := instanceset.HeadlessService(s.set(), s.opts)
				require.NoError(t, err)
				budget, err := instanceset.DisruptionBudget(s.set(), instanceset.Options{Evictor: s.Cluster})
				require.NoError(t, err)
				require.NotSubset(t, theirs, service.Spec.Selector)
				require.NotSubset(t, theirs, budget.Spec.Selector.MatchLabels)
				s.pass()
			}
			s.settle()
			require.Len(t, s.pods(), 1+c.pods)
		})
	}
}

func TestTheServiceGoesByTheOwnersStatusIfTheSetHasNone(t *testing.T) {
	theirs := map[string]string{"app": "ledger"}
	adopting := []tweak{podLabels(theirs), func(s *spec) { s.Adopt = &metav1.LabelSelector{MatchLabels: theirs} }}
	own := running(t, adopting...).set().Status.Selector
	for published, wide := range map[string]bool{own: false, "app=ledger": true, own + "2": true} {
		owner := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.com/v1", "kind": "Ledger", "metadata": map[string]any{"name": "db", "namespace": namespace, "uid": "u"},
			"status": map[string]any{"shards": []any{map[string]any{"selector": published}}},
		}}
		service, err := instanceset.HeadlessService(newSet(adopting...), instanceset.Options{Owner: owner})
		require.NoError(t, err)
		require.Equal(t, wide, maps.Equal(theirs, service.Spec.Selector), published)
	}
}

func TestAnInvalidSetSelectsByAdoptOnlyIfAPodHasItsName(t *testing.T) {
	for pod, selected := range map[string]bool{"db-0": true, "ledger-0": false, "db-prod-0": false} {
		t.Run(pod, func(t *testing.T) {
			theirs := map[string]string{"app": "ledger"}
			other := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod, Labels: theirs}, Spec: newSet().Spec.Template.Spec}
			s := begin(t, newSet(podLabels(map[string]string{"app": "ledger", "branch": "feature/x"}), func(s *spec) {
				s.Adopt = &metav1.LabelSelector{MatchLabels: theirs}
			}), other)
			_, err := s.reconcile(t.Context())
			require.True(t, reconcilekit.IsTerminal(err), err)
			service, err := instanceset.HeadlessService(s.set(), s.opts)
			require.NoError(t, err)
			require.Equal(t, selected, maps.Equal(theirs, service.Spec.Selector))
		})
	}
}

func TestTheServiceKeepsThePodsOfAStatefulSetThatHasYetToLetGo(t *testing.T) {
	for name, paused := range map[string]bool{"running": false, "paused": true} {
		t.Run(name, func(t *testing.T) {
			s := underStatefulSet(t, newStatefulSet())
			s.settle(func(s *spec) { s.Paused = paused })
			service, err := instanceset.HeadlessService(s.set(), s.opts)
			require.NoError(t, err)
			require.Subset(t, s.pod("db-1").Labels, service.Spec.Selector)
		})
	}
}

func TestWhatIsNotAdopted(t *testing.T) {
	for name, c := range map[string]struct {
		sts         []stsTweak
		before      func(*story)
		stays       bool // the StatefulSet does
		controllers string
		says        string
	}{
		"the pods of a StatefulSet that is still there": {
			before: func(s *story) { s.edit(replicas(5)) }, stays: true, controllers: "StatefulSet", says: "delete it with --cascade=orphan"},
		"anything, without spec.adopt": {
			before: func(s *story) { s.edit(func(s *spec) { s.Adopt = nil }) }, controllers: "none", says: "was not made for this instance"},
		"pods that do not match": {
			before: func(s *story) { s.edit(func(s *spec) { s.Adopt.MatchLabels["app"] = "other" }) }, controllers: "none", says: "does not match spec.adopt"},
		"a PVC that was made by hand, without labels": {
			before: func(s *story) {
				pvc := s.claim("data-db-2")
				pvc.Labels = nil
				require.NoError(t, s.Update(t.Context(), pvc))
				s.edit(image("db:2"))
			}, controllers: "InstanceSet", says: "PVC data-db-2 does not match spec.adopt"},
		"a pod beyond the replicas": {
			before: func(s *story) { s.edit(replicas(2), retention("Delete", "Delete")) }, controllers: "InstanceSet none", says: "db-2 matches spec.adopt"},
		"a pod beyond the replicas, which holds an update": {
			before: func(s *story) { s.edit(replicas(2), image("db:2")) }, controllers: "InstanceSet none", says: "so none is updated or removed"},
		"pods that would lose their PVCs": {
			before: func(s *story) { s.edit(func(s *spec) { s.VolumeClaimTemplates[0].Name = "pgdata" }) }, controllers: "none", says: "would lose it for an empty pgdata-db-0"},
		"pods that would have no PVC": {
			before: func(s *story) { s.edit(volumes()) }, controllers: "none", says: "mounts the PVC data-db-0, and would lose it"},
		"pods that would lose a label of their selector": {
			sts: []stsTweak{byHelm}, before: func(s *story) { s.opts.Keys = instanceset.Keys{} }, controllers: "none", says: "Set Options.Keys.ManagedBy"},
	} {
		t.Run(name, func(t *testing.T) {
			sts := newStatefulSet(c.sts...)
			s := underStatefulSet(t, sts)
			before := s.identities()
			if c.before(s); !c.stays {
				s.orphan(sts)
			}
			s.settle()
			require.Equal(t, before, s.identities())
			require.Equal(t, c.controllers, s.controllers())
			s.requireCondition("Ready", "False", "")
			require.Contains(t, s.last.String(), c.says)
		})
	}
}

func TestAPodThatWasNotAdoptedDoesNotComeBackWithoutItsData(t *testing.T) {
	for name, slip := range map[string]tweak{
		"another PVC template": func(s *spec) { s.VolumeClaimTemplates[0].Name = "pgdata" },
		"an emptyDir": func(s *spec) {
			s.VolumeClaimTemplates, s.Template.Spec.Volumes = nil, []corev1.Volume{{Name: "data"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			sts := newStatefulSet()
			s := underStatefulSet(t, sts)
			right := s.set().Spec
			s.edit(slip)
			s.orphan(sts)
			s.settle()
			s.drain("db-0")
			s.settle()
			require.Len(t, s.pods(), 2)
			require.Equal(t, []string{"data-db-0", "data-db-1", "data-db-2"}, s.claimNames())
			require.Contains(t, s.last.String(), "db-0 would start without the PVC data-db-0")
			s.settle(func(s *spec) { *s = right })
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestNoSecondServiceIsFoundedBesideWhatIsNotAdopted(t *testing.T) {
	for name, keepsPod := range map[string]bool{"a pod": true, "a PVC": false} {
		t.Run(name, func(t *testing.T) {
			sts := newStatefulSet(func(s *appsv1.StatefulSetSpec) { s.Replicas = ptr.To[int32](1) })
			s := underStatefulSet(t, sts)
			s.opts.Membership = &instanceset.Membership{}
			s.edit(func(s *spec) { s.OfflineInstances = []string{"db-0"} })
			if s.orphan(sts); !keepsPod {
				s.drain("db-0")
			}
			s.run(time.Minute)
			require.Len(t, s.pods(), one(keepsPod))
			require.Equal(t, []string{"data-db-0"}, s.claimNames())
		})
	}
}

// thereAndBack adopts the pods of a StatefulSet, and hands them to another once the set is paused.
func thereAndBack(sts *appsv1.StatefulSet, edit tweak, restarts int) reconciletest.Scenario {
	var w *world
	var deleted int
	converted, opts, err := instanceset.FromStatefulSet(sts)
	check := func(want string) error {
		if got := w.controllers(); got != want || deleted != restarts || strings.Contains(w.images(), "!") {
			return fmt.Errorf("after %d restarts, %s are controlled by %s", deleted, w.images(), got)
		}
		return nil
	}
	return reconciletest.Scenario{
		Setup: func() *reconciletest.Cluster {
			w, deleted = newWorld(newSet(func(s *spec) { *s = *converted.DeepCopy() }, edit)), 0
			w.opts = opts
			w.AddWebhook(mesh)
			if err := errors.Join(err, w.Create(context.Background(), sts.DeepCopy()), w.Settle(context.Background(), nil)); err != nil {
				panic(err)
			}
			return w.Cluster
		},
		Start: func(env reconciletest.Env) reconciletest.ReconcileFunc {
			return func(ctx context.Context) (time.Duration, error) {
				set := &instanceset.InstanceSet{}
				if err := env.Client.Get(ctx, key("db"), set); err != nil {
					return 0, err
				} else if !set.Spec.Paused {
					return w.reconciler(env)(ctx)
				}
				opts := w.opts
				opts.Live, opts.Clock = env.Live, env.Clock
				to, err := instanceset.ToStatefulSet(set, opts)
				if err != nil {
					return 0, err
				}
				result, err := instanceset.HandBack(ctx, env.Client, set, to, opts)
				return result.RequeueAfter, err
			}
		},
		Steps: []reconciletest.Action{
			{Name: "orphan", Do: func(ctx context.Context, c *reconciletest.Cluster) error {
				return c.DeleteWith(ctx, sts.DeepCopy(), metav1.DeletePropagationOrphan)
			}},
			{Name: "hand back", Do: func(ctx context.Context, _ *reconciletest.Cluster) error {
				if !meta.IsStatusConditionTrue(w.set().Status.Conditions, "Ready") {
					return fmt.Errorf("not Ready: %+v", w.set().Status.Conditions)
				}
				return errors.Join(check("InstanceSet"), w.tweak(ctx, func(s *spec) { s.Paused = true }))
			}},
		},
		Invariant: func(_ context.Context, _ *reconciletest.Cluster, write reconciletest.Write) error {
			before, after := write.Before(), write.After()
			if before != nil && before.GetDeletionTimestamp() == nil && (after == nil || after.GetDeletionTimestamp() != nil) {
				if deleted += one(write.Kind == "Pod"); write.Kind == "PersistentVolumeClaim" {
					return fmt.Errorf("%v loses data", write)
				}
			}
			return w.guard(write, write.By == reconciletest.Reconciler)
		},
		Check: func(context.Context, *reconciletest.Cluster) error { return check("StatefulSet") },
	}
}

func TestThereAndBackUnderFaults(t *testing.T) {
	sts := newStatefulSet(leftToDefaults, stsRetention("Delete", "Delete"), func(s *appsv1.StatefulSetSpec) { *s.Replicas = 2 })
	for name, scenario := range map[string]reconciletest.Scenario{"up to date": thereAndBack(sts, replicas(2), 0), "outdated": thereAndBack(sts, image("db:2"), 2)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report, err := scenario.Soak(t.Context(), 1, *histories)
			require.NoError(t, err)
			require.Greater(t, report.Faults, *histories)
			if !*explore && name == "outdated" {
				return
			} else if !*explore {
				scenario.Faults = []reconciletest.Fault{reconciletest.Crash}
			}
			report, err = scenario.Explore(t.Context())
			require.NoError(t, err)
			require.Greater(t, report.Faults, 10)
		})
	}
}

func TestThereAndBackPastOnePass(t *testing.T) {
	if !*explore {
		t.Skip("it takes seconds: run with -explore")
	}
	sts := newStatefulSet(func(s *appsv1.StatefulSetSpec) { *s.Replicas, s.PodManagementPolicy = 510, "Parallel" })
	s := underStatefulSet(t, sts)
	before := s.identities()
	s.orphan(sts)
	s.settle()
	require.Equal(t, "InstanceSet", s.controllers())
	s.handBack(s.set(), sts)
	require.Equal(t, "StatefulSet", s.controllers())
	require.Equal(t, before, s.identities())
}

func TestAnInstanceThatLostItsPodBeforeAdoptionComesBackAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		partition        int32
		image, lost, end string
	}{
		"below the partition":       {2, "db:2", "db-0", "db-0=db:1 db-1=db:1 db-2=db:2"},
		"just below it":             {2, "db:2", "db-1", "db-0=db:1 db-1=db:1 db-2=db:2"},
		"the canary":                {2, "db:2", "db-2", "db-0=db:1 db-1=db:1 db-2=db:2"},
		"the second canary":         {1, "db:2", "db-1", "db-0=db:1 db-1=db:2 db-2=db:2"},
		"behind a stalled update":   {0, "db:bad", "db-0", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
		"the next in a stalled one": {0, "db:bad", "db-1", "db-0=db:1 db-1=db:1 db-2=db:bad!"},
	} {
		for source, known := range map[string]bool{"with its revisions": true, "without": false} {
			t.Run(name+"/"+source, func(t *testing.T) {
				s := underStatefulSet(t, newStatefulSet(partition(c.partition)))
				s.editStatefulSet(stsImage(c.image))
				s.edit(image(c.image))
				s.requireImages(c.end)
				if s.orphan(s.statefulSet()); !known {
					s.loseRevisions()
				}
				s.drain(c.lost)
				s.advance(time.Minute)
				made := s.imagesMade()
				s.settle()
				s.requireImages(c.end)
				require.Len(t, made, 1)
			})
		}
	}
}

func TestAnInstanceThatLostItsPodDoesNotJoinWhatTheStatefulSetStalledOn(t *testing.T) {
	s := underStatefulSet(t, newStatefulSet())
	s.editStatefulSet(stsImage("db:bad"))
	s.orphan(s.statefulSet())
	s.drain("db-0", "db-1")
	s.advance(time.Minute)
	made := s.imagesMade()
	s.settle()
	require.ElementsMatch(t, []string{"db-0=db:1", "db-1=db:1", "db-2=db:1"}, made.UnsortedList())
}
