package instanceset

// The types of a set's conditions, beside Ready, Reconciling and Stalled. Ready
// sums up the first two, and also waits for the PVCs in use to grow. If
// an edit of such a PVC is refused, or it is being deleted, the set is Stalled.
const (
	// ConditionInstancesReady is True when the wanted pods are available and have
	// joined, one leads if the roles call for it, and there are no others.
	ConditionInstancesReady = "InstancesReady"
	// ConditionInstancesUpdated is True when no update is left that the strategy
	// allows. Its reason tells if a canary limit or OnDelete holds pods back.
	ConditionInstancesUpdated = "InstancesUpdated"
	// ConditionClaimsResized is False while a PVC is smaller than its template,
	// and absent otherwise. It holds up no pod.
	ConditionClaimsResized = "ClaimsResized"
	// ConditionClaimsMatch is False while a PVC differs from its template in another
	// way, or is being deleted under its pod, and absent otherwise.
	ConditionClaimsMatch = "ClaimsMatch"
)

// The reasons of steps, and so of events. Some are given to conditions too.
// The Warning for a step that failed has its reason followed by "Failed".
const (
	// ReasonCreate creates a pod or a PVC.
	ReasonCreate = "Create"
	// ReasonUpdate moves a pod to another revision, or restores an edited image.
	ReasonUpdate = "Update"
	// ReasonReplace deletes a pod that has ended, so that it can be made again.
	ReasonReplace = "Replace"
	// ReasonMove deletes a pod of a flat set, so that another template can have its ordinal.
	ReasonMove = "Move"
	// ReasonScaleIn deletes a pod or a PVC of an instance that has left the set.
	ReasonScaleIn = "ScaleIn"
	// ReasonOffline deletes a pod that spec.offlineInstances names.
	ReasonOffline = "Offline"
	// ReasonStop deletes a pod because of spec.stop.
	ReasonStop = "Stop"
	// ReasonRestart deletes a pod that has the annotation [RestartAnnotationKey].
	ReasonRestart = "Restart"
	// ReasonRebuild deletes the pod or a PVC of an instance that is to start afresh; see [RebuildAnnotationKey].
	ReasonRebuild = "Rebuild"
	// ReasonExpand grows a PVC.
	ReasonExpand = "Expand"
	// ReasonModify changes the volumeAttributesClassName of a PVC.
	ReasonModify = "Modify"
	// ReasonInService opens the readiness gate of a pod; see [Options.PodStatus].
	ReasonInService = "InService"
	// ReasonMetadata edits the labels, annotations or owner of a pod or a PVC.
	ReasonMetadata = "Metadata"
	// ReasonAdopt makes the owner the controller of an existing pod, PVC or revision.
	ReasonAdopt = "Adopt"
	// ReasonRevision writes or deletes a ControllerRevision.
	ReasonRevision = "Revision"
)

// The reasons of waits and conditions, beside those of package conditions.
// Later releases may add reasons.
const (
	// ReasonNotReady says that a pod is not yet available, or lacks its role.
	ReasonNotReady = "NotReady"
	// ReasonScaling says that pods have yet to be created or to go.
	ReasonScaling = "Scaling"
	// ReasonNameTaken says that an instance's pod or PVC belongs to someone else.
	ReasonNameTaken = "NameTaken"
	// ReasonOrdinalsNotEnough says that a template of a flat set is waiting for ordinals.
	ReasonOrdinalsNotEnough = "OrdinalsNotEnough"
	// ReasonHeld says that [Options.Hold] holds a pod back.
	ReasonHeld = "Held"
	// ReasonMaxUnavailable says that the next update or removal would take too many instances down.
	ReasonMaxUnavailable = "MaxUnavailable"
	// ReasonQuorum says that the next update or removal would take too many voters down.
	ReasonQuorum = "Quorum"
	// ReasonCanaryLimit says that the canary limit keeps pods on their old revision.
	ReasonCanaryLimit = "CanaryLimit"
	// ReasonOnDelete says that outdated pods are waiting to be deleted by hand.
	ReasonOnDelete = "OnDelete"
	// ReasonStrictInPlace says that an update needs a new pod, which the policy forbids.
	ReasonStrictInPlace = "StrictInPlace"
	// ReasonExpansionRefused says that the API server or the storage refused to grow a PVC.
	ReasonExpansionRefused = "ExpansionRefused"
	// ReasonRefused says that the API server refuses a new pod or an edit of a PVC.
	ReasonRefused = "Refused"
	// ReasonBackOff says that a pod ended as soon as it was made, and is not replaced yet.
	ReasonBackOff = "BackOff"
	// ReasonClaimRenamed says that an edit would give instances empty PVCs in place of their own, or take
	// a mount of their own away; see [UnmountAnnotationKey].
	ReasonClaimRenamed = "ClaimRenamed"
	// ReasonRestoring says that a set which was restored from a backup lacks PVCs; see [StartEmptyAnnotationKey].
	ReasonRestoring = "Restoring"
	// ReasonClaimTerminating says that a PVC is being deleted while a pod uses it.
	ReasonClaimTerminating = "ClaimTerminating"
	// ReasonClaimImmutable says that a PVC template asks for what an existing PVC cannot change.
	ReasonClaimImmutable = "ClaimImmutable"
	// ReasonUnknownContainer says that a template has an image for a container that the pod lacks.
	ReasonUnknownContainer = "UnknownContainer"
	// ReasonNotAdopted says that spec.adopt matches a pod that the spec does not want.
	ReasonNotAdopted = "NotAdopted"
	// ReasonMembershipUnknown says that [Membership.Members] holds no answer.
	ReasonMembershipUnknown = "MembershipUnknown"
	// ReasonNotAMember says that the service has forgotten an instance whose data it will not take back.
	ReasonNotAMember = "NotAMember"
	// ReasonUnknownMember is for a member of the service that is named like an instance of no template.
	ReasonUnknownMember = "UnknownMember"
	// ReasonNoLeader says that no ready member has the leader's role, or that several do.
	ReasonNoLeader = "NoLeader"
	// ReasonRebuildRefused says that the others cannot spare an instance that is to be rebuilt.
	ReasonRebuildRefused = "RebuildRefused"
	// ReasonDisruptionBudget says that a PodDisruptionBudget refuses an eviction for now, or keeps too few pods for the set to grow.
	ReasonDisruptionBudget = "DisruptionBudget"
	// ReasonNodeLost says that a pod's kubelet does not answer.
	ReasonNodeLost = "NodeLost"
	// ReasonProgressDeadlineExceeded says that an instance has not served for
	// spec.progressDeadlineSeconds. A container's own reason, such as ImagePullBackOff, takes its place.
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
	// ReasonRolledBack says that spec.rollbackOnFailure has given up on the template.
	ReasonRolledBack = "RolledBack"
	// ReasonPaused says that spec.paused is set.
	ReasonPaused = "Paused"
	// ReasonTerminating says that the owner is being deleted.
	ReasonTerminating = "Terminating"
	// ReasonStaleRead says that [Sync] planned from an old view, and will look again.
	ReasonStaleRead = "StaleRead"
)
