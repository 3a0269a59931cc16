---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: resourcegraphdefinitions.kro.run
spec:
  group: kro.run
  names:
    kind: ResourceGraphDefinition
    listKind: ResourceGraphDefinitionList
    plural: resourcegraphdefinitions
    shortNames:
    - rgd
    singular: resourcegraphdefinition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.schema.kind
      name: Kind
      type: string
    - jsonPath: .status.state
      name: State
      type: string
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
              resources:
                items:
                  properties:
                    externalRef:
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        metadata:
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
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
                      required:
                      - apiVersion
                      - kind
                      - metadata
                      type: object
                    forEach:
                      items:
                        additionalProperties:
                          type: string
                        type: object
                      type: array
                    id:
                      type: string
                    includeWhen:
                      items:
                        type: string
                      type: array
                    readyWhen:
                      items:
                        type: string
                      type: array
                    template:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - id
                  type: object
                  x-kubernetes-validations:
                  - message: give either template or externalRef
                    rule: has(self.template) != has(self.externalRef)
                type: array
              schema:
                properties:
                  additionalPrinterColumns:
                    items:
                      properties:
                        description:
                          type: string
                        format:
                          type: string
                        jsonPath:
                          type: string
                        name:
                          type: string
                        priority:
                          format: int32
                          type: integer
                        type:
                          type: string
                      required:
                      - jsonPath
                      - name
                      - type
                      type: object
                    type: array
                  apiVersion:
                    pattern: ^v[0-9]+((alpha|beta)[0-9]+)?$
                    type: string
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  categories:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  group:
                    default: kro.run
                    type: string
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  kind:
                    pattern: ^[A-Z][a-zA-Z0-9]{0,62}$
                    type: string
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  metadata:
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  scope:
                    default: Namespaced
                    enum:
                    - Namespaced
                    - Cluster
                    type: string
                    x-kubernetes-validations:
                    - message: cannot be changed
                      rule: self == oldSelf
                  shortNames:
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  spec:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  status:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  types:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - apiVersion
                - kind
                type: object
            required:
            - schema
            type: object
          status:
            default:
              observedGeneration: 0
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
              lastIssuedRevision:
                format: int64
                type: integer
              observedGeneration:
                format: int64
                type: integer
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
              state:
                type: string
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
