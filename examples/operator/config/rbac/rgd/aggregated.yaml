# Gives the operator the rules of every ClusterRole that has kro's label. Write one
# for the kinds that your definitions generate, create and read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: example-operator-rgd-aggregated
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        rbac.kro.run/aggregate-to-controller: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: example-operator-rgd-aggregated
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: example-operator-rgd-aggregated
subjects:
  - kind: ServiceAccount
    name: example-operator
    namespace: default
