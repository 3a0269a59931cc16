package instanceset_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

func TestANilChildHasNoOwner(t *testing.T) {
	for _, child := range []metav1.Object{nil, (*corev1.Pod)(nil)} {
		_, ok := instanceset.OwnerOf(child, schema.GroupKind{Kind: "InstanceSet"})
		assert.False(t, ok)
	}
}
