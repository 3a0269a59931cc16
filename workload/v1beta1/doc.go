// Package v1beta1 keeps one workload for each NodePool as the YurtAppSet of
// today's OpenYurt does: pools are picked by selector or by name, and tweaks
// change the replicas, the images or any other field for some of them.
//
// It is package workload with another spec. The options, the NodePools of any
// version or from Nodes, and the way to call [Sync] are the same.
//
// Unlike a YurtAppDaemon, a set has no selector of its own: it finds its workloads
// by a label that has its name. And a pool's taints add no tolerations.
//
// Unlike OpenYurt, editing a tweak restarts only the pools whose pods it changes,
// and relabelling a NodePool applies the tweaks that now pick it.
package v1beta1
