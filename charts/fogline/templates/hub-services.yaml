{{- if eq .Values.role "hub" }}
{{- $args := list "decision" "--signing-key=/etc/fogline/signing-key.pem" "--profiles=/etc/fogline/profiles.json" "--cordons=/etc/fogline/cordons.json" "--revoked-sites=/etc/fogline/revoked-sites.json" }}
{{- $sources := list (dict "secret" (dict "name" (print (include "fogline.name" .) "-decision"))) }}
{{ include "fogline.service" (dict "root" . "component" "decision" "port" 7702 "args" $args "servers" (list "nats" "redis") "sources" $sources) }}
---
{{ include "fogline.service" (dict "root" . "component" "ingest" "port" 7701 "args" (list "ingest") "servers" (list "nats" "redis")) }}
{{- end }}
