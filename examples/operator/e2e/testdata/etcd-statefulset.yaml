# etcd as people run it without an operator.
apiVersion: v1
kind: Service
metadata:
  name: etcd-headless
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: etcd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
spec:
  replicas: 3
  serviceName: etcd-headless
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: etcd}
  template:
    metadata:
      labels: {app: etcd}
    spec:
      containers:
        - name: etcd
          image: etcd:3.4.7
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
          env:
            - {name: ETCD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: DOMAIN, value: etcd-headless.$(NAMESPACE).svc}
            - {name: ETCD_ADVERTISE_CLIENT_URLS, value: "http://$(ETCD_NAME).$(DOMAIN):2379"}
            - {name: ETCD_INITIAL_ADVERTISE_PEER_URLS, value: "http://$(ETCD_NAME).$(DOMAIN):2380"}
            - {name: ETCD_INITIAL_CLUSTER, value: "etcd-0=http://etcd-0.$(DOMAIN):2380,etcd-1=http://etcd-1.$(DOMAIN):2380,etcd-2=http://etcd-2.$(DOMAIN):2380"}
            - {name: ETCD_LISTEN_CLIENT_URLS, value: "http://0.0.0.0:2379"}
            - {name: ETCD_LISTEN_PEER_URLS, value: "http://0.0.0.0:2380"}
            - {name: ETCD_DATA_DIR, value: /data/etcd}
          readinessProbe:
            httpGet: {path: /health, port: client}
            periodSeconds: 3
            failureThreshold: 10
            timeoutSeconds: 10
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 8Gi}
