package instanceset_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestOrphansAreTakenBackWithNoRestart(t *testing.T) {
	t.Run("cascade=orphan", func(t *testing.T) {
		s := running(t, storage("1Gi"))
		before := s.processes()
		s.succeed(metav1.DeletePropagationOrphan, storage("1Gi"))
		s.requireCondition("Ready", "True", "")
		require.Equal(t, before, s.processes())
		require.True(t, metav1.IsControlledBy(s.pod("db-0"), s.set()) && metav1.IsControlledBy(&s.observed().Revisions[0], s.set()))
	})
	for name, keepRefs := range map[string]bool{"a restore": false, "a restore that keeps references": true} {
		t.Run(name, func(t *testing.T) {
			tweaks := []tweak{storage("1Gi"), retention("", "Delete")}
			seen, set := running(t, tweaks...).observed(), newSet(tweaks...)
			backup := []reconcilekit.Object{&seen.Revisions[0]}
			for i := range seen.Pods {
				backup = append(backup, &seen.Pods[i], &seen.Claims[i])
			}
			for _, obj := range backup {
				if obj.SetCreationTimestamp(metav1.Time{}); !keepRefs {
					obj.SetOwnerReferences(nil)
				}
			}
			set.UID = "restored"
			s := begin(t, set, backup...)
			before := s.processes()
			s.settle()
			require.Equal(t, before, s.processes())
			require.True(t, metav1.IsControlledBy(s.pod("db-2"), set) && metav1.IsControlledBy(s.claim("data-db-2"), set))
		})
	}
}

func TestAnotherOwnersPVCIsTakenOnlyOnceThatOwnerIsGone(t *testing.T) {
	for name, typeMeta := range map[string]metav1.TypeMeta{"of the same kind": newSet().TypeMeta, "of another": {APIVersion: "cache.example.com/v1", Kind: "Redis"}} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"), replicas(1))
			s.settle(stopped(true))
			pvc := s.claim("data-db-0")
			owner := &metav1.PartialObjectMetadata{TypeMeta: typeMeta, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "rival"}}
			require.NoError(t, s.Create(t.Context(), owner))
			var last instanceset.Result
			settle := func() {
				require.NoError(t, s.Settle(t.Context(), func(ctx context.Context) (_ time.Duration, err error) {
					last, err = instanceset.Sync(ctx, s.Cluster, newSet(storage("1Gi"), replicas(1)), instanceset.Options{Owner: owner, Clock: s.Clock()})
					return last.RequeueAfter, err
				}))
			}
			settle()
			require.Contains(t, last.String(), "belongs to InstanceSet.workloads.kubeblocks.io/db")
			require.Equal(t, pvc, s.claim("data-db-0"))
			require.Empty(t, s.pods())

			require.NoError(t, s.Delete(t.Context(), s.set()))
			settle()
			s.requireImages("db-0=db:1")
			require.Equal(t, pvc.UID, s.claim("data-db-0").UID)
		})
	}
}

func TestACopyOfAPVCIsNotOurs(t *testing.T) {
	s := running(t, storage("1Gi"), retention("Delete", "Delete"))
	source := s.claim("data-db-2")
	clone := &corev1.PersistentVolumeClaim{Spec: claimTemplate("", "1Gi").Spec,
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "old-data-db-2", Labels: source.Labels, Annotations: source.Annotations}}
	require.NoError(t, s.Create(t.Context(), clone))
	s.settle()
	s.settle(replicas(2))
	require.Equal(t, []string{"data-db-0", "data-db-1", "old-data-db-2"}, s.claimNames())
	require.Empty(t, s.claim("old-data-db-2").OwnerReferences)
}

func TestAStaleOwnerChangesNothing(t *testing.T) {
	s := running(t)
	stale := s.set()
	s.settle(replicas(5))
	writes := len(s.Writes())
	result, err := instanceset.Sync(t.Context(), s.Cluster, stale, instanceset.Options{Clock: s.Clock()})
	require.NoError(t, err)
	require.Len(t, s.Writes(), writes)
	require.Contains(t, result.String(), "db changed since it was read")
}

// The new owner has one revision back, as after a crash.
func TestOrphanedRevisionsThatNothingNeedsAreTakenBack(t *testing.T) {
	s := running(t, templates(named("a", 1)), func(s *spec) { s.Instances[0].Env = []corev1.EnvVar{{Name: "A"}} })
	s.orphan(s.set())
	s.drain("db-a-0")
	require.NoError(t, s.Create(t.Context(), newSet(replicas(2))))
	first := &appsv1.ControllerRevision{}
	require.NoError(t, s.Get(t.Context(), key("db-"+s.pod("db-0").Labels[appsv1.ControllerRevisionHashLabelKey]), first))
	first.OwnerReferences = append(first.OwnerReferences, *metav1.NewControllerRef(s.set(), newSet().GroupVersionKind()))
	require.NoError(t, s.Update(t.Context(), first))
	s.settle()
	require.Len(t, s.revisionsInUse(), 1)
	for _, r := range s.observed().Revisions {
		require.True(t, metav1.IsControlledBy(&r, s.set()), r.Name)
	}
}
