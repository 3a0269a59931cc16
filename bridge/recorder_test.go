package bridge_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/bridge"
)

func TestRecorderSendsWhatTheServerAccepts(t *testing.T) {
	for _, tc := range []struct{ name, reason, text, wantReason, wantNote string }{
		{"plain", "Created", "db-0", "Created", "db-0"},
		{"percent signs stay text", "Held", "20%d of %s", "Held", "20%d of %s"},
		{"at the limits", strings.Repeat("R", 128), strings.Repeat("n", 1024), strings.Repeat("R", 128), strings.Repeat("n", 1024)},
		{"past the limits", strings.Repeat("R", 129), strings.Repeat("n", 1025), strings.Repeat("R", 128), strings.Repeat("n", 1024)},
		{"cut between runes", "Failed", strings.Repeat("界", 400), "Failed", strings.Repeat("界", 341)},
		{"invalid bytes", "Failed", "a\xffb", "Failed", "ab"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got []string
			r := bridge.NewRecorder(events(func(eventtype, reason, _, note string) { got = append(got, eventtype, reason, note) }))
			r.Eventf(newPod(), "Warning", tc.reason, "%s", tc.text)
			assert.Equal(t, []string{"Warning", tc.wantReason, tc.wantNote}, got)
		})
	}
}

func TestOnlyEqualMessagesShareAnAction(t *testing.T) {
	var actions []string
	r := bridge.NewRecorder(events(func(_, _, action, _ string) { actions = append(actions, action) }))
	for _, name := range []string{"db-0", "db-1", "db-0"} {
		r.Eventf(newPod(), "Normal", "Created", "created %s", name)
	}
	assert.Regexp(t, `^Reconcile-[0-9a-f]{8}$`, actions[0])
	assert.NotEqual(t, actions[0], actions[1])
	assert.Equal(t, actions[0], actions[2])
}

func TestNilRecorderDiscards(t *testing.T) {
	assert.NotPanics(t, func() { bridge.NewRecorder(nil).Eventf(newPod(), "Normal", "Created", "db-0") })
}
