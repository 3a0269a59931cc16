package instanceset_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

// mirror is a webhook that rewrites images and a label, and injects a sidecar.
func mirror(onUpdate bool) func(obj, old reconcilekit.Object) error {
	return func(obj, old reconcilekit.Object) error {
		pod, ok := obj.(*corev1.Pod)
		if !ok || old != nil && !onUpdate {
			return nil
		}
		if c := &pod.Spec.Containers[0]; !strings.HasPrefix(c.Image, "mirror/") {
			c.Image = "mirror/" + c.Image
		}
		if old == nil {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "proxy", Image: "proxy:1"})
		}
		if onUpdate {
			pod.Labels["app"] = "rewritten"
		}
		return nil
	}
}

func editImage(pod *corev1.Pod) { pod.Spec.Containers[0].Image = "db:debug" }

func TestWebhooksAndDefaultsAreNotDrift(t *testing.T) {
	for onUpdate, updated := range map[bool]string{true: "db-0=mirror/db:2 db-1=mirror/db:2", false: "db-0=db:2 db-1=db:2"} {
		s := begin(t, newSet(replicas(2), inPlace, func(s *spec) {
			s.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": resource.MustParse("1000m")}
		}))
		s.AddWebhook(mirror(onUpdate))
		s.settle()
		s.requireBatches("")

		s.editPod("db-0", editImage)
		s.editPod("db-1", func(pod *corev1.Pod) { pod.Spec.Containers[1].Image = "proxy:2" })
		s.advance(0)
		s.settle()
		s.requireBatches("db-0")
		s.requireImages("db-0=mirror/db:1 db-1=mirror/db:1")
		require.Equal(t, "proxy:2", s.pod("db-1").Spec.Containers[1].Image, "the sidecar is not ours")

		s.settle(podLabels(map[string]string{"app": "db", "tier": "gold"}))
		s.requireBatches("")
		s.settle(image("db:2"))
		s.requireImages(updated)
	}
}

func TestAWebhookThatUndoesAnUpdateCausesNoLoop(t *testing.T) {
	s := running(t, inPlace)
	before := s.processes()
	s.AddWebhook(func(obj, _ reconcilekit.Object) error {
		if pod, ok := obj.(*corev1.Pod); ok {
			pod.Spec.Containers[0].Image = "db:1"
		}
		return nil
	})
	s.settle(image("db:2"))
	s.requireCondition("Ready", "True", "")
	require.Equal(t, before, s.processes())
}

func TestEditedImagesAreRestoredWithinTheBudget(t *testing.T) {
	s := running(t, canary("1"))
	s.settle(image("db:2"))
	for _, name := range []string{"db-0", "db-1", "db-2"} {
		s.editPod(name, editImage)
	}
	s.advance(0)
	s.settle()
	s.requireBatches("db-2 | db-1 | db-0")
	s.requireImages("db-0=db:1 db-1=db:1 db-2=db:2")
}

func TestAPodThatAnEditIsAboutToRestartUsesUpTheBudget(t *testing.T) {
	s := running(t)
	s.editPod("db-0", editImage)
	s.edit(image("db:2"))
	require.Empty(t, podSteps(s.pass()))
	s.requireCondition("Ready", "False", "db-0 has yet to restart on its new image")
}

func TestAnEditedImageIsRestoredWhateverTagTheKubeletReports(t *testing.T) {
	s := begin(t, newSet(inPlace, image("db:2")))
	s.TagImage("db:1", "db:2")
	s.settle()
	s.editPod("db-0", editImage)
	s.pass()
	s.settle()
	s.requireCondition("Ready", "True", "")
	require.Equal(t, "db:2", s.pod("db-0").Spec.Containers[0].Image)
}

// Pods have had a generation only since Kubernetes 1.33.
func TestDriftNeedsNoGeneration(t *testing.T) {
	s := begin(t, newSet(replicas(1)))
	s.AddWebhook(mirror(false))
	plan := func(edit func(*corev1.Pod)) instanceset.Result {
		seen := s.observed()
		seen.Pods[0].Generation = 0
		edit(&seen.Pods[0])
		result, err := instanceset.Plan(s.set(), seen, instanceset.Options{})
		require.NoError(t, err)
		return result
	}
	// Applied by hand, the plan leaves the pod as a crash would: unconfirmed.
	first, err := instanceset.Plan(s.set(), s.observed(), instanceset.Options{})
	require.NoError(t, err)
	_, err = first.Apply(t.Context(), s, reconcilekit.ApplyOptions{})
	require.NoError(t, err)
	require.Equal(t, instanceset.ReasonMetadata, plan(func(*corev1.Pod) {}).Steps[0].Reason)

	s.settle()
	require.Empty(t, plan(func(*corev1.Pod) {}).Steps)
	require.Equal(t, []string{"delete db-0"}, podSteps(plan(editImage)))
}

