package contract

import (
	"context"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

func readCases() map[string]func(*suite) {
	return map[string]func(*suite){
		"typed and unstructured objects": typeMeta,
		"reads replace their argument":   readsReplace,
		"selectors":                      selectors,
		"a cancelled context":            cancelledContext,
	}
}

func typeMeta(s *suite) {
	config := s.configMap("config")
	config.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}
	var want metav1.TypeMeta
	if s.KeepsTypeMeta {
		want = config.TypeMeta
	}
	s.ok(s.create(config))
	assert.Equal(s, want, config.TypeMeta)
	s.ok(s.get(config))
	assert.Equal(s, want, config.TypeMeta)
	var typed corev1.ConfigMapList
	s.ok(s.List(s.Context(), s.Namespace, nil, &typed))
	require.Len(s, typed.Items, 1)
	assert.Equal(s, want, typed.Items[0].TypeMeta)

	untyped := listOf("v1", "ConfigMapList")
	s.ok(s.List(s.Context(), s.Namespace, nil, untyped))
	require.Len(s, untyped.Items, 1)
	item := &untyped.Items[0]
	assert.Equal(s, "ConfigMap", item.GetKind())
	s.ok(unstructured.SetNestedField(item.Object, "2", "data", "a"))
	s.ok(s.update(item))
	s.ok(s.get(config))
	assert.Equal(s, "2", config.Data["a"])
}

func readsReplace(s *suite) {
	s.ok(s.create(s.configMap("config")))
	into := s.configMap("config")
	into.Labels, into.Data["stray"] = map[string]string{"stray": "1"}, "1"
	s.ok(s.get(into))
	assert.Empty(s, into.Labels)
	assert.Equal(s, map[string]string{"a": "1"}, into.Data)

	list := corev1.SecretList{Items: make([]corev1.Secret, 2)}
	s.ok(s.List(s.Context(), s.Namespace, nil, &list))
	assert.Empty(s, list.Items)
}

func selectors(s *suite) {
	for name, tier := range map[string]labels.Set{"c": nil, "b": {"tier": "web"}, "a": {"tier": "db"}} {
		config := s.configMap(name)
		config.Labels = labels.Merge(tier, labels.Set{"test": s.Namespace})
		s.ok(s.create(config))
	}
	list := func(namespace string, selector labels.Selector) (found string) {
		var configs corev1.ConfigMapList
		s.ok(s.List(s.Context(), namespace, selector, &configs))
		for _, config := range configs.Items {
			found += config.Name
		}
		return found
	}
	for text, want := range map[string]string{"": "abc", "tier": "ab", "!tier": "c", "tier=db": "a", "tier!=db": "bc", "tier in (db,web),tier notin (db)": "b"} {
		selector, err := labels.Parse(text)
		s.ok(err)
		assert.Equal(s, want, list(s.Namespace, selector), text)
	}
	mine := labels.SelectorFromSet(labels.Set{"test": s.Namespace})
	assert.Equal(s, "abc", list(s.Namespace, nil))
	assert.Equal(s, "abc", list("", mine))
	assert.Empty(s, list("elsewhere", mine))
	assert.Empty(s, list(s.Namespace, labels.Nothing()))
}

func cancelledContext(s *suite) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	assert.ErrorIs(s, s.Create(ctx, s.configMap("config")), context.Canceled)
	s.refused(metav1.StatusReasonNotFound, s.get(s.configMap("config")))
}
