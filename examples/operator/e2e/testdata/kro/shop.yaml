# Two chains: settings <- server <- pages, and banner <- priority.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: shop
spec:
  schema:
    apiVersion: v1alpha1
    kind: Shop
    spec:
      image: string | default="web:1"
      pages: '[]string | default=[]'
      banner: boolean | default=true
      columns: integer | default=2
      elsewhere: string | required=true
    status:
      available: ${server.status.availableReplicas}
      pageCount: ${size(pages)}
      conditions:
      - "${runtime.newCondition({type: 'Open', status: size(schema.spec.pages) > 0 ? 'True' : 'False', reason: 'Pages', message: 'counted'})}"
  resources:
  - id: settings
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-settings
        namespace: ${schema.spec.elsewhere}
      data:
        image: ${schema.spec.image}
        width: ${string(120 / schema.spec.columns)}
  - id: server
    readyWhen:
    - ${server.status.availableReplicas == 1}
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: ${schema.metadata.name}
      spec:
        strategy: {type: Recreate}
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
              image: ${settings.data.image}
  - id: pages
    forEach:
    - page: ${schema.spec.pages}
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-page-${page}
      data:
        server: ${server.metadata.name}
  - id: banner
    includeWhen:
    - ${schema.spec.banner}
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${schema.metadata.name}-banner
  - id: priority
    template:
      apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata:
        name: ${schema.metadata.namespace}-${banner.metadata.name}
      value: 1
