{{- /* Takes (list $ component annotations), of which the last may be left out. A pod template, up to its containers. */ -}}
{{- define "fogline.pod" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
{{- $pods := $.Values.pods -}}
{{- $annotations := merge (dict) (slice . 2 | first | default dict) $pods.annotations -}}
metadata:
  labels:
    {{- merge (include "fogline.selector" (list $ $component) | fromYaml) $pods.labels | toYaml | nindent 4 }}
    {{- if not (has $component (list "nats" "redis" "prometheus" "test" "check")) }}
    fogline.dev/metrics: "true"
    {{- end }}
  {{- with $annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- if has $component (list "operator" "check") }}
  serviceAccountName: {{ include "fogline.name" $ }}-{{ $component }}
  {{- else }}
  automountServiceAccountToken: false
  {{- end }}
  enableServiceLinks: false
  {{- with $.Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- with $pods.securityContext }}
  {{- /* A new volume belongs to root. */}}
  {{- $ownsVolume := and (eq $component "nats") $.Values.worlds.enabled (get . "runAsGroup") }}
  securityContext: {{ if $ownsVolume }}{{ merge (deepCopy .) (dict "fsGroup" $ownsVolume) | toJson }}{{ else }}{{ toJson . }}{{ end }}
  {{- end }}
  {{- include "fogline.scheduling" (list $ $component) | trim | nindent 2 }}
{{- end -}}

{{- /* Takes (list $ image resources). What every container has. */ -}}
{{- define "fogline.container" -}}
image: {{ index . 1 | quote }}
imagePullPolicy: {{ (first .).Values.image.pullPolicy }}
resources: {{ last . | default dict | toJson }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end -}}

{{- /* Takes (list liveness readiness): paths on the port `http`. */ -}}
{{- define "fogline.probes" -}}
startupProbe: {httpGet: {path: {{ first . | quote }}, port: http}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 120}
livenessProbe: {httpGet: {path: {{ first . | quote }}, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 3}
readinessProbe: {httpGet: {path: {{ last . | quote }}, port: http}, periodSeconds: 2, timeoutSeconds: 3, failureThreshold: 5}
{{- end -}}

{{- /* Takes (list $ server). The variables by which a service reaches NATS, Redis or Prometheus. */ -}}
{{- define "fogline.reach" -}}
{{- $ := first . -}}
{{- $server := last . -}}
{{- $name := include "fogline.name" $ -}}
{{- $external := (get $.Values $server).external -}}
{{- $variable := print "FOGLINE_" (upper $server) -}}
{{- if $external.urlSecret }}
- {name: {{ $variable }}, valueFrom: {secretKeyRef: {name: {{ quote $external.urlSecret }}, key: url}}}
{{- else if $external.url }}
- {name: {{ $variable }}, value: {{ quote $external.url }}}
{{- else if eq $server "prometheus" }}
- {name: {{ $variable }}, value: "http://{{ $name }}-prometheus:9090"}
{{- else }}
{{- $hosts := eq $server "nats" | ternary (include "fogline.natsHosts" $) (print $name "-" $server) | splitList " " }}
- {name: {{ upper $server }}_PASSWORD, valueFrom: {secretKeyRef: {name: {{ $name }}-keys, key: {{ $server }}-password}}}
- {name: {{ $variable }}, value: "{{ $server }}://{{ eq $server "nats" | ternary "fogline" "" }}:$({{ upper $server }}_PASSWORD)@{{ join ",nats://" $hosts }}"}
{{- end }}
{{- if $external.tlsFirst }}
- {name: {{ $variable }}_TLS_FIRST, value: "true"}
{{- end }}
{{- range include "fogline.files" . | fromYamlArray }}
- {name: {{ $variable }}_{{ .flag }}, value: /etc/fogline/{{ .path }}}
{{- end }}
{{- end -}}

{{- /* Takes (list $ server). The files that an external server needs. */ -}}
{{- define "fogline.files" -}}
{{- $server := last . -}}
{{- $external := (get (first .).Values $server).external -}}
{{- range list "ca CA ca.crt" "cert CERT tls.crt" "cert KEY tls.key" "creds CREDS nats.creds" "token TOKEN token" }}
{{- $parts := splitList " " . }}
{{- with get $external (print (first $parts) "Secret") }}
- {secret: {{ quote . }}, flag: {{ index $parts 1 }}, key: {{ last $parts }}, path: {{ $server }}/{{ last $parts }}}
{{- end }}
{{- end }}
{{- end -}}

{{- /* Takes the values of `tracing`. */ -}}
{{- define "fogline.tracing" -}}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .endpoint }}}
- {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote .protocol }}}
- {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
- {name: OTEL_TRACES_SAMPLER_ARG, value: {{ divf .samplePercent 100 | quote }}}
{{- with .headersSecret }}
- {name: OTEL_EXPORTER_OTLP_HEADERS, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: headers}}}
{{- end }}
{{- end -}}

