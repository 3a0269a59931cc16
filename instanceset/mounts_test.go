package instanceset_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// mounted takes each mount as "<volume>:<path>", perhaps with ":<subPath>".
func mounted(list ...string) (mounts []corev1.VolumeMount) {
	for _, text := range list {
		parts := strings.Split(text+":", ":")
		mounts = append(mounts, corev1.VolumeMount{Name: parts[0], MountPath: parts[1], SubPath: parts[2]})
	}
	return mounts
}

func mounting(list ...string) tweak {
	return func(s *spec) { s.Template.Spec.Containers[0].VolumeMounts = mounted(list...) }
}

func withBackup(list ...string) tweak {
	return func(s *spec) {
		s.Template.Spec.Containers = append(s.Template.Spec.Containers[:1], corev1.Container{Name: "backup", Image: "backup:1", VolumeMounts: mounted(list...)})
	}
}

func mayUnmount(paths string) tweak {
	return editPVCTemplate(func(pvc *corev1.PersistentVolumeClaim) {
		pvc.Annotations = map[string]string{instanceset.UnmountAnnotationKey: paths}
	})
}

func TestAnEditThatTakesAMountAwayIsRefused(t *testing.T) {
	emptyDir := func(s *spec) {
		s.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	ways := map[string]func(*story, ...tweak){
		"running":     (*story).edit,
		"scaling out": func(s *story, edit ...tweak) { s.edit(append(edit, replicas(4))...) },
		"no revision": func(s *story, edit ...tweak) { s.loseRevisions(); s.edit(edit...) },
	}
	maps.Copy(ways, waysToLoseEveryPod)
	for name, edit := range map[string][]tweak{
		"the mount":                {mounting("wal:/wal")},
		"with its PVC template":    {volumes("wal"), mounting("wal:/wal")},
		"with all PVC templates":   {volumes(), mounting()},
		"for an emptyDir":          {volumes("wal"), emptyDir},
		"for a new volume":         {volumes("data", "wal", "store"), mounting("store:/data", "wal:/wal")},
		"two swapped":              {mounting("wal:/data", "data:/wal")},
		"to another path":          {mounting("data:/dat", "wal:/wal")},
		"to another folder":        {mounting("data:/data:v2", "wal:/wal")},
		"to another container":     {mounting("wal:/wal"), withBackup("data:/data")},
		"with leave for elsewhere": {mounting("wal:/wal"), mayUnmount("/old")},
	} {
		for way, apply := range ways {
			t.Run(name+"/"+way, func(t *testing.T) {
				s := running(t, volumes("data", "wal"), mounting("data:/data", "wal:/wal"))
				want := s.pod("db-0").Spec.Containers
				apply(s, edit...)
				s.settle()
				s.requireCondition("Stalled", "True", instanceset.UnmountAnnotationKey+"=/data")
				s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
				s.drain("db-1")
				s.settle()
				for _, pod := range s.pods() {
					require.Equal(t, want, pod.Spec.Containers)
					require.Equal(t, "data-"+pod.Name, pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName)
				}
			})
		}
	}
}

func TestAStalledSetNamesTheRefusedEditThatMayBeItsFix(t *testing.T) {
	s := running(t, volumes("data", "wal"), mounting("data:/data", "wal:/wal"), deadline(60))
	s.NeverReady(func(*corev1.Pod) bool { return true })
	s.edit(mounting("wal:/wal"))
	s.run(5 * time.Minute)
	s.requireCondition("Stalled", "True", "after the progress deadline")
	s.requireCondition("Stalled", "True", instanceset.UnmountAnnotationKey+"=/data")
}

func TestARenamedContainerKeepsItsMountsBesideASidecar(t *testing.T) {
	renamed := func(at int, name string) tweak {
		return func(s *spec) { s.Template.Spec.Containers[at].Name = name }
	}
	alone := func(s *spec) { s.Template.Spec.Containers = s.Template.Spec.Containers[:1] }
	main, both := renamed(0, "main"), mounting("data:/data", "data:/logs:logs")
	for name, c := range map[string]struct {
		edit []tweak
		lost string
	}{
		"moved":                         {[]tweak{main, mounting("data:/dat", "data:/logs:logs")}, "/data"},
		"moved, with another image":     {[]tweak{main, image("other:2"), mounting("data:/dat", "data:/logs:logs")}, "/data"},
		"moved, and both are renamed":   {[]tweak{main, renamed(1, "agent"), mounting("data:/dat", "data:/logs:logs")}, "/data"},
		"moved, and the sidecar goes":   {[]tweak{main, alone, mounting("data:/dat", "data:/logs:logs")}, "/data"},
		"all removed":                   {[]tweak{main, mounting()}, "/data"},
		"one folder removed":            {[]tweak{main, mounting("data:/data")}, "/logs"},
		"moved on purpose":              {[]tweak{main, mounting("data:/dat", "data:/logs:logs"), mayUnmount("/data")}, ""},
		"kept":                          {[]tweak{main}, ""},
		"kept, and both are renamed":    {[]tweak{main, renamed(1, "agent")}, ""},
		"kept, and the sidecar goes":    {[]tweak{main, alone}, ""},
		"kept, and the two change ends": {[]tweak{main, renamed(1, "agent"), func(s *spec) { slices.Reverse(s.Template.Spec.Containers) }}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, volumes("data"), both, withBackup("data:/data", "data:/source"))
			before := s.processes()
			if s.settle(c.edit...); c.lost == "" {
				s.requireCondition("Ready", "True", "")
				return
			}
			s.requireCondition("Stalled", "True", instanceset.UnmountAnnotationKey+"="+c.lost)
			require.Equal(t, before, s.processes())
		})
	}
}

