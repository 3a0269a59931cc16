package soak

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/children"
	"github.com/reconcilekit/reconcilekit/reconciletest"
)

// bundled lists the objects that have a child's label. No two have the same name.
func bundled(w *world) (all []reconcilekit.Object) {
	for _, kind := range bundleKinds {
		found := &unstructured.UnstructuredList{}
		found.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		w.must(w.List(w.ctx, "", children.ChildSelector(), found))
		all = append(all, objects(found.Items)...)
	}
	return all
}

func isMadeFor(w *world, obj reconcilekit.Object) bool {
	return !isForeign(obj) && strings.Contains(obj.GetAnnotations()["reconcilekit.io/stamp"], string(w.pass.owner))
}

func (w *world) checkSummary(result children.Result, err error) {
	shown := fmt.Sprint(result.Plan, result.Condition, result.Children, err)
	w.check(touchesItsOwn, !strings.Contains(shown, "hunter") && !strings.Contains(shown, "aHVudGVy"), "a password is shown in %s", shown)
	if ready := result.Condition.Status == metav1.ConditionTrue; ready {
		w.check(saysWhy, err == nil && !slices.ContainsFunc(result.Children, func(c children.Status) bool { return c.Health != children.Healthy }),
			"it is ready beside %v and %+v", err, result.Children)
	} else {
		w.check(saysWhy, result.Condition.Reason != "" && result.Condition.Message != "", "the condition is %+v", result.Condition)
	}
}

func (b bundle) guard(w *world, write reconciletest.Write) {
	name := write.Key.Name
	if write.Kind == "PersistentVolumeClaim" && write.By != reconciletest.Test {
		w.check(keepsQuorum, write.After() != nil && write.After().GetDeletionTimestamp() == nil || write.Before().GetDeletionTimestamp() != nil, "a retained PVC is deleted")
	}
	switch {
	case write.By != reconciletest.Reconciler:
	case name == ownerName:
		b.guardOwner(w, write)
	case write.Kind == "ConfigMap" && strings.HasPrefix(name, "reconcilekit-"):
		guardMarker(w, write)
	case write.Verb == reconciletest.Delete:
		w.checkLive()
		w.check(survivesLag, w.pass.readOwnerLive, "it was deleted for an owner known only from the cache")
		w.check(touchesItsOwn, isMadeFor(w, write.Before()), "it was made for another owner")
		w.check(neverOnDoubt, name == "sealed" || !b.wants(name), "it is wanted")
		if b.wants(name) || w.pass.raced {
			break
		}
		var present []string
		for _, obj := range bundled(w) {
			if isMadeFor(w, obj) {
				present = append(present, obj.GetName())
			}
		}
		for _, c := range b.children() {
			w.check(neverOnDoubt, slices.Contains(present, c.Object.GetName()) || c.Recreate, "it is pruned before %s exists", c.Object.GetName())
		}
		later := map[string]string{"config": "web", "web": "announce"}[name]
		w.check(neverOnDoubt, !slices.Contains(present, later), "it is deleted before %s", later)
	case !w.pass.raced:
		owner := w.stored()
		w.check(remembersNothing, strings.Contains(owner.GetAnnotations()[bundleRecord], "/"+write.Kind+`"`), "the owner does not lead to it")
		b.guardContent(w, write.Before(), write.After())
	}
}

// guardMarker is for the ConfigMap that shows an orphaning delete. It is no child.
func guardMarker(w *world, write reconciletest.Write) {
	w.check(survivesLag, w.pass.readOwnerLive, "it was written for an owner known only from the cache")
	if write.Verb != reconciletest.Delete || w.pass.raced {
		return
	}
	// An owner removes what an earlier one of its name has orphaned, as it does with children.
	marker := write.Before().(*corev1.ConfigMap)
	inherited := metav1.GetControllerOf(marker) == nil && strings.HasSuffix(marker.Data["owner"], "/"+namespace+"/"+ownerName)
	w.check(touchesItsOwn, marker.Data["uid"] == string(w.pass.owner) || inherited, "it was made for another owner")
	exposed := slices.ContainsFunc(bundled(w), func(obj reconcilekit.Object) bool {
		return isMadeFor(w, obj) && obj.GetNamespace() != write.Key.Namespace
	})
	owner := w.stored()
	orphaned := owner.GetDeletionTimestamp() != nil && (inherited || slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents))
	w.check(neverOnDoubt, orphaned || !exposed, "nothing could show an orphaning delete")
}

