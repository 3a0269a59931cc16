//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// benchmarking says that "make bench-api" runs, for which the server keeps an audit log.
func benchmarking() bool { return os.Getenv("BENCH_API") != "" }

const auditPolicy = `{"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
	"rules": [{"level": "None", "verbs": ["watch"]}, {"level": "Metadata"}]}`

func auditLog() string { return filepath.Join(scratch, "audit.log") }

func enableAudit(server *envtest.APIServer) error {
	policy := filepath.Join(scratch, "audit.json")
	server.Configure().Set("audit-policy-file", policy).Set("audit-log-path", auditLog()).Set("audit-log-maxsize", "4096")
	return os.WriteFile(policy, []byte(auditPolicy), 0o600)
}

// requests counts by verb and resource.
type requests map[string]int

func (r requests) total() (n int) {
	for _, count := range r {
		n += count
	}
	return n
}

func (r requests) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		parts = append(parts, fmt.Sprint(r[name], " ", name))
	}
	return strings.Join(parts, ", ")
}

// startAudit returns a function that counts the requests, watches apart, that the
// server has answered since in a namespace, to clients whose name has one of senders.
func startAudit(namespace string, senders ...string) (func() (requests, error), error) {
	log, err := os.Open(auditLog())
	if err != nil {
		return nil, err
	}
	if _, err := log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}
	return func() (requests, error) {
		text, err := io.ReadAll(log)
		counts := requests{}
		for line := range strings.Lines(string(text)) {
			var event struct {
				Verb, UserAgent string
				User            struct{ Username string }
				ObjectRef       struct{ Namespace, Resource, Subresource string }
			}
			// Only the first and the last line can be cut.
			if json.Unmarshal([]byte(line), &event) == nil && event.ObjectRef.Namespace == namespace &&
				slices.ContainsFunc(senders, func(s string) bool { return strings.Contains(event.UserAgent+event.User.Username, s) }) {
				counts[event.Verb+" "+filepath.Join(event.ObjectRef.Resource, event.ObjectRef.Subresource)]++
			}
		}
		return counts, errors.Join(err, log.Close())
	}, nil
}
