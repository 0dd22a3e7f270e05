{{- if .Values.networkPolicy.enabled }}
{{- range $component, $spec := include "fogline.traffic" . | fromYaml }}
{{- $isServer := has $component (list "nats" "redis" "prometheus") }}
{{- $isHubs := has $component (list "decision" "ingest") }}
{{- if $isServer | ternary (include "fogline.bundles" (list $ $component)) (or (not $isHubs) (eq $.Values.role "hub")) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "fogline.metadata" (list $ $component $component) }}
spec:
  podSelector: {matchLabels: {{ include "fogline.selector" (list $ $component) | fromYaml | toJson }}}
  policyTypes: [Ingress{{ if $spec.egress }}, Egress{{ end }}]
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes (list $ component...). Those pods, as a policy's peer. */ -}}
{{- define "fogline.peer" -}}
{{- $among := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (rest .) -}}
{{- dict "podSelector" (dict "matchLabels" (include "fogline.labels" (first .) | fromYaml) "matchExpressions" (list $among)) | toJson -}}
{{- end -}}

{{- define "fogline.traffic" -}}
{{- $policy := merge (deepCopy .Values.networkPolicy) (dict "apiFrom" list "metricsFrom" list) -}}
{{- $readers := append $policy.metricsFrom (include "fogline.peer" (list . "prometheus") | fromJson) -}}
gateway:
  ingress:
    - ports: [{port: quic, protocol: UDP}, {port: 7706, protocol: TCP}]
    - ports: [{port: 7700, protocol: TCP}]
      {{- /* A cloud's load balancer is no pod. */}}
      {{- if not (and .Values.gateway.ingress.host (eq (toJson $policy.apiFrom) `[{"namespaceSelector":{}}]`)) }}
      from: {{ append $policy.apiFrom (include "fogline.peer" (list . "prometheus" "test") | fromJson) | toJson }}
      {{- end }}
{{- range $component, $port := dict "decision" 7702 "ingest" 7701 "operator" 7705 "worker" 7703 }}
{{ $component }}:
  ingress: [{ports: [{port: {{ $port }}}], from: {{ toJson $readers }}}]
  {{- /* A worker runs what players send it. */}}
  {{- if and (eq $component "worker") (include "fogline.bundles" (list $ "nats")) }}
  egress:
    - {ports: [{port: 4222}], to: [{{ include "fogline.peer" (list $ "nats") }}]}
    {{- /* OpenShift's DNS pods listen on 5353. */}}
    - {ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}, {port: 5353, protocol: UDP}, {port: 5353, protocol: TCP}]}
    {{- if and $.Values.tracing.endpoint $policy.tracesTo }}
    {{- $url := urlParse $.Values.tracing.endpoint }}
    {{- $port := regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary "443" "80") }}
    - {ports: [{port: {{ $port }}}], to: {{ toJson $policy.tracesTo }}}
    {{- end }}
    {{- range $policy.workerEgress }}
    - {{ toJson . }}
    {{- end }}
  {{- end }}
{{- end }}
nats:
  ingress:
    - {ports: [{port: 4222}], from: [{{ include "fogline.peer" (list . "gateway" "decision" "ingest" "operator" "worker") }}]}
    - {ports: [{port: 6222}], from: [{{ include "fogline.peer" (list . "nats") }}]}
    {{- if eq .Values.role "hub" }}
    - {ports: [{port: 7422}]}
    {{- end }}
redis:
  ingress: [{ports: [{port: 6379}], from: [{{ include "fogline.peer" (list . "decision" "ingest") }}]}]
prometheus:
  ingress: [{ports: [{port: 9090}], from: {{ append $policy.metricsFrom (include "fogline.peer" (list . "operator") | fromJson) | toJson }}}]
{{- end -}}
