package instanceset_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// restoring returns an empty cluster, a day after the backup of old.
func restoring(t *testing.T, old *story) *story {
	s := begin(t, newSet())
	require.NoError(t, s.Delete(t.Context(), s.set()))
	s.advance(old.Clock().Now().Sub(s.Clock().Now()) + 24*time.Hour)
	return s
}

// restore creates an object as a restore tool does.
func (s *story) restore(obj reconcilekit.Object) {
	s.t.Helper()
	obj = obj.DeepCopyObject().(reconcilekit.Object)
	obj.SetUID("")
	obj.SetResourceVersion("")
	obj.SetOwnerReferences(nil)
	require.NoError(s.t, s.Create(s.t.Context(), obj))
}

func byVelero(s, old *story) {
	set := old.set()
	set.Labels = map[string]string{"velero.io/restore-name": "monday"}
	s.restore(set)
}

// applied returns an object as kubectl apply sends it.
func applied[T reconcilekit.Object](t *testing.T, obj T) T {
	manifest, err := json.Marshal(obj)
	require.NoError(t, err)
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{corev1.LastAppliedConfigAnnotation: string(manifest)}))
	return obj
}

func TestAnOwnerThatIsRestoredFirstWaitsForItsPVCs(t *testing.T) {
	for sign, restoreOwner := range map[string]func(s, old *story){
		"a label":                   byVelero,
		"its last applied manifest": func(s, old *story) { s.restore(applied(s.t, old.set())) },
		"its note": func(s, old *story) {
			set := old.set()
			key, value := instanceset.HasRunAnnotation(set, set, &set.Status)
			set.Annotations = map[string]string{key: value}
			s.restore(set)
		},
		"its status": func(s, old *story) {
			s.restore(old.set())
			s.setStatus(old.set().Status)
		},
		"its status, while paused": func(s, old *story) {
			s.restore(old.set())
			s.setStatus(old.set().Status)
			s.settle(func(s *spec) { s.Paused = true })
			s.edit(func(s *spec) { s.Paused = false })
		},
		"a revision": func(s, old *story) {
			s.restore(&old.observed().Revisions[0])
			s.restore(old.set())
		},
		"a pod": func(s, old *story) {
			s.restore(old.pod("db-1"))
			s.restore(old.set())
		},
		"a PVC that is collected": func(s, old *story) {
			s.restore(old.set())
			s.advance(time.Second)
			pvc := old.claim("data-db-0")
			pvc.UID, pvc.ResourceVersion = "", ""
			require.NoError(s.t, s.Create(s.t.Context(), pvc))
			require.NoError(s.t, s.Delete(s.t.Context(), pvc))
		},
	} {
		for policy, set := range map[string]tweak{"ordered": replicas(3), "parallel": parallel} {
			t.Run(sign+"/"+policy, func(t *testing.T) {
				old := running(t, storage("1Gi"), retention("", "Delete"), set)
				s := restoring(t, old)
				restoreOwner(s, old)
				s.pass()
				var have []string
				for _, name := range []string{"data-db-1", "data-db-0", "data-db-2"} {
					s.setStatus(instanceset.InstanceSetStatus{})
					s.settle()
					s.requireCondition("InstancesReady", "False", "Restoring: ")
					require.ElementsMatch(t, have, s.claimNames())
					require.Len(t, have, int(s.last.Status.ReadyReplicas), "those that have their data run")
					s.restore(old.claim(name))
					have = append(have, name)
				}
				s.settle()
				s.settle(replicas(4))
				s.requireCondition("Ready", "True", "")
			})
		}
	}
}

