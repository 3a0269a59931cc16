// Package instanceset runs the pods and PVCs of a stateful service, such as a
// database. It does what a StatefulSet does, and also lets instances differ,
// takes a chosen one offline, updates the leader last, has members join and leave in
// step with their pods, resizes in place, and recovers by itself from a bad template.
// It takes over a StatefulSet's pods as they run, reads the InstanceSet of KubeBlocks,
// and needs nothing installed.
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
//  2. Of those, a pod that has never been ready on its revision moves at once. That
//     is how fixing or reverting a template heals the pods that it broke. One that has
//     lost readiness gets two minutes to regain it, and the next as long after it.
//     One that is still starting gets ten, or as long as its probes allow, on a
//     revision that has worked or on the data of an earlier owner. A leader that has
//     not crashed gets the progress deadline, unless the update has worked on another.
//  3. Once every wanted pod exists and no other does, the rest move by ascending
//     priority of their role, as far as the member strategy, maxUnavailable and
//     [Options.Hold] allow. An updated pod must be available, and have a role if
//     there is one for every member, before later ones go. A new instance that the server
//     refuses, as for a quota, is not waited for if the others can spare a member.
//
// If nothing serves, an edit may be the fix, and members may need each other to be
// ready. So it then goes from one member to the next without waiting for readiness. If it
// is a bad edit, the set is Stalled until you revert it. It stops at one member if it cannot
// start, if it crashes and the old containers do not, or if it keeps the images or the whole
// pod spec of an update that had stalled. An update that was under way goes on likewise if
// half of the members can no longer run the old revision, unless it had failed beside them.
//
// It waits while half of the members, those that have yet to leave included, are starting, on lost
// nodes or unschedulable; those on an edit that has never served count towards that half. That is
// cause enough for an outage, as it is for ten minutes after they return. Meanwhile it is tried on
// one member at most, and on none that a quorum could be waiting for. If it changes what the
// scheduler goes by, the unschedulable members take it for as long as it finds them a node. No
// untried edit goes to a member on a lost node.
//
// A pod is not updated if the server would refuse its successor, nor replaced or stopped if one
// of its PVCs is being deleted. Nor is another instance's data then given up. A condition says so.
//
// A new image recreates the pod, unless [Options.PodStatus] or spec.podUpgradePolicy
// has it edited in place. So does new cpu or memory, unless there is an
// [Options.Resizer]. Labels, annotations and added tolerations are edited in
// place. Whatever a running pod would not notice recreates it, and so does an
// annotation whose key says checksum, hash or digest, kubectl.kubernetes.io/restartedAt
// and those of [Options.RestartAnnotations].
//
// What the server returned for the last write is the measure of drift. Defaults
// and what webhooks inject or rewrite are therefore left alone, while an image
// or a template's label that someone edits later is put back.
//
// # Failure
//
// An instance that has not served for spec.progressDeadlineSeconds makes the set Stalled,
// with its container's own reason, such as ImagePullBackOff. If that is on a new revision,
// spec.rollbackOnFailure returns every instance to its last good one. A pod on a lost node
// is reported with the remedy, and never forced off. An edit that has only ever failed goes to no
// other instance once the one that tried it is removed.
//
// # A clustered service
//
// With [Options.Membership], [Result.Due] says when a member is to be prepared, to join,
// to hand over the leadership or to leave, and pods and PVCs wait for that.
// [DisruptionBudget] keeps drains from costing the quorum. [RestartAnnotationKey] and
// [RebuildAnnotationKey] ask for one member to be restarted, or started afresh.
//
// # Removing instances
//
// Scaling in, renaming a template, taking an instance offline and stopping pass the
// same gate as updates. Members that are not ready go first and the leader last.
// Voters go one at a time. Unless the whole set is going, a serving member stays while
// its removal would cost the quorum, or leave fewer than replicas - maxUnavailable serving.
// After a rename, the old instances keep their PVCs until the new ones have been ready.
//
// # Coming back
//
// An instance that has run before gets its pod back at once, whatever its neighbours
// do. It keeps the revision that it had until a pod has served on the new one, also
// across a drain, a stop or scaling to zero, and if the server refuses the new one.
// A pod that ends as soon as it is made is replaced after a delay that doubles from
// a second to five minutes. A ControllerRevision that is deleted while pods still use it
// is worked out from them. While an update is unfinished, PVCs hold a copy of the old
// revision, which outlasts the pods, the revisions and the owner. If the server refuses an
// instance's old revision and takes the new one, it starts on the new one.
//
// # PVCs
//
// PVCs follow their template's size, upwards, and its volumeAttributesClassName. Ready waits
// for those in use to grow. If a change is refused, or one is being deleted, the set is Stalled. The
// condition [ConditionClaimsMatch] reports what cannot change. Renaming a PVC template
// is refused, since the instances would start on empty volumes. To do it on purpose,
// list both templates until every instance is updated, and then remove the old one.
// So is an edit after which a container would not find a PVC where it has it: a mount
// that is removed, or gets another path, subPath or volume. To do that on purpose, see
// [UnmountAnnotationKey]. Removing a sidecar needs nothing, nor does renaming a container
// that keeps its mounts. An edit that removes one container and adds another is a rename.
//
// PVCs are retained unless the retention policy says otherwise, and an offline
// instance's always are. A retained PVC has no owner reference, and goes to the next
// set of the same name, unless the owner that it records still exists. So do pods that
// lost their owner to --cascade=orphan or to a restore from backup, with no restart.
// To hand a set a PVC of your own, such as one restored from a snapshot, give it the
// name that the instance wants and the label [Keys.Set]. An owner that shows signs of a
// restore waits for its PVCs, and makes no empty ones; see [HasRunAnnotation] and
// [StartEmptyAnnotationKey].
//
// Under whenScaled: Delete, an instance that has left keeps its PVCs while too few of the
// others serve, since they may hold the only good copy.
//
// # Naming alone
//
// [BuildAssignments], [NewPodNameBuilder] and the functions around them answer
// which instances a spec describes and what each is made from, for code that
// manages the pods itself.
//
// # What it does not do
//
// It runs nothing inside pods: probing roles and carrying out what is due are yours.
//
// The first time, OrderedReady creates a pod only once the one before it is ready, as
// a StatefulSet does. If a pod cannot be ready without a quorum, use Parallel or a
// [Membership].
//
// There is no spec.selector. A set selects its pods by the labels of [Keys], and
// publishes that selector in its status. The template's labels are on the pods,
// so Services that select by them keep working.
package instanceset
