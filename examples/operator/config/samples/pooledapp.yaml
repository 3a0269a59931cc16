# One Deployment for the nodes labelled example.reconcilekit.io/site=lab, and one
# for those labelled shop. A change reaches the shop once it has run in the lab.
apiVersion: example.reconcilekit.io/v1alpha1
kind: PooledApp
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  workloadTemplate:
    deploymentTemplate:
      spec:
        selector:
          matchLabels: {app: web}
        template:
          metadata:
            labels: {app: web}
          spec:
            containers:
              - {name: web, image: "nginx:1.27"}
  topology:
    pools:
      - name: lab
        replicas: 1
        nodeSelectorTerm:
          matchExpressions:
            - {key: example.reconcilekit.io/site, operator: In, values: [lab]}
      - name: shop
        replicas: 2
        nodeSelectorTerm:
          matchExpressions:
            - {key: example.reconcilekit.io/site, operator: In, values: [shop]}
        patch:
          spec:
            template:
              spec:
                containers:
                  - name: web
                    env:
                      - {name: SITE, value: shop}
  rolloutStrategy:
    type: ProgressivePerGroup
    progressivePerGroup:
      progressDeadline: 5m
    groups:
      - {name: canary, pools: [lab]}