func (b bundle) guardOwner(w *world, write reconciletest.Write) {
	before, after := write.Before(), write.After()
	if after != nil {
		w.check(touchesItsOwn, before.GetGeneration() == after.GetGeneration(), "the owner's spec is changed")
	}
	if !slices.Contains(before.GetFinalizers(), bundleRecord) || after != nil && slices.Contains(after.GetFinalizers(), bundleRecord) || w.pass.raced {
		return
	}
	all := bundled(w)
	orphaned := slices.Contains(before.GetFinalizers(), metav1.FinalizerOrphanDependents) ||
		slices.ContainsFunc(all, func(obj reconcilekit.Object) bool {
			return obj.GetNamespace() == namespace && obj.GetName() != "data" && isMadeFor(w, obj) && len(obj.GetOwnerReferences()) == 0
		})
	for _, obj := range all {
		w.check(remembersNothing, orphaned || obj.GetNamespace() == namespace || !isMadeFor(w, obj), "the finalizer is gone, and %s is left", obj.GetName())
	}
}

func (b bundle) guardContent(w *world, before, after reconcilekit.Object) {
	web, config := &appsv1.Deployment{}, &corev1.ConfigMap{}
	w.get(keyOf(&metav1.ObjectMeta{Namespace: namespace, Name: "web"}), web)
	w.get(keyOf(b.configMap()), config)
	switch was := templateOf(before); after.GetName() {
	case "announce":
		if before == nil {
			before = lastLost(w, after)
		}
		if old, _ := before.(*corev1.ConfigMap); old == nil || !maps.Equal(old.Data, after.(*corev1.ConfigMap).Data) {
			serves := slices.ContainsFunc(servingPods(w), func(pod reconcilekit.Object) bool { return programOf(&pod.(*corev1.Pod).Spec) == b.web })
			w.check(survivesLag, serves && web.Name != "" && programOf(&web.Spec.Template.Spec) == b.web, "it does not wait for %+v", web.Status)
		}
	case "web":
		if was != nil && reflect.DeepEqual(was, templateOf(after)) {
			return
		}
		w.checkLive()
		digest, err := children.Digest(config)
		w.must(err)
		// While a failed dry run holds the change back, it is kept as it was last written.
		isKept := w.pass.dryRunFailed && wroteBefore(w, after)
		w.check(restartsWhatChanged, (isKept || maps.Equal(config.Data, b.configMap().Data)) && strings.HasPrefix(templateOf(after).Annotations[children.DigestAnnotation], digest),
			"its pods restart before their configuration is written")
		w.check(restartsWhatChanged, was == nil || programOf(&was.Spec) != b.web || !strings.HasPrefix(was.Annotations[children.DigestAnnotation], digest) ||
			wroteOtherData(w, config.Data), "its pods restart for nothing")
	}
}

// wroteBefore reports whether the reconciler has given the Deployment this program in an earlier write.
func wroteBefore(w *world, web reconcilekit.Object) bool {
	return slices.ContainsFunc(w.Writes(), func(write reconciletest.Write) bool {
		earlier := write.After()
		return write.By == reconciletest.Reconciler && write.Kind == "Deployment" && earlier != nil &&
			earlier.GetResourceVersion() != web.GetResourceVersion() && programOf(&templateOf(earlier).Spec) == programOf(&templateOf(web).Spec)
	})
}

// wroteOtherData reports whether the reconciler has stored other configuration since it last changed the Deployment's digest.
func wroteOtherData(w *world, data map[string]string) bool {
	writes := w.Writes()
	digestIn := func(obj reconcilekit.Object) string {
		if template := templateOf(obj); template != nil {
			return template.Annotations[children.DigestAnnotation]
		}
		return ""
	}
	latest := true
	for _, write := range slices.Backward(writes) {
		switch config, _ := write.After().(*corev1.ConfigMap); {
		case write.By != reconciletest.Reconciler:
		case write.Key.Name == "config" && config != nil && !maps.Equal(config.Data, data):
			return true
		case write.Key.Name == "web" && digestIn(write.Before()) != digestIn(write.After()):
			if !latest {
				return false
			}
			latest = false
		}
	}
	return false
}

// lastLost returns the object that a new one replaces, if the plot deleted that. It may come back as it was without waiting.
func lastLost(w *world, created reconcilekit.Object) reconcilekit.Object {
	for _, write := range slices.Backward(w.Writes()) {
		if write.Key == keyOf(created) && write.Before() != nil && write.After() == nil {
			if write.By == reconciletest.Test && isMadeFor(w, write.Before()) {
				return write.Before()
			}
			break
		}
	}
	return nil
}

