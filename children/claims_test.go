package children_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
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
