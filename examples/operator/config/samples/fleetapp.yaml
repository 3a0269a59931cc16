apiVersion: delivery.reconcilekit.io/v1
kind: FleetApp
metadata:
  name: storefront
spec:
  placement: storefront
  release:
    image: storefront:1
    replicas: 2
  rolloutStrategy:
    type: ProgressivePerGroup
    rollbackOnFailure: true
    progressivePerGroup:
      mandatoryDecisionGroups: [{groupName: dev}]
      maxConcurrency: 25%
      minSuccessTime: 10m
      progressDeadline: 30m
