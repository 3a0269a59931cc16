apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata:
  name: storefront
  namespace: shop
spec: {}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  name: storefront-1
  namespace: shop
  labels:
    cluster.open-cluster-management.io/placement: storefront
    cluster.open-cluster-management.io/decision-group-index: "0"
    cluster.open-cluster-management.io/decision-group-name: canary
status:
  decisions:
    - {clusterName: oslo, reason: ""}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  name: storefront-2
  namespace: shop
  labels:
    cluster.open-cluster-management.io/placement: storefront
    cluster.open-cluster-management.io/decision-group-index: "1"
status:
  decisions:
    - {clusterName: lima, reason: ""}
    - {clusterName: osaka, reason: ""}
