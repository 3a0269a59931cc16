apiVersion: v1
kind: ServiceAccount
metadata:
  name: example-operator
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: example-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: example-operator
subjects:
  - kind: ServiceAccount
    name: example-operator
    namespace: default
