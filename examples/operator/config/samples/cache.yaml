apiVersion: quickstart.reconcilekit.io/v1
kind: Cache
metadata:
  name: pages
spec:
  replicas: 3
  image: valkey/valkey:8
  config: |
    maxmemory 64mb
