// Package casefile reads and adds recorded cases for tests.
package casefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"
)

// Read decodes a JSON Lines file, one T a line. A file with no case fails the test.
func Read[T any](t testing.TB, path string) []T {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var cases []T
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var c T
		if err := decoder.Decode(&c); err != nil {
			t.Fatalf("%s: case %d: %v", path, len(cases)+1, err)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		t.Fatalf("%s holds no case", path)
	}
	return cases
}

// Add writes a new file for [Read]. One that exists is never rewritten, and fails the test.
func Add[T any](t testing.TB, path string, cases []T) {
	t.Helper()
	var lines bytes.Buffer
	for _, c := range cases {
		if err := json.NewEncoder(&lines).Encode(c); err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	_, err = lines.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}