func TestTheWaitForAPVCOutlasts(t *testing.T) {
	for name, meanwhile := range map[string]func(*story){
		"scaling to zero":    func(s *story) { s.settle(replicas(0)) },
		"scaling in":         func(s *story) { s.settle(replicas(2)); s.requireCondition("Ready", "True", "") },
		"a stop":             func(s *story) { s.settle(stopped(true)) },
		"a deleted revision": (*story).loseRevisions,
	} {
		t.Run(name, func(t *testing.T) {
			old := running(t, storage("1Gi"))
			s := restoring(t, old)
			byVelero(s, old)
			s.restore(old.claim("data-db-0"))
			s.restore(old.claim("data-db-1"))
			s.settle()
			meanwhile(s)
			s.settle(replicas(3), stopped(false))
			s.requireCondition("InstancesReady", "False", "Restoring: ")
			s.restore(old.claim("data-db-2"))
			s.settle()
			s.settle(replicas(4))
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestAPVCThatWasRestoredLongAgoIsNoSign(t *testing.T) {
	old := running(t, storage("1Gi"), replicas(1))
	s, pvc := restoring(t, old), old.claim("data-db-0")
	pvc.Labels["velero.io/restore-name"] = "monday"
	s.restore(pvc)
	s.advance(48 * time.Hour)
	s.restore(newSet(storage("1Gi")))
	s.settle()
	s.requireCondition("Ready", "True", "")
}

func TestAnOwnerFromItsManifestWaitsOnceAPVCIsRestored(t *testing.T) {
	for name, c := range map[string]struct {
		mark func(*corev1.PersistentVolumeClaim)
		want []string
	}{
		"by Velero":  {func(pvc *corev1.PersistentVolumeClaim) { pvc.Labels["velero.io/restore-name"] = "monday" }, []string{"data-db-1"}},
		"by kubectl": {func(pvc *corev1.PersistentVolumeClaim) { applied(t, pvc) }, []string{"data-db-1"}},
		"but not for one that is written by hand": {func(pvc *corev1.PersistentVolumeClaim) {
			pvc.Annotations = nil
			applied(t, pvc)
		}, []string{"data-db-0", "data-db-1", "data-db-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			old := running(t, storage("1Gi"))
			s, pvc := restoring(t, old), old.claim("data-db-1")
			pvc.UID = "former" // two clusters in memory give out the same ones
			c.mark(pvc)
			s.restore(pvc)
			s.restore(newSet(storage("1Gi")))
			s.settle()
			require.Equal(t, c.want, s.claimNames())
		})
	}
}

func TestWhatIsNoSignOfARestore(t *testing.T) {
	for name, made := range map[string]func(old *story) *instanceset.InstanceSet{
		"a manifest that is applied": func(*story) *instanceset.InstanceSet { return applied(t, newSet(storage("1Gi"))) },
		"a copy of a set of another name": func(old *story) *instanceset.InstanceSet {
			set := old.set()
			set.Annotations = map[string]string{"has-run.reconcilekit.io/db2": string(set.UID)}
			set.Status.Selector = strings.Replace(set.Status.Selector, "=db", "=db2", 1)
			return applied(t, set)
		},
	} {
		t.Run(name, func(t *testing.T) {
			old := running(t, storage("1Gi"))
			s := restoring(t, old)
			s.restore(made(old))
			s.settle()
			s.requireCondition("Ready", "True", "")
		})
	}
}

// restoreInOrder skips what exists, as a restore tool does. The operator comes to rest after each kind.
func (s *story) restoreInOrder(old *story, order string) {
	backup := old.observed()
	for kind := range strings.FieldsSeq(order) {
		switch kind {
		case "owner":
			byVelero(s, old)
		case "pods":
			for _, pod := range backup.Pods {
				if pod.Spec.NodeName = ""; apierrors.IsNotFound(s.Get(s.t.Context(), key(pod.Name), &corev1.Pod{})) {
					s.restore(&pod)
				}
			}
		case "PVCs":
			for _, pvc := range backup.Claims {
				s.restore(&pvc)
			}
		case "revisions":
			for _, r := range backup.Revisions {
				if apierrors.IsNotFound(s.Get(s.t.Context(), key(r.Name), &appsv1.ControllerRevision{})) {
					s.restore(&r)
				}
			}
		}
		if s.set() != nil {
			s.settle()
		}
	}
}

func TestARestoreDoesNotSpreadAnUpdateThatHadStalled(t *testing.T) {
	for _, order := range []string{
		"pods owner PVCs", "pods owner revisions PVCs", "revisions owner PVCs", "revisions pods owner PVCs",
		"owner revisions PVCs", "owner revisions pods PVCs", "owner pods PVCs", "owner PVCs", "PVCs owner revisions pods",
	} {
		t.Run(order, func(t *testing.T) {
			old := running(t, storage("1Gi"))
			old.settle(image("db:2"))
			old.settle(image("db:bad"))
			s := restoring(t, old)
			s.restoreInOrder(old, order)
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:bad!")
			s.settle(image("db:3"))
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestARestoredSetStartsEmptyOnlyWhenAsked(t *testing.T) {
	old := running(t, storage("1Gi"))
	s := restoring(t, old)
	byVelero(s, old)
	for _, c := range []struct {
		uid  types.UID
		pods int
	}{{old.set().UID, 0}, {s.set().UID, 3}} {
		set := s.set()
		set.Annotations = map[string]string{instanceset.StartEmptyAnnotationKey: string(c.uid)}
		require.NoError(t, s.Update(t.Context(), set))
		s.settle()
		require.Len(t, s.pods(), c.pods)
	}
}

func TestARestoredServiceIsNotFoundedAnew(t *testing.T) {
	old := runningRaft(t).story
	s := restoring(t, old)
	byVelero(s, old)
	for _, members := range []map[string]instanceset.MemberState{nil, {}, {"db-0": instanceset.MemberJoined, "db-1": instanceset.MemberJoined}} {
		result, err := instanceset.Plan(s.set(), s.observed(), instanceset.Options{Membership: &instanceset.Membership{Members: members}})
		require.NoError(t, err)
		require.Empty(t, podSteps(result))
		require.Empty(t, result.Due)
	}
}

// restoreWithSpaces puts the revisions back in a form for which the server refuses every patch.
func (s *story) restoreWithSpaces() {
	for _, r := range s.observed().Revisions {
		require.NoError(s.t, s.Delete(s.t.Context(), &r))
		s.restore(&r)
	}
	frozen := sets.New[types.UID]()
	for _, r := range s.observed().Revisions {
		frozen.Insert(r.UID)
	}
	s.AddWebhook(func(obj, old reconcilekit.Object) error {
		if old != nil && frozen.Has(old.GetUID()) {
			return apierrors.NewInvalid(schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}, obj.GetName(),
				field.ErrorList{field.Invalid(field.NewPath("data"), "", "field is immutable")})
		}
		return nil
	})
}

func TestARevisionThatCannotBePatchedIsCopied(t *testing.T) {
	for name, crashes := range map[string]bool{"at once": false, "and restored again beside its copy": true} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"), canary("1"))
			s.settle(image("db:2"))
			if s.restoreWithSpaces(); crashes {
				s.pass()
				s.restoreWithSpaces()
			}
			s.drain("db-0", "db-1", "db-2")
			s.settle()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
			require.Len(t, s.observed().Revisions, 2)
			s.settle(canary("3"))
			s.settle(image("db:1"))
			s.requireCondition("Ready", "True", "")
			require.False(t, slices.ContainsFunc(s.observed().Revisions, func(r appsv1.ControllerRevision) bool { return !metav1.IsControlledBy(&r, s.set()) }))
		})
	}
}

func TestADeletedRevisionIsRecoveredFromItsPods(t *testing.T) {
	// A pod does not show that its template spelt out a default.
	explicit := func(s *spec) { s.Template.Spec.DNSPolicy = corev1.DNSClusterFirst }
	implicit := func(s *spec) { s.Template.Spec.DNSPolicy = "" }
	for name, c := range map[string]struct {
		set, edit []tweak
		exact     bool
	}{
		"an image":   {nil, nil, true},
		"a variable": {[]tweak{env("a")}, []tweak{env("b")}, true},
		"a label":    {nil, []tweak{podLabels(map[string]string{"tier": "x"})}, true},
		"a volume":   {nil, []tweak{volumes("data", "wal")}, true},
		"a default":  {[]tweak{explicit}, []tweak{implicit}, false},
	} {
		for when, passes := range map[string]bool{"later": true, "at once": false} {
			t.Run(name+"/a pod is lost "+when, func(t *testing.T) {
				s := running(t, append(c.set, storage("1Gi"), canary("1"))...)
				s.settle(append(c.edit, image("db:2"))...)
				before, was := s.processes(), s.pod("db-0")
				s.loseSpares()
				if s.loseRevisions(); passes {
					s.settle()
					require.Equal(t, before, s.processes())
					s.drain("db-1")
				}
				s.drain("db-0")
				s.settle()
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
				require.Equal(t, was.Spec, s.pod("db-0").Spec)
				require.Equal(t, c.exact, was.Labels[appsv1.ControllerRevisionHashLabelKey] == s.pod("db-0").Labels[appsv1.ControllerRevisionHashLabelKey])
				s.settle(canary("3"))
				s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
				require.Len(t, s.revisionsInUse(), 1)
			})
		}
	}
}

func TestNoInstanceComesBackWithAnothersIdentity(t *testing.T) {
	for name, id := range map[string]func(pod string) string{
		"its name":    func(pod string) string { return pod + ".peers" },
		"its ordinal": func(pod string) string { return strings.TrimPrefix(pod, "db-") },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, newSet(storage("1Gi"), canary("1")))
			s.AddWebhook(func(obj, old reconcilekit.Object) error {
				if pod, ok := obj.(*corev1.Pod); ok && old == nil && len(pod.Spec.Containers[0].Env) == 0 {
					pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "ID", Value: id(pod.Name)}}
				}
				return nil
			})
			s.settle()
			s.settle(image("db:2"))
			s.loseSpares()
			s.loseRevisions()
			s.drain("db-0")
			s.settle()
			require.Equal(t, id("db-0"), s.pod("db-0").Spec.Containers[0].Env[0].Value)
		})
	}
}

