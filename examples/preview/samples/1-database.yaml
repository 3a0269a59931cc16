# Three members, one of them larger, with member 1 taken offline.
apiVersion: workloads.kubeblocks.io/v1
kind: InstanceSet
metadata:
  name: orders
  namespace: shop
spec:
  replicas: 3
  offlineInstances: [orders-1]
  instances:
    - name: reports
      replicas: 1
      images: {postgres: "postgres:17.2"}
      volumeClaimTemplates:
        - metadata: {name: data}
          spec:
            accessModes: [ReadWriteOnce]
            resources: {requests: {storage: 200Gi}}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: postgres
          image: postgres:16.6
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 50Gi}}
