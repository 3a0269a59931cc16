# A StatefulSet to adopt, with its pods and PVCs. A mesh has given each pod a proxy,
# and ledger-0 has yet to get the new value of MAX_CONNECTIONS.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ledger
  namespace: bank
spec:
  replicas: 2
  serviceName: ledger
  selector:
    matchLabels: {app: ledger}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      containers:
        - name: postgres
          image: postgres:16.6
          env:
            - {name: MAX_CONNECTIONS, value: "200"}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 50Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: ledger-0
  namespace: bank
  labels: {app: ledger}
  ownerReferences:
    - {apiVersion: apps/v1, kind: StatefulSet, name: ledger, uid: 5d1c7a90, controller: true}
spec:
  hostname: ledger-0
  subdomain: ledger
  containers:
    - name: postgres
      image: postgres:16.6
      env:
        - {name: MAX_CONNECTIONS, value: "100"}
      volumeMounts:
        - {name: data, mountPath: /var/lib/postgresql/data}
    - {name: istio-proxy, image: "proxyv2:1.24"}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: data-ledger-0}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-ledger-0
  namespace: bank
  labels: {app: ledger}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 50Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: ledger-1
  namespace: bank
  labels: {app: ledger}
  ownerReferences:
    - {apiVersion: apps/v1, kind: StatefulSet, name: ledger, uid: 5d1c7a90, controller: true}
spec:
  hostname: ledger-1
  subdomain: ledger
  containers:
    - name: postgres
      image: postgres:16.6
      env:
        - {name: MAX_CONNECTIONS, value: "200"}
      volumeMounts:
        - {name: data, mountPath: /var/lib/postgresql/data}
    - {name: istio-proxy, image: "proxyv2:1.24"}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: data-ledger-1}}
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data-ledger-1
  namespace: bank
  labels: {app: ledger}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 50Gi}}
