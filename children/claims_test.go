package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit/children"
)

func TestWhatChoseAVolumeStays(t *testing.T) {
	for name, set := range map[string]func(*corev1.PersistentVolumeClaim){
		"storageClassName": func(c *corev1.PersistentVolumeClaim) { c.Spec.StorageClassName = ptr.To("fast") },
		"volumeName":       func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = "disk" },
		"selector": func(c *corev1.PersistentVolumeClaim) {
			c.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
		},
		"dataSource": func(c *corev1.PersistentVolumeClaim) {
			c.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: "seed"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, plain := newWorld(t), claim("data", "1Gi")
			w.settle(of(with(claim("data", "1Gi"), set))...)
			before := w.field(plain, "spec", name)
			w.sync(of(plain)...)
			w.silent(of(plain)...)
			assert.Equal(t, before, w.field(plain, "spec", name))
		})
	}
}

func TestAMistypedSizeCanBeCorrected(t *testing.T) {
	sized := func(size string) *corev1.PersistentVolumeClaim {
		return with(claim("data", size), func(c *corev1.PersistentVolumeClaim) { c.Spec.StorageClassName = ptr.To("fast") })
	}
	for name, c := range map[string]struct {
		size, request       string
		byOthers, oldServer bool
		health              children.Health
	}{
		"to a smaller expansion":   {size: "20Gi", request: `"20Gi"`, health: children.Progressing},
		"to the size that it has":  {size: "10Gi", request: `"2000Gi"`, health: children.Healthy},
		"on a server that refuses": {size: "20Gi", oldServer: true, request: `"2000Gi"`, health: children.Progressing},
		"someone else's stays":     {size: "20Gi", byOthers: true, request: `"2000Gi"`, health: children.Progressing},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "fast"}, AllowVolumeExpansion: ptr.To(true)})
			corrected := sized(c.size)
			corrected.Labels = map[string]string{"edit": "2"}
			w.settle(of(sized("10Gi"))...)
			if c.byOthers {
				w.sync(of(corrected)...)
				w.edit(corrected, `{"spec":{"resources":{"requests":{"storage":"2000Gi"}}}}`)
			} else {
				w.sync(of(sized("2000Gi"))...)
			}
			w.AddWebhook(func(obj, _ object) error {
				if pvc, ok := obj.(*corev1.PersistentVolumeClaim); ok && c.oldServer && pvc.Spec.Resources.Requests.Storage().String() == c.size {
					fault := field.Forbidden(field.NewPath("spec", "resources", "requests", "storage"), "field can not be less than previous value")
					return apierrors.NewInvalid(schema.GroupKind{Kind: "PersistentVolumeClaim"}, "data", field.ErrorList{fault})
				}
				return nil
			})
			_, err := w.try(w, of(corrected)...)
			assert.Equal(t, c.oldServer, err != nil, "%v", err)
			assert.Equal(t, c.health, w.silent(of(corrected)...).Children[0].Health)
			assert.Equal(t, c.request, w.field(corrected, "spec", "resources", "requests", "storage"))
			assert.Equal(t, "2", get(w, corrected).Labels["edit"])
		})
	}
}
