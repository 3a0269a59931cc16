apiVersion: delivery.reconcilekit.io/v1
kind: FleetApp
metadata:
  name: storefront
  namespace: shop
spec:
  placement: storefront
  release: {image: "storefront:2", replicas: 2}
  rolloutStrategy:
    type: ProgressivePerGroup
    rollbackOnFailure: true
    progressivePerGroup:
      mandatoryDecisionGroups: [{groupName: canary}]
      maxConcurrency: 50%
