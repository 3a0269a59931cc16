# Generates the kind WebApp. Once this is Ready, create one:
#
#   {apiVersion: kro.run/v1alpha1, kind: WebApp, metadata: {name: shop}, spec: {image: "nginx:1.27"}}
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: webapp
spec:
  schema:
    apiVersion: v1alpha1
    kind: WebApp
    spec:
      image: string | required=true
      replicas: integer | default=1 minimum=0
      greeting: string | default="hello there"
    status:
      available: ${deployment.status.availableReplicas}
  resources:
  - id: deployment
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${schema.metadata.name}
      spec:
        replicas: ${schema.spec.replicas}
        selector:
          matchLabels:
            app: ${schema.metadata.name}
        template:
          metadata:
            labels:
              app: ${schema.metadata.name}
          spec:
            containers:
            - name: main
              image: ${schema.spec.image}
              envFrom:
              - configMapRef:
                  name: ${settings.metadata.name}
  - id: settings
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-settings
      data:
        GREETING: ${schema.spec.greeting}
