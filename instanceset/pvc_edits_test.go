package instanceset_test

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

func volumes(names ...string) tweak {
	return func(s *spec) {
		s.VolumeClaimTemplates = nil
		for _, name := range names {
			s.VolumeClaimTemplates = append(s.VolumeClaimTemplates, claimTemplate(name, "1Gi"))
		}
	}
}

func editPVCTemplate(edit func(*corev1.PersistentVolumeClaim)) tweak {
	return func(s *spec) { edit(&s.VolumeClaimTemplates[0]) }
}

func TestARenamedPVCTemplateIsRefused(t *testing.T) {
	ways := map[string]func(*story, ...tweak){
		"running":     (*story).edit,
		"scaling out": func(s *story, rename ...tweak) { s.edit(append(rename, replicas(4))...) },
	}
	maps.Copy(ways, waysToLoseEveryPod)
	for name, rename := range map[string]tweak{
		"name": volumes("store"),
		"prefix": editPVCTemplate(func(pvc *corev1.PersistentVolumeClaim) {
			pvc.Annotations = map[string]string{"apps.kubeblocks.io/pvc-name-prefix": "disk"}
		}),
	} {
		for way, edit := range ways {
			t.Run(name+"/"+way, func(t *testing.T) {
				s := running(t, volumes("data"))
				edit(s, rename)
				s.settle()
				s.requireCondition("Stalled", "True", "To do that on purpose")
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
				require.Equal(t, []string{"data-db-0", "data-db-1", "data-db-2"}, s.claimNames())
			})
		}
	}
}

func TestRenamingAPVCTemplateOnPurpose(t *testing.T) {
	s := running(t, volumes("data"))
	s.settle(replicas(2))
	s.settle(volumes("data", "store"))
	s.settle(volumes("store"))
	s.settle(replicas(3))
	s.requireCondition("Ready", "True", "")
	require.Equal(t, "store-db-2", s.pod("db-2").Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
}

func TestARenameGoesAheadOnceTheNewPVCsAreHandedOver(t *testing.T) {
	s := running(t, volumes("data"))
	s.settle(volumes("store"))
	require.Positive(t, s.last.RequeueAfter, "no event tells of such a PVC")
	for _, name := range []string{"store-db-0", "store-db-1", "store-db-2"} {
		s.requireCondition("Stalled", "True", "with the label "+instanceset.SetLabelKey+"=db")
		pvc := claimTemplate(name, "1Gi")
		pvc.Namespace, pvc.Labels = namespace, map[string]string{instanceset.SetLabelKey: "db"}
		require.NoError(t, s.Create(t.Context(), &pvc))
		s.settle()
	}
	s.requireCondition("Ready", "True", "")
	require.Equal(t, "store-db-0", s.pod("db-0").Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
}

func TestWhatAPVCCannotChangeIsReported(t *testing.T) {
	type pvc = corev1.PersistentVolumeClaim
	for want, edit := range map[string]func(*pvc){
		"storage class of data-db-0": func(c *pvc) { c.Spec.StorageClassName = ptr.To("nvme") },
		"the storage class":          func(c *pvc) { c.Annotations = map[string]string{corev1.BetaStorageClassAnnotation: "nvme"} },
		"accessModes":                func(c *pvc) { c.Spec.AccessModes[0] = corev1.ReadWriteMany },
		"volumeMode":                 func(c *pvc) { c.Spec.VolumeMode = ptr.To(corev1.PersistentVolumeBlock) },
		"selector":                   func(c *pvc) { c.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}} },
		"cannot shrink":              func(c *pvc) { c.Spec.Resources.Requests["storage"] = resource.MustParse("1Mi") },
	} {
		t.Run(want, func(t *testing.T) {
			s := running(t, storage("1Gi"), replicas(1))
			s.settle(editPVCTemplate(edit))
			s.requireCondition("ClaimsMatch", "False", want)
			s.settle(storage("1Gi"))
			s.requireCondition("ClaimsMatch", "absent", "")
		})
	}
}

func TestTheAttributesClassFollowsTheTemplate(t *testing.T) {
	s := running(t, storage("1Gi"), replicas(1))
	for _, class := range []string{"gold", "silver"} {
		s.settle(storage("2Gi"), editPVCTemplate(func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeAttributesClassName = &class }))
		require.Equal(t, []string{class, "2Gi"}, []string{*s.claim("data-db-0").Spec.VolumeAttributesClassName, s.size("data-db-0")})
	}
	s.settle(storage("2Gi"))
	s.requireCondition("ClaimsMatch", "False", "not removed")
}