func TestEditsOfMountsThatGoAhead(t *testing.T) {
	withInit := func(list ...string) tweak {
		return func(s *spec) {
			s.Template.Spec.InitContainers = []corev1.Container{{Name: "chown", Image: "sh:1", VolumeMounts: mounted(list...)}}
		}
	}
	for name, edits := range map[string][][]tweak{
		"removed on purpose":          {{mounting(), mayUnmount("/data")}},
		"moved on purpose":            {{mounting("data:/var/db"), mayUnmount("/old, /data/")}},
		"dropped on purpose":          {{mayUnmount("/data")}, {mounting(), volumes()}},
		"renamed on purpose":          {{volumes("data", "store"), mayUnmount("/data")}, {volumes("store"), mounting("store:/data")}},
		"spelt otherwise":             {{mounting("data:/data/")}},
		"a container is renamed":      {{func(s *spec) { s.Template.Spec.Containers[0].Name = "main" }}},
		"a sidecar comes and goes":    {{withBackup("data:/source")}, {func(s *spec) { s.Template.Spec.Containers = s.Template.Spec.Containers[:1] }}},
		"an init container's":         {{withInit("data:/data")}, {withInit()}},
		"a failed edit is taken back": {{mounting("data:/data", "data:/logs:logs"), env("bad")}, {mounting("data:/data"), func(s *spec) { s.Template.Spec.Containers[0].Env = nil }}},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, volumes("data"), mounting("data:/data"))
			for _, edit := range edits {
				s.settle(edit...)
			}
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestAMountGoesOnceEveryPVCAllowsIt(t *testing.T) {
	for name, allow := range map[string]func(*story, string){
		"by an annotation": func(s *story, instance string) {
			pvc := s.claim("data-" + instance)
			pvc.Annotations[instanceset.UnmountAnnotationKey] = "/data"
			require.NoError(s.t, s.Update(s.t.Context(), pvc))
			s.edit(volumes(), mounting())
		},
		"by a successor": func(s *story, instance string) {
			pvc := claimTemplate("store-"+instance, "1Gi")
			pvc.Namespace, pvc.Labels = namespace, map[string]string{setKey: "db"}
			require.NoError(s.t, s.Create(s.t.Context(), &pvc))
			s.edit(volumes("store"), mounting("store:/data"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, volumes("data"), mounting("data:/data"))
			before := s.processes()
			for _, instance := range []string{"db-2", "db-1", "db-0"} {
				require.Equal(t, before, s.processes())
				allow(s, instance)
				s.settle()
			}
			s.requireCondition("Ready", "True", "")
		})
	}
}

func TestANewOwnerFindsRetainedPVCsWhereTheyWereMounted(t *testing.T) {
	for name, c := range map[string]struct {
		edit []tweak
		pods int
		// unnoted says that the PVCs were made without a note of their mounts.
		unnoted bool
	}{
		"the same":              {nil, 3, false},
		"another path":          {[]tweak{mounting("data:/dat")}, 0, false},
		"no mount":              {[]tweak{mounting()}, 0, false},
		"moved on purpose":      {[]tweak{mounting("data:/new"), mayUnmount("/data")}, 3, false},
		"unnoted, the same":     {nil, 3, true},
		"unnoted, another path": {[]tweak{mounting("data:/dat")}, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			old := running(t, volumes("data"), mounting("data:/data"))
			for _, pvc := range old.observed().Claims {
				if c.unnoted {
					delete(pvc.Annotations, "reconcilekit.io/mounted-at")
					require.NoError(t, old.Update(t.Context(), &pvc))
				}
			}
			old.settle()
			var retained []reconcilekit.Object
			for _, name := range old.claimNames() {
				pvc := old.claim(name)
				pvc.UID, pvc.ResourceVersion = "", ""
				retained = append(retained, pvc)
			}
			s := begin(t, newSet(append([]tweak{volumes("data"), mounting("data:/data")}, c.edit...)...), retained...)
			if s.settle(); c.pods == 0 {
				s.requireCondition("Stalled", "True", "would start without its data from the PVC data-db-0 at /data")
			}
			require.Len(t, s.pods(), c.pods)
			s.settle(mounting("data:/data"), mayUnmount("/new"))
			s.requireCondition("Ready", "True", "")
		})
	}
}
