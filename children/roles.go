package children

import (
	"context"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// The server takes a binding to a role that does not exist from whoever may bind any. So before a binding is
// deleted for another, the role of that one is read, unless it is in the list: its name may be mistyped.

// checkRole returns a refusal if w is a binding whose role is known not to exist.
func checkRole(ctx context.Context, live reconcilekit.Reader, w *wanted) error {
	if !w.bindsUnlisted {
		return nil
	}
	role := roleOf(w.id, w.content)
	switch err := live.Get(ctx, role.key, kinds.Named(rbacv1.SchemeGroupVersion.WithKind(role.kind.Kind)).New()); {
	case apierrors.IsNotFound(err):
		return apierrors.NewBadRequest(fmt.Sprintf("%s names %s, which does not exist", w.id, role))
	case err != nil && !apierrors.IsForbidden(err): // a missing right must not keep rights from being revoked
		return fmt.Errorf("reading %s: %w", role, err)
	}
	return nil
}

// namesUnlistedRole leaves a reference that is not well formed to the server.
func namesUnlistedRole(w *wanted, byID map[id]*wanted) bool {
	if !isBinding(w.id.kind) {
		return false
	}
	role := roleOf(w.id, w.content)
	return byID[role] == nil && role.key.Name != "" && (role.kind.Kind == "ClusterRole" || role.key.Namespace != "")
}

// keepRenamedBindings notes in used each binding that has left the list, and its role, if a newer one for one of its subjects grants nothing.
func keepRenamedBindings(ctx context.Context, live reconcilekit.Reader, d decision, used map[id]string) {
	checked := map[id]error{}
	for _, old := range unwanted(d.inventory, index(d.list)) {
		if !isBinding(old.id.kind) || old.retained() || old.terminating() {
			continue
		}
		role, subjects := roleOf(old.id, old.content), subjectsOf(old.id, old.content)
		for _, w := range d.list {
			if !w.bindsUnlisted || bornAt(d.inventory[w.id]) <= leftSince(old) || roleOf(w.id, w.content) == role ||
				!slices.ContainsFunc(slices.Collect(maps.Keys(subjectsOf(w.id, w.content))), func(subject id) bool { return subjects[subject] }) {
				continue
			}
			if _, known := checked[w.id]; !known {
				checked[w.id] = checkRole(ctx, live, w)
			}
			if err := checked[w.id]; err != nil {
				used[old.id] = fmt.Sprintf("it is kept until its successor works: %v", err)
				used[role] = used[old.id]
			}
		}
	}
}
