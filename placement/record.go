package placement

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit/internal/limits"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// record is all that a delivery remembers. It is one ConfigMap, so that a rollback and
// the turns that it takes back are one write, and it is written before the objects: a
// crash leaves them behind it, and the next pass catches up. The format is stored in
// users' clusters, and described in docs/stored.md.
type record struct {
	// Good is the last good revision.
	Good string `json:"good,omitempty"`
	// Former was the last good revision before that.
	Former   string            `json:"former,omitempty"`
	Rollback *rollout.Rollback `json:"rollback,omitempty"`
	// Clusters are those that have been given anything.
	Clusters  map[string]entry `json:"clusters,omitempty"`
	Decisions *following       `json:"decisions,omitempty"`
	// LostCanary names the group that was first, and is in the decisions no more.
	LostCanary string `json:"lostCanary,omitempty"`
	// Departed have failed on the present revision, and left.
	Departed *rollout.Departures `json:"departed,omitempty"`
	// Awaited are the clusters of an earlier owner that the hub may have yet to get back.
	Awaited []string `json:"awaited,omitempty"`
	// Watched is the time of a recent pass, while a deadline runs.
	Watched time.Time `json:"watched,omitzero"`
}

// entry is what one cluster has been given, and how it has done on that.
type entry struct {
	// Revision is "" if no known template gives Digest.
	Revision string `json:"revision,omitempty"`
	Digest   string `json:"digest"`
	// Replaces has the other digests that its objects may still show, with spaces between.
	Replaces string `json:"replaces,omitempty"`
	// Objects is how many it has, without Jobs, or 0 if that is not known.
	Objects int `json:"objects,omitempty"`
	// Good is the digest that it had on the last good revision, if it was there.
	Good string `json:"good,omitempty"`
	// Behind is the revision of Good, if the cluster was lost when a newer one became the last good one.
	Behind string `json:"behind,omitempty"`
	// Refused is the last good revision, if the cluster is behind and has failed on that.
	Refused string `json:"refused,omitempty"`
	// Ran is the revision that it had before, until it is healthy on this one.
	Ran string `json:"ran,omitempty"`
	// Passed is the newest revision since that one which it has passed, before the present one.
	Passed given         `json:"passed,omitzero"`
	State  rollout.State `json:"state"`
	Since  time.Time     `json:"since,omitzero"`
	// Relapsed is how much of its deadline relapses have used, or 0 before the first.
	Relapsed time.Duration `json:"relapsed,omitempty"`
	// Spent is how much of its deadline it had used when it became unreachable.
	Spent time.Duration `json:"spent,omitempty"`
	// Down is how much of an outage its earlier failures on the last good revision add up to.
	Down time.Duration `json:"down,omitempty"`
	// Denied is since when the server has refused its objects, or zero.
	Denied time.Time `json:"denied,omitzero"`
	// Why is the first cause of the state Failed.
	Why       string            `json:"why,omitempty"`
	Judgement rollout.Judgement `json:"judgement,omitzero"`
	// Joining says that it has yet to succeed or fail on the revision that it began on.
	Joining bool `json:"joining,omitempty"`
	// Ailing says that it failed on the last good revision, and has not been healthy since.
	Ailing bool `json:"ailing,omitempty"`
	// Fled has those of the digests Good and Passed that it was failing on when it left them, with a space between.
	// It stays until the cluster is given other objects.
	Fled string `json:"fled,omitempty"`
	// Returned is set once a rollback has sent it back, until that is over.
	Returned origin `json:"returned,omitempty"`
	// Withdrawn says that what it runs has been rolled back, and so is no way back.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Reverted says that the spec has returned to the last good revision since it was given this one.
	Reverted bool `json:"reverted,omitempty"`
}

// revisions returns those whose templates a cluster may need.
func (r record) revisions() sets.Set[string] {
	named := sets.New(r.Good)
	for _, e := range r.Clusters {
		named.Insert(e.Revision, e.Passed.Revision, e.Behind, e.Ran)
	}
	return named.Delete("")
}

// recordKey is the record's key in the ConfigMap. A fleet of thousands fits only compressed.
const recordKey = "record.json.gz"

func (r record) text() []byte {
	text, _ := json.Marshal(r) // plain data
	return text
}

func compress(text []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(text) // to memory
	_ = w.Close()
	return out.Bytes()
}

func decompress(data []byte) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(unzipped, limits.TemplateBytes))
}

// parseRecord reports false for data that is not a whole record.
func parseRecord(data []byte) (r record, ok bool) {
	text, err := decompress(data)
	if err != nil || json.Unmarshal(text, &r) != nil || r.Decisions == nil {
		return record{}, false
	}
	return r, true
}
