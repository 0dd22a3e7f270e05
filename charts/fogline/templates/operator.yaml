{{- $name := include "fogline.name" . -}}
{{- $values := .Values -}}
{{- $isHub := eq $values.role "hub" -}}
{{- $worker := include "fogline.process" (dict "root" . "component" "worker" "port" 7703 "args" list "servers" (list "nats")) | fromYaml -}}
{{- $settings := dict
  "name" $name
  "role" $values.role
  "site" $values.site
  "labels" (include "fogline.labels" . | fromYaml)
  "worker" $worker
  "disruptionBudgets" $values.disruptionBudgets.enabled
  "gatewayAddress" $values.gateway.publicAddress
  "websocketAddress" $values.gateway.websocketService.publicAddress
  "watchNodes" $values.operator.watchNodes
  "linkAddress" $values.edgeLink.publicAddress
  "linkTlsSecret" (include "fogline.tlsSecret" (list . "link" $values.edgeLink))
  "joinSecret" ($values.join.existingSecret | default (print $name "-join"))
  "signingKeySecret" $values.keys.signingKeySecret
  "keepOldKeysSeconds" (int64 $values.keys.keepOldSeconds)
  "pools" (include "fogline.seeds" (list . "pools" "workerpools") | fromJson)
  "games" (include "fogline.seeds" (list . "games" "games") | fromJson)
  "sites" (include "fogline.seeds" (list . "sites" "edgesites") | fromJson)
  | toPrettyJson -}}
# It owns what the operator makes, so that all of that goes with the release.
apiVersion: v1
kind: ConfigMap
{{ include "fogline.metadata" (list . "operator" "operator") }}
data:
  settings.json: |
    {{- $settings | nindent 4 }}
{{- with $values.join.token }}
---
apiVersion: v1
kind: Secret
{{ include "fogline.metadata" (list $ "join" "operator") }}
data: {token: {{ trim . | b64enc | quote }}}
{{- end }}
---
{{- $flag := print "--settings=" $name "-operator" }}
{{- $args := list "run" $flag }}
{{- if $isHub }}
{{- $external := $values.prometheus.external }}
{{- $args = concat $args (list (print "--prometheus-selector=" $external.selector) (printf "--prometheus-max-age-seconds=%d" (int $external.maxAgeSeconds))) }}
{{- range $header, $value := $external.headers }}{{ $args = append $args (printf "--prometheus-header=%s=%s" $header $value) }}{{ end }}
{{- end }}
{{- $init := include "fogline.container" (list . (include "fogline.image" .) $values.operator.resources) | fromYaml }}
{{- $init = merge $init (dict "name" "keys" "command" (list "fogline-operator") "args" (list "init" $flag)) }}
{{ include "fogline.service" (dict
  "root" .
  "component" "operator"
  "port" 7705
  "command" "fogline-operator"
  "args" $args
  "servers" ($isHub | ternary (list "nats" "prometheus") (list "nats"))
  "annotations" (dict "checksum/settings" (sha256sum $settings))
  "pod" (dict "initContainers" (list $init))) }}
