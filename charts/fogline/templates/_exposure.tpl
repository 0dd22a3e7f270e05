{{- /*
Takes (list $ name component ports service), where `service` is the values of one. A Service for those outside the cluster.
Its ports are repeated in an annotation, from which the operator mends them if an upgrade mixes them up.
*/ -}}
{{- define "fogline.publicService" -}}
{{- $ := first . -}}
{{- $service := last . -}}
{{- $ports := index . 3 -}}
{{- range $port := $ports -}}
{{- $_ := set $port "port" (int $service.port) -}}
{{- if and $service.nodePort (ne $service.type "ClusterIP") }}{{ $_ := set $port "nodePort" (int $service.nodePort) }}{{ end -}}
{{- end -}}
{{- $annotations := dict -}}
{{- if eq (index . 1) "gateway-public" -}}
{{- $annotations = dict "fogline.dev/ports" (toJson $ports) -}}
{{- /*
A client-side patch removes TCP's port by its number, which takes UDP's with it and is refused. So for that one upgrade, UDP
gets another number, and the operator gives it its own back.
*/ -}}
{{- $live := lookup "v1" "Service" $.Release.Namespace (printf "%s-gateway-public" (include "fogline.name" $)) -}}
{{- $isServerSide := false -}}
{{- range dig "metadata" "managedFields" list $live }}{{ $isServerSide = or $isServerSide (eq .operation "Apply") }}{{ end -}}
{{- if and (lt (len $ports) (dig "spec" "ports" list $live | len)) (not $isServerSide) -}}
{{- $_ := set (first $ports) "port" (mod $service.port 65535 | add1) -}}
{{- end -}}
{{- end -}}
apiVersion: v1
kind: Service
{{ include "fogline.metadata" (slice . 0 3) }}
    {{- with $service.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with merge $annotations ($service.annotations | default dict) }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- $selector := include "fogline.selector" (list $ (index . 2)) | fromYaml }}
  {{- merge (dict "type" $service.type "selector" $selector "ports" $ports) ($service.spec | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- /* Takes (list $ name component addresses values). A certificate from cert-manager, if the values ask for one, as a document that follows another. */ -}}
{{- define "fogline.certificate" -}}
{{- $values := last . -}}
{{- $manager := $values.tls.certManager }}
{{- if $manager.issuer }}
{{- $names := $manager.dnsNames | default list }}
{{- $ips := list }}
{{- range index . 3 | compact }}
{{- $host := regexReplaceAll ":[0-9]+$" . "" | trimAll "[]" }}
{{- if regexMatch "^[0-9.]+$|:" $host }}{{ $ips = append $ips $host }}{{ else }}{{ $names = append $names $host }}{{ end }}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "fogline.metadata" (slice . 0 3) }}
spec:
  secretName: {{ include "fogline.tlsSecret" (list (first .) (index . 1) $values) }}
  issuerRef: {name: {{ quote $manager.issuer }}, kind: {{ quote $manager.issuerKind }}, group: {{ quote $manager.issuerGroup }}}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  {{- with $names }}
  dnsNames: {{ uniq . | toJson }}
  {{- end }}
  {{- with $ips }}
  ipAddresses: {{ uniq . | toJson }}
  {{- end }}
{{- end }}
{{- end -}}
