# Pools that the spec lists. One is patched to try a newer image.
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppSet
metadata:
  name: gateway
  namespace: shop
spec:
  selector:
    matchLabels: {app: gateway}
  workloadTemplate:
    deploymentTemplate:
      spec:
        template:
          metadata:
            labels: {app: gateway}
          spec:
            containers:
              - {name: proxy, image: "nginx:1.26"}
  topology:
    pools:
      - name: north
        replicas: 3
        nodeSelectorTerm:
          matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [north]}
      - name: south
        replicas: 1
        nodeSelectorTerm:
          matchExpressions:
            - {key: topology.kubernetes.io/zone, operator: In, values: [south]}
        patch:
          spec:
            template:
              spec:
                containers:
                  - {name: proxy, image: "nginx:1.27"}
---
# Pools that the cluster has, with five replicas spread over them.
apiVersion: apps.openyurt.io/v1alpha1
kind: YurtAppDaemon
metadata:
  name: cache
  namespace: shop
spec:
  selector:
    matchLabels: {app: cache}
  nodepoolSelector:
    matchLabels: {site: store}
  spread:
    replicas: 5
    pools:
      - {name: harbour, weight: 4}
  workloadTemplate:
    statefulSetTemplate:
      spec:
        serviceName: cache
        template:
          metadata:
            labels: {app: cache}
          spec:
            containers:
              - {name: cache, image: "memcached:1.6"}
---
apiVersion: apps.openyurt.io/v1alpha1
kind: NodePool
metadata:
  name: harbour
  labels: {site: store}
spec:
  type: Edge
---
apiVersion: apps.openyurt.io/v1alpha1
kind: NodePool
metadata:
  name: station
  labels: {site: store}
spec:
  type: Edge
  taints:
    - {key: example.com/kiosk, effect: NoSchedule}
