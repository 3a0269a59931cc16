// Package e2e tests the library and the example operator against a real control
// plane: etcd, kube-apiserver, kube-controller-manager and kube-scheduler, with
// stand-ins for the kubelet and for a volume provisioner. The tests are behind the
// build tag e2e and need Linux; "make e2e" in the repository's root runs them.
//
// KUBEBUILDER_ASSETS names the folder of the four programs. UPSTREAM_CRDS, if
// set, names a folder with the CRDs of KubeBlocks, OpenYurt, kro and Open Cluster
// Management, without which the tests against those are skipped.
//
// NODE_ASSETS, which "make e2e-node" sets, names the folder of a guest that
// hack/node.sh built. Its real kubelet is then the only one, and only the tests named
// TestNode... run. They are skipped otherwise.
//
// E2E_KRO, which "make e2e-kro" sets, lets the tests named TestKro... run. Two of them
// need KRO_DATA, a folder of kro's definitions and tests, and one the program CHAINSAW.
//
// No process outlives the tests, but a timeout leaves their logs and etcd's data
// in a temporary folder named reconcilekit-e2e-*.
package e2e
