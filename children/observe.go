package children

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// A view is the cluster as a pass has read it so far.
type view struct {
	inventory
	// fresh holds what was read from the server itself, found or not.
	fresh map[id]bool
	// unread says why some children are not known: their kind has left the list and could
	// not be listed, or they are denied. That stops all deleting.
	unread error
	// rediscovered are the places that were searched though the record lacks them.
	rediscovered places
	// denied holds the wanted children that we have no right to read, or to read the pods of. The others go ahead.
	denied map[id]bool
	// used says why a child that has left the list is kept for pods that are not the list's. It is nil until those are read.
	used map[id]string
	// inUse are the generated Secrets that are missing, and that pods from before the first pass have read.
	inUse []id
	// retiring is set only for the stage that keeps references.
	retiring retirements
}

// deny notes that a missing right stops the children of one kind in a namespace, or in all if that is empty.
func (v *view) deny(list []*wanted, kind schema.GroupKind, namespace string, why error) {
	v.unread = errors.Join(v.unread, why)
	for _, w := range list {
		if w.id.kind == kind && (namespace == "" || namespace == w.id.key.Namespace) {
			v.denied[w.id] = true
		}
	}
}

// A search is one List call.
type search struct {
	kind      kinds.Kind
	namespace string
	first     *wanted // a child that it is for, if any
	watched   bool    // the caller's cache can be expected to have the kind
}

// searches returns the calls that find every child. Where the list has a kind in several
// versions, each is read. A deleted owner goes by its record, if it has one: that names
// a place before anything is created there, and we may have no right to look in others.
func (s *scope) searches(list []*wanted, recorded, rediscovered places) ([]search, error) {
	all, forms := places{}, map[schema.GroupKind][]search{}
	watch := func(kind kinds.Kind, namespace string, w *wanted) {
		all.add(kind.GroupVersionKind, namespace)
		if gk := kind.GroupKind(); !slices.ContainsFunc(forms[gk], func(known search) bool { return known.kind.Version == kind.Version }) {
			forms[gk] = append(forms[gk], search{kind: kind, first: w, watched: true})
		}
	}
	for _, w := range list {
		watch(w.kind, w.id.key.Namespace, w)
	}
	for i, obj := range s.opts.Kinds {
		kind, fault := kindOf(obj, s.opts, field.NewPath("options", "kinds").Index(i))
		if fault != nil {
			return nil, invalid(fault)
		}
		if namespaced, known := s.namespaced(kind); known && !namespaced {
			watch(kind, "", nil)
		} else {
			watch(kind, s.owner.Namespace, nil)
		}
	}
	if s.terminating() && len(recorded) > 0 {
		all = places{}
	}
	all.addAll(recorded)
	all.addAll(rediscovered)
	var found []search
	for _, gk := range all.kinds() {
		if !slices.ContainsFunc(forms[gk], func(known search) bool { return known.kind.Version == all[gk].version }) {
			forms[gk] = append(forms[gk], search{kind: kinds.Named(gk.WithVersion(all[gk].version))})
		}
		for _, one := range forms[gk] {
			for _, one.namespace = range all[gk].namespaces {
				found = append(found, one)
			}
		}
	}
	return found, nil
}

