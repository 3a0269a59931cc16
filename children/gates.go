package children

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
)

// withGates has a change to a ConfigMap or a Secret wait for what the workloads that restart on it wait for.
// Otherwise a pod that is replaced meanwhile would run the old code on the new data. A gate is a
// child that every user of the data comes after, so it cannot be waiting for that data itself.
func withGates(list []*wanted) []*wanted {
	var users map[*wanted][]*wanted
	for _, w := range list {
		if !slices.ContainsFunc(w.restarts, func(workload *wanted) bool { return len(commonTo(workload, nil)) > 0 }) {
			continue
		}
		if users == nil {
			users = usersOf(list)
		}
		gatesOf := func(users []*wanted) []*wanted {
			return slices.DeleteFunc(commonTo(w.restarts[0], users), func(gate *wanted) bool { return slices.Contains(w.after, gate) })
		}
		w.gates = gatesOf(users[w])
		if jobs := migrationsOf(w, users[w]); jobs != nil && !w.CreateOnce {
			others := slices.DeleteFunc(slices.Clone(users[w]), func(user *wanted) bool { return slices.Contains(jobs, user) })
			if gates := gatesOf(others); len(gates) > 0 && !slices.Equal(gates, w.gates) {
				w.migrations, w.gatesApart = jobs, gates
			}
		}
	}
	if users != nil {
		return inTurn(list)
	}
	for _, w := range list {
		w.turn = w.wave
	}
	return list
}

// inTurn sorts the list so that each child also follows its gates.
func inTurn(list []*wanted) []*wanted {
	byID, turns := index(list), map[id]int{}
	var turnOf func(named id) int
	turnOf = func(named id) int {
		if _, known := turns[named]; !known {
			turns[named] = 0
			for _, earlier := range slices.Concat(byID[named].after, byID[named].gates) {
				turns[named] = max(turns[named], turnOf(earlier.id)+1)
			}
		}
		return turns[named]
	}
	for _, w := range list {
		w.turn = turnOf(w.id)
	}
	slices.SortStableFunc(list, func(a, b *wanted) int { return cmp.Compare(a.turn, b.turn) })
	return list
}

// commonTo returns the nearest children, ConfigMaps and Secrets aside, that w and all of users come after.
func commonTo(w *wanted, users []*wanted) (common []*wanted) {
	seen := map[*wanted]bool{}
	for next := slices.Clone(w.after); len(next) > 0; next = next[1:] {
		switch earlier := next[0]; {
		case seen[earlier]:
		case isSource(earlier.id.kind) || !allFollow(users, earlier):
			next = append(next, earlier.after...)
		default:
			common = append(common, earlier)
		}
		seen[next[0]] = true
	}
	return common
}

func allFollow(users []*wanted, earlier *wanted) bool {
	known := map[*wanted]bool{}
	var follows func(w *wanted) bool
	follows = func(w *wanted) bool {
		if _, asked := known[w]; !asked {
			known[w] = w.wave > earlier.wave && (slices.Contains(w.after, earlier) || slices.ContainsFunc(w.after, follows))
		}
		return known[w]
	}
	return !slices.ContainsFunc(users, func(w *wanted) bool { return !follows(w) })
}

// usersOf returns for each ConfigMap and Secret the children that come after it or name it.
func usersOf(list []*wanted) map[*wanted][]*wanted {
	users, byName := map[*wanted][]*wanted{}, map[string][]*wanted{}
	for _, w := range list {
		if len(w.restarts) > 0 {
			byName[w.id.key.Namespace+"/"+w.id.key.Name] = append(byName[w.id.key.Namespace+"/"+w.id.key.Name], w)
		}
	}
	for _, w := range list {
		used := slices.Clone(w.after)
		eachReference(w.content["spec"], "", !w.kind.BuiltIn, func(key, name string) {
			for _, src := range byName[w.id.key.Namespace+"/"+name] {
				if !w.kind.BuiltIn || strings.Contains(key, "secret") == (src.id.kind == kinds.Secret) {
					used = append(used, src)
				}
			}
		})
		for _, src := range used {
			users[src] = append(users[src], w)
		}
	}
	return users
}

// gatesFor returns the gates that a write of w has to wait for.
func gatesFor(w *wanted, inv inventory) []*wanted {
	if len(w.gates) == 0 || !changesData(w, inv) {
		return nil
	}
	return w.gates
}

// changesData is false where the write of a source is no change to what pods run on, or they would have no data at all.
func changesData(w *wanted, inv inventory) bool {
	live := inv[w.id]
	if w.CreateOnce || live == nil {
		return !w.CreateOnce && (w.last != nil || w.restored)
	}
	next := merged(w, live)
	return len(next.Changed) > 0 && !slices.ContainsFunc(w.restarts, func(workload *wanted) bool { return runsOn(workload, w.id, next.Object, inv) })
}

// runsOn reports whether a workload has pods that were made for this content of a source. Where
// its stamp does not say, its stored digest has to be of that, and of the other sources as they are stored.
func runsOn(workload *wanted, changed id, content map[string]any, inv inventory) bool {
	live := inv[workload.id]
	if live != nil && live.hasPodsOn(changed, partOf(inv[changed].kind, content)) {
		return true
	}
	parts, missing := workload.partsFrom(func(src *wanted) map[string]any {
		if src.id == changed {
			return content
		}
		if stored := inv[src.id]; stored != nil {
			return stored.content
		}
		return nil
	})
	return live != nil && missing == nil && unnumbered(textAt(live.content, digestPath(workload.content)...)) == parts.digest()
}
