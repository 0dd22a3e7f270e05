{{- $name := include "fogline.name" . -}}
{{- $isHub := eq .Values.role "hub" -}}
{{- $args := list "gateway" "--public-keys=/etc/fogline/public-keys.pem" "--public-addr-file=/etc/fogline/public-addr" -}}
{{- $args = concat $args (list (printf "--cluster-addr=%s-gateway.%s.svc:7700" $name .Release.Namespace)) -}}
{{- $args = append $args (printf "--websocket-listen=%s:7706" (.Values.ipv6 | ternary "[::]" "0.0.0.0")) -}}
{{- range $limit, $most := .Values.gateway.limits }}
{{- $args = append $args (printf "--max-%s=%d" (kebabcase $limit) (int64 $most)) }}
{{- end }}
{{- $args = concat $args ($isHub | ternary (list "--signing-key=/etc/fogline/signing-key.pem" "--games=/etc/fogline/games.json") (list "--tier=edge")) -}}
{{- if .Values.worlds.enabled }}
{{- $args = concat $args (list "--enable-worlds" (printf "--world-copies=%d" (int64 .Values.worlds.copies))) }}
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
{{- $ports := list (dict "name" "quic" "targetPort" "quic" "protocol" "UDP") }}
{{- if .Values.gateway.websocket }}{{ $ports = append $ports (dict "name" "websocket" "targetPort" "websocket" "protocol" "TCP") }}{{ end }}
{{ include "fogline.exposure" (list . "gateway-public" "gateway" $ports .Values.gateway) }}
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
