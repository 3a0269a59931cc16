// Package instanceset runs a set of pods with stable names and storage.
//
// +groupName=workloads.kubeblocks.io
// +versionName=v1
package instanceset
