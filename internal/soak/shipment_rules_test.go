package soak

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/placement"
	"github.com/reconcilekit/reconcilekit/reconciletest"
	"github.com/reconcilekit/reconcilekit/rollout"
)

// shipmentNotes are taken from the writes of the agents and the scheduler.
type shipmentNotes struct {
	healthy map[string]healthyOn
	leftAt  map[string]time.Time
	// lastWritten is what the operator last put in each work.
	lastWritten map[types.NamespacedName]cargo
	// proven is what a record has held as a cluster's way back.
	proven map[clusterOn]bool
	// rolledBack may not start again.
	rolledBack cargo
	// failedAndLeft is a cluster that has failed on the wanted cargo, and has been emptied since.
	failedAndLeft clusterOn
	// lostRecord is what a record held when it was deleted at a quiet point, until there is another.
	lostRecord turns
	// recordOwner is the owner that those two are about.
	recordOwner types.UID
	// closing says that the pass is for a deleted owner.
	closing bool
	// orphaning is the owner that was deleted with --cascade=orphan.
	orphaning types.UID
	// asksToGoOn is the owner that has said that only a person can end its wait for a record.
	asksToGoOn types.UID
	// templateTaken says that someone else, such as the garbage collector, has deleted a stored template.
	templateTaken bool
	aftermathNotes
}

type clusterOn struct {
	cluster string
	cargo
}

type healthyOn struct {
	cargo
	since time.Time
}

// turns is what a delivery's record says the clusters are to run. A turn is judged when it
// is stored, since after a crash the objects follow in a later pass, under any spec.
type turns struct {
	found      bool
	good       cargo
	given      map[string]cargo // zero if its template is not known
	passed     map[string]cargo
	behind     map[string]cargo // what it served before it was away
	asFound    map[string]bool  // it is still on what an earlier owner gave it
	serves     map[string]bool
	fails      map[string]bool // and did not before it was given that
	recalled   map[string]bool // a rollback or a revert has yet to reach it
	digests    map[string]string
	withdrawn  cargo // what is rolled back
	rolledBack bool
	aborted    bool
}

// turnsIn reads the format of docs/stored.md.
func turnsIn(w *world, obj reconcilekit.Object) turns {
	var record struct {
		Good     string
		Rollback *rollout.Rollback
		Clusters map[string]struct {
			Revision            string
			Digest              string
			Good                string
			Behind              string
			State               rollout.State
			Ailing              bool
			Withdrawn, Reverted bool
			Passed              struct{ Revision string }
		}
	}
	configMap, _ := obj.(*corev1.ConfigMap)
	if configMap == nil {
		return turns{}
	}
	read := func(data []byte, into any) {
		text, err := gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			err = json.NewDecoder(text).Decode(into)
		}
		w.must(err)
	}
	read(configMap.BinaryData["record.json.gz"], &record)
	cargoes := map[string]cargo{"": {}}
	of := func(revision string) cargo {
		c, known := cargoes[revision]
		if stored := (&appsv1.ControllerRevision{}); !known && w.get(types.NamespacedName{Namespace: namespace, Name: obj.GetName() + "-" + revision}, stored) {
			var data struct{ Template string }
			w.must(json.Unmarshal(stored.Data.Raw, &data))
			w.must(json.Unmarshal([]byte(data.Template), &c))
		} else if spare := configMap.BinaryData["template-"+revision+".json.gz"]; !known && spare != nil {
			read(spare, &c)
		}
		cargoes[revision] = c
		return c
	}
	t := turns{found: true, good: of(record.Good), given: map[string]cargo{}, passed: map[string]cargo{}, behind: map[string]cargo{}, rolledBack: record.Rollback != nil}
	t.digests, t.asFound, t.aborted = map[string]string{}, map[string]bool{}, t.rolledBack && record.Rollback.Aborted
	t.serves, t.fails, t.recalled = map[string]bool{}, map[string]bool{}, map[string]bool{}
	if t.rolledBack {
		t.withdrawn = of(record.Rollback.Revision)
	}
	for cluster, entry := range record.Clusters {
		t.given[cluster], t.passed[cluster], t.behind[cluster] = of(entry.Revision), of(entry.Passed.Revision), of(entry.Behind)
		t.digests[cluster], t.serves[cluster] = entry.Digest, entry.State == rollout.Succeeded
		t.fails[cluster] = entry.State == rollout.Failed && !entry.Ailing && entry.Digest != entry.Good
		t.recalled[cluster] = entry.Withdrawn || entry.Reverted
		t.asFound[cluster] = entry.Revision == "" && entry.Digest == entry.Good && w.templateTaken
	}
	return t
}

