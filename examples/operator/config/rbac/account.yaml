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
---
# For -lease=default/NAME.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: example-operator-election
  namespace: default
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: example-operator-election
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: example-operator-election
subjects:
  - kind: ServiceAccount
    name: example-operator
    namespace: default
