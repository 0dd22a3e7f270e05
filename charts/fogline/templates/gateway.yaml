{{- $name := include "fogline.name" . -}}
{{- $isHub := eq .Values.role "hub" -}}
{{- $args := list "gateway" "--public-keys=/etc/fogline/public-keys.pem" "--public-addr-file=/etc/fogline/public-addr" -}}
{{- $args = concat $args (list (printf "--cluster-addr=%s-gateway.%s.svc:7700" $name .Release.Namespace)) -}}
{{- $args = append $args (printf "--websocket-listen=%s:7706" (.Values.ipv6 | ternary "[::]" "0.0.0.0")) -}}
{{- $isSplit := .Values.gateway.websocketService.enabled -}}
{{- if $isSplit }}{{ $args = append $args "--public-websocket-addr-file=/etc/fogline/public-websocket-addr" }}{{ end -}}
{{- range $limit, $most := .Values.gateway.limits }}
{{- $args = append $args (printf "--max-%s=%d" (kebabcase $limit) (int64 $most)) }}
{{- end }}
{{- $args = concat $args ($isHub | ternary (list "--signing-key=/etc/fogline/signing-key.pem" "--games=/etc/fogline/games.json") (list "--tier=edge")) -}}
{{- if .Values.worlds.enabled }}
{{- $usualCopies := include "fogline.bundles" (list . "nats") | empty | ternary 1 (min 3 .Values.nats.replicas) }}
{{- $args = concat $args (list "--enable-worlds" (printf "--world-copies=%d" (.Values.worlds.copies | default $usualCopies | int64))) }}
{{- end }}
{{- $certificate := dict "name" (print $name "-keys") "items" (list (dict "key" "gateway-key.pem" "path" "tls.key")) -}}
{{- $args = append $args "--tls-key=/etc/fogline/tls.key" -}}
{{- with include "fogline.tlsSecret" (list . "gateway-public" .Values.gateway) }}
{{- $certificate = dict "name" . }}
{{- $args = append $args "--tls-cert=/etc/fogline/tls.crt" }}
{{- end }}
{{- $sources := list (dict "secret" (dict "name" (print $name "-gateway"))) (dict "secret" $certificate) -}}
{{- $site := dict "name" "FOGLINE_SITE" "value" .Values.site -}}
{{- if not $isHub }}
{{- $site = dict "name" "FOGLINE_SITE" "valueFrom" (dict "secretKeyRef" (dict "name" (print $name "-gateway") "key" "site")) }}
{{- end }}
{{- /* Games are told to reconnect only once the Service has stopped sending new ones here. */ -}}
{{- $container := dict "lifecycle" (dict "preStop" (dict "sleep" (dict "seconds" 5))) -}}
{{ include "fogline.service" (dict "root" . "component" "gateway" "port" 7700 "args" $args "servers" (list "nats") "sources" $sources "env" (list $site) "container" $container) }}
---
apiVersion: v1
kind: Service
{{ include "fogline.metadata" (list . "gateway" "gateway") }}
spec:
  selector:
    {{- include "fogline.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: http, port: 7700, targetPort: http}
    - {name: quic, port: 7700, targetPort: quic, protocol: UDP}
---
{{- $websocket := dict "name" "websocket" "targetPort" "websocket" "protocol" "TCP" }}
{{- $ports := list (dict "name" "quic" "targetPort" "quic" "protocol" "UDP") }}
{{- if and .Values.gateway.websocket (not $isSplit) }}{{ $ports = append $ports $websocket }}{{ end }}
{{ include "fogline.publicService" (list . "gateway-public" "gateway" $ports .Values.gateway.service) }}
{{- $addresses := list .Values.gateway.publicAddress ($isSplit | ternary .Values.gateway.websocketService.publicAddress "") }}
{{- include "fogline.certificate" (list . "gateway-public" "gateway" $addresses .Values.gateway) }}
{{- if $isSplit }}
---
{{- $service := set (deepCopy .Values.gateway.websocketService) "type" .Values.gateway.service.type }}
{{ include "fogline.publicService" (list . "gateway-websocket" "gateway" (list $websocket) $service) }}
{{- end }}
{{- with .Values.gateway.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "fogline.metadata" (list $ "gateway" "gateway") }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-gateway}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ int .targetCpuPercent }}}}}]
  {{- /* A replica that goes makes all of its games connect again. */}}
  behavior: {scaleDown: {stabilizationWindowSeconds: 600, policies: [{type: Pods, value: 1, periodSeconds: 120}]}}
{{- end }}
{{- end }}
{{- $ingress := .Values.gateway.ingress }}
{{- if and $isHub $ingress.host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "fogline.metadata" (list . "gateway" "gateway") }}
  {{- with $ingress.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          {{- range list "/v1" "/console" "/view" "/openapi.json" }}
          - {path: {{ . }}, pathType: {{ contains "." . | ternary "ImplementationSpecific" "Prefix" }}, backend: {service: {name: {{ $name }}-gateway, port: {name: http}}}}
          {{- end }}
{{- end }}
