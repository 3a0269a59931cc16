package ordinals_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/instanceset/internal/ordinals"
	"github.com/reconcilekit/reconcilekit/internal/interval"
)

func TestListText(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "",
		"0-2 5 ro:3-4":               "0-2 5 ro:3-4",
		"3-1 x ro:y 7 4294967296 -1": "7",
	} {
		assert.Equal(t, want, ordinals.Parse(text).String())
	}
	assert.Equal(t, "0-1 3 ro:4", ordinals.List{}.With("", 0).With("", 1).With("", 3).With("ro", 4).String())
}

func TestExceeds(t *testing.T) {
	for _, c := range []struct {
		list, other string
		want        bool
	}{{"0-2", "0 1 2", false}, {"0-3", "0-2", true}, {"ro:0", "0", true}, {"", "0", false}} {
		assert.Equal(t, c.want, ordinals.Parse(c.list).Exceeds(ordinals.Parse(c.other)), "%+v", c)
	}
}

func TestFlat(t *testing.T) {
	type templates = []ordinals.Template
	only := func(n int32) interval.Set { return interval.Of([]int32{n}) }
	for name, c := range map[string]struct {
		templates                     templates
		pods, revisions, pvcs, status string
		offline                       interval.Set
		want                          string
	}{
		"a new set counts up":           {templates: templates{{Replicas: 2}, {Name: "a", Replicas: 1}}, want: "0-1 a:2"},
		"an offline ordinal is skipped": {templates: templates{{Replicas: 2}}, offline: only(0), want: "1-2"},
		"a pod outranks the revisions":  {templates: templates{{Replicas: 1}, {Name: "a", Replicas: 1}}, pods: "a:0", revisions: "0", want: "1 a:0"},
		"a PVC outranks the status":     {templates: templates{{Replicas: 1}, {Name: "a", Replicas: 1}}, pvcs: "a:0", status: "0", want: "1 a:0"},
		"a named template takes from the default": {
			templates: templates{{Replicas: 1}, {Name: "a", Replicas: 1, Own: only(0)}}, pods: "0-1", want: "1 a:0"},
		"but waits for another named one": {
			templates: templates{{Name: "a", Replicas: 1, Own: only(0)}, {Name: "b", Replicas: 1}}, pods: "b:0", want: "b:1"},
	} {
		past := ordinals.Sources{Pods: ordinals.Parse(c.pods), Revisions: ordinals.Parse(c.revisions), PVCs: ordinals.Parse(c.pvcs), Status: ordinals.Parse(c.status)}.Past()
		var got ordinals.List
		for i, set := range ordinals.Flat(c.templates, c.offline, past) {
			for _, span := range set {
				got = append(got, ordinals.Entry{Template: c.templates[i].Name, Span: span})
			}
		}
		assert.Equal(t, c.want, got.String(), name)
	}
}