func TestPodsOfARecoveredRevisionAreEditedInPlace(t *testing.T) {
	s := running(t, canary("1"), inPlace)
	s.settle(image("db:2"))
	uid := s.pod("db-0").UID
	s.loseRevisions()
	s.settle(canary("3"))
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
	require.Equal(t, uid, s.pod("db-0").UID)
}

func TestACanaryAndItsRevertOutlastARestoreInAnyOrder(t *testing.T) {
	for name, c := range map[string]struct {
		before, after func(*story)
		end           string
	}{
		"a canary": {func(s *story) { s.settle(image("db:0")); s.settle(image("db:1")); s.settle(canary("1"), image("db:2")) }, nil,
			"db-0=db:1 db-1=db:1 db-2=db:2"},
		"reverted afterwards": {func(s *story) { s.settle(canary("1"), image("db:2")) }, func(s *story) { s.settle(image("db:1")) },
			"db-0=db:1 db-1=db:1 db-2=db:1"},
		"reverted just before": {func(s *story) { s.settle(canary("1"), image("db:2")); s.edit(image("db:1")) }, nil,
			"db-0=db:1 db-1=db:1 db-2=db:1"},
		"reverted while stopped": {func(s *story) { s.settle(canary("1"), image("db:2")); s.settle(stopped(true)); s.settle(image("db:1")) },
			func(s *story) { s.settle(stopped(false)) }, "db-0=db:1 db-1=db:1 db-2=db:1"},
	} {
		for _, order := range []string{
			"PVCs pods revisions owner", "PVCs pods owner revisions", "PVCs owner revisions pods",
			"owner pods revisions PVCs", "owner revisions PVCs pods", "owner revisions pods PVCs",
		} {
			t.Run(name+"/"+order, func(t *testing.T) {
				old := running(t, storage("1Gi"))
				c.before(old)
				s := restoring(t, old)
				made := s.imagesMade()
				if s.restoreInOrder(old, order); c.after != nil {
					c.after(s)
				}
				s.requireImages(c.end)
				require.False(t, made.HasAny("db-0=db:2", "db-1=db:2") || name == "a canary" && made.Has("db-2=db:1"), "%v", made)
				for _, r := range s.observed().Revisions {
					require.NotContains(t, r.Name, "interim", "each has given way to its original")
				}
			})
		}
	}
}

func TestATargetThatIsNewerThanTheBackupKeepsToTheCanaryLimit(t *testing.T) {
	old := running(t, storage("1Gi"))
	old.settle(image("db:2"))
	old.edit(canary("1"), image("db:3"))
	s := restoring(t, old)
	s.restoreInOrder(old, "owner revisions PVCs")
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:3")
	s.settle(image("db:2"))
	s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
}

func TestSparesOnDeletedPVCsAreNoSignOfARestore(t *testing.T) {
	s := running(t, storage("1Gi"))
	s.settle(image("db:bad"))
	claims := s.observed().Claims
	for i := range claims {
		claims[i].DeletionTimestamp = &metav1.Time{Time: s.Clock().Now()}
	}
	for _, left := range [][]corev1.PersistentVolumeClaim{claims, claims[:1]} {
		result, err := instanceset.Plan(newSet(storage("1Gi")), instanceset.Observed{Claims: left, Now: s.Clock().Now()}, instanceset.Options{})
		require.NoError(t, err)
		require.NotContains(t, fmt.Sprint(result.Status.Conditions), instanceset.ReasonRestoring)
	}
}
