package instanceset_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestWhichClaimsSurvive(t *testing.T) {
	all, deleting := []string{"data-db-0", "data-db-1", "data-db-2"}, retention("Delete", "Delete")
	for name, c := range map[string]struct {
		edits                   [][]tweak
		afterEdits, afterDelete []string
	}{
		"no policy":                    {[][]tweak{{replicas(1)}}, all, all},
		"whenScaled":                   {[][]tweak{{retention("Delete", "")}, {replicas(1)}}, all[:1], all[:1]},
		"whenScaled, set in one edit":  {[][]tweak{{retention("Delete", ""), replicas(1)}}, all[:1], all[:1]},
		"whenScaled, lifted in one":    {[][]tweak{{deleting}, {retention("", ""), replicas(1)}}, all, all},
		"whenDeleted":                  {[][]tweak{{retention("", "Delete")}, {replicas(1)}}, all, nil},
		"offline":                      {[][]tweak{{deleting}, {offline("db-1"), replicas(2)}}, all, all[1:2]},
		"no longer offline, nor back":  {[][]tweak{{deleting}, {offline("db-2"), replicas(2)}, {offline()}}, all, all[2:]},
		"retained before the policy":   {[][]tweak{{replicas(2)}, {deleting}}, all, all[2:]},
		"stopped":                      {[][]tweak{{deleting}, {stopped(true), replicas(1)}}, all, nil},
		"scaled in while stopped":      {[][]tweak{{deleting}, {stopped(true)}, {replicas(1)}, {stopped(false)}}, all[:1], nil},
		"their template has been gone": {[][]tweak{{deleting}, {func(s *spec) { s.VolumeClaimTemplates = nil }}}, all, nil},
	} {
		for _, how := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
			t.Run(name+"/"+string(how), func(t *testing.T) {
				s := running(t, storage("1Gi"), parallel)
				for _, edit := range c.edits {
					s.settle(edit...)
				}
				require.Equal(t, c.afterEdits, s.claimNames())
				require.NoError(t, s.DeleteWith(t.Context(), s.set(), how))
				require.NoError(t, s.Settle(t.Context(), s.reconcile))
				require.Equal(t, c.afterDelete, s.claimNames())
				require.Empty(t, s.pods())
				require.Empty(t, s.observed().Revisions)
			})
		}
	}
}

func TestAnOfflineInstanceComesBackToItsClaim(t *testing.T) {
	s := running(t, storage("1Gi"), retention("Delete", "Delete"))
	uid := s.claim("data-db-1").UID
	s.settle(offline("db-1"))
	s.settle(offline())
	require.Equal(t, uid, s.claim("data-db-1").UID)
	require.Equal(t, []string{"data-db-0", "data-db-1", "data-db-2"}, s.claimNames())
}

func (s *story) succeed(how metav1.DeletionPropagation, tweaks ...tweak) {
	require.NoError(s.t, s.DeleteWith(s.t.Context(), s.set(), how))
	if how == metav1.DeletePropagationOrphan {
		s.advance(0)
	}
	require.NoError(s.t, s.Create(s.t.Context(), newSet(tweaks...)))
	s.settle()
}

func TestPVCsAreRetainedWhateverElseTheSpecSays(t *testing.T) {
	paused, invalid := func(s *spec) { s.Paused = true }, func(s *spec) { s.PodManagementPolicy = "parallel" }
	for name, with := range map[string][]tweak{
		"paused": {paused}, "invalid": {invalid}, "both": {paused, invalid}, "invalid and stopped": {invalid, stopped(true)},
	} {
		for policy, want := range map[instanceset.PersistentVolumeClaimRetentionPolicyType]int{"Retain": 3, "": 3, "Delete": 0} {
			t.Run(name+", "+string(policy), func(t *testing.T) {
				s := running(t, storage("1Gi"), retention("Retain", "Delete"))
				s.edit(append(with, retention("Retain", policy))...)
				s.persist(2)
				require.NoError(t, s.DeleteWith(t.Context(), s.set(), metav1.DeletePropagationBackground))
				s.advance(time.Minute)
				require.Len(t, s.claimNames(), want)
			})
		}
	}
}

func TestASuccessorReusesRetainedClaimsAndDeletesNone(t *testing.T) {
	s := running(t, storage("1Gi"), retention("Delete", "Retain"))
	before := s.claim("data-db-0").UID
	s.succeed(metav1.DeletePropagationBackground, storage("1Gi"), retention("Delete", "Delete"), replicas(1))
	s.requireImages("db-0=db:1")
	require.Equal(t, before, s.claim("data-db-0").UID)
	require.True(t, metav1.IsControlledBy(s.claim("data-db-0"), s.set()))
	require.Empty(t, s.claim("data-db-2").OwnerReferences)
	require.Len(t, s.observed().Revisions, 1)
}

func TestASuccessorWaitsForClaimsThatAreBeingCollected(t *testing.T) {
	s := running(t, storage("1Gi"), retention("", "Delete"))
	before := s.claim("data-db-0").UID
	s.succeed(metav1.DeletePropagationBackground, storage("1Gi"))
	s.requireCondition("Ready", "True", "")
	require.NotEqual(t, before, s.claim("data-db-0").UID)
}