func TestMetadataIsRestoredAndWhatOthersAddIsKept(t *testing.T) {
	for name, edit := range map[string]func(*corev1.Pod){
		"a template's label":      func(pod *corev1.Pod) { pod.Labels["app"] = "other" },
		"a template's annotation": func(pod *corev1.Pod) { delete(pod.Annotations, "scrape") },
		"the revision label":      func(pod *corev1.Pod) { pod.Labels["controller-revision-hash"] = "other" },
		"every label":             func(pod *corev1.Pod) { clear(pod.Labels) },
		"every annotation":        func(pod *corev1.Pod) { clear(pod.Annotations) },
		"a mangled record":        func(pod *corev1.Pod) { pod.Annotations["reconcilekit.io/applied"] = "{" },
	} {
		t.Run(name, func(t *testing.T) {
			s := running(t, storage("1Gi"), func(s *spec) {
				s.Template.Annotations = map[string]string{"scrape": "true"}
				s.Template.Labels[roleKey] = "unknown"
			})
			before, want := s.processes(), s.pod("db-1")
			theirs := func(pod *corev1.Pod) {
				pod.Labels[roleKey], pod.Annotations["theirs"], pod.Finalizers = "leader", "yes", []string{"example.com/theirs"}
			}
			theirs(want)
			s.editPod("db-1", func(pod *corev1.Pod) { edit(pod); theirs(pod) })
			s.settle()
			got := s.pod("db-1")
			require.Equal(t, []any{want.Labels, want.Annotations, want.Finalizers}, []any{got.Labels, got.Annotations, got.Finalizers})
			require.Equal(t, before, s.processes())
		})
	}
}

func mountOwnSecret(suffix string) func(*instanceset.Instance) error {
	return func(in *instanceset.Instance) error {
		in.Pod.Spec.Volumes = append(in.Pod.Spec.Volumes, corev1.Volume{Name: "tls", VolumeSource: corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{SecretName: in.Name + "-" + suffix},
		}})
		for i := range in.Claims {
			metav1.SetMetaDataLabel(&in.Claims[i].ObjectMeta, "shard", fmt.Sprint(in.Ordinal))
		}
		return nil
	}
}

func TestCustomize(t *testing.T) {
	for _, versioned := range []bool{false, true} {
		t.Run(fmt.Sprint("versioned=", versioned), func(t *testing.T) {
			s := begin(t, newSet(storage("1Gi"), canary("1")))
			calls := 0
			use := func(suffix, version string) {
				s.opts.Customize = func(in *instanceset.Instance) error { calls++; return mountOwnSecret(suffix)(in) }
				s.opts.CustomizeVersion = strings.Repeat(version, one(versioned))
				s.settle()
			}
			secret := func(pod string) string { return s.pod(pod).Spec.Volumes[0].Secret.SecretName }

			use("tls", "1")
			require.Equal(t, []string{"db-1-tls", "1"}, []string{secret("db-1"), s.claim("data-db-1").Labels["shard"]})
			use("tls", "2")
			s.requireBatches("")
			calls = 0
			s.pass()
			require.Equal(t, 3*one(!versioned), calls)

			s.editPod("db-0", editImage)
			s.settle(storage("2Gi"))
			s.requireImages("db-0=db:1 db-1=db:1 db-2=db:1")
			require.Equal(t, "2Gi", s.size("data-db-1"))

			use("rotated", "3")
			s.drain("db-1", "db-2")
			s.settle()
			require.Equal(t, []string{"db-0-tls", "db-1-tls", "db-2-rotated"}, []string{secret("db-0"), secret("db-1"), secret("db-2")})

			s.settle(replicas(4))
			require.Equal(t, "db-3-rotated", secret("db-3"), "another instance's revision would mount its secret")
		})
	}
}
