package children

import (
	"cmp"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit/children/internal/health"
)

func isBinding(kind schema.GroupKind) bool {
	return kind.Group == rbacv1.GroupName && (kind.Kind == "RoleBinding" || kind.Kind == "ClusterRoleBinding")
}

func roleOf(binding id, content map[string]any) id {
	role := id{schema.GroupKind{Group: rbacv1.GroupName, Kind: textAt(content, "roleRef", "kind")}, types.NamespacedName{Name: textAt(content, "roleRef", "name")}}
	if role.kind.Kind == "Role" {
		role.key.Namespace = binding.key.Namespace
	}
	return role
}

func subjectOf(binding id, subject map[string]any) id {
	key := types.NamespacedName{Namespace: cmp.Or(textAt(subject, "namespace"), binding.key.Namespace), Name: textAt(subject, "name")}
	return id{schema.GroupKind{Kind: textAt(subject, "kind")}, key}
}

func subjectsOf(binding id, content map[string]any) map[id]bool {
	all := map[id]bool{}
	for _, subject := range mapsAt(content, "subjects") {
		all[subjectOf(binding, subject)] = true
	}
	return all
}

func accountOf(workload id, content map[string]any) id {
	name := cmp.Or(textAt(content, append(podTemplateOf(content), "spec", "serviceAccountName")...), "default")
	return id{schema.GroupKind{Kind: rbacv1.ServiceAccountKind}, types.NamespacedName{Namespace: workload.key.Namespace, Name: name}}
}

// keepRole is for a renamed role. To leave one that stays is to revoke it, which does not
// wait. No subject is added meanwhile, since it would get a role that was never meant for it.
func (t targets) keepRole(w *wanted, live *member) *wanted {
	from, to := roleOf(w.id, live.content), roleOf(w.id, w.content)
	if renamed := t.isLeaving(from) || t.isUnread(from, to); !renamed || t.wanted[to] == nil || t.stored(to) != nil {
		return w
	}
	stored, subjects := subjectsOf(w.id, live.content), []any{}
	for _, subject := range mapsAt(w.content, "subjects") {
		if stored[subjectOf(w.id, subject)] {
			subjects = append(subjects, subject)
		}
	}
	content := maps.Clone(w.content)
	content["roleRef"], content["subjects"] = live.content["roleRef"], subjects
	return w.keeping(content, "its role until %s exists", to)
}

// keepSubjects keeps a ServiceAccount beside the one that its pods are moving to, which they may need to become ready.
func (t targets) keepSubjects(w *wanted, live *member) *wanted {
	wanted, stored := subjectsOf(w.id, w.content), subjectsOf(w.id, live.content)
	for _, subject := range mapsAt(live.content, "subjects") {
		old := subjectOf(w.id, subject)
		if wanted[old] || old.kind.Kind != rbacv1.ServiceAccountKind {
			continue
		}
		awaited, mark := t.movingFrom(old, wanted, stored, live.stamp.Kept)
		if awaited == nil && t.seen.retiring[old].why != "" {
			mark = renameMark(w, old, stored, live.stamp.Kept)
		}
		if mark == "" {
			continue
		}
		content := maps.Clone(w.content)
		subjects, _ := content["subjects"].([]any)
		content["subjects"] = append(slices.Clone(subjects), subject)
		if awaited != nil {
			w = w.keeping(content, "the ServiceAccount of the old pods until %s has rolled out", awaited.id)
		} else {
			// This is no wait of the binding's: that would keep the old workload, whose end the account waits for.
			both := *w
			both.content, both.fields, w = content, w.schema().Fields(content), &both
			w.kept = append(slices.Clone(w.kept), movedMark(old))
		}
		w.kept = append(slices.Clone(w.kept), mark)
	}
	return w
}

// movedMark says that the wait for a rollout is over. A write of its stamp makes a Deployment look as if it had another.
func movedMark(old id) string { return hashOf("moved from", old.text()) }

// renameMark is empty unless another ServiceAccount takes the place of old in a binding.
func renameMark(binding *wanted, old id, stored map[id]bool, marks []string) (mark string) {
	for _, subject := range mapsAt(binding.content, "subjects") {
		switch next := subjectOf(binding.id, subject); {
		case slices.Contains(marks, hashOf(old.text(), next.text())):
			return hashOf(old.text(), next.text())
		case next.kind == old.kind && !stored[next]:
			mark = hashOf(old.text(), next.text())
		}
	}
	return mark
}

// movingFrom returns a workload whose pods have yet to move from old to a subject that is
// wanted. Once its template is written, only the mark tells that from a revocation.
func (t targets) movingFrom(old id, subjects, stored map[id]bool, marks []string) (awaited *wanted, mark string) {
	workloads := t.workloads()[old.key.Namespace]
	ranAsOld := func(one workload) bool { return one.live != nil && accountOf(one.live.id, one.live.content) == old }
	renamed := slices.ContainsFunc(workloads, func(one workload) bool { return one.wanted == nil && ranAsOld(one) })
	for _, one := range workloads {
		if one.wanted == nil {
			continue
		}
		next := accountOf(one.wanted.id, one.wanted.content)
		if !subjects[next] {
			continue
		}
		written := one.live != nil && accountOf(one.live.id, one.live.content) == next
		rolling := one.denied || one.live != nil && !health.RolledOut(one.live.id.kind, one.live.kind.BuiltIn, one.live.content)
		if written && (slices.Contains(marks, movedMark(old)) || !rolling && (!renamed || one.isHealthy())) {
			continue
		}
		mark = hashOf(old.text(), next.text())
		if ranAsOld(one) || slices.Contains(marks, mark) || !stored[next] && (renamed || rolling && t.isLeaving(old)) {
			return one.wanted, mark
		}
	}
	return nil, ""
}
