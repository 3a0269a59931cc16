package main

import (
	"time"

	"github.com/reconcilekit/reconcilekit/instanceset"
)

//go:generate controller-gen rbac:roleName=etcd-operator paths=. output:rbac:dir=../config/rbac/etcd

// +kubebuilder:rbac:groups=etcd.reconcilekit.io,resources=etcdclusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=etcd.reconcilekit.io,resources=etcdclusters/status;etcdclusters/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods;persistentvolumeclaims;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods/status,verbs=update
// +kubebuilder:rbac:groups="",resources=pods/resize,verbs=patch
// +kubebuilder:rbac:groups="",resources=resourcequotas,verbs=list
// +kubebuilder:rbac:groups="",resources=pods/eviction,verbs=create
// +kubebuilder:rbac:groups="",resources=nodes,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;create;patch
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// timeout is for finding the leader, and for each action.
const timeout = 5 * time.Second

var keys = instanceset.Keys{
	ManagedBy: "etcd.reconcilekit.io/managed-by",
	Set:       "etcd.reconcilekit.io/cluster",
	Instance:  "etcd.reconcilekit.io/member",
	Template:  "etcd.reconcilekit.io/template",
	Claim:     "etcd.reconcilekit.io/claim",
}

const learner, follower, leader = "learner", "follower", "leader"

var roles = []instanceset.ReplicaRole{
	{Name: learner},
	{Name: follower, UpdatePriority: 1, ParticipatesInQuorum: true},
	{Name: leader, UpdatePriority: 2, ParticipatesInQuorum: true, IsExclusive: true},
}
