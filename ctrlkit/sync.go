package ctrlkit

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/adapter"
	"github.com/reconcilekit/reconcilekit/instanceset"
	"github.com/reconcilekit/reconcilekit/workload"
	"github.com/reconcilekit/reconcilekit/workload/v1beta1"
)

// The conditions that each planner writes, beside Ready, Reconciling and Stalled.
var (
	setConditions     = []string{instanceset.ConditionInstancesReady, instanceset.ConditionInstancesUpdated, instanceset.ConditionClaimsResized, instanceset.ConditionClaimsMatch}
	adapterConditions = []string{adapter.ConditionPoolProvisioned, adapter.ConditionPoolUpdated, adapter.ConditionPoolAvailable, adapter.ConditionPoolFailure}
	daemonConditions  = []string{workload.ConditionWorkLoadProvisioned, workload.ConditionWorkLoadUpdated, workload.ConditionWorkLoadAvailable, workload.ConditionWorkLoadFailure}
	v1beta1Conditions = []string{v1beta1.ConditionAppDispatched, v1beta1.ConditionAppUpdated, v1beta1.ConditionAppReady, v1beta1.ConditionAppFailure}
)

// begin names the set, and refuses one that would undo an earlier Sync of the pass.
func (p *Pass) begin(what string, set *metav1.ObjectMeta, status *[]metav1.Condition) error {
	set.Name = cmp.Or(set.Name, p.owner.GetName())
	if slices.ContainsFunc(p.found.syncs, func(s synced) bool { return s.at == status }) {
		return p.refuse(field.Invalid(field.NewPath("status"), set.Name, "each Sync of a pass needs a status of its own"))
	}
	return p.claimName(what, field.NewPath("metadata", "name"), set.Namespace, set.Name)
}

func (p *Pass) claimName(what string, path *field.Path, namespace, name string) error {
	key := p.nameKey(what, namespace, name)
	if p.names.Has(key) {
		return p.refuse(field.Invalid(path, name, "each "+what+" of an owner needs a name of its own"))
	}
	p.names.Insert(key)
	return nil
}

func (p *Pass) nameKey(what, namespace, name string) string {
	return what + "/" + cmp.Or(namespace, p.owner.GetNamespace()) + "/" + name
}

// end completes s, whose part is so far only a kind.
func (p *Pass) end(s synced, namespace string, hasObjects bool, plan reconcilekit.Plan, err error) {
	if namespace != "" && namespace != p.owner.GetNamespace() {
		s.part += part(namespace + "/")
	}
	s.part, s.conditions = s.part+part(s.name), slices.Clone(*s.at)
	p.found.syncs, p.found.parts[s.part] = append(p.found.syncs, s), extentOf(hasObjects, err)
	p.record(plan, err)
}

func creates(plan reconcilekit.Plan) bool {
	return slices.ContainsFunc(plan.Steps, func(step reconcilekit.Step) bool { return step.Verb == reconcilekit.Create && !step.Bookkeeping })
}

func (p *Pass) refuse(fault *field.Error) error {
	err := &reconcilekit.InvalidSpecError{Errs: field.ErrorList{fault}}
	p.fail(err)
	return err
}
