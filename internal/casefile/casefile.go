// Package casefile reads recorded cases for tests.
package casefile

import (
	"bytes"
	"encoding/json"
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
