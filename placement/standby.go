package placement

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/pass"
	"github.com/reconcilekit/reconcilekit/internal/revision"
)

// A rollback erases the failures behind it, and has a pace, so it cannot do without a record. While the
// server refuses the ConfigMap, one ControllerRevision stands in for that. No rollout advances on it: if
// it were lost, the older record would take back every turn at once.

const standbyKey = "reconcilekit.io/standby-record"

type standby struct {
	// Replaces is the hash of the ConfigMap's record. Any other that it gets is newer than this one.
	Replaces string `json:"replaces"`
	// Record is compressed, as in the ConfigMap.
	Record []byte `json:"record"`
}

func (st *store) stored() []byte {
	if st.configMap == nil {
		return nil
	}
	return st.configMap.BinaryData[recordKey]
}

// readRecord returns the newest record, and the ControllerRevision that has it, if one does.
func (st *store) readRecord() (_ record, holder *appsv1.ControllerRevision, ok bool) {
	r, ok := parseRecord(st.stored())
	for _, rev := range sortedKeys(st.revisions) {
		var kept standby
		text := st.revisions[rev].Annotations[standbyKey]
		if text == "" || json.Unmarshal([]byte(text), &kept) != nil || ok && kept.Replaces != revision.Hash(st.stored()) {
			continue
		}
		if newer, isWhole := parseRecord(kept.Record); isWhole {
			return newer, st.revisions[rev], true
		}
	}
	return r, nil, ok
}

// keepOnStandby stores the record of d, which the server has refused, and reports whether d may be acted on.
// It adds its write to plan.
func (s *scope) keepOnStandby(ctx context.Context, run pass.Pass, d decision, plan *reconcilekit.Plan) (bool, error) {
	st, holder := d.store, d.store.standby
	if holder == nil {
		holder = st.revisions[s.revision]
	}
	if holder == nil || !s.isMarked(holder) || len(d.result.Start) > 0 || d.record.Good != st.record.Good {
		return false, nil
	}
	if st.holds(d.record) {
		return true, nil
	}
	text, _ := json.Marshal(standby{revision.Hash(st.stored()), compress(d.record.text())}) // plain data
	changed := holder.DeepCopy()
	child.Annotate(changed, standbyKey, string(text))
	step := s.patch(changed, map[string]any{}, map[string]any{standbyKey: string(text)})
	step.Reason, step.Message, step.Bookkeeping = ReasonRecord, "keeps the record while its ConfigMap is refused", true
	outcomes, err := run.Apply(ctx, &reconcilekit.Plan{Steps: []reconcilekit.Step{step}})
	plan.Steps = append(plan.Steps, step)
	return err == nil && len(outcomes) == 1 && outcomes[0].Object != nil, err
}
