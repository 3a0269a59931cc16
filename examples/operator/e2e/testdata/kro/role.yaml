apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: shop
  labels:
    rbac.kro.run/aggregate-to-controller: "true"
rules:
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [get, list, watch, create, patch, delete]
