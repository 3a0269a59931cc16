apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: example-operator-rgd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: example-operator-rgd
subjects:
  - kind: ServiceAccount
    name: example-operator
    namespace: default
