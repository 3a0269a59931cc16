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
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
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
          status:
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              resources:
                items:
                  properties:
                    dependencies:
                      items:
                        properties:
                          id:
                            type: string
                        type: object
                      type: array
                    id:
                      type: string
                  type: object
                type: array
              topologicalOrder:
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
