# Google Kubernetes Engine. These values have been rendered and checked by an API server, but not run there.
gateway:
  autoscaling: {enabled: true}
  resources: {requests: {cpu: 1, memory: 512Mi}}
  # Most clusters' load balancers take one protocol. To have one address, give both Services the same reserved `loadBalancerIP`.
  service:
    type: LoadBalancer
    port: 443
    spec: {externalTrafficPolicy: Local}
  websocketService:
    enabled: true
    spec: {externalTrafficPolicy: Local}
  # It takes effect once you set its `host`.
  ingress:
    annotations: {kubernetes.io/ingress.allow-http: "false"}
nats: {replicas: 3}
ingest: {replicas: 2}
