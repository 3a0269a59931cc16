package casefile

import (
	"encoding/json"
	"strings"
	"testing"
)

// Call is a recorded call of package adapter or workload.
type Call[In any] struct {
	Name, Op string
	Input    In
	Want     map[string]any
}

// Comparable returns v as plain JSON values, without what recorded objects leave
// open: our own annotations, zero counts in a status, and empty members.
func Comparable(t testing.TB, v any) any {
	t.Helper()
	var plain any
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, &plain)
	}
	if err != nil {
		t.Fatal(err)
	}
	if prune(plain) {
		return nil
	}
	return plain
}

// prune edits v in place, and reports whether nothing is left of it.
func prune(v any) (empty bool) {
	switch v := v.(type) {
	case map[string]any:
		status, _ := v["status"].(map[string]any)
		for key, count := range status {
			if count == 0.0 {
				delete(status, key)
			}
		}
		for key, member := range v {
			if prune(member) && key != "emptyDir" || strings.HasPrefix(key, "reconcilekit.io/") || key == "serviceName" && member == "" {
				delete(v, key)
			}
		}
		return len(v) == 0
	case []any:
		for _, element := range v {
			prune(element)
		}
		return len(v) == 0
	}
	return v == nil
}
