# Amazon EKS, with the AWS Load Balancer Controller. These values have been rendered and checked by an API server, but not run there.
gateway:
  autoscaling: {enabled: true}
  resources: {requests: {cpu: 1, memory: 512Mi}}
  # Each Network Load Balancer takes one protocol.
  service:
    type: LoadBalancer
    port: 443
    spec: {loadBalancerClass: service.k8s.aws/nlb}
    annotations:
      service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
      service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
      # UDP has no health check, so the same pod port is tried over TCP.
      service.beta.kubernetes.io/aws-load-balancer-healthcheck-protocol: TCP
      service.beta.kubernetes.io/aws-load-balancer-healthcheck-port: "7706"
  websocketService:
    enabled: true
    spec: {loadBalancerClass: service.k8s.aws/nlb}
    annotations:
      service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
      service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
  # It takes effect once you set its `host`.
  ingress:
    className: alb
    annotations:
      alb.ingress.kubernetes.io/scheme: internet-facing
      alb.ingress.kubernetes.io/target-type: ip
      alb.ingress.kubernetes.io/healthcheck-path: /readyz
      alb.ingress.kubernetes.io/listen-ports: '[{"HTTPS": 443}]'
nats: {replicas: 3}
ingest: {replicas: 2}
