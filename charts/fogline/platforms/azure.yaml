# Azure Kubernetes Service. These values have been rendered and checked by an API server, but not run there.
gateway:
  autoscaling: {enabled: true}
  resources: {requests: {cpu: 1, memory: 512Mi}}
  # One Standard Load Balancer takes both protocols.
  service:
    type: LoadBalancer
    port: 443
    spec: {externalTrafficPolicy: Local}
  # It takes effect once you set its `host`, and needs the application routing add-on.
  ingress:
    className: webapprouting.kubernetes.azure.com
    annotations: {nginx.ingress.kubernetes.io/proxy-body-size: 64m}
nats: {replicas: 3}
ingest: {replicas: 2}
