package instanceset_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestUndoingAScaleToZeroPutsNoMoreOnABadImage(t *testing.T) {
	for name, set := range map[string][]tweak{"plain": nil, "with PVCs": {storage("1Gi")}, "voters": {storage("1Gi"), roles(serial)}} {
		for passes := 1; passes <= 5; passes++ {
			t.Run(fmt.Sprint(name, " after ", passes), func(t *testing.T) {
				s := running(t, set...)
				s.settle(image("db:bad"))
				s.editPod("db-0", func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/slow"} })
				s.edit(replicas(0))
				s.run(time.Duration(passes) * 10 * time.Second)
				made := s.imagesMade()
				s.edit(replicas(3))
				s.pass()
				s.editPod("db-0", func(pod *corev1.Pod) { pod.Finalizers = nil })
				s.settle()
				require.False(t, made.HasAny("db-0=db:bad", "db-1=db:bad"), "%v", made)
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
			})
		}
	}
}

func TestAnEditWaitsForMembersThatStartOnDataFromAnEarlierOwner(t *testing.T) {
	for name, lose := range waysToLoseAllButThePVCs {
		t.Run(name, func(t *testing.T) {
			s := lose(running(t, storage("1Gi"), parallel), func(*story) {})
			s.NeverReady(func(*corev1.Pod) bool { return true })
			s.run(time.Minute)
			s.edit(image("db:bad"))
			s.run(5 * time.Minute)
			s.requireImages("db-0=db:1! db-1=db:1! db-2=db:1!")
			s.NeverReady(isBad)
			s.advance(0)
			s.settle()
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:bad!")
		})
	}
}

func TestAnOwnerThatIsMadeAnewWithABrokenImageGetsItsFix(t *testing.T) {
	for name, c := range map[string]struct {
		fail   func(*story)
		within time.Duration
	}{
		"that ends":           {func(s *story) { s.FailAtOnce(isBad) }, time.Minute},
		"that is never ready": {func(*story) {}, 15 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"))
			c.fail(s)
			s.remake(true, image("db:bad"))
			s.run(time.Minute)
			s.edit(image("db:2"))
			s.run(c.within)
			s.requireImages("db-0=db:2 db-1=db:2 db-2=db:2")
		})
	}
}

func TestMembersComeBackOnPVCsMadeFromSnapshots(t *testing.T) {
	for name, c := range map[string]struct {
		swapped  []string
		newOwner bool
	}{
		"one":                    {[]string{"db-1"}, false},
		"two":                    {[]string{"db-1", "db-2"}, false},
		"all":                    {[]string{"db-0", "db-1", "db-2"}, false},
		"all, under a new owner": {[]string{"db-0", "db-1", "db-2"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := runningRaft(t)
			r.settle(stopped(true))
			for _, name := range c.swapped {
				old := r.claim("data-" + name)
				require.NoError(t, r.Delete(t.Context(), old))
				r.advance(0)
				pvc := &corev1.PersistentVolumeClaim{
					ObjectMeta: metav1.ObjectMeta{Namespace: old.Namespace, Name: old.Name, Labels: map[string]string{instanceset.SetLabelKey: "db"}},
					Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: old.Spec.AccessModes, Resources: old.Spec.Resources},
				}
				require.NoError(t, r.Create(t.Context(), pvc))
				r.disks[name] = pvc.UID
			}
			if r.log = nil; c.newOwner {
				r.remake(true)
			}
			r.settle(stopped(false))
			r.requireCondition("Ready", "True", "")
			require.Equal(t, []string{"create db-0", "create db-1", "create db-2"}, slices.Sorted(slices.Values(r.log)))
		})
	}
}
