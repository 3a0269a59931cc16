# A definition whose CRD was refused. Ready takes that reason.
apiVersion: kro.run/v1alpha1
kind: ResourceGraphDefinition
metadata:
  name: webapp
  generation: 2
spec:
  schema: {apiVersion: v1alpha1, kind: WebApp}
status:
  conditions:
    - {type: GraphAccepted, status: "True", observedGeneration: 2, reason: Valid, message: the graph builds}
    - {type: GraphRevisionsResolved, status: "True", observedGeneration: 2, reason: Resolved, message: revision 2 is compiled}
    - {type: KindReady, status: "False", observedGeneration: 2, reason: Failed, message: spec.port was removed}
