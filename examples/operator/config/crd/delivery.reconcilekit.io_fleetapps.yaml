---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: fleetapps.delivery.reconcilekit.io
spec:
  group: delivery.reconcilekit.io
  names:
    kind: FleetApp
    listKind: FleetAppList
    plural: fleetapps
    singular: fleetapp
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.delivery.rollout.revision
      name: Revision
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
              placement:
                type: string
              release:
                properties:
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
              rolloutStrategy:
                properties:
                  abort:
                    type: boolean
                  all:
                    properties:
                      maxFailures:
                        anyOf:
                        - type: integer
                        - type: string
                        x-kubernetes-int-or-string: true
                      minSuccessTime:
                        type: string
                      progressDeadline:
                        pattern: ^([0-9]+[hms].*|None)$
                        type: string
                    type: object
                  gates:
                    items:
                      properties:
                        approvedRevision:
                          type: string
                        groupName:
                          minLength: 1
                          type: string
                      required:
                      - groupName
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - groupName
                    x-kubernetes-list-type: map
                  paused:
                    type: boolean
                  progressive:
                    properties:
                      mandatoryDecisionGroups:
                        items:
                          properties:
                            groupIndex:
                              format: int32
                              type: integer
                            groupName:
                              type: string
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      maxConcurrency:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^[0-9]+%?$
                        x-kubernetes-int-or-string: true
                      maxFailures:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^[0-9]+%?$
                        x-kubernetes-int-or-string: true
                      minSuccessTime:
                        type: string
                      progressDeadline:
                        pattern: ^([0-9]+[hms].*|None)$
                        type: string
                    type: object
                  progressivePerGroup:
                    properties:
                      mandatoryDecisionGroups:
                        items:
                          properties:
                            groupIndex:
                              format: int32
                              type: integer
                            groupName:
                              type: string
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      maxConcurrency:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^[0-9]+%?$
                        x-kubernetes-int-or-string: true
                      maxFailures:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^[0-9]+%?$
                        x-kubernetes-int-or-string: true
                      minSuccessTime:
                        type: string
                      progressDeadline:
                        pattern: ^([0-9]+[hms].*|None)$
                        type: string
                    type: object
                  rollbackOnFailure:
                    type: boolean
                  type:
                    enum:
                    - All
                    - Progressive
                    - ProgressivePerGroup
                    type: string
                required:
                - type
                type: object
            required:
            - placement
            - release
            - rolloutStrategy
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
              delivery:
                properties:
                  clusters:
                    items:
                      properties:
                        message:
                          type: string
                        name:
                          type: string
                        revision:
                          type: string
                        state:
                          type: string
                      required:
                      - name
                      - state
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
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
                  lastGoodRevision:
                    type: string
                  observedGeneration:
                    format: int64
                    type: integer
                  rollout:
                    properties:
                      failed:
                        format: int32
                        type: integer
                      pending:
                        format: int32
                        type: integer
                      progressing:
                        format: int32
                        type: integer
                      revision:
                        type: string
                      skipped:
                        format: int32
                        type: integer
                      soaking:
                        format: int32
                        type: integer
                      succeeded:
                        format: int32
                        type: integer
                      total:
                        format: int32
                        type: integer
                      unreachable:
                        format: int32
                        type: integer
                    type: object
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
