{{- define "fogline.name" -}}
{{- $own := contains "fogline" .Release.Name | ternary .Release.Name (print .Release.Name "-fogline") -}}
{{- .Values.fullnameOverride | default $own | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "fogline.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{ .Values.image.repository }}:{{ kindIs "float64" $tag | ternary (int64 $tag) $tag }}
{{- end -}}

{{- /* They hold no version, so that an upgrade restarts only the pods that it changes. */ -}}
{{- define "fogline.labels" -}}
app.kubernetes.io/name: fogline
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- /* Takes (list $ component). */ -}}
{{- define "fogline.selector" -}}
{{ include "fogline.labels" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- /* Takes (list $ name component), and may be followed by more labels. */ -}}
{{- define "fogline.metadata" -}}
{{- $ := first . -}}
metadata:
  name: {{ include "fogline.name" $ }}-{{ index . 1 }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "fogline.selector" (list $ (last .)) | nindent 4 }}
    app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end -}}

{{- /* Takes (list $ server). Not empty if this release runs that server. */ -}}
{{- define "fogline.bundles" -}}
{{- $values := (first .).Values -}}
{{- $external := (get $values (last .)).external -}}
{{- if and (not $external.url) (not $external.urlSecret) (or (eq (last .) "nats") (eq $values.role "hub")) }}true{{ end -}}
{{- end -}}

{{- /* Takes (list $ part values). The Secret with the certificate of the gateway or the link, if one is given. */ -}}
{{- define "fogline.tlsSecret" -}}
{{- $tls := (last .).tls -}}
{{- if $tls.certManager.issuer }}{{ include "fogline.name" (first .) }}-{{ index . 1 }}-tls{{ else }}{{ $tls.existingSecret }}{{ end -}}
{{- end -}}

{{- /* The end of the name of a bundled cluster's StatefulSet. Its claims cannot be changed, so one with worlds has another name. */ -}}
{{- define "fogline.natsSet" -}}
{{ .Values.worlds.enabled | ternary "nats-worlds" "nats" }}
{{- end -}}

{{- /* The host of each bundled NATS server, with spaces between them. */ -}}
{{- define "fogline.natsHosts" -}}
{{- $name := include "fogline.name" . -}}
{{- $hosts := list -}}
{{- range until (int .Values.nats.replicas) }}
{{- $hosts = append $hosts (printf "%s-%s-%d.%s-nats-routes" $name (include "fogline.natsSet" $) . $name) }}
{{- end }}
{{- eq (len $hosts) 1 | ternary (print $name "-nats") (join " " $hosts) -}}
{{- end -}}