{{- /*
The pod template of one of Fogline's own processes. Takes a dict of `root`, `component`, `port`, `command`, `args`, the
`servers` that it reaches, and optionally `env`, `sources` of files, `annotations`, `container` and `pod` fields.
*/ -}}
{{- define "fogline.process" -}}
{{- $ := .root -}}
{{- $sources := .sources | default list -}}
{{- range .servers }}
{{- range include "fogline.files" (list $ .) | fromYamlArray }}
{{- $sources = append $sources (dict "secret" (dict "name" .secret "items" (list (pick . "key" "path")))) }}
{{- end }}
{{- end }}
{{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .port) -}}
{{ include "fogline.pod" (list $ .component (merge $scrape (.annotations | default dict))) }}
  {{- with .pod }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  containers:
    - name: {{ .component }}
      {{- include "fogline.container" (list $ (include "fogline.image" $) (get $.Values .component).resources) | nindent 6 }}
      command: [{{ .command | default "fogline" }}]
      args: {{ toJson .args }}
      env:
        - {name: FOGLINE_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: FOGLINE_LISTEN, value: "{{ $.Values.ipv6 | ternary "[::]" "0.0.0.0" }}:{{ .port }}"}
        {{- with $.Values.log }}
        - {name: FOGLINE_LOG, value: {{ quote . }}}
        {{- end }}
        - {name: FOGLINE_LOG_FORMAT, value: {{ $.Values.logFormat }}}
        {{- if and $.Values.tracing.endpoint (has .component (list "gateway" "decision" "worker")) }}
        {{- include "fogline.tracing" $.Values.tracing | nindent 8 }}
        {{- end }}
        {{- range .servers }}
        {{- include "fogline.reach" (list $ .) | trim | nindent 8 }}
        {{- end }}
        {{- range concat (.env | default list) ($.Values.pods.env | default list) }}
        - {{ toJson . }}
        {{- end }}
      ports:
        - {name: http, containerPort: {{ .port }}}
        {{- if eq .component "gateway" }}
        {{- /* Both public ports have one number, so a balancer that mixes them up still cannot reach the API. */}}
        - {name: quic, containerPort: 7706, protocol: UDP}
        - {name: websocket, containerPort: 7706}
        {{- end }}
      {{- include "fogline.probes" (list "/healthz" "/readyz") | nindent 6 }}
      {{- with .container }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
  {{- if $sources }}
      volumeMounts: [{name: fogline, mountPath: /etc/fogline, readOnly: true}]
  volumes: [{name: fogline, projected: {sources: {{ toJson $sources }}}}]
  {{- end }}
{{- end -}}

{{- /* The same dict. That process as a Deployment, with its disruption budget. */ -}}
{{- define "fogline.service" -}}
{{- $ := .root -}}
{{- $selector := include "fogline.selector" (list $ .component) | fromYaml -}}
{{- $own := get $.Values .component -}}
apiVersion: apps/v1
kind: Deployment
{{ include "fogline.metadata" (list $ .component .component) }}
spec:
  {{- if and $own.replicas (not (dig "autoscaling" "enabled" false $own)) }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  minReadySeconds: 2
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 50%}}
  selector: {matchLabels: {{ toJson $selector }}}
  template:
    {{- include "fogline.process" . | nindent 4 }}
{{- include "fogline.budget" (list $ .component) }}
{{- end -}}

{{- /* Takes (list $ component). A disruption budget, as a document that follows another. */ -}}
{{- define "fogline.budget" -}}
{{- if (first .).Values.disruptionBudgets.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "fogline.metadata" (append . (last .)) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ include "fogline.selector" . | fromYaml | toJson }}}
{{- end }}
{{- end -}}

{{- /* Takes (list $ server port). A bundled server's Service. */ -}}
{{- define "fogline.serverService" -}}
{{- $server := index . 1 -}}
apiVersion: v1
kind: Service
{{ include "fogline.metadata" (list (first .) $server $server) }}
spec:
  selector: {{ include "fogline.selector" (slice . 0 2) | fromYaml | toJson }}
  ports: [{name: {{ $server }}, port: {{ last . }}}]
{{- end -}}

{{- /* The same list. That Service, and the Deployment of a lone server up to the pod template. */ -}}
{{- define "fogline.server" -}}
{{- $server := index . 1 -}}
{{ include "fogline.serverService" . }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "fogline.metadata" (list (first .) $server $server) }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "fogline.selector" (slice . 0 2) | fromYaml | toJson }}}
{{- end -}}