func (b bundle) running(w *world) map[string]string {
	runs := map[string]string{}
	for _, obj := range bundled(w) {
		if content := obj.(*unstructured.Unstructured).Object; b.wants(obj.GetName()) && obj.GetName() != "data" {
			runs[obj.GetName()] = fmt.Sprint(content["data"], content["spec"])
		}
	}
	return runs
}

func (b bundle) verify(w *world) {
	if b.repeats {
		w.check(saysWhy, reconcilekit.IsTerminal(w.pass.err), "an invalid list gave the error %v", w.pass.err)
		return
	}
	blocked := b.traits().stalls || w.intruded
	w.check(converges, w.pass.err == nil && (blocked || len(w.pass.plan.Waits) == 0), "it ends with %v and %v", w.pass.err, w.pass.plan)
	w.check(saysWhy, !b.traits().stalls || len(w.pass.plan.Waits) > 0, "a bad image is not reported")
	present := map[string]bool{}
	for _, obj := range bundled(w) {
		switch name := obj.GetName(); {
		case isMadeFor(w, obj):
			present[name] = true
			w.check(converges, blocked || b.wants(name), "%s is not pruned", name)
		case obj.GetLabels()[foreignKey] == "copy", !isForeign(obj) && !b.wants(name) && name != "data":
			// What an earlier owner orphaned, or was kept from deleting, is for people to remove.
			w.must(w.Delete(w.ctx, obj))
		}
	}
	for _, marker := range list[corev1.ConfigMapList](w).Items { // So is that owner's marker.
		if uid := marker.Data["uid"]; strings.HasPrefix(marker.Name, "reconcilekit-") && uid != "" && uid != string(w.pass.owner) {
			marker.Finalizers = nil
			w.must(w.Update(w.ctx, &marker))
			w.must(ignoreNotFound(w.Delete(w.ctx, &marker)))
		} else if uid != "" {
			for name, kind := range map[string]string{"reader": "ClusterRole", "dashboard": "ConfigMap"} {
				w.check(remembersNothing, !present[name] || strings.Contains(marker.Data["places"], "/"+kind+`"`), "the marker does not lead to %s", name)
			}
		}
	}
	for _, c := range b.children() {
		w.check(converges, blocked || present[c.Object.GetName()], "%s is missing", c.Object.GetName())
	}
	login, config, web := &corev1.Secret{}, &corev1.ConfigMap{}, &appsv1.Deployment{}
	if b.password != "" && w.get(keyOf(&metav1.ObjectMeta{Namespace: namespace, Name: "login"}), login) {
		w.check(converges, string(login.Data["password"]) == b.password, "the password is another")
	}
	if b.config != "" && w.get(keyOf(b.configMap()), config) {
		w.check(converges, maps.Equal(config.Data, b.configMap().Data), "the configuration is %v", config.Data)
	}
	if b.config != "" && w.get(keyOf(&metav1.ObjectMeta{Namespace: namespace, Name: "web"}), web) && !isForeign(web) {
		w.check(converges, programOf(&web.Spec.Template.Spec) == b.web, "the Deployment runs %v", programOf(&web.Spec.Template.Spec))
	}
}

// withoutThePast drops the empty record of an owner that once had children, the notes, which tell of UIDs,
// the number of a digest that came back, and the marker's places, which may name one that has no child any more.
// A marker that was taken over from a deleted owner serves on with its deletion timestamp.
func (b bundle) withoutThePast(obj *unstructured.Unstructured) {
	if obj.GetLabels()["reconcilekit.io/marker-of"] != "" && slices.Contains(obj.GetFinalizers(), "reconcilekit.io/marker") {
		obj.SetDeletionTimestamp(nil)
		obj.SetDeletionGracePeriodSeconds(nil)
	}
	unstructured.RemoveNestedField(obj.Object, "data", "places")
	empty := obj.GetAnnotations()[bundleRecord] == "{}"
	for _, path := range [][]string{{"metadata"}, {"spec", "template", "metadata"}} {
		path = append(path, "annotations", children.DigestAnnotation)
		digest, _, _ := unstructured.NestedString(obj.Object, path...)
		if digest, _, cameBack := strings.Cut(digest, "-"); cameBack {
			_ = unstructured.SetNestedField(obj.Object, digest, path...)
		}
	}
	editKeys(obj.Object, func(key string) bool { return empty && key == bundleRecord || key == bundleRecord+".notes" })
}
