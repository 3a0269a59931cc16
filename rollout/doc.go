// Package rollout decides which targets take a new revision now. A target is
// anything with a name that can be updated on its own: a cluster, a pool, a
// shard. The package calls no API and keeps no state, so a rollout resumes after
// a restart from whatever the targets themselves show.
//
// Embed a [Strategy] in your spec and a [Progress] in your status. Then, on
// every pass:
//
//  1. Describe each target in a [Status]: the revision it was last given, its
//     state on it, and since when.
//  2. Call [Decide].
//  3. Give the revision to the targets in [Result.Start]. Keep every other target
//     on the revision that it has.
//  4. Publish [Result.Progress] and [Result.Conditions], store [Result.LastGood],
//     and come back after [Result.RequeueAfter] or when a target changes.
//
// The statuses must show what earlier passes started. Read them past any cache
// before you act on a Start, or a lagging one may widen the window.
//
// # How targets are judged
//
//	State on the wanted revision         Counts as
//	no status, ToApply                   pending
//	Progressing                          active
//	Failed                               active, and a failure
//	either, for progressDeadline         timed out: a failure, no longer active
//	Succeeded, within minSuccessTime     active (soaking)
//	Succeeded after that, Skip           done
//	TimeOut                              done, and a failure
//	Unreachable                          active, with no deadline
//
// # How a rollout advances
//
// [All] starts every pending target. It has no soak, and is breached only with
// rollbackOnFailure.
//
// [ProgressivePerGroup] walks the groups in key order. It starts all the pending
// targets of a group, and moves on once none is pending, Progressing or soaking.
// A group with more than maxFailures is breached: it still starts its own
// targets, and the walk stops there. With maxConcurrency, each group has a window
// that works as Progressive's does, and a breached group starts nothing.
//
// [Progressive] starts pending targets until maxConcurrency are active: those
// with a ToApply status first, each kind by name, whatever their group. One that is
// Unreachable gets no slot until it is back. When the failures of all groups exceed
// maxFailures it is breached, and starts nothing.
//
// Both progressive types first walk the mandatory groups, which tolerate no
// failure and ignore maxConcurrency. A mandatory group must prove something. If
// it does not exist, nothing starts. If it is empty, or all its targets are
// [Status.Vacant], [Status.Pinned] or skipped, nothing after it starts. The reason is then
// [ReasonNoCanary], and the message names the group.
//
// With any type, [Strategy.Paused] starts nothing at all, and a closed [Gate]
// nothing in or after its group.
//
// # Targets that leave
//
// A target with a status and no group is in [Result.Removed]. But if it has failed or
// timed out on the wanted revision, which its status must name, that failure still counts, and
// it is in Removed only once all other targets have passed, the revision changes or is rolled back. So a
// revision that gets its canary dropped stays halted. The failure counts in the group that
// [Observed.Departed] gives, or else in the furthest that has the revision. If that
// group is breached, it starts nothing.
//
// # When the revision changes
//
// A status belongs to its revision. On any other the target is pending again, so
// old successes do not shorten the new rollout, old failures and deadlines do not
// breach it, and old approvals open no gate. Once the mandatory groups have
// passed, two kinds of target start out of turn:
//
//   - One that failed or timed out on another revision does not wait for earlier
//     groups, so a fix reaches it first. It does wait for a slot, a pause or a
//     gate, and stays in line once the fix has too many failures of its own.
//   - Under Progressive, one that is still Progressing to another revision goes
//     next, before any healthy target is disturbed.
//
// # Reverts
//
// Rolling out [Observed.LastGood] again is a revert. It passes every gate, and
// does not wait for a canary that is missing. Targets that failed on another
// revision, are still Progressing to one or are Unreachable start at once: only a
// pause holds them back. Healthy targets go back at the strategy's pace, and stop at a breach.
// A target with no status is new, and still waits at a gate. A revision does not become
// the last good one while a closed gate's group is empty.
//
// # Rollbacks
//
// With [Strategy.RollbackOnFailure], a breach ends the rollout: nothing starts, and
// [Result.Revert] lists at once every target that has left its last good revision.
// Only a pause holds them back: it is for you to pace those that still serve, as
// placement's Sync does. Store [Result.Rollback] first, and pass it back: it
// keeps them there until the revision changes. [Strategy.Abort] does the same for as
// long as it is set, and no pause holds back its rollback or a revert. With no last
// good revision, or if no target that the revision changes has failed, a breach only halts.
// For a target whose last good revision has failed since, see [Status.Stays].
//
// The failure of a [Status.Ailing] target rolls nothing back. It counts as skipped
// if another target of its group tries the revision, and otherwise as a failure.
//
// # Your own evidence
//
// A [Judge] can fail a target that looks healthy. Set [Observed.Evidence] to an empty
// value, decide, have the judge [Judge.Hear] the [Result.Trials], and decide again
// with its answers. Store [Result.Judgements] with the statuses.
//
// # Wrong clocks
//
// A [Status.Since] may be ahead of [Observed.Now] by five minutes, or by the
// length of the soak or deadline if that is more. One that is further ahead cannot
// be measured from, so its soak or deadline counts as over. If you store the time,
// replace such a one with the present, and the target gets its whole period.
//
// If statuses of different ages are all in the future, it is Now that is wrong.
// Then no soak ends, no deadline passes, and RequeueAfter stays as short as ever.
package rollout
