---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: zonedapps.zones.reconcilekit.io
spec:
  group: zones.reconcilekit.io
  names:
    kind: ZonedApp
    listKind: ZonedAppList
    plural: zonedapps
    singular: zonedapp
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
              adopt:
                additionalProperties:
                  type: string
                type: object
              image:
                type: string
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
                  groups:
                    items:
                      properties:
                        name:
                          type: string
                        pools:
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        selector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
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
              spread:
                properties:
                  overflow:
                    type: boolean
                  pools:
                    items:
                      properties:
                        max:
                          format: int32
                          minimum: 0
                          type: integer
                        min:
                          format: int32
                          minimum: 0
                          type: integer
                        name:
                          type: string
                        weight:
                          format: int32
                          minimum: 0
                          type: integer
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  replicas:
                    format: int32
                    minimum: 0
                    type: integer
                  rescheduleCriticalSeconds:
                    format: int32
                    minimum: 1
                    type: integer
                  strategy:
                    enum:
                    - Weighted
                    - Ordered
                    type: string
                required:
                - replicas
                type: object
            required:
            - image
            - spread
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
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
              currentRevision:
                type: string
              nodepools:
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                format: int64
                type: integer
              observedReplicas:
                format: int32
                type: integer
              readyReplicas:
                format: int32
                type: integer
              readyWorkloads:
                format: int32
                type: integer
              replicas:
                format: int32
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
              selector:
                type: string
              templateType:
                type: string
              totalWorkloads:
                format: int32
                type: integer
              updatedReplicas:
                format: int32
                type: integer
              updatedWorkloads:
                format: int32
                type: integer
              workloadSummary:
                items:
                  properties:
                    availableCondition:
                      type: string
                    message:
                      type: string
                    pool:
                      type: string
                    readyReplicas:
                      format: int32
                      type: integer
                    reason:
                      type: string
                    replicas:
                      format: int32
                      type: integer
                    revision:
                      type: string
                    state:
                      type: string
                    unschedulableReplicas:
                      format: int32
                      type: integer
                    updatedReplicas:
                      format: int32
                      type: integer
                    workloadName:
                      type: string
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.spread.replicas
        statusReplicasPath: .status.observedReplicas
      status: {}
