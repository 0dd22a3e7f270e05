{{- /* Takes (list $ name component ports values). A Service for those outside the cluster, and its certificate. */ -}}
{{- define "fogline.exposure" -}}
{{- $ := first . -}}
{{- $values := last . -}}
{{- $service := $values.service -}}
{{- $ports := index . 3 -}}
{{- range $port := $ports -}}
{{- $_ := set $port "port" (int $service.port) -}}
{{- if and $service.nodePort (ne $service.type "ClusterIP") }}{{ $_ := set $port "nodePort" (int $service.nodePort) }}{{ end -}}
{{- end -}}
apiVersion: v1
kind: Service
{{ include "fogline.metadata" (slice . 0 3) }}
    {{- with $service.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- $selector := include "fogline.selector" (list $ (index . 2)) | fromYaml }}
  {{- merge (dict "type" $service.type "selector" $selector "ports" $ports) $service.spec | toYaml | nindent 2 }}
{{- $manager := $values.tls.certManager }}
{{- if $manager.issuer }}
{{- $host := regexReplaceAll ":[0-9]+$" $values.publicAddress "" | trimAll "[]" }}
{{- $isIp := regexMatch "^[0-9.]+$|:" $host }}
{{- $names := $isIp | ternary $manager.dnsNames (append $manager.dnsNames $host) | compact | uniq }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "fogline.metadata" (slice . 0 3) }}
spec:
  secretName: {{ include "fogline.tlsSecret" (list $ (index . 1) $values) }}
  issuerRef: {name: {{ quote $manager.issuer }}, kind: {{ quote $manager.issuerKind }}, group: {{ quote $manager.issuerGroup }}}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  {{- with $names }}
  dnsNames: {{ toJson . }}
  {{- end }}
  {{- if $isIp }}
  ipAddresses: [{{ quote $host }}]
  {{- end }}
{{- end }}
{{- end -}}
