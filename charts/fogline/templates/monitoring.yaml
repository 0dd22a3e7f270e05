{{- $monitoring := .Values.monitoring -}}
{{- with $monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "fogline.metadataWith" (list $ "metrics" .labels) }}
spec:
  selector: {matchLabels: {{ include "fogline.selector" (list $ "metrics") | fromYaml | toJson }}}
  endpoints: [{port: http, interval: {{ quote .interval }}}]
{{- end }}
{{- end }}
{{- with $monitoring.prometheusRule }}
{{- if .enabled }}
{{- $wishes := . }}
{{- $rules := $.Files.Get "files/rules.yaml" | fromYaml }}
{{- $unknown := .disabled | default list }}
{{- range $group := $rules.groups }}
{{- $kept := list }}
{{- range $rule := $group.rules }}
{{- /* Each release's rules see only its own namespace, so that two in one cluster record and alert apart. */}}
{{- $own := printf "namespace=%q" $.Release.Namespace }}
{{- $expr := regexReplaceAll "([a-z_:]*fogline_[a-z0-9_:]+)(?:\\{([^}]*)\\})?" $rule.expr (print "${1}{" $own ",${2}}") }}
{{- $_ := set $rule "expr" (replace ",}" "}" $expr) }}
{{- if $rule.alert }}
{{- $unknown = without $unknown $rule.alert }}
{{- $_ := set $rule "labels" (merge (dict) ($wishes.alertLabels | default dict) $rule.labels (dict "namespace" $.Release.Namespace)) }}
{{- $_ := set $rule.annotations "runbook_url" (replace "docs/runbook.md" $wishes.runbookUrl $rule.annotations.runbook_url) }}
{{- end }}
{{- if not (has $rule.alert ($wishes.disabled | default list)) }}{{ $kept = append $kept $rule }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.prometheusRule.disabled: there is no alert called %s" (join ", " .)) }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "fogline.metadataWith" (list $ "rules" .labels) }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
{{- with $monitoring.dashboards }}
{{- if .enabled }}
{{- $head := include "fogline.metadataWith" (list $ "dashboards" .labels) | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- merge (dict "namespace" .namespace "annotations" (.annotations | default dict)) $head.metadata | toYaml | nindent 2 }}
data:
  {{- range $path, $text := $.Files.Glob "files/dashboards/*.json" }}
  fogline-{{ base $path }}: |
    {{- toString $text | trim | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* Takes (list $ name labels). A user's label wins, since a selector may ask for one of the usual ones. */ -}}
{{- define "fogline.metadataWith" -}}
{{- $head := include "fogline.metadata" (list (first .) (index . 1) (index . 1)) | fromYaml -}}
{{- $_ := set $head.metadata "labels" (merge (dict) (last . | default dict) $head.metadata.labels) -}}
{{- toYaml $head -}}
{{- end -}}
