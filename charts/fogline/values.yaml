# The comment after a value adds to its schema. `make generate` rewrites values.schema.json and docs/reference.md.

# A hub runs everything. An edge runs a gateway and workers, and joins a hub.
role: hub # {"enum": ["hub", "edge"]}
# The hub's name as a site. An edge's comes with its token.
site: hub # {"pattern": "^[a-z0-9-]{1,40}$"}
# What the objects' names start with. Empty: the release's name, with `-fogline` unless it has that in it.
fullnameOverride: "" # {"maxLength": 40}
# What to log: a level, or filters such as `warn,fogline_worker=debug`.
log: ""
# `json` puts a trace's id in the field `trace_id`.
logFormat: json # {"enum": ["json", "text"]}
# Listen on IPv6 as well as IPv4.
ipv6: false

image:
  # It holds `fogline` and `fogline-operator`.
  repository: fogline
  # Empty: the chart's `appVersion`. It may end in `@sha256:…`.
  tag: "" # {"type": ["string", "integer"]}
  # For every image.
  pullPolicy: IfNotPresent # {"enum": ["Always", "IfNotPresent", "Never"]}
  # The names of Secrets, for every image.
  pullSecrets: [] # {"items": {"type": "string"}}

pods:
  # For every pod, as are the rest of these.
  labels: {} # strings
  # A pool's `template` can add more for its workers.
  annotations: {} # strings
  # More variables for each of Fogline's own processes, such as `OTEL_RESOURCE_ATTRIBUTES`, as in a container's spec.
  env: [] # containers/items/properties/env
  # As in a pod's spec.
  nodeSelector: {} # nodeSelector
  # As in a pod's spec.
  tolerations: [] # tolerations
  # As in a pod's spec.
  affinity: {} # affinity
  # As in a pod's spec.
  priorityClassName: ""
  # As in a pod's spec. Where the platform chooses the user, set `runAsUser` and `runAsGroup` to null.
  securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}} # securityContext

# WorkerPools for the hub's operator to make, by name. Each is a spec, which may have `labels` too. Null removes one.
pools: {physics: {kind: physics}, ai: {kind: ai}} # WorkerPool
# Games, in the same way.
games: {default: {}} # Game
# EdgeSites, in the same way. The hub gets one in any case.
sites: {} # EdgeSite

worlds:
  # Hosts [shared worlds](worlds.md) at the hub. A bundled NATS then gets JetStream and a volume; an external one must have JetStream.
  enabled: false
  # The servers of a NATS cluster that keep each new world's log. 0: three of a bundled cluster, and otherwise one.
  copies: 0 # {"maximum": 5}
  storage:
    # Of the volume that the chart claims for each NATS server. It is kept when the release is uninstalled. NATS may fill nine tenths of this, so give the size of an `existingClaim` too.
    size: 8Gi # {"pattern": "^[0-9]+(Mi|Gi|Ti)$"}
    # Empty: the cluster's default.
    className: ""
    # A PersistentVolumeClaim to use in place of that.
    existingClaim: ""

join:
  # For an edge: the token from its EdgeSite's Secret at the hub.
  token: "" # {"pattern": "^\\s*(fogline1\\.[A-Za-z0-9_-]+)?\\s*$"}
  # The same, from the entry `token` of a Secret.
  existingSecret: ""

keys:
  # A Secret whose `signing-key.pem` is from `fogline keygen`. Empty: the operator makes the key.
  signingKeySecret: ""
  # For how long the tokens of a replaced signing key are still believed.
  keepOldSeconds: 86400

