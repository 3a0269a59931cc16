apiVersion: etcd.reconcilekit.io/v1
kind: EtcdCluster
metadata:
  name: etcd
spec:
  replicas: 3
  rollbackOnFailure: true
  template:
    metadata:
      labels: {app: etcd}
    spec:
      containers:
        - name: etcd
          image: etcd:3.4.16 # any image that starts etcd with no flags
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
          env:
            - {name: ETCD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: ETCD_ADVERTISE_CLIENT_URLS, value: "http://$(ETCD_NAME).etcd-headless.$(NAMESPACE).svc:2379"}
            - {name: ETCD_LISTEN_CLIENT_URLS, value: "http://0.0.0.0:2379"}
            - {name: ETCD_LISTEN_PEER_URLS, value: "http://0.0.0.0:2380"}
            - {name: ETCD_DATA_DIR, value: /data/etcd}
          readinessProbe:
            httpGet: {path: /health, port: client}
            periodSeconds: 3
            timeoutSeconds: 10
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
