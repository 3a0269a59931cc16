---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: graphrevisions.internal.kro.run
spec:
  group: internal.kro.run
  names:
    kind: GraphRevision
    listKind: GraphRevisionList
    plural: graphrevisions
    shortNames:
    - gr
    singular: graphrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.snapshot.name
      name: Definition
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              revision:
                format: int64
                minimum: 1
                type: integer
              snapshot:
                properties:
                  generation:
                    format: int64
                    type: integer
                  name:
                    type: string
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - generation
                - name
                - spec
                type: object
            required:
            - revision
            - snapshot
            type: object
            x-kubernetes-validations:
            - message: cannot be changed
              rule: self == oldSelf
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
