# Three members that come up in order and are upgraded one at a time. Label their
# pods with example.reconcilekit.io/role, and the leader goes last.
apiVersion: example.reconcilekit.io/v1alpha1
kind: Database
metadata:
  name: cache
spec:
  replicas: 3
  roles:
    - {name: leader, updatePriority: 2, participatesInQuorum: true, isExclusive: true}
    - {name: follower, updatePriority: 1, participatesInQuorum: true}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: valkey
          image: valkey/valkey:8.0
          ports:
            - {name: valkey, containerPort: 6379}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