// wayBack returns what a cluster is rolled back to from wanted, or zero.
func (t turns) wayBack(cluster string, wanted cargo) cargo {
	if passed := t.passed[cluster]; passed != (cargo{}) && passed != wanted && wanted != t.good {
		return passed
	}
	return cmp.Or(t.behind[cluster], t.good)
}

func storedTurns(w *world) turns {
	if all := records(w); len(all) > 0 {
		return turnsIn(w, all[0])
	}
	return turns{}
}

// chosenNow returns the clusters in the decisions, and whether there are any decisions.
func chosenNow(w *world) (clusters []string, decided bool) {
	for _, decision := range allOf(w, decisionKind) {
		listed, found, _ := unstructured.NestedSlice(decision.Object, "status", "decisions")
		decided = decided || found
		for _, one := range listed {
			clusters = append(clusters, one.(map[string]any)["clusterName"].(string))
		}
	}
	return clusters, decided
}

func runsNow(w *world, cluster string) cargo {
	work := newObject(workKind, cluster, "web")
	w.get(keyOf(work), work)
	return cargoOf(work)
}

// hasPassed reports whether a cluster has been healthy on c for as long as it has to.
func (s shipment) hasPassed(w *world, cluster string, c cargo) bool {
	on, soaks := w.healthy[cluster], s.soak && s.strategy != rollout.All
	return on.cargo == c && !c.failsOn(cluster) && (!soaks || w.Clock().Since(on.since) >= shipmentSoak)
}

func (s shipment) guard(w *world, write reconciletest.Write) {
	ours, cluster := write.By == reconciletest.Reconciler, write.Key.Namespace
	switch {
	case s.aftermath:
		s.guardAftermath(w, write)
	case write.Verb == reconciletest.Delete && write.After() != nil && slices.Contains(write.After().GetFinalizers(), metav1.FinalizerOrphanDependents):
		w.orphaning = write.After().GetUID()
	case write.Kind == decisionKind.Kind:
		chosen, decided := chosenNow(w)
		for _, name := range strings.Split("dspqr", "") {
			if decided && !slices.Contains(chosen, name) && w.leftAt[name].IsZero() {
				w.leftAt[name] = w.Clock().Now()
			}
		}
	case write.Kind == "ConfigMap" && strings.HasPrefix(write.Key.Name, "reconcilekit-"): // the marker, which guardRemoval judges by its effect
	case write.Kind == "ConfigMap" && !ours:
		if write.After() == nil && w.before == nil {
			w.rolledBack, w.failedAndLeft = cargo{}, clusterOn{} // Only by a quiet point are their copies sure to be written.
		} else if write.After() == nil {
			w.lostRecord = turnsIn(w, write.Before())
		}
	case write.Kind == "ConfigMap":
		s.guardRecord(w, write)
	case write.Kind == "ControllerRevision" && write.After() == nil && !ours && !strings.Contains(write.Key.Name, "-new-"): // which holds no template
		w.rolledBack, w.failedAndLeft, w.templateTaken = cargo{}, clusterOn{}, true
	case write.Kind != workKind.Kind:
	case write.Verb == reconciletest.UpdateStatus:
		health, _ := placement.ManifestWorkHealth(write.After())
		if c := cargoOf(write.After()); health == "Healthy" && write.Key.Name == "web" && c.Image != "debug" && w.healthy[cluster].cargo != c {
			w.healthy[cluster] = healthyOn{c, w.Clock().Now()}
		}
	case !ours:
	case write.Verb == reconciletest.Delete:
		s.guardRemoval(w, write.Key)
	case cargoOf(write.Before()) != cargoOf(write.After()):
		w.checkLive()
		c := cargoOf(write.After())
		if w.healthy[cluster].cargo != c && write.Key.Name == "web" {
			delete(w.healthy, cluster)
		}
		// The work of a cluster that has left is kept as it was last written, until its turn to be deleted.
		given, isServed := storedTurns(w).given[cluster]
		isPutBack := !isServed && write.Before() != nil && w.lastWritten[write.Key] == c
		w.check(remembersNothing, w.pass.raced || given == c || isPutBack, "%s gets %v, which the record does not hold", cluster, c)
		w.lastWritten[write.Key] = c
	}
}

