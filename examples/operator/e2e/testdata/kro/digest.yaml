# A cluster-scoped kind that reads objects by name and by label.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: digest
spec:
  schema:
    apiVersion: v1alpha1
    kind: Digest
    scope: Cluster
    spec:
      home: string
    status:
      title: ${title.data.text}
  resources:
  - id: title
    externalRef:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: title
        namespace: ${schema.spec.home}
  - id: stories
    externalRef:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        selector:
          matchLabels:
            story-of: ${schema.spec.home}
  - id: copies
    forEach:
    - story: ${stories}
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: copy-of-${story.metadata.name}
        namespace: ${schema.spec.home}
      data:
        text: ${title.data.text}