// Before Kubernetes 1.34 the server drops the class, and reports no error.
func TestAnAttributesClassThatIsNotTakenHoldsNoGrowthBack(t *testing.T) {
	for want, answer := range map[string]func(*corev1.PersistentVolumeClaim) error{
		"Kubernetes 1.34": func(pvc *corev1.PersistentVolumeClaim) error { pvc.Spec.VolumeAttributesClassName = nil; return nil },
		"no gold here":    func(*corev1.PersistentVolumeClaim) error { return errors.New("no gold here") },
	} {
		t.Run(want, func(t *testing.T) {
			s := running(t, storage("1Gi"), replicas(1))
			s.AddWebhook(func(obj, _ reconcilekit.Object) error {
				if pvc, ok := obj.(*corev1.PersistentVolumeClaim); ok && pvc.Spec.VolumeAttributesClassName != nil {
					return answer(pvc)
				}
				return nil
			})
			gold := "gold"
			s.edit(storage("2Gi"), editPVCTemplate(func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeAttributesClassName = &gold }))
			for range 4 {
				s.pass()
			}
			require.Equal(t, "2Gi", s.size("data-db-0"))
			s.requireCondition("ClaimsMatch", "False", want)
			require.Equal(t, 5*time.Minute, s.pass().RequeueAfter)
		})
	}
}

func TestAFailedExpansionCanBeLowered(t *testing.T) {
	for size, want := range map[string]string{"20Gi": "20Gi", "1Gi": "9Ti"} {
		s := running(t, storage("1Gi"), replicas(1))
		s.edit(storage("9Ti"))
		s.pass()
		pvc := s.claim("data-db-0")
		pvc.Status.AllocatedResourceStatuses = map[corev1.ResourceName]corev1.ClaimResourceStatus{"storage": "ControllerResizeInfeasible"}
		require.NoError(t, s.UpdateStatus(t.Context(), pvc))
		s.edit(storage(size))
		require.Equal(t, size != want, strings.Contains(s.pass().String(), "ask for more than its 1Gi"))
		require.Equal(t, want, s.size("data-db-0"))
	}
}

func TestAnExpansionThatIsYetToHappenCanBeLowered(t *testing.T) {
	for size, want := range map[string]string{"20Gi": "20Gi", "1Gi": "20Ti"} {
		s := running(t, storage("1Gi"), replicas(1))
		s.edit(storage("20Ti"))
		s.pass()
		s.edit(storage(size))
		s.pass()
		require.Equal(t, want, s.size("data-db-0"))
	}
}

func TestARefusedPVCPatchDoesNotKeepAPodAway(t *testing.T) {
	s := running(t, storage("1Gi"), replicas(1))
	s.AddWebhook(func(obj, old reconcilekit.Object) error {
		if _, ok := obj.(*corev1.PersistentVolumeClaim); ok && obj.GetLabels()["tier"] != "" {
			return errors.New("no such tier")
		}
		return nil
	})
	s.drain("db-0")
	s.edit(editPVCTemplate(func(c *corev1.PersistentVolumeClaim) { c.Labels = map[string]string{"tier": "x"} }))
	require.ErrorContains(t, s.Settle(t.Context(), s.reconcile), "no such tier")
	s.requireImages("db-0=db:1")
}

func TestArgoCDLeavesARetainedPVCAlone(t *testing.T) {
	const options = "argocd.argoproj.io/sync-options"
	for given, want := range map[string]string{"": "Prune=false,Delete=false", "Prune=confirm": "Prune=confirm,Delete=false"} {
		s := running(t, storage("1Gi"), replicas(1), retention("", "Delete"))
		s.settle(retention("", ""), editPVCTemplate(func(c *corev1.PersistentVolumeClaim) { c.Annotations = map[string]string{options: given} }))
		require.Equal(t, want, s.claim("data-db-0").Annotations[options])
	}
}

func TestTheServiceNameBeginsWithALetter(t *testing.T) {
	set := newSet()
	set.Name = "7-orders"
	service, err := instanceset.HeadlessService(set, instanceset.Options{})
	require.NoError(t, err)
	result, err := instanceset.Plan(set, instanceset.Observed{}, instanceset.Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"set-7-orders-headless", service.Name}, []string{service.Name, result.Steps[1].Object.(*corev1.Pod).Spec.Subdomain})
	require.Contains(t, string(result.Steps[0].Object.(*appsv1.ControllerRevision).Data.Raw), `"subdomain":"7-orders-headless"`, "or its pods would restart")

	_, err = instanceset.Plan(set, instanceset.Observed{}, instanceset.Options{ServiceName: "7"})
	require.ErrorContains(t, err, "options.ServiceName")
}