func (s shipment) guardRemoval(w *world, key types.NamespacedName) {
	w.checkLive()
	w.check(neverOnDoubt, !w.closing || w.pass.owner != w.orphaning, "its owner was deleted with --cascade=orphan")
	if w.closing || w.pass.raced {
		return
	}
	chosen, decided := chosenNow(w)
	left := w.leftAt[key.Namespace] // p is only ever dropped
	hasLeft := key.Namespace != "p" && !left.IsZero() && w.Clock().Since(left) >= time.Minute && (!decided || !slices.Contains(chosen, key.Namespace))
	// Once the record has dropped a cluster, its objects may go in any later pass.
	given, isServed := storedTurns(w).given[key.Namespace]
	w.check(neverOnDoubt, hasLeft || isServed && key.Name == "extra" && !given.Extra, "%s has not left, and is to run %v", key.Namespace, given)
}

func (s shipment) guardRecord(w *world, write reconciletest.Write) {
	before, after := turnsIn(w, write.Before()), turnsIn(w, write.After())
	if after.rolledBack && !after.aborted {
		failed := s.cargo
		if w.pass.writeFailed && after.withdrawn != (cargo{}) { // a pass that cannot store a revision goes by the one before
			failed = after.withdrawn
		}
		w.check(neverOnDoubt, s.rollsBack && failed.isBroken(), "%v is rolled back, and has not failed", failed)
		if failed == s.cargo {
			w.rolledBack = failed
		}
	}
	earlier := s.noteRecord(w, before, after)
	defer func() {
		for cluster := range after.given {
			w.proven[clusterOn{cluster, after.good}], w.proven[clusterOn{cluster, after.passed[cluster]}] = true, true
		}
	}()
	if w.pass.raced {
		return
	}
	chosen, _ := chosenNow(w)
	if !before.found && earlier.found && after.found {
		w.check(remembersNothing, after.good == earlier.good || after.good == s.cargo, "the record is rebuilt with %v as good, and had %v", after.good, earlier.good)
	}
	if earlier.found && after.good != earlier.good && after.good != (cargo{}) {
		w.checkListed(write.After())
		for _, cluster := range chosen {
			// Only p can be lost and be outnumbered in its group.
			isOutvoted := cluster == "p" && w.spec().(shipment).lost == "p" && slices.Contains(chosen, "q") && slices.Contains(chosen, "r")
			// It needs no second soak on what has served it before.
			isBack := w.proven[clusterOn{cluster, after.good}] && w.healthy[cluster].cargo == after.good
			w.check(survivesLag, isOutvoted || isBack || s.hasPassed(w, cluster, after.good), "%v counts as good before %s has passed it", after.good, cluster)
		}
	}
	turnsBack := 0 // of clusters that serve
	for _, cluster := range slices.Sorted(maps.Keys(after.given)) {
		was, known := before.given[cluster]
		if !known || was == (cargo{}) {
			was = runsNow(w, cluster)
		}
		if passed := after.passed[cluster]; passed != before.passed[cluster] && passed != (cargo{}) {
			isSalvaged := !before.found && w.proven[clusterOn{cluster, passed}]
			w.check(survivesLag, isSalvaged || s.hasPassed(w, cluster, passed), "%s would go back to %v, which it has not passed", cluster, passed)
		}
		if behind := after.behind[cluster]; behind != before.behind[cluster] && behind != (cargo{}) {
			hasServed := w.proven[clusterOn{cluster, behind}] || s.hasPassed(w, cluster, behind)
			w.check(survivesLag, hasServed && (cluster == "d" || cluster == "p"), "%s is left behind on %v, and was not away on that", cluster, behind)
		}
		next := after.given[cluster]
		// A template that is stored again only names what the cluster was given before it lost its work.
		isKnownAgain := was == cargo{} && before.digests[cluster] == after.digests[cluster]
		if next == was || next == (cargo{}) || was.Image == "debug" && !known || isKnownAgain {
			continue
		}
		w.checkListed(write.After())
		if after.rolledBack && after.behind[cluster] != (cargo{}) && next == after.good && next != s.cargo {
			w.check(restartsWhatChanged, !s.paused, "%s catches up during a pause", cluster)
			continue
		}
		if next == after.wayBack(cluster, s.cargo) || next == s.cargo && (next == after.good || before.recalled[cluster] && next == after.passed[cluster]) {
			mayReturn := s.abort || !s.paused && (next == s.cargo || after.rolledBack || before.recalled[cluster])
			w.check(restartsWhatChanged, was == cargo{} || mayReturn, "%s is sent back from %v", cluster, was)
			if (after.rolledBack || next != s.cargo) && before.serves[cluster] && !was.failsOn(cluster) && w.healthy[cluster].cargo == was && runsNow(w, cluster) == was && !was.Extra {
				turnsBack++
			}
			continue
		}
		w.check(restartsWhatChanged, next == s.cargo && !s.paused && !s.abort && (!s.gated || groupOf(cluster) < 2), "%s is held back, and gets %v", cluster, next)
		w.check(remembersNothing, next != w.rolledBack, "%s gets %v, which was rolled back", cluster, next)
		if left := w.failedAndLeft; left.cargo == next && s.strategy != rollout.All {
			w.check(remembersNothing, groupOf(cluster) < groupOf(left.cluster), "%s gets %v, which %s failed on before it left", cluster, next, left.cluster)
		}
		s.guardPace(w, cluster, was, chosen, after)
	}
	w.check(survivesLag, s.strategy == rollout.All || s.window == 0 || turnsBack <= s.window, "%d clusters that serve go back together", turnsBack)
}

