package instanceset_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
)

// storedSet is a set with its status and children, as a release left them.
type storedSet struct {
	Name        string
	Customized  bool
	ServiceName string                  `json:",omitempty"`
	Membership  *instanceset.Membership `json:",omitempty"`
	Set         instanceset.InstanceSet
	Seen        instanceset.Observed
	// Rebuilt gives the image that a pod must come back with if it goes.
	Rebuilt map[string]string
}

const appliedKey = "reconcilekit.io/applied"

var firstGeneration = regexp.MustCompile(`,"unconfirmed":\[[^]]*\],"generation":1\b`)

// The files in testdata/stored are what clusters hold. If this test fails, an
// upgrade of the library would write to them, or restart their pods: mend the
// code. Nothing regenerates a file. A release that stores more adds one.
func TestWhatReleasesStoredIsStillSettled(t *testing.T) {
	files, err := filepath.Glob("testdata/stored/*.jsonl")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		for _, c := range casefile.Read[storedSet](t, file) {
			t.Run(filepath.Base(file)+"/"+c.Name, c.requireSettled)
		}
	}
}

func (c storedSet) options() instanceset.Options {
	opts := instanceset.Options{ServiceName: c.ServiceName, Membership: c.Membership}
	if c.Customized {
		opts.Customize, opts.CustomizeVersion = mountOwnSecret("tls"), "1"
	}
	return opts
}

func (c storedSet) requireSettled(t *testing.T) {
	opts := c.options()
	result, err := instanceset.Plan(&c.Set, c.Seen, opts)
	require.NoError(t, err)
	// The migrations: a retained PVC is marked for Argo CD and notes its mount, one that an update has
	// yet to reach gets a spare, and a pod gets a StatefulSet's labels.
	for _, step := range result.Steps {
		if at := slices.IndexFunc(c.Seen.Pods, func(pod corev1.Pod) bool { return pod.UID == step.Object.GetUID() }); at >= 0 {
			pod := &c.Seen.Pods[at]
			pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, pod.Name[strings.LastIndex(pod.Name, "-")+1:]
			require.Equal(t, reconcilekit.Patch, step.Verb)
			require.Equal(t, pod.Labels, step.Object.GetLabels())
			require.Equal(t, pod.Spec, step.Object.(*corev1.Pod).Spec)
			// Its record may also say that the images are those of its first generation.
			annotations := maps.Clone(step.Object.GetAnnotations())
			annotations[appliedKey] = firstGeneration.ReplaceAllString(annotations[appliedKey], "")
			pod.Annotations[appliedKey] = firstGeneration.ReplaceAllString(pod.Annotations[appliedKey], "")
			require.Subset(t, annotations, pod.Annotations)
			pod.Annotations = step.Object.GetAnnotations()
			continue
		}
		at := slices.IndexFunc(c.Seen.Claims, func(pvc corev1.PersistentVolumeClaim) bool { return pvc.UID == step.Object.GetUID() })
		require.GreaterOrEqual(t, at, 0, "%v", step)
		if len(c.Seen.Claims[at].OwnerReferences) == 0 {
			metav1.SetMetaDataAnnotation(&c.Seen.Claims[at].ObjectMeta, "argocd.argoproj.io/sync-options", "Prune=false,Delete=false")
		}
		if path := mountPathOf(&c.Seen.Claims[at], c.Seen.Pods); path != "" {
			c.Seen.Claims[at].Annotations["reconcilekit.io/mounted-at"] = path
		}
		for key, value := range step.Object.GetAnnotations() {
			if isOfASpare(key, value) && c.Seen.Claims[at].Annotations[key] == "" {
				c.Seen.Claims[at].Annotations[key] = value
			}
		}
		require.True(t, equality.Semantic.DeepEqual(&c.Seen.Claims[at], step.Object), "%+v", step.Object)
	}
	result, err = instanceset.Plan(&c.Set, c.Seen, opts)
	require.NoError(t, err)
	require.Empty(t, result.Steps, "%v", result)
	if c.Set.Status.KeptRevisions == nil {
		c.Set.Status.KeptRevisions = result.Status.KeptRevisions // a later addition
	}
	require.True(t, equality.Semantic.DeepEqual(c.Set.Status, result.Status), "%+v", result.Status)

	// With no pod and no status, the revisions alone must say what to make.
	c.Seen.Pods, c.Set.Status = nil, instanceset.InstanceSetStatus{}
	c.requireRebuilt(t)
	// So must the PVCs alone, where an update is unfinished.
	images := sets.New(slices.Collect(maps.Values(c.Rebuilt))...)
	if c.Seen.Revisions = nil; len(c.Seen.Claims) > 0 && images.Insert(c.Set.Spec.Template.Spec.Containers[0].Image).Len() > 1 {
		c.requireRebuilt(t)
	}
}