gateway:
  # How many to run. Null leaves that to an autoscaler of your own.
  replicas: 2 # {"type": ["integer", "null"], "minimum": 1}
  # Of each pod.
  resources: {requests: {cpu: 200m, memory: 64Mi}, limits: {memory: 1Gi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  # In place of the spread over zones. One with no `labelSelector` gets these pods'.
  topologySpreadConstraints: [] # topologySpreadConstraints
  autoscaling:
    # Adds a HorizontalPodAutoscaler, in place of `replicas`. The cluster needs the metrics API.
    enabled: false
    # The fewest replicas.
    minReplicas: 2 # {"minimum": 1}
    # The most.
    maxReplicas: 10 # {"minimum": 1}
    # The use of the CPU to keep to, as a percentage of the pods' request.
    targetCpuPercent: 70 # {"minimum": 1}
  # The `HOST:PORT` that games are given. Empty: the operator takes it from the Service.
  publicAddress: "" # {"pattern": "^$|^[][A-Za-z0-9.:-]+:[0-9]{1,5}$"}
  # Each replica's [limits](limits.md), named for their flags: `requestsPerGame` is `--max-requests-per-game`.
  limits: {} # {"type": "object", "additionalProperties": {"type": "integer", "minimum": 1, "maximum": 4294967295}, "propertyNames": {"enum": ["connections", "connectionsPercentPerGame", "connectionsPerSession", "handshakes", "httpConnections", "bodyBytes", "batchBytes", "levelBytes", "requestsPerGame", "requestsPerSession", "listingsPerGame", "reportsPerGame", "reportsPerSession", "datagramsPerGame", "datagramsPerSession", "datagramsPerWatcher", "messagesPerSession", "groupsPerConnection", "queuedDatagrams", "pathJobsPerGame", "uploads", "worldsPerGame"]}}
  # Games can also reach it over TCP, where UDP is blocked.
  websocket: true
  websocketService:
    # Gives TCP a Service of its own, of the same type, for a load balancer that takes one protocol.
    enabled: false
    # The `HOST:PORT` that games are given for TCP. Empty: the operator takes it from the Service.
    publicAddress: "" # {"pattern": "^$|^[][A-Za-z0-9.:-]+:[0-9]{1,5}$"}
    # Its port.
    port: 443 # {"minimum": 1, "maximum": 65535}
    # 0 lets Kubernetes choose.
    nodePort: 0 # {"maximum": 65535}
    # For a load balancer's controller.
    annotations: {} # strings
    # Added to the Service.
    labels: {} # strings
    # More of the Service's spec.
    spec: {} # ServiceSpec
  service:
    # ClusterIP keeps it inside the cluster.
    type: ClusterIP # {"enum": ["ClusterIP", "NodePort", "LoadBalancer"]}
    # Its UDP port, and its TCP port. Strict networks let only 443 through.
    port: 7700 # {"minimum": 1, "maximum": 65535}
    # 0 lets Kubernetes choose.
    nodePort: 0 # {"maximum": 65535}
    # For a load balancer's controller.
    annotations: {} # strings
    # Added to the Service.
    labels: {} # strings
    # More of the Service's spec: `externalIPs`, `externalTrafficPolicy`, `ipFamilies`, `ipFamilyPolicy`, `loadBalancerClass`, `loadBalancerIP`, `loadBalancerSourceRanges` and the like.
    spec: {} # ServiceSpec
  tls:
    # A `kubernetes.io/tls` Secret. Empty: self-signed certificates, which games pin.
    existingSecret: ""
    certManager:
      # Has cert-manager issue the certificate, by the issuer of this name.
      issuer: ""
      # The issuer's kind.
      issuerKind: ClusterIssuer
      # The issuer's API group.
      issuerGroup: cert-manager.io
      # Names for the certificate, besides the host of `publicAddress`.
      dnsNames: [] # {"items": {"type": "string"}}
  ingress:
    # Publishes the HTTP API and the console at this host, on a hub.
    host: ""
    # Empty: the cluster's default.
    className: ""
    # The Secret with its certificate.
    tlsSecret: ""
    # For the ingress controller, or cert-manager.
    annotations: {} # strings

decision:
  # How many to run. Null leaves that to an autoscaler of your own.
  replicas: 2 # {"type": ["integer", "null"], "minimum": 1}
  # Of each pod.
  resources: {requests: {cpu: 25m, memory: 32Mi}, limits: {memory: 512Mi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  # In place of the spread over zones. One with no `labelSelector` gets these pods'.
  topologySpreadConstraints: [] # topologySpreadConstraints

ingest:
  # How many to run. Null leaves that to an autoscaler of your own.
  replicas: 1 # {"type": ["integer", "null"], "minimum": 1}
  # Of each pod.
  resources: {requests: {cpu: 25m, memory: 32Mi}, limits: {memory: 512Mi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  # In place of the spread over zones. One with no `labelSelector` gets these pods'.
  topologySpreadConstraints: [] # topologySpreadConstraints

operator:
  # Lets it see cordoned nodes, and move workers off them. That takes a ClusterRole to list and watch nodes.
  watchNodes: true
  # How many to run. Null leaves that to an autoscaler of your own.
  replicas: 2 # {"type": ["integer", "null"], "minimum": 1}
  # Of each pod.
  resources: {requests: {cpu: 25m, memory: 64Mi}, limits: {memory: 512Mi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  # In place of the spread over zones. One with no `labelSelector` gets these pods'.
  topologySpreadConstraints: [] # topologySpreadConstraints

worker:
  # Of each pod. Its CPU request is its pool's `cpuBudget`.
  resources: {requests: {memory: 128Mi}, limits: {memory: 2Gi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  # In place of the spread over zones. One with no `labelSelector` gets these pods'.
  topologySpreadConstraints: [] # topologySpreadConstraints

edgeLink:
  # The `HOST:PORT` at which edges reach the hub's NATS. Empty: the operator takes it from the Service.
  publicAddress: "" # {"pattern": "^$|^[][A-Za-z0-9.:-]+:[0-9]{1,5}$"}
  service:
    # ClusterIP keeps it inside the cluster.
    type: ClusterIP # {"enum": ["ClusterIP", "NodePort", "LoadBalancer"]}
    # Its TCP port.
    port: 7422 # {"minimum": 1, "maximum": 65535}
    # 0 lets Kubernetes choose.
    nodePort: 0 # {"maximum": 65535}
    # For a load balancer's controller.
    annotations: {} # strings
    # Added to the Service.
    labels: {} # strings
    # More of the Service's spec: `externalIPs`, `externalTrafficPolicy`, `ipFamilies`, `ipFamilyPolicy`, `loadBalancerClass`, `loadBalancerIP`, `loadBalancerSourceRanges` and the like.
    spec: {} # ServiceSpec
  tls:
    # A `kubernetes.io/tls` Secret. Edges trust its `ca.crt`, or else public authorities. Empty: the operator signs one.
    existingSecret: ""
    certManager:
      # Has cert-manager issue the certificate, by the issuer of this name.
      issuer: ""
      # The issuer's kind.
      issuerKind: ClusterIssuer
      # The issuer's API group.
      issuerGroup: cert-manager.io
      # Names for the certificate, besides the host of `publicAddress`.
      dnsNames: [] # {"items": {"type": "string"}}

nats:
  # One server, or a cluster that outlives the loss of any one.
  replicas: 1 # {"enum": [1, 3, 5]}
  # It must have a shell.
  image: docker.io/library/nats:2.15-alpine
  # Of each pod.
  resources: {requests: {cpu: 200m, memory: 32Mi}, limits: {memory: 1Gi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  # In place of the spread over zones. One with no `labelSelector` gets these pods'.
  topologySpreadConstraints: [] # topologySpreadConstraints
  external:
    # Use this NATS, and bundle none: `nats://…` or `tls://…`. List a cluster's servers with commas, for a quicker fail-over.
    url: ""
    # The same, from the entry `url` of a Secret, for a URL that holds a password.
    urlSecret: ""
    # Start with TLS, for a server that has `handshake_first`.
    tlsFirst: false
    # A Secret whose `nats.creds` holds a JWT and its seed.
    credsSecret: ""
    # A Secret whose `ca.crt` signs the server's certificate.
    caSecret: ""
    # A `kubernetes.io/tls` Secret with a client certificate.
    certSecret: ""

redis:
  # It keeps nothing on disk.
  image: docker.io/library/redis:7.2-alpine
  # Of each pod.
  resources: {requests: {cpu: 25m, memory: 32Mi}, limits: {memory: 512Mi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  external:
    # Use this Redis or Valkey, or the cluster that it is a node of, and bundle none: `redis://…` or `rediss://…`.
    url: ""
    # The same, from the entry `url` of a Secret, for a URL that holds a password.
    urlSecret: ""
    # A Secret whose `ca.crt` signs the server's certificate.
    caSecret: ""
    # A `kubernetes.io/tls` Secret with a client certificate.
    certSecret: ""

prometheus:
  # It keeps a day of figures, for as long as its pod lasts.
  image: docker.io/prom/prometheus:v2.53.4
  # Of each pod.
  resources: {requests: {cpu: 25m, memory: 128Mi}, limits: {memory: 1Gi}} # resources
  # In place of `pods.nodeSelector`.
  nodeSelector: {} # nodeSelector
  # In place of `pods.tolerations`.
  tolerations: [] # tolerations
  # In place of `pods.affinity`.
  affinity: {} # affinity
  # In place of `pods.priorityClassName`.
  priorityClassName: ""
  external:
    # Use this Prometheus, and bundle none: what comes before `/api/v1/query`.
    url: ""
    # The same, from the entry `url` of a Secret, for a URL that holds a password.
    urlSecret: ""
    # A Secret whose `token` is sent as a bearer token.
    tokenSecret: ""
    # A Secret whose `ca.crt` signs the server's certificate.
    caSecret: ""
    # A `kubernetes.io/tls` Secret with a client certificate.
    certSecret: ""
    # More headers to send, such as `X-Scope-OrgID`.
    headers: {} # strings
    # Label matchers that pick this hub's series, such as `namespace="fogline"`.
    selector: ""
    # A sample that is older than this is stale. Make it at least two scrape intervals.
    maxAgeSeconds: 60 # {"minimum": 1}

tracing:
  # An OTLP receiver, such as `http://collector.monitoring:4318`. Empty: no traces are sent.
  endpoint: "" # {"pattern": "^$|^https?://"}
  # What the receiver takes.
  protocol: http/protobuf # {"enum": ["http/protobuf", "grpc"]}
  # The share of requests for help that are traced. Each offloaded group makes one every few seconds.
  samplePercent: 10 # {"maximum": 100}
  # A Secret whose `headers` are sent to the receiver, as `NAME=VALUE,…`.
  headersSecret: ""

monitoring:
  serviceMonitor:
    # Has the Prometheus Operator scrape every pod.
    enabled: false
    # For your Prometheus's `serviceMonitorSelector`.
    labels: {} # strings
    # Workers are scaled by these metrics, so keep it short.
    interval: 10s # {"pattern": "^[0-9]+(s|m)$"}
  prometheusRule:
    # Gives the Prometheus Operator the recording rules and alerts.
    enabled: false
    # For your Prometheus's `ruleSelector`.
    labels: {} # strings
    # Added to each alert, for routing.
    alertLabels: {} # strings
    # Alerts to leave out, by name.
    disabled: [] # {"items": {"type": "string"}}
    # Where your team reads the [runbook](runbook.md).
    runbookUrl: docs/runbook.md
  dashboards:
    # Puts the dashboards in a ConfigMap, for Grafana's sidecar.
    enabled: false
    # Empty: the release's.
    namespace: ""
    # What the sidecar looks for.
    labels: {grafana_dashboard: "1"} # strings
    # Such as the sidecar's folder.
    annotations: {} # strings

networkPolicy:
  # Each pod takes only the traffic that it needs.
  enabled: true
  # Who may call the HTTP API, and read the gateway's metrics, as a NetworkPolicy's peers. Left as it is, it also lets an Ingress's load balancer in.
  apiFrom: [{namespaceSelector: {}}] # {"items": {"type": "object"}}
  # Who may read the other metrics, besides the bundled Prometheus.
  metricsFrom: [{namespaceSelector: {}}] # {"items": {"type": "object"}}
  # Where workers may send traces, on the port of `tracing.endpoint`. Give an `ipBlock` for a receiver outside the cluster.
  tracesTo: [{namespaceSelector: {}}] # {"items": {"type": "object"}}
  # More egress rules for workers, which otherwise reach only NATS, DNS and that receiver.
  workerEgress: [] # {"items": {"type": "object"}}

disruptionBudgets:
  # A node's drain takes one pod of each service at a time, and waits for busy workers to be emptied.
  enabled: true

crds:
  # Turn it off for a cluster's second hub, which needs a namespace of its own.
  install: true

test:
  # The Game that `helm test` plays as.
  game: default
