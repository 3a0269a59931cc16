# Four replicas over all zones. Those that a zone has no room for run in the others.
# A new image goes to one zone at a time, and is rolled back if one fails.
apiVersion: zones.reconcilekit.io/v1
kind: ZonedApp
metadata:
  name: shop
spec:
  image: "nginx:1.27"
  spread: {replicas: 4, overflow: true}
  rolloutStrategy:
    type: Progressive
    progressive: {progressDeadline: 5m}
    rollbackOnFailure: true
