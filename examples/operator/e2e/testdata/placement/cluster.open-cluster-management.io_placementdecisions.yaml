---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: placementdecisions.cluster.open-cluster-management.io
spec:
  group: cluster.open-cluster-management.io
  names:
    kind: PlacementDecision
    listKind: PlacementDecisionList
    plural: placementdecisions
    singular: placementdecision
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          status:
            properties:
              decisions:
                items:
                  properties:
                    clusterName:
                      type: string
                    reason:
                      type: string
                    score:
                      format: int64
                      type: integer
                  required:
                  - clusterName
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            required:
            - decisions
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