// noteRecord takes in a write of the record. It returns the one that this follows, even if that was lost.
func (s shipment) noteRecord(w *world, before, after turns) (earlier turns) {
	if w.recordOwner != w.pass.owner || w.templateTaken {
		w.recordOwner, w.lostRecord, w.failedAndLeft = w.pass.owner, turns{}, clusterOn{}
	}
	if earlier = before; !before.found {
		earlier = w.lostRecord
	}
	w.lostRecord = turns{}
	for _, cluster := range slices.Sorted(maps.Keys(before.given)) {
		if _, stays := after.given[cluster]; !stays && before.fails[cluster] && before.given[cluster] == s.cargo && s.failsOn(cluster) {
			w.failedAndLeft = clusterOn{cluster, s.cargo}
		}
	}
	if !after.found || after.rolledBack || after.good == w.failedAndLeft.cargo {
		w.failedAndLeft = clusterOn{}
	}
	return earlier
}

// guardPace judges the turn of a cluster that ran was.
func (s shipment) guardPace(w *world, cluster string, was cargo, chosen []string, t turns) {
	if s.strategy == rollout.All {
		return
	}
	perGroup, inFlight := s.strategy == rollout.ProgressivePerGroup, 0
	for _, other := range chosen {
		passed, isCanary := s.hasPassed(w, other, s.cargo), s.canary && other == "d"
		switch {
		case groupOf(other) < groupOf(cluster) && (isCanary || perGroup && (other == "d" || !was.failsOn(cluster))):
			w.check(survivesLag, passed, "%s gets %v before %s has passed it", cluster, s.cargo, other)
		case !isCanary && (!perGroup || groupOf(other) == groupOf(cluster)):
			// What a lost cluster last served is not what has put it out of reach.
			isAwayOnItsOwn := other == w.spec().(shipment).lost && t.behind[other] == s.cargo
			// Nor does it need a second soak on that, once it is back and healthy.
			isBack := t.behind[other] == s.cargo && w.healthy[other].cargo == s.cargo
			inFlight += count(t.given[other] == s.cargo && !passed && !isAwayOnItsOwn && !isBack)
		}
	}
	w.check(survivesLag, s.window == 0 || inFlight <= s.window || s.canary && cluster == "d", "with %s, %d clusters are in flight", cluster, inFlight)
}

func (s shipment) running(w *world) map[string]string {
	runs := map[string]string{}
	for _, work := range works(w) {
		// What an earlier owner left on a cluster that is chosen no more is nobody's to repair.
		if !awaitsItsSuccessor(w, work) && (isMadeFor(w, work) || strings.Contains(s.chosen, work.GetNamespace())) {
			runs[keyOf(work).String()] = fmt.Sprint(cargoOf(work))
		}
	}
	return runs
}

// awaitsItsSuccessor finds an extra that is wanted no more, beside a web that is no older and
// not healthy. That may be its replacement, so it is kept, though not repaired.
func awaitsItsSuccessor(w *world, work reconcilekit.Object) bool {
	web := newObject(workKind, work.GetNamespace(), "web")
	if work.GetName() != "extra" || !w.get(keyOf(web), web) || cargoOf(web).Extra {
		return false
	}
	health, _ := placement.ManifestWorkHealth(web)
	return health != "Healthy" && !web.GetCreationTimestamp().Time.Before(work.GetCreationTimestamp().Time)
}

// dropWhatCannotReturn leaves out the clusters that are held on a template which someone has
// deleted. Nothing says what their objects were, and verify requires that the owner is not Ready.
func (s shipment) dropWhatCannotReturn(w *world, before, after map[string]string) {
	if !w.templateTaken || !s.traits().stalls {
		return
	}
	given := storedTurns(w).given
	for key := range before {
		if cluster, _, _ := strings.Cut(key, "/"); given[cluster] == (cargo{}) && after[key] == "" {
			delete(before, key)
		}
	}
}

