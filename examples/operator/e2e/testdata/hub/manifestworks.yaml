# What the godoc of Open Cluster Management's Go types says of the fields that the
# delivery example sets: the defaults and lists that a server could change in a write.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: manifestworks.work.open-cluster-management.io
spec:
  group: work.open-cluster-management.io
  names: {kind: ManifestWork, plural: manifestworks}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                workload:
                  type: object
                  properties:
                    manifests:
                      type: array
                      items: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                manifestConfigs:
                  type: array
                  items:
                    type: object
                    required: [resourceIdentifier]
                    properties:
                      resourceIdentifier: {type: object, additionalProperties: {type: string}}
                      feedbackScrapeType: {type: string, enum: [Poll, Watch], default: Poll}
                      conditionRules:
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [condition]
                        items:
                          type: object
                          required: [condition, type]
                          properties:
                            condition: {type: string}
                            type: {type: string}
                            celExpressions: {type: array, items: {type: string}}
                            message: {type: string}
                            messageExpression: {type: string}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
