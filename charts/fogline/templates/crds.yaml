{{- /* Templated, so that an upgrade changes them. Kept, so that an uninstall does not take the resources with them. */ -}}
{{- if and (eq .Values.role "hub") .Values.crds.install }}
{{- range $_, $file := .Files.Glob "files/*.json" }}
{{- $crd := toString $file | fromJson }}
{{- $_ := set $crd.metadata "labels" (include "fogline.labels" $ | fromYaml) }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
