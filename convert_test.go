package reconcilekit_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
)

func TestConvertAcceptsEveryForm(t *testing.T) {
	content := map[string]any{"metadata": map[string]any{"name": "db"}, "unknown": true}
	for name, from := range map[string]any{
		"map":                  content,
		"unstructured pointer": &unstructured.Unstructured{Object: content},
		"unstructured value":   unstructured.Unstructured{Object: content},
		"another type":         &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "db"}},
		"raw JSON":             json.RawMessage(`{"metadata":{"name":"db","Name":"wrong case"}}`),
	} {
		t.Run(name, func(t *testing.T) {
			got, err := reconcilekit.Convert[corev1.Pod](from)
			require.NoError(t, err)
			assert.Equal(t, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, got)
		})
	}
}

func TestConvertGivesThePath(t *testing.T) {
	for from, want := range map[string]string{
		`null`:                           "(top level): Required value",
		`[{}]`:                           "(top level): Invalid value: got a JSON array",
		`{"spec":{"priority":"3"}}`:      `spec.priority: Invalid value: got a JSON string, want int32`,
		`{"spec":{"priority":1e12}}`:     "spec.priority: Invalid value",
		`{"spec":{"containers":{}}}`:     "spec.containers: Invalid value: got a JSON object",
		`{"spec":{"hostname":{"a":1}}}`:  "spec.hostname: Invalid value: got a JSON object",
		`{"status":{"startTime":"now"}}`: "status.startTime: Invalid value",
		`{"spec":{"containers":[{},{"resources":{"limits":{"cpu":"1","memory":"1GB"}}}]}}`: `spec.containers[1].resources.limits.memory: Invalid value: quantities must`,
	} {
		t.Run(from, func(t *testing.T) {
			got, err := reconcilekit.Convert[corev1.Pod](json.RawMessage(from))
			assert.Nil(t, got)
			assert.ErrorContains(t, err, "invalid spec: "+want)
			assert.True(t, reconcilekit.IsTerminal(err))
		})
	}
}

// talkative quotes whatever it refuses.
type talkative struct{}

func (*talkative) UnmarshalJSON(data []byte) error { return errors.New("cannot read " + string(data)) }
func (talkative) MarshalJSON() ([]byte, error)     { return nil, errors.New("cannot write 73519") }

func TestConvertQuotesNoValue(t *testing.T) {
	type fields struct {
		Text     string            `json:"text"`
		Small    int8              `json:"small"`
		Time     metav1.Time       `json:"time"`
		Duration metav1.Duration   `json:"duration"`
		Size     resource.Quantity `json:"size"`
		Bytes    []byte            `json:"bytes"`
		Own      talkative         `json:"own"`
	}
	for _, tc := range []struct {
		from any
		want string
	}{
		{map[string]any{"text": 73519}, "text: Invalid value: got a JSON number, want string"},
		{map[string]any{"small": 73519}, "small: Invalid value: got a JSON number that does not fit, want int8"},
		{map[string]any{"time": "73519"}, "time: Invalid value: a time must be"},
		{map[string]any{"duration": "73519"}, "duration: Invalid value: a duration must be"},
		{map[string]any{"size": "73519GB"}, "size: Invalid value: quantities must"},
		{map[string]any{"size": "73519e9999"}, "size: Invalid value: must have at most"},
		{map[string]any{"bytes": "73519"}, "bytes: Invalid value: illegal base64"},
		{map[string]any{"own": "73519"}, "own: Invalid value: the field's type refuses"},
		{fields{}, "talkative in it does not encode"},
	} {
		_, err := reconcilekit.Convert[fields](tc.from)
		require.ErrorContains(t, err, tc.want)
		assert.NotContains(t, err.Error(), "73519")
	}
}

// Only a pointer to either type encodes as its content.
func TestConvertAcceptsAListByValue(t *testing.T) {
	got, err := reconcilekit.Convert[corev1.PodList](unstructured.UnstructuredList{
		Object: map[string]any{"metadata": map[string]any{"resourceVersion": "7"}},
		Items:  []unstructured.Unstructured{{Object: map[string]any{"metadata": map[string]any{"name": "db"}}}},
	})
	require.NoError(t, err)
	assert.Equal(t, &corev1.PodList{
		ListMeta: metav1.ListMeta{ResourceVersion: "7"},
		Items:    []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "db"}}},
	}, got)
}

func TestConvertRefusesAQuantityThatWouldHang(t *testing.T) {
	for _, quantity := range []string{
		`"1e-999999999"`, `1e-999999999`, `"-1.5E+999999999"`, `"1.e1001"`, `"e999999999"`, `"1e4294967295"`,
		"\" \u00a01e-0999999999 \"", `"1` + strings.Repeat("0", 1000) + `Ki"`,
	} {
		got, err := reconcilekit.Convert[corev1.Pod](json.RawMessage(
			`{"metadata":{"name":"12e45678"},"spec":{"overhead":{"cpu":"1","memory":` + quantity + `}}}`))
		assert.Nil(t, got)
		assert.ErrorContains(t, err, "spec.overhead.memory: Invalid value", quantity)
		assert.ErrorContains(t, err, "an exponent between -1000 and 1000", quantity)
	}
}

func TestConvertKeepsTextThatLooksLikeAHugeNumber(t *testing.T) {
	want := &corev1.Pod{Spec: corev1.PodSpec{Overhead: corev1.ResourceList{"cpu": resource.MustParse("1e999")}}}
	want.Annotations = map[string]string{"commit": "12e45678", "1e-999999999": "n>12345", "pi": strings.Repeat("3", 2000)}
	got, err := reconcilekit.Convert[corev1.Pod](want)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestConvertRefusesWhatIsNoData(t *testing.T) {
	for _, from := range []any{nil, (*corev1.Pod)(nil), make(chan int)} {
		got, err := reconcilekit.Convert[corev1.Pod](from)
		assert.Nil(t, got)
		assert.Error(t, err, "%T", from)
	}
}
