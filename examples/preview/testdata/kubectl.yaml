# Samples 1 and 3 in the form that kubectl get -o yaml gives, with fields that we do not model.
apiVersion: v1
items:
- apiVersion: workloads.kubeblocks.io/v1
  kind: InstanceSet
  metadata:
    creationTimestamp: '2024-12-01T10:00:00Z'
    generation: 4
    managedFields:
    - apiVersion: workloads.kubeblocks.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
      manager: kubectl
      operation: Update
      time: '2024-12-01T10:00:00Z'
    name: orders
    namespace: shop
    resourceVersion: '991'
    uid: 0b1f6c1e-5a0d-4c55-9a51-000000000000
  spec:
    configs:
    - name: postgres
    enableInstanceAPI: false
    instances:
    - images:
        postgres: postgres:17.2
      name: reports
      replicas: 1
      volumeClaimTemplates:
      - metadata:
          name: data
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 200Gi
    offlineInstances:
    - orders-1
    replicas: 3
    selector:
      matchLabels:
        app: orders
    template:
      metadata:
        creationTimestamp: null
        labels:
          app: orders
      spec:
        containers:
        - image: postgres:16.6
          name: postgres
          volumeMounts:
          - mountPath: /var/lib/postgresql/data
            name: data
    volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 50Gi
  status:
    conditions:
    - lastTransitionTime: '2024-12-01T10:00:00Z'
      message: ''
      reason: Ready
      status: 'True'
      type: InstanceReady
    instanceStatus:
    - podName: orders-0
      role: primary
    observedGeneration: 4
    replicas: 3
    templatesStatus:
    - name: reports
      replicas: 1
    updateRevision: 6d8f7c9b5
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: Placement
  metadata:
    creationTimestamp: '2024-12-01T10:00:00Z'
    generation: 4
    managedFields:
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          .: {}
      manager: kubectl
      operation: Update
      time: '2024-12-01T10:00:00Z'
    name: storefront
    namespace: shop
    resourceVersion: '992'
    uid: 0b1f6c1e-5a0d-4c55-9a51-000000000001
  spec:
    clusterSets:
    - shops
    decisionStrategy:
      groupStrategy:
        clustersPerDecisionGroup: 50%
    numberOfClusters: 3
    prioritizerPolicy:
      mode: Additive
  status:
    numberOfSelectedClusters: 3
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: PlacementDecision
  metadata:
    labels:
      cluster.open-cluster-management.io/decision-group-index: '0'
      cluster.open-cluster-management.io/decision-group-name: canary
      cluster.open-cluster-management.io/placement: storefront
    name: storefront-1
    namespace: shop
  status:
    decisions:
    - clusterName: oslo
      reason: ''
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: PlacementDecision
  metadata:
    labels:
      cluster.open-cluster-management.io/decision-group-index: '1'
      cluster.open-cluster-management.io/placement: storefront
    name: storefront-2
    namespace: shop
  status:
    decisions:
    - clusterName: lima
      reason: ''
    - clusterName: osaka
      reason: ''
kind: List
metadata:
  resourceVersion: ''