// observe lists the children, from cache unless that is nil. The server is always
// asked for unstructured data, so that a patch keeps the fields that a Go type lacks.
func (s *scope) observe(ctx context.Context, cache, live reconcilekit.Reader, list []*wanted, recorded, rediscovered places) (view, error) {
	searches, err := s.searches(list, recorded, rediscovered)
	if err != nil {
		return view{}, err
	}
	v, byID := view{inventory: inventory{}, fresh: map[id]bool{}, denied: map[id]bool{}, rediscovered: rediscovered}, index(list)
	for _, one := range searches {
		cached := cache != nil && one.watched
		reader, into := live, kinds.Named(one.kind.GroupVersionKind).NewList()
		if cached {
			reader, into = cache, one.kind.NewList()
		}
		switch err := reader.List(ctx, one.namespace, s.selector(), into); {
		case isNotServed(err) && (one.first == nil || one.first.definedInList() || s.terminating()):
			continue // its objects went with its CRD, or have yet to come
		case isNotServed(err):
			return view{}, unknownKind{invalid(field.Invalid(one.first.path().Child("object", "kind"), one.kind.Kind,
				"unknown kind: the server does not have it in "+one.kind.GroupVersion().String()))}
		case apierrors.IsForbidden(err) && s.terminating() && len(recorded) == 0:
			continue // nothing is created of a kind that cannot be listed
		case err != nil && one.first == nil && !s.terminating():
			v.unread = errors.Join(v.unread, fmt.Errorf("listing %s children to prune: %w", one.kind.Kind, err))
			continue
		case apierrors.IsForbidden(err) && !s.terminating():
			v.deny(list, one.kind.GroupKind(), one.namespace, fmt.Errorf("listing %s children: %w", one.kind.Kind, err))
			continue
		case err != nil:
			return view{}, fmt.Errorf("listing %s children: %w", one.kind.Kind, err)
		}
		err := meta.EachListItem(into, func(item runtime.Object) error {
			obj, ok := item.(reconcilekit.Object)
			if !ok {
				return fmt.Errorf("listing %s children: a %T has no metadata", one.kind.Kind, item)
			}
			m, err := s.newMember(obj, one.kind)
			if err == nil && (byID[m.id] == nil || s.terminating() || byID[m.id].kind.Version == one.kind.Version) {
				v.inventory[m.id], v.fresh[m.id] = m, !cached
			}
			return err
		})
		if err != nil {
			return view{}, err
		}
	}
	return v, nil
}

// isNotServed knows both the client's answer for a kind and the server's.
func isNotServed(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

// unknownKind is terminal, yet worth another look: someone may install the CRD.
type unknownKind struct{ error }

func (e unknownKind) Unwrap() error { return e.error }

// toRead returns the wanted children that are about to be written, and the workloads that restart on them and seem to be missing or may
// have just been paused. If one has references or is taken over, it adds all workloads and Services that seem so: those that earlier code made have no label.
func toRead(list []*wanted, v view, writes []*write) (due []*wanted) {
	var others bool
	for _, next := range writes {
		if next != nil && next.wanted != nil {
			due = append(due, next.wanted)
			for _, user := range next.wanted.restarts {
				if next.live != nil && (v.inventory[user.id] == nil || isDeployment(user.id) && !next.cosmetic) && !v.denied[user.id] {
					due = append(due, user)
				}
			}
			others = others || next.wanted.moves || next.live != nil && next.live.stamp.Self == ""
		}
	}
	if !others {
		return due
	}
	for _, w := range list {
		if v.inventory[w.id] == nil && !v.denied[w.id] && (w.id.kind == kinds.Service || isWorkload(w.id.kind, w.content)) {
			due = append(due, w)
		}
	}
	return due
}

// refresh reads these children from the server, and reports whether that changed the view.
// No list shows a stranger's object, or a child that lost its label.
func (s *scope) refresh(ctx context.Context, live reconcilekit.Reader, v *view, due []*wanted) (read bool, _ error) {
	for _, w := range due {
		if v.fresh[w.id] {
			continue
		}
		obj := kinds.Named(w.kind.GroupVersionKind).New()
		switch err := live.Get(ctx, w.id.key, obj); {
		case isNotServed(err):
			read = read || v.inventory[w.id] != nil
			delete(v.inventory, w.id)
		case apierrors.IsForbidden(err):
			v.unread = errors.Join(v.unread, fmt.Errorf("reading %s: %w", w.id, err))
			v.denied[w.id], read = true, true
		case err != nil:
			return false, fmt.Errorf("reading %s: %w", w.id, err)
		case obj.GetNamespace() != w.id.key.Namespace:
			return false, invalid(field.Invalid(w.path().Child("object", "metadata", "namespace"), w.id.key.Namespace, "the kind is cluster-scoped"))
		default:
			if v.inventory[w.id], err = s.newMember(obj, w.kind); err != nil {
				return false, err
			}
			read = true
		}
		v.fresh[w.id] = true
	}
	return read, nil
}
