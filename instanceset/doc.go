// Package instanceset runs the pods and PVCs of a stateful service, such as a
// database. It does what a StatefulSet does, and also lets instances differ,
// takes a chosen one offline, updates the leader last, changes images in place,
// and recovers by itself from a bad template. It reads the InstanceSet of
// KubeBlocks, and needs nothing installed.
//
// # Running a set
//
// Embed [InstanceSetSpec] and [InstanceSetStatus] in your own resource, and in
// its reconciler:
//
//	set := &instanceset.InstanceSet{Spec: db.Spec.InstanceSetSpec, Status: db.Status.InstanceSetStatus}
//	set.Name = db.Name
//	result, err := instanceset.Sync(ctx, client, set, instanceset.Options{Owner: db, Scheme: scheme, Live: uncached})
//	db.Status.InstanceSetStatus = result.Status
//
// What is left to you:
//
//  1. Publish the status, even beside an error.
//  2. Call again after Result.RequeueAfter, and whenever a child changes; see
//     [ChildKinds] and [OwnerOf].
//  3. Create the [HeadlessService], if instances find each other by name.
//  4. If the spec has roles, have each pod report its own, in a label or through
//     [Options.Role].
//
// [Plan] is the same decision without a cluster.
//
// # Updates
//
// A revision is a hash of an instance's merged pod template, so an edit restarts
// only the instances that it changes. In each pass:
//
//  1. The canary limit picks the instances that may move. The others stay on
//     their revision, even if they lose their pod.
//  2. Those that are not ready move at once. That is how fixing or reverting a
//     template heals the pods it broke.
//  3. Once every wanted pod exists and no other does, the rest move by ascending
//     priority of their role, as far as the member strategy, maxUnavailable and
//     [Options.Hold] allow. An updated pod must be available, and have a role if
//     there are roles, before later ones go.
//
// A bad revision does not spread. While it has pods and none is available, a pod
// of a revision that works keeps that revision if it stumbles, and comes back on
// it if it is lost, ahead of its turn if need be.
//
// Images, labels and annotations are edited in place, and such a pod is
// unavailable until its container has restarted. An init container does not run
// again for a new image. Other changes recreate the pod, and so does a new value
// for the annotation kubectl.kubernetes.io/restartedAt or kubeblocks.io/restart.
//
// What the server returned for the last write is the measure of drift. Defaults
// and what webhooks inject or rewrite are therefore left alone, while an image
// or a template's label that someone edits later is put back.
//
// # Claims
//
// Claims grow and never shrink. They are retained unless the retention policy
// says otherwise, and an offline instance's always are. A retained PVC has no
// owner reference, and goes to the next set of the same name. To hand a set a
// PVC of your own, such as one restored from a snapshot, give it the name that
// the instance wants and the label [Keys.Set].
//
// # Naming alone
//
// [BuildAssignments], [NewPodNameBuilder] and the functions around them answer
// which instances a spec describes and what each is made from, for code that
// manages the pods itself.
//
// # What it does not do
//
// It runs nothing inside pods: probing roles, switching over and changing the
// membership are yours. Scaling in is not limited by maxUnavailable or by the
// quorum, and renaming a template without ordinals is scaling in and out; pace
// them with [Options.Hold]. It does not resize a running pod, adopt a pod, force
// one off a lost node, or consult PodDisruptionBudgets.
//
// Outside an update, OrderedReady makes a lost pod wait for the one before it, as
// in a StatefulSet. If a pod cannot be ready without a quorum, use Parallel.
//
// There is no spec.selector. A set selects its pods by the labels of [Keys], and
// publishes that selector in its status. The template's labels are on the pods,
// so Services that select by them keep working.
package instanceset
