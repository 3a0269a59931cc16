package poolsync

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/child"
	"github.com/reconcilekit/reconcilekit/internal/names"
	"github.com/reconcilekit/reconcilekit/internal/pass"
)

// NoteConfigChange gives [unknownDigest] to every pool of the owner's sets, except those that are named.
// It has no spec, so it knows the sets by their ControllerRevisions.
func NoteConfigChange(ctx context.Context, c reconcilekit.Client, object reconcilekit.Object, except []string, opts Options) error {
	owner, err := child.OwnerOf(object, nil, opts.Scheme)
	if err != nil || object.GetDeletionTimestamp() != nil {
		return err
	}
	told := sets.New[string]()
	for _, name := range except {
		told.Insert(idOfSet(owner.Ref, name))
	}
	run := pass.Pass{Client: c, Writer: writer{c}, Live: opts.Live, Owner: object, Scheme: opts.Scheme, Now: pass.Now(opts.Clock)}
	_, _, err = run.Run(ctx, func(ctx context.Context, reader reconcilekit.Reader) (pass.Decision, error) {
		var all appsv1.ControllerRevisionList
		if err := reader.List(ctx, object.GetNamespace(), having(historyKey, selection.Exists), &all); err != nil {
			return pass.Decision{}, fmt.Errorf("listing ControllerRevisions: %w", err)
		}
		bySet := map[types.NamespacedName][]*appsv1.ControllerRevision{}
		for i := range all.Items {
			r := &all.Items[i]
			if id := r.Labels[historyKey]; owner.Controls(r) && r.DeletionTimestamp == nil && !told.Has(id) && len(id) > names.SuffixLength {
				key := types.NamespacedName{Namespace: r.Namespace, Name: id}
				bySet[key] = append(bySet[key], r)
			}
		}
		out := schedule{budget: budget{left: len(bySet)}}
		for _, key := range slices.SortedFunc(maps.Keys(bySet), func(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }) {
			// An id begins with as much of the set's name as the names of its ControllerRevisions have.
			s := spec{Set: Set{Name: key.Name[:len(key.Name)-names.SuffixLength], Namespace: key.Namespace, Owner: owner.Ref}, owner: owner, id: key.Name}
			var h history
			for _, r := range bySet[key] {
				if isConfig(r) {
					h.config = r
				}
				for label, value := range r.Labels {
					if value == "" && (s.Keys.PoolLabel == "" || label < s.Keys.PoolLabel) { // as a template has the pool label
						s.Keys.PoolLabel = label
					}
				}
			}
			next := parseConfig(h.config)
			next.digest, next.since = unknownDigest, cmp.Or(next.since, run.Now)
			for name, p := range next.pools {
				next.pools[name] = poolConfig{unknownDigest, p.number}
			}
			s.Keys = WithDefaults(s.Keys)
			out.add(noPool, nil, nil, s.writeConfig(&h, next))
		}
		return out.Decision, nil
	})
	return err
}