func TestATerminatingOwnerOnlyReleasesClaims(t *testing.T) {
	s := running(t, storage("1Gi"), replicas(1), retention("", "Delete"))
	set := s.set()
	set.Finalizers = []string{"example.com/backup"}
	require.NoError(t, s.Update(t.Context(), set))
	require.NoError(t, s.Delete(t.Context(), set))
	s.settle(retention("", "Retain"), replicas(2), image("db:2"))
	s.requireImages("db-0=db:1")
	s.requireCondition("Ready", "False", "Terminating")
	require.Empty(t, s.claim("data-db-0").OwnerReferences)
}

func (s *story) size(claim string) string {
	return s.claim(claim).Spec.Resources.Requests.Storage().String()
}

func TestClaimsGrowAndNeverShrink(t *testing.T) {
	s := running(t, storage("3Gi"))
	before := s.processes()
	s.edit(storage("4Gi"), func(s *spec) { s.VolumeClaimTemplates[0].Labels = map[string]string{"backup": "daily"} })
	s.pass()
	s.pass()
	s.pass()
	s.requireCondition(instanceset.ConditionClaimsResized, "False", "data-db-0 is growing to 4Gi")
	s.settle()
	require.Equal(t, "daily", s.claim("data-db-0").Labels["backup"])
	s.settle(storage("3Gi"), replicas(4))
	require.Equal(t, []string{"4Gi", "3Gi"}, []string{s.size("data-db-0"), s.size("data-db-3")})
	require.NotContains(t, s.claim("data-db-0").Labels, "backup")
	require.Equal(t, before["db-0"], s.processes()["db-0"])
	s.requireCondition(instanceset.ConditionClaimsResized, "absent", "")
}

func TestARefusedExpansionBlocksNothing(t *testing.T) {
	s := running(t, storage("3Gi"))
	class := &storagev1.StorageClass{}
	allow := func(allowed bool) {
		require.NoError(t, s.Get(t.Context(), types.NamespacedName{Name: "ssd"}, class))
		class.AllowVolumeExpansion = &allowed
		require.NoError(t, s.Update(t.Context(), class))
	}
	allow(false)
	s.edit(storage("4Gi"), env("fast"), replicas(4))
	require.NoError(t, s.Settle(t.Context(), s.reconcile))
	require.EqualValues(t, 4, s.last.Status.UpdatedReplicas)
	s.requireCondition("InstancesReady", "True", "")
	s.requireCondition(instanceset.ConditionClaimsResized, "False", "ExpansionRefused: patch PersistentVolumeClaim shop/data-db-0")
	require.Equal(t, 5*time.Minute, s.last.RequeueAfter)

	allow(true)
	s.settle()
	require.Equal(t, "4Gi", s.size("data-db-0"))
}

func TestWhatTheClaimSaysOfItsSizeIsReported(t *testing.T) {
	for want, edit := range map[string]func(*corev1.PersistentVolumeClaim){
		"data-db-0 grows to 4Gi once it is bound": func(c *corev1.PersistentVolumeClaim) { c.Status.Phase = corev1.ClaimPending },
		"the storage of data-db-0 cannot grow to 4Gi": func(c *corev1.PersistentVolumeClaim) {
			c.Spec.Resources.Requests["storage"] = resource.MustParse("4Gi")
			c.Status.AllocatedResourceStatuses = map[corev1.ResourceName]corev1.ClaimResourceStatus{"storage": "ControllerResizeInfeasible"}
		},
	} {
		seen := running(t, storage("3Gi"), replicas(1)).observed()
		edit(&seen.Claims[0])
		result, err := instanceset.Plan(newSet(storage("4Gi"), replicas(1)), seen, instanceset.Options{})
		require.NoError(t, err)
		require.Empty(t, result.Steps)
		require.Equal(t, want, meta.FindStatusCondition(result.Status.Conditions, instanceset.ConditionClaimsResized).Message)
	}
}

func TestALabelHandsAClaimToTheSet(t *testing.T) {
	restored := claimTemplate("data-db-0", "1Gi")
	restored.Namespace, restored.UID, restored.Labels = namespace, "restored", map[string]string{setKey: "db"}
	s := begin(t, newSet(storage("1Gi"), replicas(1)), &restored)
	s.settle()
	s.requireCondition("Ready", "True", "")
	require.EqualValues(t, "restored", s.claim("data-db-0").UID)
}

func TestAPodIsNotRecreatedIntoATakenClaim(t *testing.T) {
	s := running(t, replicas(1))
	require.NoError(t, s.Create(t.Context(), &corev1.PersistentVolumeClaim{ObjectMeta: foreignMeta("data-db-0", nil), Spec: claimTemplate("", "1Gi").Spec}))
	s.settle(storage("1Gi"))
	s.requireBatches("")
	s.requireCondition("Ready", "False", "NameTaken")
}

func TestADeletedClaimIsMadeAgain(t *testing.T) {
	t.Run("under a pending pod", func(t *testing.T) {
		s := begin(t, newSet(storage("1Gi"), replicas(1)))
		s.pass()
		require.NoError(t, s.Delete(t.Context(), s.claim("data-db-0")))
		s.settle()
		s.requireImages("db-0=db:1")
	})
	t.Run("once the old one has gone", func(t *testing.T) {
		s := running(t, storage("1Gi"), replicas(1))
		require.NoError(t, s.Delete(t.Context(), s.claim("data-db-0")))
		seen := s.observed()
		seen.Pods = nil
		result, err := instanceset.Plan(s.set(), seen, instanceset.Options{})
		require.NoError(t, err)
		require.Equal(t, "wait: db-0 waits for its old PVC data-db-0 to be gone", result.String())
	})
}
