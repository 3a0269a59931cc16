---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: caches.quickstart.reconcilekit.io
spec:
  group: quickstart.reconcilekit.io
  names:
    kind: Cache
    listKind: CacheList
    plural: caches
    singular: cache
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1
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
              config:
                type: string
              image:
                type: string
              replicas:
                format: int32
                minimum: 0
                type: integer
            required:
            - image
            - replicas
            type: object
          status:
            default:
              observedGeneration: -1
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
              members:
                properties:
                  assignedOrdinals:
                    additionalProperties:
                      properties:
                        discrete:
                          items:
                            format: int32
                            type: integer
                          type: array
                        ranges:
                          items:
                            properties:
                              end:
                                format: int32
                                minimum: 0
                                type: integer
                              start:
                                format: int32
                                minimum: 0
                                type: integer
                            required:
                            - end
                            - start
                            type: object
                          type: array
                      type: object
                    type: object
                  availableReplicas:
                    format: int32
                    type: integer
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
                  instanceStatus:
                    items:
                      properties:
                        available:
                          type: boolean
                        currentRevision:
                          type: string
                        podName:
                          type: string
                        ready:
                          type: boolean
                        role:
                          type: string
                        templateName:
                          type: string
                        unstarted:
                          type: boolean
                        upToDate:
                          type: boolean
                        updateRevision:
                          type: string
                      required:
                      - podName
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  joiningReplicas:
                    format: int32
                    type: integer
                  keptRevisions:
                    additionalProperties:
                      type: string
                    type: object
                  observedGeneration:
                    format: int64
                    type: integer
                  readyReplicas:
                    format: int32
                    type: integer
                  refusedReplicas:
                    format: int32
                    type: integer
                  replicas:
                    format: int32
                    type: integer
                  rolesLost:
                    type: boolean
                  selector:
                    type: string
                  unmanagedReplicas:
                    format: int32
                    type: integer
                  updatedReplicas:
                    format: int32
                    type: integer
                type: object
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
