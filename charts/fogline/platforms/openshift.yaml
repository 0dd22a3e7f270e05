# OpenShift. These values have been rendered and checked by an API server, but not run there.
pods:
  # The namespace's security context constraints choose the user.
  securityContext: {runAsUser: null, runAsGroup: null}
gateway:
  autoscaling: {enabled: true}
  resources: {requests: {cpu: 1, memory: 512Mi}}
  # A Route carries no UDP. These need MetalLB, or the cloud's own controller with the annotations in its file here.
  service: {type: LoadBalancer, port: 443}
  websocketService: {enabled: true}
  # It takes effect once you set its `host`, and becomes a Route.
  ingress:
    annotations: {route.openshift.io/termination: edge}
nats: {replicas: 3}
ingest: {replicas: 2}
