package children

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// healthyAtOnce reports whether a successful write is all that others have to wait for.
func healthyAtOnce(w *wanted) bool {
	return w.Health == nil && w.kind.BuiltIn && (!health.Checked(w.id.kind) || w.id.kind == kinds.PVC ||
		w.id.kind == kinds.Service && textAt(w.content, "spec", "type") != "LoadBalancer")
}

// judge gives the state of a child that is up to date.
func judge(w *wanted, live map[string]any) state {
	if w.raisedTo > 0 && replicasOf(live) < w.raisedTo {
		return waiting(string(Progressing), "it has %d replicas, and the workload that it replaces has %d", replicasOf(live), w.raisedTo)
	}
	verdict := health.Of(w.id.kind, w.kind.BuiltIn, asWanted(w, live))
	if w.Health != nil {
		verdict = ask(w, live)
	}
	st := state{status: verdict.Status, reason: string(Progressing), message: verdict.Message, current: live}
	if st.status == metav1.ConditionFalse {
		st.reason = string(Failed)
	}
	// A PVC may not be bound, or grow, until a pod uses it, so that pod cannot wait for it.
	st.open = st.status == metav1.ConditionTrue || w.id.kind == kinds.PVC && w.Health == nil && textAt(live, "status", "phase") != "Lost"
	if st.status == metav1.ConditionTrue && w.autoscaler != nil && isStopped(w, live) && !isZero(w.content, "replicas") {
		st.status, st.message = metav1.ConditionUnknown, fmt.Sprintf("it was scaled to zero, from which %s does not raise it", w.autoscaler.id)
	}
	if w.keeps != "" && st.status != metav1.ConditionFalse {
		st.status, st.reason = metav1.ConditionUnknown, ReasonDependency
		st.message = "it keeps " + w.keeps
	}
	return st
}

func ask(w *wanted, live map[string]any) health.Verdict {
	obj, err := kinds.Like(w.Object, live)
	if err != nil {
		return health.Verdict{Status: metav1.ConditionFalse, Message: fmt.Sprintf("it does not fit a %T: %v", obj, err)}
	}
	switch answer, why := w.Health(obj); answer {
	case Healthy:
		return health.Verdict{Status: metav1.ConditionTrue}
	case Failed:
		return health.Verdict{Status: metav1.ConditionFalse, Message: why}
	default:
		return health.Verdict{Status: metav1.ConditionUnknown, Message: why}
	}
}