func (c storedSet) requireRebuilt(t *testing.T) {
	result, err := instanceset.Plan(&c.Set, c.Seen, c.options())
	require.NoError(t, err)
	rebuilt := map[string]string{}
	for _, step := range result.Steps {
		if pod, ok := step.Object.(*corev1.Pod); ok {
			rebuilt[pod.Name] = pod.Spec.Containers[0].Image
		}
	}
	require.Equal(t, c.Rebuilt, rebuilt)
}

// mountPathOf returns where the first container of a serving pod has the PVC.
func mountPathOf(pvc *corev1.PersistentVolumeClaim, pods []corev1.Pod) string {
	for _, pod := range pods {
		for _, mount := range pod.Spec.Containers[0].VolumeMounts {
			if mount.Name+"-"+pod.Name == pvc.Name && serving(&pod) {
				return mount.MountPath
			}
		}
	}
	return ""
}

func revisionOf(t *testing.T, tweaks ...tweak) *appsv1.ControllerRevision {
	result, err := instanceset.Plan(newSet(tweaks...), instanceset.Observed{}, instanceset.Options{})
	require.NoError(t, err)
	return result.Steps[0].Object.(*appsv1.ControllerRevision)
}

// A change to any of these restarts every pod of every user.
func TestGoldenRevisions(t *testing.T) {
	const data = `{"claims":[{"name":"data"}],"template":{"metadata":{"labels":{"app":"db"}},"spec":{"containers":[{"image":"db:1","name":"db"}],"subdomain":"db-headless"}}}`
	sum := sha256.Sum256([]byte(data))
	small := revisionOf(t, storage("1Gi"))
	require.Equal(t, data, string(small.Data.Raw))
	require.Equal(t, fmt.Sprintf("db-%x", sum[:8]), small.Name)
	require.Equal(t, "db-09f65b4e9a87372b", revisionOf(t).Name)
	require.Equal(t, "db-eec44712de109cf6", revisionOf(t, postgres).Name)
}

func TestGoldenRevisionWithAClaimPrefix(t *testing.T) {
	prefixed := revisionOf(t, storage("1Gi"), func(s *spec) {
		s.VolumeClaimTemplates[0].Annotations = map[string]string{"apps.kubeblocks.io/pvc-name-prefix": "disk"}
	})
	require.Contains(t, string(prefixed.Data.Raw), `{"claims":[{"name":"data","prefix":"disk"}],`)
	require.Equal(t, "db-9dd6bd35bf51631b", prefixed.Name)
}

// The name is the pods' subdomain, and so a part of their revision.
func TestGoldenNameOfALongSetsService(t *testing.T) {
	set := newSet()
	set.Name = strings.Repeat("a", 57)
	service, err := instanceset.HeadlessService(set, instanceset.Options{})
	require.NoError(t, err)
	require.Equal(t, strings.Repeat("a", 54)+"-ndgdk9u8", service.Name)
}

func TestWhatDoesNotMakeARevision(t *testing.T) {
	want := revisionOf(t, storage("1Gi")).Name
	for name, edit := range map[string]tweak{
		"scaling":           replicas(7),
		"a claim's size":    storage("2Gi"),
		"a policy":          roles(serial),
		"a template's name": templates(named("a", 3)),
		"empty for nil": func(s *spec) {
			s.Template.Annotations, s.Template.Spec.Volumes = map[string]string{}, []corev1.Volume{}
		},
		"a timestamp":    func(s *spec) { s.Template.CreationTimestamp = metav1.Unix(1, 0) },
		"a copied stamp": func(s *spec) { s.Template.Annotations = map[string]string{"reconcilekit.io/stamp": "x"} },
	} {
		require.Equal(t, want, revisionOf(t, storage("1Gi"), edit).Name, name)
	}
}

// The server refuses a patch after which the data differs by a byte, and applying
// one sends the data through encoding/json.
func TestRevisionDataSurvivesReencoding(t *testing.T) {
	raw := revisionOf(t, postgres).Data.Raw
	var data map[string]any
	require.NoError(t, json.Unmarshal(raw, &data))
	again, err := json.Marshal(data)
	require.NoError(t, err)
	require.Equal(t, string(raw), string(again))
}