func (s shipment) verify(w *world) {
	owner := s.owner().(*shipper)
	w.get(keyOf(owner), owner)
	status, isThere := w.status.(placement.Status)
	if w.plot.publishes {
		status, isThere = owner.Status, true
	}
	ready := isThere && w.checkWaits(status.Conditions, owner.Generation)
	if s.aftermath {
		s.verifyAftermath(w, ready)
		return
	}
	chosen, decided := chosenNow(w)
	if s.misspelt || !decided {
		w.check(saysWhy, !ready, "it is Ready with nothing to go by")
		return
	}
	t, served := storedTurns(w), map[string]int{}
	for _, work := range works(w) {
		cluster := work.GetNamespace()
		// What an earlier owner orphaned, or was kept from deleting, is for people to remove.
		served[cluster] += count(work.GetName() == "web" || t.given[cluster].Extra || isMadeFor(w, work) && !awaitsItsSuccessor(w, work))
		w.check(converges, slices.Contains(chosen, cluster) || cluster == s.dropped() || !isMadeFor(w, work), "%s has left, and keeps %s", cluster, work.GetName())
	}
	for _, cluster := range chosen {
		delete(w.leftAt, cluster)
		runs, hasGood := runsNow(w, cluster), t.good != cargo{}
		if given := t.given[cluster]; given != (cargo{}) {
			w.check(converges, runs == given && served[cluster] == 1+count(given.Extra), "%s has %d works of %v, and not %v", cluster, served[cluster], runs, given)
		}
		w.check(converges, !hasGood || served[cluster] > 0, "%s has joined, and is left empty", cluster)
		if hasGood && t.good != s.cargo && (s.abort || !s.paused && w.rolledBack == s.cargo) {
			back := t.wayBack(cluster, s.cargo)
			// One that is behind gets what it missed, if it can take that, and keeps it while it is lost or paused.
			if back == t.behind[cluster] && !t.good.failsOn(cluster) && (runs == t.good || cluster != s.lost && !s.paused) || cluster == s.lost && runs == t.good {
				back = t.good
			}
			w.check(converges, (runs == back || t.asFound[cluster] && runs != s.cargo) && !ready, "%s runs %v, and has not gone back to %v", cluster, runs, back)
		}
		if hasGood && s.rollsBack && !s.paused && cluster != s.lost {
			w.check(converges, runs != s.cargo || !runs.failsOn(cluster), "%v fails on %s, and is not rolled back", runs, cluster)
		}
		if hasGood && t.good != s.cargo && !s.paused && cluster != s.lost && t.recalled[cluster] {
			w.check(converges, !runs.failsOn(cluster), "%s is left down on %v, which has been taken back", cluster, runs)
		}
		w.check(saysWhy, !ready || runs == s.cargo && !runs.failsOn(cluster), "it is Ready, and %s runs %v", cluster, runs)
	}
	if isThere && !s.traits().stalls {
		w.check(converges, ready && w.pass.err == nil && t.good == s.cargo, "it ends with %v and %v", w.pass.err, w.pass.plan)
		w.check(saysWhy, !ready || int(status.Rollout.Succeeded) == len(chosen) && len(status.Clusters) == len(chosen), "the status is %+v", status)
	}
}

// isUnwanted finds the works that can by now only be an earlier owner's, as verify has checked.
func (s shipment) isUnwanted(obj *unstructured.Unstructured) bool {
	return obj.GetKind() == workKind.Kind && (!strings.Contains(s.chosen, obj.GetNamespace()) || obj.GetName() == "extra" && !s.Extra)
}

const outcomeKey = "reconcilekit.io/outcome"

var formerField = regexp.MustCompile(`,"former":"\w+"`)

// withoutTimes drops the record, which has the times of a history. The rules read it instead.
func (shipment) withoutTimes(obj *unstructured.Unstructured) {
	unstructured.RemoveNestedField(obj.Object, "data", "places")        // the marker also names those that have had a child
	if slices.Contains(obj.GetFinalizers(), "reconcilekit.io/marker") { // one that was taken over from a deleted owner serves on
		obj.SetDeletionTimestamp(nil)
		obj.SetDeletionGracePeriodSeconds(nil)
	}
	if obj.GetLabels()[placement.DeliveryLabel] != "" {
		delete(obj.Object, "binaryData")
	}
	// These tell of earlier revisions.
	editKeys(obj.Object, func(key string) bool { return key == "reconcilekit.io/fled" })
	if outcome := obj.GetAnnotations()[outcomeKey]; outcome != "" {
		obj.SetAnnotations(with(obj.GetAnnotations(), outcomeKey, formerField.ReplaceAllString(outcome, "")))
	}
}
